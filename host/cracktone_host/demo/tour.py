"""The demo's steps: simulate data, train, export, read live, and draw."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cracktone_bridge import open_board
from cracktone_bridge.sim import plate_waves
from cracktone_bridge.sim.handheld import handheld_sweeps
from cracktone_edge import load_model
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import CracktoneError
from cracktone_edge.files import write_file
from cracktone_edge.live import Listener, Scanner
from cracktone_edge.live.loop import Loop
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers.hit_archive import write_hit_archive
from cracktone_edge.readers.sweep_table import write_sweep_table
from cracktone_edge.records import Readings, Records
from cracktone_host.acoustic import clustering
from cracktone_host.acoustic import export_c as acoustic_c
from cracktone_host.demo.pictures import hits_picture, scan_picture
from cracktone_host.microwave import export_c as microwave_c
from cracktone_host.microwave import export_micropython, training
from cracktone_host.page import png

_TRAINING_HITS = 300
_SCAN_READINGS = 300
_LIVE_HITS = 60
_HIT_RATE_HZ = 100

Say = Callable[[str], None]


def tour(folder: Path, say: Say) -> dict[str, object]:
    """Fill the folder, and return how many live readings got each verdict."""
    say("Everything in this demo is simulated: the sweeps, the hits and the board.\n")
    _train_microwave(folder, say)
    _train_acoustic(folder, say)
    microwave, acoustic = load_model(folder / "microwave"), load_model(folder / "acoustic")

    say("Reading the simulated board, whose firmware runs behind a serial port")
    with open_board("sim") as board, Records.open(folder / "records.db") as records:
        assert board.bench is not None
        job = records.start_job("Simulated plate", "Demo", "", guided=False)
        scanner, scan, truths = Scanner(board, microwave, records, job.id, rate_hz=None), [], []
        for _ in range(_SCAN_READINGS):
            scan += _read(scanner, 1)
            truths.append(board.bench.truth())
        scanner.stop()
        board.bench.emit(_HIT_RATE_HZ)
        listener = Listener(board, acoustic, records, job.id)
        hits = _read(listener, _LIVE_HITS)
        listener.stop()
        records.close_job(job.id)
    counts = {"scan": _counts(scan), "listen": _counts(hits)}
    for name, by_label in counts.items():
        say(f"  {name}: " + ", ".join(f"{count} {label}" for label, count in by_label.items()))

    pictures = {"scan.png": scan_picture(microwave, scan, truths), "hits.png": hits_picture(acoustic, hits)}
    for name, figure in pictures.items():
        write_file(folder / name, png(figure))
    say(f"\nIn {folder}, see {', '.join(pictures)}, microwave/card.html and acoustic/card.html.")
    say("Next, try the technician's page: cracktone serve --port sim")
    return {"folder": str(folder), "simulated": True, **counts}


def _train_microwave(folder: Path, say: Say) -> None:
    sweeps = Sweeps(*handheld_sweeps(cracked=150, repeats=3, lifted=20))
    write_sweep_table(folder / "sweeps.csv", sweeps)
    say(f"Training a two-tone detector on {len(sweeps)} sweeps of a hand-held probe (sweeps.csv)")
    training.train(sweeps, provenance={"data": ["sweeps.csv"], "simulated": True}).save(folder / "microwave")
    document = load_model(folder / "microwave").document
    write_file(folder / "microwave.h", microwave_c.source(document))
    write_file(folder / "microwave.py", export_micropython.source(document))
    say(f"  {document['quality']['summary']}\n  Exported: microwave/model.onnx, microwave.h, microwave.py")


def _train_acoustic(folder: Path, say: Say) -> None:
    waveforms_v, labels = plate_waves.labelled_hits(_TRAINING_HITS)
    hits = Hits(waveforms_v, plate_waves.SAMPLE_RATE_HZ, plate_waves.PRETRIGGER_SAMPLES, np.asarray(labels))
    write_hit_archive(folder / "hits.npz", hits)
    say(f"Clustering {len(hits)} acoustic-emission hits, without their labels (hits.npz)")
    clustering.train(hits, simulated=True).save(folder / "acoustic")
    document = load_model(folder / "acoustic").document
    write_file(folder / "acoustic.h", acoustic_c.source(document))
    say(f"  {document['quality']['summary']}\n  Exported: acoustic/model.onnx, acoustic.h")


def _read(loop: Loop, count: int) -> list[Readings]:
    batches = []
    while count:
        update = loop.read(count)
        if update.link_error:
            raise CracktoneError(update.link_error)
        if update.readings is not None:
            batches.append(update.readings)
            count -= len(update.readings)
    return batches


def _counts(batches: list[Readings]) -> dict[str, int]:
    return dict(sorted(Counter(label for batch in batches for label in batch.verdicts.labels.tolist()).items()))
