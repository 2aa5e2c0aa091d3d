"""The microwave paper's recipe beside skrebate and GridSearchCV, on one core, and both studies as whole commands."""

import subprocess
import tempfile
import time
import warnings

import joblib
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from skrebate import ReliefF
from threadpoolctl import threadpool_limits

from cracktone_edge.readers import read_sweeps
from cracktone_host.microwave.paper import recipe
from cracktone_host.microwave.paper.rankings import resonance_window
from tests.benchmarks.harness import Result
from tests.support import SHARED, command_line

SVM_GRID = {"degree": [1, 2, 3], "C": [0.25, 0.5, 1]}


def cpu_seconds(work):
    with joblib.parallel_config(backend="sequential"), threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start_s = time.process_time()
        work()
        return time.process_time() - start_s


def microwave():
    sweeps = read_sweeps([SHARED / "data/probe/handheld.csv"])
    data = recipe.paper_training_set(sweeps)
    folds = recipe.stratified_folds(data, np.arange(len(data)))
    levels_db, classes = data.levels_db[:, resonance_window(data.levels_db)], data.targets

    def plain_recipe():
        with tempfile.TemporaryDirectory() as cache:
            steps = make_pipeline(MinMaxScaler(), ReliefF(2, n_neighbors=10), SVC(kernel="poly", coef0=1), memory=cache)
            GridSearchCV(steps, {f"svc__{name}": levels for name, levels in SVM_GRID.items()}, cv=folds).fit(
                levels_db, classes
            )

    peer, note = "skrebate once a fold, GridSearchCV", "630 simulated sweeps"
    ours_s = cpu_seconds(lambda: recipe.train(sweeps))
    yield Result("The microwave paper's recipe", ours_s, "s", peer, cpu_seconds(plain_recipe), note=note)


def commands():
    for kind, data in [("mw", "probe/handheld.csv"), ("ae", "plb")]:
        with tempfile.TemporaryDirectory() as folder:
            start_s = time.perf_counter()
            subprocess.run(
                command_line(kind, "study", SHARED / "data" / data, "-o", folder), check=True, capture_output=True
            )
            yield Result(f"`{kind} study {data}`", time.perf_counter() - start_s, note="cold, on every core")


def run():
    yield from microwave()
    yield from commands()
