"""`ae teach`: named sources learned from labelled reference hits."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Flags, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.model import Document, check_classes
from cracktone_host.acoustic.assembly import assemble
from cracktone_host.acoustic.board_window import training_window
from cracktone_host.acoustic.discriminant import MAX_CLASSES
from cracktone_host.acoustic.folds import HeldOut, folds_of, validation_units
from cracktone_host.acoustic.framing import choose_spectra
from cracktone_host.acoustic.hardening import framings, hardened
from cracktone_host.acoustic.preparation import check_hits, training_hits, without_self_tests
from cracktone_host.trained import TrainedModel

_FEWEST_HITS = 3
_WEAK_ACCURACY = 0.8
_WEAK_RECALL = 0.5
_SCOPE: dict[HeldOut, str] = {
    "groups": "on groups (mountings or files) that were held out",
    "families": "at these mountings only, so expect less at a new one",
    "hits": "at these mountings only, so expect less at a new one",
}
_HELD_OUT: dict[HeldOut, str] = {
    "groups": "Whole groups (mountings or files) were held out in turn, and every setting was chosen without them.",
    "families": "The sources fall into families of alike hits, as they would over several mountings. "
    "Whole families were held out in turn, and every setting was chosen without them. Families only guess at the "
    "mountings, so the figure may be too high; give each mounting its own file, or the archive `groups`.",
    "hits": "Hits were held out in turn, and every setting was chosen without them. They share a mounting with the "
    "training hits. To measure a remounted sensor, give each mounting its own file, or the archive `groups`.",
}


def teach_sources(
    hits: Hits, *, keep_window: bool = False, pool_channels: bool = False, simulated: bool = False
) -> TrainedModel:
    """Do what `cracktone ae teach` does: fit the hits to a window that the reference board can capture, then `teach`.

    With `keep_window` the records are used as they are. The rest is as for `teach`.
    """
    check_hits(hits, pool_channels)
    hits = training_window(without_self_tests(hits), keep_window=keep_window)
    return teach(hits, pool_channels=True, simulated=simulated)


# Threads only slow matrices this small, and their rounding would make the model depend on the number of cores.
@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def teach(hits: Hits, *, pool_channels: bool = False, simulated: bool = False) -> TrainedModel:
    """A linear discriminant, made as tough against changes of mounting as held-out hits allow."""
    check_hits(hits, pool_channels)
    if hits.labels is None:
        raise InputError(
            "the hits have no labels: put each source's files in a folder of its name, or give the archive `labels`"
        )
    names = np.unique(hits.labels)
    check_classes(names.tolist())
    hits = training_hits(hits, pool_channels)
    assert hits.labels is not None
    classes = np.searchsorted(names, hits.labels)
    _check_counts(names.tolist(), np.bincount(classes, minlength=len(names)))

    choices = framings(hits.waveforms_v, choose_spectra(hits.waveforms_v))
    units, held_out = validation_units(hits, classes, choices[0].spectra, choices[0].features)
    fit = partial(hardened, choices, classes=classes, units=units, held_out=held_out)

    nearest, novelty = np.empty(len(hits), dtype=int), np.empty(len(hits))
    for fold in folds_of(classes, units):
        framed, tables = fit(~fold)
        nearest[fold], novelty[fold] = tables.place(framed.features[fold])
    quality = _quality(classes, nearest, novelty <= 1, held_out)
    framed, tables = fit(np.ones(len(hits), dtype=bool))
    return assemble("taught", hits, framed.features, tables, names.tolist(), quality, simulated)


def _check_counts(names: list[str], counts: Integers) -> None:
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(f"teaching needs from 2 to {MAX_CLASSES} sources, and the labels name {len(names)}")
    for name, count in zip(names, counts, strict=True):
        if count < _FEWEST_HITS:
            raise InputError(f'"{name}" has {count} usable hits; a source needs {_FEWEST_HITS}, and 20 or more is best')


def _quality(classes: Integers, nearest: Integers, known: Flags, held_out: HeldOut) -> Document:
    count = int(classes.max()) + 1
    confusion = np.zeros((count, count + 1), dtype=int)
    np.add.at(confusion, (classes, np.where(known, nearest, count)), 1)
    recall = confusion.diagonal() / confusion.sum(axis=1)
    accuracy, unknown_share = float(confusion.trace() / len(classes)), float(1 - known.mean())
    weak = bool(accuracy < _WEAK_ACCURACY or recall.min() < _WEAK_RECALL)
    summary = (
        f"Cross-validated over {count} sources: {accuracy:.1%} of hits right, "
        f"{max(1 - accuracy - unknown_share, 0):.1%} wrong and {unknown_share:.1%} unknown, {_SCOPE[held_out]}."
    )
    return {
        "weak": weak,
        "summary": summary + " The result is weak: some sources are often mistaken or unknown." * weak,
        "capability": [_HELD_OUT[held_out]],
        "accuracy": accuracy,
        "nearest_accuracy": float((nearest == classes).mean()),
        "unknown_share": unknown_share,
        "held_out": held_out,
        "class_recall": recall.round(4).tolist(),
        "confusion": confusion.tolist(),
    }
