import numpy as np
import pytest
import skrebate
from sklearn.datasets import load_iris

from cracktone_host.microwave.paper.rankings import (
    interval_table,
    relieff,
    resonance_window,
    top_points,
    weights,
)


def test_iris_is_weighed_as_by_fselector_in_r():
    levels, classes = load_iris(return_X_y=True)
    found = weights(levels, classes)
    assert found["information-gain"] * np.log(2) == pytest.approx([0.4521286, 0.2672750, 0.9402853, 0.9554360])
    assert found["gain-ratio"][2:] == pytest.approx([0.8584937, 0.8713692])
    assert found["chi-squared"][2:] == pytest.approx([0.9346311, 0.9432359])


def test_a_cut_must_pay_for_its_description():
    # A clean cut saves n H bits, and costs log2(n - 1) + log2(7) - 2 H.
    assert interval_table(np.arange(4.0), np.array([0, 0, 1, 1])).tolist() == [[2, 0], [0, 2]]  # 4 against 2.39
    assert interval_table(np.arange(8.0), np.array([0] + [1] * 7)).tolist() == [[1, 7]]  # 4.35 against 4.53
    assert interval_table(np.zeros(4), np.array([0, 0, 1, 1])).tolist() == [[2, 2]]


def test_relieff_matches_skrebate():
    random = np.random.default_rng(0)
    classes = np.repeat([0, 1], [25, 35])
    levels = random.normal(size=(60, 6)) * [1, 2, 3, 1, 1, 9] + np.outer(classes, [2, 1, 0, 0, 0, 4])
    expected = skrebate.ReliefF(n_neighbors=10).fit(levels, classes).feature_importances_
    assert relieff(levels, classes) == pytest.approx(expected)


def test_relieff_weighs_other_classes_by_their_size():
    # Nearest misses, weighed by the other classes' sizes, less the nearest hit, in tenths of the range.
    by_row = [
        4 * 2 / 3 + 10 / 3 - 1,
        3 * 2 / 3 + 9 / 3 - 1,
        3 * 2 / 3 + 6 / 3 - 2,
        5 * 2 / 3 + 4 / 3 - 2,
        9 / 2 + 4 / 2,
    ]
    found = relieff(np.array([[0.0], [1], [4], [6], [10]]), np.array([0, 0, 1, 1, 2]), neighbours=1)
    assert found == pytest.approx([np.mean(by_row) / 10])


@pytest.mark.filterwarnings("error")
def test_a_constant_level_weighs_nothing():
    found = weights(np.full((20, 1), -3.0), np.arange(20) % 2)
    assert np.concatenate(list(found.values())) == pytest.approx(0)


@pytest.mark.parametrize(
    ("points", "resonance", "depth_db", "window"),
    [(201, 147, -20, (121, 174)), (201, 3, -20, (0, 53)), (1005, 500, 20, (368, 633)), (40, 30, -20, (0, 40))],
)
def test_the_window_follows_the_resonance(points, resonance, depth_db, window):
    sweep_db = depth_db / (1 + (np.arange(points) - resonance) ** 2 / 9) - 30
    assert resonance_window(np.tile(sweep_db, (3, 1))) == slice(*window)


def test_top_points_are_columns_of_the_whole_sweep():
    assert top_points(np.array([0.1, 0.9, 0.5, 0.9]), slice(10, 14), 3).tolist() == [11, 13, 12]
