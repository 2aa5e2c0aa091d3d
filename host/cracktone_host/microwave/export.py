"""A microwave model as source code for a microcontroller, in integer arithmetic."""

from collections.abc import Callable

import jinja2
import numpy as np

from cracktone_edge.microwave.decision import Reason, decide
from cracktone_edge.microwave.fixed_point import STEPS_PER_DB, quantised, to_mdb
from cracktone_edge.microwave.tables import horner, tables_of
from cracktone_edge.model import ModelDocument
from cracktone_host.c_source import c_string

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cracktone_host.microwave"),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)


def c_source(document: ModelDocument) -> str:
    """The text of a C99 header, for the document of a saved model."""
    return _render("model.h.jinja", document, "cracktone_mw_times({factor}, {offset}, {shift})", c_string)


def micropython_source(document: ModelDocument) -> str:
    """The text of a MicroPython module with no imports, for the document of a saved model."""
    return _render("model.py.jinja", document, "({factor} * {offset} >> {shift})", ascii)


def _render(template: str, document: ModelDocument, product: str, quote: Callable[[str], str]) -> str:
    """`product` is how the language writes `factor * offset >> shift`. `quote` makes a safe literal of a label."""
    tones_hz = document["input"]["tones_hz"]
    tables = quantised(tables_of(document))
    shifts, guard = tables.shifts or (), tables.guard

    def add_product(total: str, tone: int, factor: str) -> str:
        factor = f"({factor})" if " " in factor else factor
        return f"{total} + " + product.format(factor=factor, offset=f"d{tone}", shift=shifts[tone])

    coefficients = [f"c[{place}]" for place in range(tables.boundaries.shape[1])]
    checks_mdb = to_mdb(np.array(document["checks"]["inputs"]))
    nearest, reasons = decide(tables, checks_mdb / STEPS_PER_DB)
    return _TEMPLATES.get_template(template).render(
        model_id=document["digest"][:12],
        weak=document["quality"]["weak"],
        simulated=bool(document["provenance"].get("simulated")),
        tones_hz=tones_hz,
        tones_khz=[round(tone_hz / 1000) for tone_hz in tones_hz],
        classes=[quote(name) for name in document["classes"]],
        sound=tables.sound,
        reasons=Reason,
        ranges=list(zip(tables.low.tolist(), tables.high.tolist(), tables.centre.tolist(), strict=True)),
        boundaries=tables.boundaries.tolist(),
        score=horner(coefficients, tables, add_product),
        boxes=tables.sound_boxes.sides(),
        flaw_boxes=guard.flaw_boxes.sides() if guard else [],
        seated=(np.column_stack([guard.seated_low, guard.seated_high]) - tables.centre[:, None]).tolist()
        if guard
        else [],
        checks=list(zip(checks_mdb.tolist(), nearest.tolist(), reasons.tolist(), strict=True)),
    )
