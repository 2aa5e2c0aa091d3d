"""Hits from any mix of files and folders: all at once for training, or in batches for verdicts and features."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cracktone_edge.acoustic.alignment import common_window, cutting_window, fit_hits
from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.acoustic.screening import recorder_flags
from cracktone_edge.arrays import Texts
from cracktone_edge.errors import InputError
from cracktone_edge.readers.hit_batches import joined, rebatched, sampled
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_edge.readers.request import Reporter, Request
from cracktone_edge.readers.runs import find_runs, read_filtered, read_waveforms
from cracktone_edge.readers.sources import Paths, named
from cracktone_edge.readers.text.cells import tidy_name


def read_hits(
    paths: Paths,
    options: ReadOptions = DEFAULTS,
    *,
    window: Window | None = None,
    limit: int | None = None,
    listed_gain: bool = False,
) -> Hits:
    """Read acoustic-emission hits into memory, all at one sample rate and length.

    Args:
        paths: Files or folders, in any format of docs/formats.md.
        options: What the files do not state, and which channels and hits to keep.
        window: The sample rate, length and pre-trigger to fit the hits to. By default, one that they all share.
        limit: The most hits to keep. The sample that is kept does not depend on their order.
        listed_gain: Take out the gain that a hit list beside the waveforms shows. This reads the files twice.

    Returns:
        The hits in input order, in volts, with the labels, groups, channels and times that the files give.

    Raises:
        InputError: A file cannot be read, no hit is left, or there are several channels and `options` chose none.
    """
    batches = hit_batches(paths, Request(options, window=window and cutting_window(window)), window, listed_gain)
    if not options.channels and not options.pool_channels:
        batches = _of_one_channel(paths, batches)
    parts = list(batches) if limit is None else sampled(batches, limit)
    if len({part.window for part in parts}) > 1:
        window = common_window(parts)
        parts = [fit_hits(replace(part, flags=recorder_flags(part)), window, have_ended=True) for part in parts]
        Reporter().notice(
            f"{named(paths)}: hits differ in rate, length or pre-trigger; "
            f"all were fitted to {window.samples:,} samples at {window.sample_rate_hz / 1e6:g} MHz"
        )
    hits = joined(parts)
    if hits.labels is not None and hits.origins is not None and (hits.labels == "").any():
        Reporter().notice(f"{hits.origins[(hits.labels == '').argmax()]}: has no label, so no labels are used")
        hits = replace(hits, labels=None)
    groups = hits.groups
    if groups is not None and hits.origins is not None:  # a hit of no stated group is a group of its own
        groups = np.where(groups == "", hits.origins, groups) if len(set(groups.tolist())) > 1 else None
    return replace(hits, labels=_one_spelling(hits.labels), groups=groups)


def stream_hits(paths: Paths, options: ReadOptions = DEFAULTS, *, window: Window | None = None) -> Iterator[Hits]:
    """Read hits a batch at a time, for input that is too long to hold. Arguments and errors are as for `read_hits`.

    Yields:
        Hits of every chosen channel, in input order. They are as recorded, so batches may differ in rate and length.
        With a `window` they are fitted to it, ready for a model, and have no labels.
    """
    request = Request(options, window=window and cutting_window(window), for_verdicts=window is not None)
    return rebatched(hit_batches(paths, request, window))


def hit_batches(
    paths: Paths, request: Request, window: Window | None = None, listed_gain: bool = False
) -> Iterator[Hits]:
    """The waveforms that the filters keep, as the files yield them."""
    runs = find_runs(paths, request)
    if not any(run.sources for run in runs):  # reading a hit list for waveforms tells the user what it is
        batches = read_waveforms([run.hit_list for run in runs if run.hit_list], request)
    elif request.options.filters or listed_gain:
        batches = (hits for run in runs if run.sources for hits in read_filtered(run, request, window))
    else:
        batches = read_waveforms([source for run in runs for source in run.sources], request, window)
    is_empty = True
    for hits in batches:
        is_empty = False
        yield hits
    if is_empty:
        raise no_hits_error(paths, request.options)


def no_hits_error(paths: Paths, options: ReadOptions) -> InputError:
    on_channels = f" on channel {' or '.join(map(str, options.channels))}" if options.channels else ""
    return InputError(
        f"{named(paths)}: holds no hits{on_channels}{' that pass the filters' if options.filters else ''}"
    )


def _of_one_channel(paths: Paths, batches: Iterable[Hits]) -> Iterator[Hits]:
    """Reads on after a second channel is met, so as to name them all."""
    channels: set[int] = set()
    for hits in batches:
        channels.update(() if hits.channels is None else hits.channels.tolist())
        if len(channels) < 2:
            yield hits
    if len(channels) > 1:
        raise InputError(
            f"{named(paths)}: has hits on channels {', '.join(map(str, sorted(channels)))}, and hits differ more by "
            f"sensor than by source; choose one, as in --channel {min(channels)}, or pool them with --channel all"
        )


def _one_spelling(labels: Texts | None) -> Texts | None:
    """Labels that differ only in case or spaces are one label."""
    if labels is None:
        return None
    tidied = {label: tidy_name(label) for label in set(labels.tolist())}
    spellings = {name.casefold(): name for name in sorted(tidied.values())}
    return np.array([spellings[tidied[label].casefold()] for label in labels.tolist()])
