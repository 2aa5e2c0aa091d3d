"""The page of an AE study."""

from statistics import fmean

from cracktone_host.acoustic.paper import study_figures as figures
from cracktone_host.acoustic.paper.frameworks import CLUSTERINGS
from cracktone_host.acoustic.paper.results import Results
from cracktone_host.page import Page


def page(results: Results) -> str:
    sheet = Page("Acoustic-emission study" + (" of simulated hits" if results.simulated else ""))
    for section in (_introduction, _ranking, _hits, _signals, _subsets, _crossed, _true_crossings):
        section(sheet, results)
    return sheet.html()


def _introduction(sheet: Page, results: Results) -> None:
    hits = results.selection.hits
    counts = ", ".join(f"{label} ({len(rows)})" for label, rows in results.selection.rows_of.items())
    sheet.text(
        f"{len(hits)} hits of {hits.window.samples} samples at {hits.sample_rate_hz / 1e6:g} MHz, labelled {counts}. "
        "Each framework clusters them without their labels, as in Muir et al., “Quantitative Benchmarking of Acoustic "
        "Emission Machine Learning Frameworks for Damage Mechanism Identification”. The adjusted Rand index (ARI) is 1 "
        "where clusters match the labels and about 0 by chance. “default” is the method of cracktone ae train."
    )
    if results.notes:
        sheet.text(" ".join(results.notes))
    sheet.caution(
        "A cluster is not a damage mechanism, and pencil breaks do not validate one. Where each label was recorded in "
        "a run of its own, whatever else changed between the runs is mixed in with the label."
    )


def _ranking(sheet: Page, results: Results) -> None:
    reference = results.selection.reference
    sheet.heading("Ranking")
    sheet.text(
        f"ARI of two clusters, for each label against {reference}; then the mean of those, the mean over all pairs of "
        "labels, and the ARI with one cluster for each label."
    )
    sheet.table(*results.ranking_table())
    sheet.figure(figures.ari_by_label(results), f"Discriminating power: ARI against {reference}.")


def _hits(sheet: Page, results: Results) -> None:
    sheet.heading("The hits")
    sheet.figure(figures.mean_waveforms(results.selection), "Each label's mean waveform, ± one standard deviation.")
    sheet.figure(figures.mean_spectra(results.selection), "Each label's mean magnitude spectrum.")
    sheet.figure(
        figures.amplitudes_and_rise_times(results.selection),
        "Mean positive peak, and time to it from the first sample above a tenth of it, ± one standard deviation.",
    )


def _signals(sheet: Page, results: Results) -> None:
    _, label, _ = next(iter(results.scores["signals"]))
    sheet.heading("Number of signals")
    sheet.figure(
        figures.ari_by_count(results),
        f"{label} against {results.selection.reference}. Where a line has not levelled off, record more hits.",
    )


def _subsets(sheet: Page, results: Results) -> None:
    if not results.best_subsets:
        return
    sheet.heading("Feature subsets")
    sheet.text(
        f"Every subset of the features, on {results.selection.others[0]} against {results.selection.reference}. "
        "The labels choose the best of thousands here, so its ARI is no forecast for other hits. The paper chose "
        "base-best and frequency-best this way, on 22 against 20 degrees."
    )
    sheet.figure(figures.ari_by_subset_size(results), "Each dot is a subset; the line joins the best of each size.")
    rows = [
        [name, len(best["features"]), f"{best['ari']:.3f}", ", ".join(best["features"])]
        for name, by_size in results.best_subsets.items()
        for best in by_size[:4]
    ]
    sheet.table(["Framework", "Size", "ARI", "Best subset"], rows)


def _crossed(sheet: Page, results: Results) -> None:
    means = {
        name: [fmean(by_clustering[algorithm].values()) for algorithm in CLUSTERINGS]
        for name, by_clustering in results.nested("crossed").items()
    }
    sheet.heading("Feature sets and clustering algorithms")
    sheet.figure(
        figures.ari_table(means, list(CLUSTERINGS)),
        f"Mean ARI against {results.selection.reference}. Each feature set keeps its own framework's scaling.",
    )


def _true_crossings(sheet: Page, results: Results) -> None:
    sheet.heading("With true crossing counts")
    sheet.text(
        "The paper's analysis counted one zero crossing in every stretch, so its “average”, “rise” and “reverberation” "
        "frequencies are inverse durations. The ranking uses those. With the crossings counted, as its text says:"
    )
    rows = [
        [name, *(f"{ari:.3f}" for ari in (*by_label.values(), fmean(by_label.values())))]
        for name, by_label in results.nested("true_crossings").items()
    ]
    sheet.table(["Framework", *results.selection.others, "Mean"], rows)
