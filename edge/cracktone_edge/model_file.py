"""`model.json`: the parts that every kind of model shares. `docs/models.md` describes the format."""

import hashlib
import json
from pathlib import Path

from cracktone_bridge.errors import InputError
from cracktone_edge.model import KINDS, UNKNOWN, Document

FORMAT_VERSION = 2
"""Version 2 only adds optional fields, so a model of version 1 is read as it is."""
DOCUMENT_NAME = "model.json"
GRAPH_NAME = "model.onnx"
CARD_NAME = "card.html"
DIGEST_KEY = "cracktone_digest"
"""Under which the graph's metadata holds the digest."""
MAX_FILE_BYTES = 64 * 2**20

_VERDICT_PARTS = {"kind": str, "method": str, "classes": list, "input": dict, "tables": dict}
_PARTS = _VERDICT_PARTS | {"quality": dict, "provenance": dict, "checks": dict, "digest": str}


def digest_of(document: Document) -> str:
    """SHA-256 of the parts that decide a verdict."""
    parts = {name: document[name] for name in _VERDICT_PARTS}
    return hashlib.sha256(json.dumps(parts, sort_keys=True, allow_nan=False).encode()).hexdigest()


def sealed(document: Document) -> Document:
    """The document as a file would give it back, with its format version and digest."""
    stored: Document = json.loads(json.dumps({"format_version": FORMAT_VERSION} | document, allow_nan=False))
    check_classes(stored["classes"])
    return stored | {"digest": digest_of(stored)}


def check_classes(classes: list[object]) -> None:
    if not classes or not all(isinstance(name, str) and name.strip() and name.isprintable() for name in classes):
        raise InputError("every class needs a name in printable text")
    if len(set(classes)) != len(classes):
        raise InputError("two classes have the same name")
    if any(str(name).casefold() == UNKNOWN for name in classes):
        raise InputError(f'"{UNKNOWN}" cannot name a class: it is the verdict for a reading that the model cannot tell')


def read_part(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path.parent}: not a whole model folder, as it has no {path.name}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB for a model")
    return path.read_bytes()


def read_document(folder: Path) -> Document:
    path = folder / DOCUMENT_NAME
    content = read_part(path)
    try:
        return _checked(json.loads(content))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not JSON ({error})") from error


def _checked(document: object) -> Document:
    if not isinstance(document, dict) or type(document.get("format_version")) is not int:
        raise InputError("not a cracktone model, as it has no format_version")
    if not 1 <= document["format_version"] <= FORMAT_VERSION:
        raise InputError(
            f"its format version is {document['format_version']} and this cracktone reads up to {FORMAT_VERSION}; "
            "upgrade cracktone"
        )
    for name, expected_type in _PARTS.items():
        if not isinstance(document.get(name), expected_type):
            raise InputError(f'damaged: "{name}" is missing or of the wrong type')
    if document["kind"] not in KINDS:
        raise InputError(f"its kind is neither of {' and '.join(KINDS)}")
    check_classes(document["classes"])
    if document["digest"] != digest_of(document):
        raise InputError("damaged or edited: its tables fail their digest check; copy or train the model again")
    return document
