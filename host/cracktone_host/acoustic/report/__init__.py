"""`ae report`: from the files of an acoustic-emission test to one page and a table of its hits."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from cracktone_edge.errors import InputError
from cracktone_edge.files import check_output_folder, replacing
from cracktone_edge.model import DOCUMENT_NAME, load_model
from cracktone_edge.readers import read_test
from cracktone_edge.readers.load_log import read_load_log
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_host.acoustic.report.analysis import Analysis
from cracktone_host.acoustic.report.labelling import TrainedClusters, label_hits, train_clusterings
from cracktone_host.acoustic.report.load import find_load
from cracktone_host.acoustic.report.page import GENERATOR, report_html
from cracktone_host.page import was_written_by

PAGE_NAME = "index.html"
TABLE_NAME = "hits.csv"

_Path = str | PathLike[str]


def write_report(
    data: _Path | Sequence[_Path],
    folder: _Path,
    options: ReadOptions = DEFAULTS,
    *,
    model: _Path | None = None,
    clusters: int | None = None,
    keep_window: bool = False,
    load: _Path | None = None,
    load_offset_s: float | None = None,
    load_column: str | None = None,
    save_model: bool = False,
    simulated: bool = False,
) -> Analysis:
    """Analyse a test, and write `index.html` and `hits.csv`.

    Args:
        data: The test's files or folders: waveforms, a hit list, or both.
        folder: Where to write. An earlier report there is replaced, and other files stay.
        options: What the files do not state, and the filters.
        model: A model folder that judges the hits. Without it they are clustered, each channel on its own.
        clusters: How many clusters to make. By default the hits decide.
        keep_window: Cluster the whole records. By default they are cut as `ae train` cuts them, to suit the board.
        load: The test machine's log. Without it, a parametric input stands for the load.
        load_offset_s: The recorder's time, in seconds, when the log's clock read zero. By default it is estimated
            from a parametric input, or else taken as 0.
        load_column: The log's column to use, or without a log, the parametric input.
        save_model: Also save the clustering, as `model` in the folder, or as `model-ch1` and so on for each channel.
        simulated: Say on the page that the hits were simulated.

    Returns:
        What was found. Its `columns()` are those of `hits.csv`.

    Raises:
        InputError: A file cannot be read, the arguments conflict, or the folder holds files of the same names that
            are not a report's. Nothing is written then.
    """
    paths = [Path(data)] if isinstance(data, str | PathLike) else [Path(path) for path in data]
    folder, load_path = Path(folder), None if load is None else Path(load)
    if model is not None and (clusters is not None or save_model):
        raise InputError("--model already has its clusters, so it goes with neither --clusters nor --save-model")
    if load_offset_s is not None and (load is None or not abs(load_offset_s) < float("inf")):
        raise InputError("--load-offset takes a number of seconds, and needs the test machine's log in --load")
    _check_folder(folder, paths, save_model)
    given = None if model is None else load_model(model)
    if given is not None and given.kind != "acoustic":
        raise InputError(f"{model}: is a {given.kind} model, which cannot judge hits")
    log = None if load_path is None else read_load_log(load_path, load_column)

    test = read_test(paths, options)
    finding = find_load(test.table, log, load_offset_s, load_column)
    if given is None:
        clusterings = train_clusterings(
            test.table, test.waveforms, clusters, pool_channels=options.pool_channels, keep_window=keep_window
        )
    else:
        clusterings = [TrainedClusters(None, given)] if test.table.has_waveform.any() else []
    labelling = label_hits(test.table, test.waveforms, clusterings)
    model_path = None if model is None else Path(model)
    analysis = Analysis(
        paths, options, test.table, test.hits_read, test.notes, labelling, finding, load_path, model_path
    )
    del test  # frees the waveforms

    _write(folder, analysis, report_html(analysis, simulated))
    for clustering in clusterings if save_model else ():
        if trained := clustering.trained:
            from cracktone_host.acoustic.assembly import marked_simulated

            name = "model" if clustering.channel is None else f"model-ch{clustering.channel}"
            (marked_simulated(trained) if simulated else trained).save(folder / name)
    return analysis


def _check_folder(folder: Path, paths: Sequence[Path], save_model: bool) -> None:
    """Refuse an output folder in which the report would overwrite something, before any work is done."""
    check_output_folder(folder)
    page = folder / PAGE_NAME
    is_a_report = was_written_by(page, GENERATOR)
    targets = [page, folder / TABLE_NAME, *(folder.glob(f"model*/{DOCUMENT_NAME}") if save_model else ())]
    for target in filter(Path.exists, targets):
        if not is_a_report:
            raise InputError(f"{target}: is not part of an earlier report, and would be lost; give another folder")
        if any(path.exists() and target.samefile(path) for path in paths):
            raise InputError(f"{target}: is also an input; write the report to another folder")


def _write(folder: Path, analysis: Analysis, html: str) -> None:
    """Neither file takes its place until both are written."""
    is_new = not folder.exists()
    try:
        with replacing(folder / PAGE_NAME) as page, replacing(folder / TABLE_NAME) as table:
            page.write(html.encode(errors="replace"))
            page.flush()
            table.writelines(chunk.encode(errors="replace") for chunk in analysis.csv_chunks())
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
