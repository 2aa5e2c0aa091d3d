"""`ae report` beside the script that a lab would write, each as a whole process.

The folder holds the 3,551 real hits of tension test 1001, written out again as AEwin exports them.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import Result
from tests.support import command_line, shared

PEER = "numpy.loadtxt, openae-core, KMeans, matplotlib"
NOTE = "the script is told K, draws the same plots, and neither checks its clusters nor flags hits"
SCRIPT = """
import sys
from pathlib import Path
import matplotlib.pyplot as plt, numpy as np, openae.features as ae
from sklearn.cluster import KMeans

folder, out = map(Path, sys.argv[1:])
files = sorted(folder.iterdir(), key=lambda path: int(path.stem.split("_")[-1]))
times = np.array([int(path.stem.split("_")[-1]) / 1e6 for path in files])
waves = np.array([np.loadtxt(path, dtype=np.float32) for path in files]) / 100
load = np.loadtxt(folder.with_suffix(".TXT"), skiprows=2, usecols=1, max_rows=len(files))
spectra = np.fft.rfft(waves).astype(np.complex64)
bands = [(1e3 * low, 1e3 * low + 150e3) for low in range(0, 900, 150)]
functions = ae.peak_amplitude, ae.energy, ae.rms, ae.zero_crossing_rate
functions += ae.spectral_centroid, ae.spectral_peak_frequency
hits = (ae.Input(5e6, *both) for both in zip(waves, spectra))
table = np.array([[*(f(hit) for f in functions), *(ae.partial_power(hit, *b) for b in bands)] for hit in hits])
labels = KMeans(3, n_init=10, random_state=0).fit_predict(np.sqrt(table[:, 6:]))
amplitude = 20 * np.log10(table[:, 0] / 1e-6)
out.mkdir(exist_ok=True)
np.savetxt(out / "hits.csv", np.column_stack([times, labels, amplitude, table, load]), "%.7g", ",")
owns = [labels == k for k in range(3)]
plots = {
    "amplitude": lambda axes, x, own: axes.plot(x[own], amplitude[own], "."),
    "rate": lambda axes, x, own: axes.hist(x[own], 100, histtype="step"),
    "hits": lambda axes, x, own: axes.plot(x[own], np.arange(own.sum())),
    "energy": lambda axes, x, own: axes.plot(x[own], table[own, 1].cumsum()),
    "distribution": lambda axes, x, own: axes.hist(amplitude[own], 60, histtype="step", cumulative=-(x is load)),
}
for name, plot in plots.items():
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.3))
    for axes, x in zip(panels, (times, load)):
        for own in owns:
            plot(axes, x, own)
        axes.set(xlabel="x", ylabel=name)
    figure.legend(["1", "2", "3"])
    figure.savefig(out / name, dpi=150)
figure, panels = plt.subplots(3, 4, figsize=(9, 5.4))
for row, own in zip(panels, owns):
    row[0].semilogy(np.median(abs(spectra[own]), axis=0))
    for axes, wave in zip(row[1:], waves[own]):
        axes.plot(wave)
figure.savefig(out / "spectra", dpi=150)
"""


def exported(folder):
    folder.mkdir()
    shutil.copyfile(shared("data/tension/EXP1001.TXT"), folder.with_suffix(".TXT"))
    with np.load(shared("data/tension/EXP1001.npz")) as test:
        for number, (waveform_v, time_s) in enumerate(zip(test["waveforms"], test["times_s"], strict=True), 1):
            text = ("%.8f\r\n" * len(waveform_v)) % tuple(waveform_v.tolist())
            (folder / f"{folder.name}_1_{number}_{round(time_s * 1e6)}.txt").write_bytes(text.encode())
    return folder


def seconds(arguments):
    start_s = time.perf_counter()
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - start_s


def run():
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        for folder in (shared("data/tension/EXP3001"), exported(out / "EXP1001")):
            ours = command_line("ae", "report", folder, "--sample-rate", "5MHz", "--gain-db", 40, "-o", out / "ours")
            peer = [sys.executable, "-c", SCRIPT, folder, out / "peer"]
            ours_s, peer_s = np.min([[seconds(ours), seconds(peer)] for _ in range(3)], axis=0)
            yield Result(f"Report on {len(list(folder.iterdir())):,} files", ours_s, "s", PEER, peer_s, 2, NOTE)
