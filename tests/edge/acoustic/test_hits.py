import numpy as np
import pytest

from cracktone_bridge.sim import plate_waves
from cracktone_edge import InputError, load_model
from cracktone_edge.acoustic.alignment import fit_hits, model_window
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import are_self_tests
from tests.support import extra

ROWS = [[0, 1, -1, 0], [0, 2, -2, 0], [0, 3, -3, 0]]


def test_lists_and_integers_are_accepted():
    hits = Hits(ROWS, np.array(1_000_000), np.int64(1), labels=[7, 8, 7], groups=["a", "b", "a"], channels=[1.0, 2, 1])
    assert (hits.waveforms_v.dtype.kind, hits.channels.dtype.kind) == ("f", "i")
    assert repr(hits) == "<3 hits of 4 samples at 1 MS/s: 2 7, 1 8>"
    for rows in (hits.labels == "7", slice(None, None, 2), [0, 2], [True, False, True]):
        assert hits[rows].waveforms_v[:, 1].tolist() == [1, 3]
        assert hits[rows].groups.tolist() == ["a", "a"]
    assert (len(hits[-1]), len(hits[[]]), len(list(hits))) == (1, 0, 3)
    extra("pandas")
    frame = hits.to_frame()
    assert frame["label"].tolist() == ["7", "8", "7"]
    assert frame["amplitude_db"].tolist() == pytest.approx([120, 126.02, 129.54], abs=0.01)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("waveforms_v", value) for value in ([1.0, 2.0], [[1], [1, 2]], [["a"]], [[1j]], [[]], None)),
        *(("sample_rate_hz", value) for value in (0, -1.0, np.nan, np.inf, "5MHz", None, [1, 2])),
        *(("pretrigger_samples", value) for value in (-1, 4, 1.5, "1", np.arange(3))),
        ("labels", ["a"]),
        ("labels", "abc"),
        ("channels", [1.5, 1, 1]),
        ("times_s", ["a", "b", "c"]),
    ],
)
def test_a_value_that_does_not_fit_is_named(name, value):
    with pytest.raises(InputError, match=name):
        Hits(**{"waveforms_v": ROWS, "sample_rate_hz": 1e6} | {name: value})


def test_a_model_aligns_hits_and_sees_clipping_past_its_window():
    model = load_model("simulated-plate")
    waveforms_v, _ = plate_waves.labelled_hits(4, seed=5)
    lead = plate_waves.PRETRIGGER_SAMPLES
    longer_v = np.hstack([waveforms_v[:, :100], waveforms_v, waveforms_v[:, :100]])
    longer_v[0, -60:-30] = 2 * longer_v[0].max()
    hits = Hits(longer_v, plate_waves.SAMPLE_RATE_HZ, lead + 100)
    assert model.predict(hits).tolist() == ["unknown", *model.predict(waveforms_v[1:])]
    assert model.judge(hits).reasons[0] == "clipped"
    assert not are_self_tests(fit_hits(hits, model_window(model))).any()
