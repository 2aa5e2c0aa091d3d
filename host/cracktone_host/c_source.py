"""Values written as C99 source."""

import re
import textwrap
from collections.abc import Iterable


def c_string(text: str) -> str:
    """A string literal. Unusual characters are escaped, so that no text can end the literal or form a trigraph."""
    return '"' + re.sub(rb"[^\w .,+-]", lambda match: b"\\%03o" % match[0][0], text.encode()).decode() + '"'


def c_list(values: Iterable[object]) -> str:
    """An initialiser list of numbers."""
    return "{\n" + textwrap.indent(textwrap.fill(", ".join(map(str, values)), 116), "    ") + "\n}"
