import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics import f1_score

import nnsel
from nnsel.selectors.learned.wrong_labels import _NoiseModel, measure_skill

NAMES = np.array(["pear", "fig", "apple"])


def find(X, y, **settings):
    return nnsel.select(X, y, "label-noise", random_state=0, **settings)


def flipped_blobs(n_flips):
    X, true = make_blobs(300, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    wrong = np.arange(300) < n_flips
    return X, NAMES[(true + wrong) % 3], NAMES[true], wrong


@pytest.mark.parametrize("n_flips", [0, 1, 10, 60])
def test_flipped_labels_score_lowest_are_counted_and_get_the_right_suggestion(n_flips):
    X, y, true, wrong = flipped_blobs(n_flips)
    selection = find(X, y)
    flagged = ~selection.mask
    assert (flagged != wrong).sum() <= n_flips // 50
    assert wrong[np.argsort(selection.scores)[: n_flips - n_flips // 50]].all()
    assert selection.details["suggested"].tolist() == np.where(flagged, true, None).tolist()
    assert abs(selection.info["n_wrong"] - n_flips) <= 3
    assert set(selection.reasons[flagged]) <= {"wrong label"}


def test_a_rare_class_that_overlaps_a_common_one_is_not_suspect_for_being_rare():
    rng = np.random.default_rng(0)
    rare = np.arange(2000) < 80
    X = rng.normal(size=(2000, 4)) + rare[:, None] * 0.8
    assert find(X, rare).mask[rare].mean() > 0.75  # Most of them are predicted to be common.


@pytest.mark.parametrize("method", ["label-noise", "auto"])
@pytest.mark.parametrize(("n_classes", "spread"), [(2, 1), (3, 1), (3, 0)])
def test_inputs_that_tell_nothing_make_no_label_wrong(method, n_classes, spread):
    rng = np.random.default_rng(0)
    X, y = spread * rng.normal(size=(300, 3)), rng.integers(n_classes, size=300)
    with pytest.warns(UserWarning, match="no better than chance"):
        selection = nnsel.select(X, y, method, keep=0.5, random_state=0)
    assert "wrong label" not in selection.reasons
    assert selection.info["n_wrong"] == 0


def test_skill_is_measured_in_deviations_of_shuffled_labels():
    rng = np.random.default_rng(0)
    guesses, labels = rng.dirichlet([1, 2, 5], 60), rng.choice(3, 60, p=[0.7, 0.2, 0.1])
    skills = [measure_skill(guesses, rng.permutation(labels)) for _ in range(3000)]
    np.testing.assert_allclose([np.mean(skills), np.std(skills)], [0, 1], atol=0.06)


def test_a_class_of_two_rows_is_not_judged():
    X, y, *_ = flipped_blobs(0)
    y[:2] = "plum"
    assert find(X, y, min_per_class=0).mask.all()


def test_spikes_go_with_their_value_suggested_and_true_extremes_stay():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    true = 100 * (np.exp(X[:, 0]) + X[:, 1]) + rng.normal(scale=10, size=800)
    wrong = (np.arange(800) % 10 == 0) & (true < 500)
    selection = find(X, true + 800 * wrong)
    assert f1_score(wrong, ~selection.mask) > 0.95
    assert selection.mask[true > 500].mean() > 0.9
    assert np.nanmedian(np.abs(selection.details["suggested"] - true)) < 30
    assert set(selection.reasons) == {"", "wrong target"}


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_users_own_predictions_decide(as_frame):
    _, y, true, wrong = flipped_blobs(10)
    order = NAMES if as_frame else np.sort(NAMES)
    given = np.where(true[:, None] == order, 0.96, 0.02)
    noise = np.random.default_rng(0).normal(size=(300, 2))
    selection = find(
        noise, y, predictions=pd.DataFrame(given, columns=order) if as_frame else given
    )
    assert selection.details["suggested"].tolist() == np.where(wrong, true, None).tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [(np.ones((300, 2)), "300 rows by 3"), (np.ones((300, 3)), "not probabilities")],
)
def test_bad_predictions_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        find(*flipped_blobs(0)[:2], predictions=given)


@pytest.mark.slow
def test_flips_are_found_among_a_hundred_small_classes():
    X, true = make_blobs(2000, 12, centers=100, random_state=0)
    wrong = np.arange(2000) % 40 == 0
    assert f1_score(wrong, ~find(X, (true + wrong) % 100, task="classification").mask) > 0.9


@pytest.mark.parametrize("n_classes", [3, 40])
def test_the_noise_models_gradient_is_that_of_its_loss(n_classes):
    rng = np.random.default_rng(0)
    evidence, labels = rng.normal(size=(2, 80, n_classes)), rng.integers(n_classes, size=80)
    model = _NoiseModel(evidence, labels, rng.uniform(0.5, 1.5, 80), np.zeros(n_classes))
    point = model.start + rng.normal(scale=0.3, size=len(model.start))
    expected = approx_fprime(point, lambda values: model.loss(values)[0], 1e-6)
    np.testing.assert_allclose(model.loss(point)[1], expected, atol=1e-3)


def test_predictions_of_doubtful_skill_are_used_with_a_warning():
    y = np.arange(100) % 2
    guesses = np.where(np.arange(100) < 62, y, 1 - y) * 0.98 + 0.01  # A skill of 2.4.
    with pytest.warns(UserWarning, match="barely better than chance"):
        selection = nnsel.select(
            np.arange(100.0)[:, None] % 7, y, "label-noise", predictions=guesses
        )
    assert selection.mask.tolist() == [True] * 62 + [False] * 38


def draw_events(n_rows, offset, strength, seed=0):
    """An outcome that is a matter of chance. No label is wrong."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    risk = expit(offset + strength * (0.7 * X[:, 0] + 0.4 * X[:, 1]))
    return X, (rng.random(n_rows) < risk).astype(int), risk


@pytest.mark.parametrize(("method", "keep"), [("label-noise", None), ("typical", 0.1)])
def test_an_unlikely_event_is_not_a_wrong_label(method, keep):
    X, y, _ = draw_events(4000, -3.7, 1)
    selection = nnsel.select(X, y, method, keep=keep, random_state=0)
    assert "wrong label" not in selection.reasons
    assert selection.info["n_wrong"] == 0


@pytest.mark.parametrize(("offset", "strength"), [(-5.6, 1), (-2.4, 1), (-5, 3), (-3.8, 3)])
def test_neither_an_unlikely_positive_nor_a_risky_negative_is_flagged(offset, strength):
    X, y, risk = draw_events(30_000, offset, strength)
    assert find(X, y, predictions=risk).mask.all()


@pytest.mark.parametrize("share", [0.002, 0.02])
def test_flips_are_found_in_a_rare_class_that_the_inputs_decide(share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    wrong = rng.random(3000) < share
    assert f1_score(wrong, ~find(X, (X[:, 0] + X[:, 1] > 2.45) ^ wrong).mask) > 0.8


def test_a_class_of_chance_among_others_stays_while_their_flips_go():
    X, true = make_blobs(3000, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    event = np.random.default_rng(0).random(3000) < expit(-3.5 + X[:, 0] / 8)
    wrong = (np.arange(3000) % 100 == 0) & ~event
    flagged = ~find(X, np.where(event, 3, (true + wrong) % 3)).mask
    assert not flagged[event].any()
    assert f1_score(wrong, flagged) > 0.9


def test_flips_into_a_class_too_small_to_learn_are_found():
    rng = np.random.default_rng(0)
    X, true = make_blobs(1500, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    wrong = rng.random(1500) < 0.15
    y = np.where(wrong, (true + rng.integers(1, 4, 1500)) % 4, true)
    assert find(X, y).mask[y == 3].mean() < 0.1
