"""Running long work on joblib's workers, with a progress bar if there is a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Show a bar on standard error, if that is a terminal and there is a description."""
    if not (description and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total=total, description=description)


def has_cluster() -> bool:
    """Whether joblib has been told to use a Dask cluster. It is slow to import, so this does not import it."""
    joblib = sys.modules.get("joblib")
    return joblib is not None and type(joblib.parallel.get_active_backend()[0]).__name__.startswith("Dask")


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], description: str, *, threads: bool = False
) -> Iterator[Result]:
    """Results in the order of the items, from every core, or from the cluster of an enclosing `joblib.parallel_config`.

    Processes take a second to start; prefer `threads` for work that releases the GIL.
    """
    if len(items) < 2:
        return map(work, items)
    from joblib import Parallel, delayed

    workers = Parallel(n_jobs=-1, prefer="threads" if threads else None, return_as="generator")
    return with_progress(workers(delayed(work)(item) for item in items), description, len(items))
