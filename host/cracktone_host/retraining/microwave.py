"""A microwave candidate: the boundary refitted at the same tones, or the tones chosen again from whole sweeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cracktone_edge.arrays import Floats, Texts
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.model import Model
from cracktone_host.microwave.training import Settings, train
from cracktone_host.microwave.training_set import LIFTED, check_sweeps, is_lifted
from cracktone_host.retraining.cases import Case, thinned
from cracktone_host.retraining.microwave_cases import levels_at, lies_on_sound_curve, placements
from cracktone_host.trained import TrainedModel

_MOST_ROWS_A_CASE = 60
_MOST_FIELD_ROWS = 3000
# Further off the known curve, a reading with no crack under it is of a lifted probe or of another coating.
MAX_SOUND_SHIFT_DB = 1.5


class MicrowaveTrainer:
    def __init__(self, active: MicrowaveModel, original: Sweeps, move_tones: bool) -> None:
        if active.sound_class is None:
            raise InputError("the active model has no class for sound metal, so missed cracks cannot be counted")
        check_sweeps(original)
        assert original.labels is not None
        at_tones_db = levels_at(original, active.tones_hz)
        seated_on_sound = (original.labels == active.sound_class) & ~is_lifted(original)
        if not lies_on_sound_curve(active, at_tones_db[seated_on_sound]):
            raise InputError(
                f'the data is not what model {active.id} was trained on: its "{active.sound_class}" sweeps do not lie '
                "on that model's sound curve; give the original data, or train afresh with `cracktone mw train`"
            )
        self.active = active
        self.sound_class: str | None = active.sound_class
        self.grid_hz = original.frequencies_hz if move_tones else None
        if not move_tones:
            original = replace(original, frequencies_hz=np.array(active.tones_hz, dtype=float), levels_db=at_tones_db)
        self._original = original

    def labels(self, model: Model, rows: Floats) -> Texts:
        return model.predict(
            levels_at(Sweeps(self._original.frequencies_hz, rows), model.document["input"]["tones_hz"])
        )

    def train(self, cases: Sequence[Case], *, final: bool) -> TrainedModel:
        provenance = self.active.document["provenance"]
        settings = Settings(
            tone_count=len(self.active.tones_hz),
            tones_hz=self.active.tones_hz if self.grid_hz is None else None,
            sound_label=self.sound_class,
            validate=final,
            **provenance.get("reader", {}),
            **provenance.get("valid_for", {}),
        )
        simulated = bool(provenance.get("simulated")) or any(case.simulated for case in cases)
        return train(self._with(cases), settings, {"data": provenance.get("data", []), "simulated": simulated})

    def consequences(self, candidate: Model) -> list[str]:
        before, after = (model.document["input"]["tones_hz"] for model in (self.active, candidate))
        if before == after:
            return []
        old, new = (" and ".join(f"{tone_hz / 1e9:g}" for tone_hz in tones_hz) for tones_hz in (before, after))
        return [
            f"The tones move from {old} GHz to {new} GHz, so every unit needs `cracktone board calibrate` before it "
            "gives verdicts again, and earlier readings cannot be judged by this model."
        ]

    def _with(self, cases: Sequence[Case]) -> Sweeps:
        original = self._original
        assert original.labels is not None
        most = min(_MOST_ROWS_A_CASE, max(1, _MOST_FIELD_ROWS // max(len(cases), 1)))
        rows_db = [thinned(self._fit_to_learn(case), most) for case in cases]
        counts = list(map(len, rows_db))

        def joined(old: Floats | Texts, new: Sequence[object]) -> np.ndarray:
            return np.concatenate([old, np.repeat(np.array(new, dtype=old.dtype.type), counts)])

        unknown = np.full(len(original), np.nan)
        return Sweeps(
            original.frequencies_hz,
            np.concatenate([original.levels_db, *rows_db]),
            joined(original.labels, [case.label for case in cases]),
            joined(self._original_groups(), [f"job {case.job}" for case in cases]),
            {
                name: joined(original.columns.get(name, unknown), [getattr(case, name) for case in cases])
                for name in ("depth_mm", "standoff_mm")
            }
            | {LIFTED: np.pad(is_lifted(original).astype(float), (0, sum(counts)))},
        )

    def _original_groups(self) -> Texts:
        if self._original.groups is not None:
            return self._original.groups
        groups = np.empty(len(self._original), dtype=object)
        for number, rows in enumerate(rows for _, rows in placements(self._original)):
            groups[rows] = str(number)
        return groups.astype(str)

    def _fit_to_learn(self, case: Case) -> Floats:
        if case.label != self.sound_class or self.grid_hz is not None:
            return case.rows
        return case.rows[self.active.off_sound_db(case.rows) <= MAX_SOUND_SHIFT_DB]
