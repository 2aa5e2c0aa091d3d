from pathlib import Path

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.commands._options import data_argument, json_option, print_json, scheduler_option
from cracktone_host.commands._reading import hit_options
from cracktone_host.commands._study import output_option, print_table, simulated_option

_MAX_HITS_READ = 20_000


@click.command()
@data_argument
@output_option
@click.option("--reference", metavar="LABEL", help='The label to compare the others with. Default: "20", or the first.')
@click.option(
    "--hits-per-label", type=int, metavar="N", help="Default: the first 75 of the paper's angles, or 250 evenly spread."
)
@click.option(
    "--clusters",
    type=click.IntRange(min=2),
    metavar="K",
    help="Study without labels, with this many clusters. Default for unlabelled hits: chosen from the hits.",
)
@hit_options
@simulated_option
@scheduler_option
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    reference: str | None,
    hits_per_label: int | None,
    clusters: int | None,
    reading: ReadOptions,
    simulated: bool,
    as_json: bool,
) -> None:
    """Compare the paper's frameworks and our default method.

    With labelled hits, they are ranked by how well their clusters match the labels. Without labels, they are compared
    by whether they find the same clusters twice, and by whether they agree with each other.
    """
    from cracktone_edge.readers import read_hits
    from cracktone_host.acoustic.paper.reproducibility import UnlabelledStudy, study_without_labels
    from cracktone_host.acoustic.paper.study import Study, study

    uses_labels = reference is not None or hits_per_label is not None
    if uses_labels and clusters:
        raise click.UsageError("--clusters ignores the labels, so it cannot go with --reference or --hits-per-label")
    hits = read_hits(data, reading, limit=_MAX_HITS_READ)
    if uses_labels and hits.labels is None:
        raise click.UsageError("--reference and --hits-per-label need labelled hits, and these have no labels")
    results: Study | UnlabelledStudy
    if uses_labels or (not clusters and hits.labels is not None and len(set(hits.labels.tolist())) > 1):
        results = study(hits, reference=reference, hits_per_label=hits_per_label, simulated=simulated)
        title = f"ARI against {results.selection.reference}"
    else:
        results = study_without_labels(hits, clusters=clusters, simulated=simulated)
        title = f"ARI between models of {results.clusters} clusters that were trained on two random halves"
    results.save(output)
    if as_json:
        print_json(results.summary())
    else:
        print_table(f"{title}{', on simulated hits' * simulated}:", *results.ranking_table())
        if isinstance(results, UnlabelledStudy):
            click.echo("Reproducibility alone does not show that families exist: even one blob splits reproducibly.")
    click.echo(f"Wrote {output / 'study.html'}", err=True)
