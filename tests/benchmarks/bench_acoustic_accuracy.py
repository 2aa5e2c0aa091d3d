"""How well the default AE methods do, on the lab's recordings and on simulated changes of mounting."""

from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

from cracktone_bridge.sim import plate_waves
from cracktone_bridge.sim.plate_waves import Mounting, Source
from cracktone_host.acoustic.clustering import assign, train
from cracktone_host.acoustic.teaching import teach
from tests.benchmarks.harness import Result
from tests.host.acoustic.recordings import (
    ANGLES,
    TENSION_TESTS,
    best_f1,
    breaks,
    echoes,
    events,
    labelled,
    plate,
    tension,
    through_sensors,
)
from tests.support import shared

DRAWS = 10
CLOSE_SOURCES = {"a": Source(1, 0.4e-6, 0.4), "b": Source(2.5, 0.4e-6, 0.4), "c": Source(2.5, 0.6e-6, 0.4)}


def ari(hits):
    return adjusted_rand_score(hits.labels, assign(hits, len(set(hits.labels))))


def mean_of(work, values, unit):
    return Result(work, np.mean(values), unit, note=f"{len(values)} cases, {min(values):.2f} to {max(values):.2f}")


def earlier_day(angle, breaks_only):
    waveforms_v = np.loadtxt(shared(f"data/plb-raw/220331_{angle}deg_4mm.txt"), skiprows=1).reshape(-1, 1024)
    sizes = np.abs(waveforms_v)
    # A break's peak comes well after the trigger; an electrical spike's comes at it.
    return waveforms_v[(sizes.max(axis=1) > 0.55) & (sizes.argmax(axis=1) > 280)] if breaks_only else waveforms_v


def clustered():
    scores = {pair: ari(breaks(*pair)) for pair in combinations(ANGLES, 2)}
    yield mean_of("plb, 20 degrees against each other angle", [scores[20, angle] for angle in ANGLES[1:]], "ARI")
    yield mean_of("plb, all pairs", list(scores.values()), "ARI")
    yield Result("plb, six angles at once", ari(breaks(*ANGLES)), "ARI")
    for breaks_only, name in [(True, "breaks alone"), (False, "with spikes and echoes")]:
        pairs = [{angle: earlier_day(angle, breaks_only) for angle in pair} for pair in combinations((20, 25, 35), 2)]
        yield mean_of(f"plb-raw pairs, {name}", [ari(labelled(pair)) for pair in pairs], "ARI")
    rng = np.random.default_rng(0)
    for count in (2, 3, 4):
        mixed = [through_sensors(breaks(*pair), count, rng) for pair in combinations(ANGLES, 2)]
        yield mean_of(f"plb pairs, dealt round {count} simulated sensors", list(map(ari, mixed)), "ARI")

    model = train(labelled({angle: events(angle)[0][::2] for angle in ANGLES})).model
    for name, hits_v in [("Echoes", echoes()), ("Held-out breaks", np.vstack([events(a)[0][1::2] for a in ANGLES]))]:
        yield Result(f"{name} unknown, clustered", (model.predict(hits_v) == "unknown").mean(), "share")


def taught():
    hits, rng, rows = breaks(*ANGLES), np.random.default_rng(0), []
    for _ in range(DRAWS):
        chosen = np.concatenate([rng.permutation(75) < 20 for _ in ANGLES])
        trained, rest = teach(hits[chosen]), hits[~chosen]
        labels = trained.model.predict(rest.waveforms_v)
        unknown = [(verdicts == "unknown").mean() for verdicts in (trained.model.predict(echoes()), labels)]
        rows.append([(labels == rest.labels).mean(), trained.document["quality"]["accuracy"], *unknown])
    names = ["plb, six angles taught with 20 hits each", "Its own estimate", "Echoes unknown", "Breaks unknown"]
    for name, values in zip(names, np.transpose(rows), strict=True):
        yield mean_of(name, values, "share")


def real_damage():
    rng = np.random.default_rng(0)
    for test in TENSION_TESTS:
        hits, slow = tension(test)
        draws = [np.array_split(rng.permutation(len(hits)), 2) for _ in range(DRAWS)]
        labels = [[train(hits[half], 3).model.predict(hits.waveforms_v) for half in halves] for halves in draws]
        yield mean_of(f"Tension {test}, two halves", [adjusted_rand_score(*pair) for pair in labels], "ARI")
        score = best_f1(train(hits, 3).model.predict(hits.waveforms_v), slow)
        yield Result(f"Tension {test}, slow hits", score, "F1", note=f"{slow.sum()} of {len(slow)} are slow")
        yield Result(f"Tension {test}, clusters chosen", len(train(hits).model.classes), "clusters")


def other_lab():
    for name in ("coupling", "distance"):
        sensors = [plate(name, channel) for channel in (1, 2)]
        yield mean_of(f"plate, {name}, three in one set", list(map(ari, sensors)), "ARI")
        tests = [(h[h.groups != group], h[h.groups == group]) for h in sensors for group in "123"]
        scores = [(teach(old).model.predict(new.waveforms_v) == new.labels).mean() for old, new in tests]
        yield mean_of(f"plate, {name}, taught at two and tried at the third", scores, "share")


def simulated():
    rng = np.random.default_rng(0)

    def at(change, mountings, names):
        places = [change(Mounting(), rng) for _ in range(mountings)]
        runs = {name: [plate_waves.hits([CLOSE_SOURCES[name]] * 12, rng, mounting=m) for m in places] for name in names}
        return labelled({name: np.vstack(waveforms_v) for name, waveforms_v in runs.items()})

    for change in (Mounting.remounted, Mounting.moved):
        scores = [ari(at(change, 4, "ab")) for _ in range(DRAWS)]
        yield mean_of(f"Simulated, two sources, sensor {change.__name__} four times", scores, "ARI")
        tests = [(teach(at(change, 7, "abc")).model, at(change, 3, "abc")) for _ in range(DRAWS)]
        scores = [(model.predict(new.waveforms_v) == new.labels).mean() for model, new in tests]
        yield mean_of(f"Simulated, taught at seven mountings, then {change.__name__}", scores, "share")


def run():
    yield from clustered()
    yield from taught()
    yield from real_damage()
    yield from other_lab()
    yield from simulated()
