import warnings

import numpy as np
import pytest
from sklearn.datasets import make_moons

from cracktone_host.microwave.paper.classifiers import CLASSIFIERS, best_setting, score


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_learns_a_curved_boundary_from_unscaled_levels_without_a_warning(name):
    levels, moon = make_moons(400, noise=0.15, random_state=0)
    levels, classes = levels * [1, 300] - 10, 2 * moon + 1
    filters = list(warnings.filters)
    predicted = CLASSIFIERS[name].predict(levels[:200], classes[:200], levels[200:])
    assert predicted.shape == (len(CLASSIFIERS[name].grid(2)), 200)
    assert (predicted == classes[200:]).mean(axis=1).max() > 0.85
    assert warnings.filters == filters


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fewer_sweeps_than_neighbours_or_one_class_are_no_trouble(name):
    levels = np.arange(8.0).reshape(4, 2)
    assert set(CLASSIFIERS[name].predict(levels, np.array([0, 0, 0, 1]), levels)[:, 0]) == {0}
    assert (CLASSIFIERS[name].predict(levels, np.full(4, 2), levels) == 2).all()


def test_only_a_wide_network_learns_exclusive_or():
    levels = np.random.default_rng(0).random((200, 2))
    quadrant = ((levels[:, 0] > 0.5) ^ (levels[:, 1] > 0.5)).astype(int)
    accuracies = (CLASSIFIERS["network"].predict(levels, quadrant, levels) == quadrant).mean(axis=1)
    assert accuracies[:3].max() < 0.8 < 0.9 < accuracies[6:].max()


@pytest.mark.filterwarnings("error")
def test_scores_worked_by_hand():
    # Of four cracks (0), two are found, one is called sound (1) and one unknown (2). One sound plate is called cracked.
    scores = score(np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([0, 0, 1, 2, 0, 1, 1, 1]), class_count=2, sound=1)
    assert scores == pytest.approx((5 / 8, 2 / 3, 1 / 2, 4 / 7, 1 / 3, 1 / 4, 1 / 8))
    assert score(np.ones(3, int), np.ones(3, int), 2, 1) == pytest.approx((1, *[np.nan] * 5, 0), nan_ok=True)
    assert np.isnan(score(np.arange(2), np.arange(2), 2, sound=-1).missed)


def test_the_simplest_of_the_best_settings_wins():
    assert best_setting([np.array([0, 1])], [np.array([[0, 0], [0, 1], [0, 1]])]) == 1
