"""An acoustic candidate: taught again, or clustered again with the names carried over."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cracktone_edge.acoustic.alignment import model_window
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.arrays import Floats, Texts
from cracktone_edge.errors import InputError
from cracktone_edge.model import UNKNOWN, Model
from cracktone_host.acoustic.board_window import as_training_hits
from cracktone_host.acoustic.clustering import train
from cracktone_host.acoustic.naming import renamed
from cracktone_host.acoustic.preparation import usable_hits, without_self_tests
from cracktone_host.acoustic.teaching import teach
from cracktone_host.retraining.cases import Case, Gathering
from cracktone_host.retraining.cluster_names import carried_names
from cracktone_host.retraining.procedure import with_provenance
from cracktone_host.trained import TrainedModel


class AcousticTrainer:
    sound_class = None

    def __init__(self, active: AcousticModel, original: Hits, clusters: int | None) -> None:
        self.active = active
        self._is_taught = active.document["method"] == "taught"
        if self._is_taught and clusters:
            raise InputError("the active model was taught its sources, so it has no number of clusters to choose")
        if self._is_taught and original.labels is None:
            raise InputError("the active model was taught from labelled hits, and the data has no labels")
        self._original = usable_hits(without_self_tests(original))
        if np.mean(active.predict(self._original.waveforms_v) == UNKNOWN) > 0.5:
            raise InputError(
                f"the data is not what model {active.id} was trained on, as most of its hits are unknown to it; "
                "give the original data, or train afresh with `cracktone ae train` or `ae teach`"
            )
        self._clusters = clusters

    def labels(self, model: Model, rows: Floats) -> Texts:
        return model.predict(rows)

    def train(self, cases: Sequence[Case], *, final: bool) -> TrainedModel:
        hits = self._with(cases)
        assert hits.labels is not None
        provenance = self.active.document["provenance"]
        simulated = bool(provenance.get("simulated")) or any(case.simulated for case in cases)
        if self._is_taught:
            taught: TrainedModel = teach(hits, simulated=simulated)
            return taught
        old = self.active.predict(hits.waveforms_v)
        new_sources = [
            label
            for label in {case.label for case in cases} - set(self.active.classes)
            if np.mean(old[hits.labels == label] == UNKNOWN) > 0.5
        ]
        clusters = self._clusters or len(self.active.classes) + len(new_sources)
        trained = train(replace(hits, labels=None), clusters, simulated=simulated)
        new = trained.model.judge(hits.waveforms_v).nearest
        used = [*self.active.classes, *provenance.get("earlier_names", ())]
        trained = renamed(trained, carried_names(trained.model.classes, new, old, hits.labels, used))
        return with_provenance(trained, earlier_names=sorted(set(used)))

    def consequences(self, candidate: Model) -> list[str]:
        lost = [name for name in self.active.classes if name not in candidate.classes]
        gained = [name for name in candidate.classes if name not in self.active.classes]
        return [
            *(f'The name "{name}" is lost, as no class has the same hits now: any alarm on it ends.' for name in lost),
            *(f'"{name}" is new, and has no alarm until one is set.' for name in gained),
        ]

    def _with(self, cases: Sequence[Case]) -> Hits:
        """A clustering reads no labels, so there the original hits have none."""
        original, counts = self._original, [len(case.rows) for case in cases]
        labels = [""] * len(original)
        if self._is_taught and original.labels is not None:
            labels = list(map(Gathering(self.active.classes).spelled, original.labels.tolist()))
        groups = np.arange(len(original)).astype(str) if original.groups is None else original.groups
        hits = Hits(
            np.concatenate([original.waveforms_v, *(case.rows for case in cases)]),
            original.sample_rate_hz,
            self.active.window.pretrigger_samples,
            labels=np.array([*labels, *np.repeat([case.label for case in cases], counts)]),
            groups=np.array([*groups, *np.repeat([f"job {case.job}" for case in cases], counts)]),
        )
        # The candidate takes over the active model's window, and its way of fitting files and live hits to it.
        return as_training_hits(hits, model_window(self.active))
