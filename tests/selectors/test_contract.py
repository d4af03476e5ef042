"""What every registered selector promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import nnsel
from nnsel.selectors.base import Selector

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_ROWS = 90
SMALL_BUDGET = {"population_size": 8, "max_evaluations": 48}


def make(name, **settings):
    known = nnsel.make_selector(name).get_params()
    small = {key: value for key, value in SMALL_BUDGET.items() if key in known}
    return nnsel.make_selector(name, **{"random_state": 0, "n_jobs": 1, **small, **settings})


def cases():
    for name in [*nnsel.list_selectors(), "enn+cnn", "t-enn+t-cnn", "duplicates+random"]:
        for task in nnsel.make_selector(name).tasks:
            yield pytest.param(name, task, id=f"{name}-{task[:3]}")


every_case = pytest.mark.parametrize(("name", "task"), list(cases()))


def table(task, n_rows=N_ROWS):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    signal = X[:, 0] + X[:, 1] + rng.normal(scale=0.4, size=n_rows)
    return X, np.digitize(signal, [-0.5, 0.5]) if task == "classification" else signal


def check_is_sound(selection, y, task):
    mask = selection.mask
    assert mask.shape == (len(y),)
    assert mask.any()
    assert ((selection.reasons == "") == mask).all()
    assert ((selection.weights > 0) == mask).all()
    assert np.isfinite(selection.weights).all()
    assert selection.scores is None or np.isfinite(selection.scores).all()
    if task == "classification":
        assert set(np.asarray(y)[mask]) == set(pd.Series(y).dropna())


@every_case
def test_a_seed_gives_the_same_sound_selection_from_a_clone_on_two_threads(name, task, tmp_path):
    X, y = table(task)
    X.flags.writeable = y.flags.writeable = False
    selector = make(name)
    selection = selector.fit(X, y).selection_
    check_is_sound(selection, y, task)
    twin = pickle.loads(pickle.dumps(clone(selector))).set_params(n_jobs=2)
    assert twin.fit(sparse.csr_array(X), y).sample_indices_.tolist() == selection.indices.tolist()
    pickle.loads(pickle.dumps(selector)).selection_.save(tmp_path / "saved.npz")
    assert nnsel.Selection.load(tmp_path / "saved.npz").to_frame().equals(selection.to_frame())


@pytest.mark.slow
@every_case
def test_a_mixed_frame_comes_back_as_it_came_whatever_its_names_and_units(name, task):
    X, y = table(task)
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(N_ROWS)[::-1] * 3)
    frame["color"] = np.resize(["red", "green", "blue", "red", None], N_ROWS)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(N_ROWS) % 7, "D")
    frame.iloc[::11, 2] = np.nan
    labels = np.array(["low", "mid", "high"])[y] if task == "classification" else y
    target = pd.Series(labels, index=frame.index).mask(np.arange(N_ROWS) == 4)
    selector = make(name, scale="standard")
    X_kept, y_kept = selector.fit_resample(frame, target)
    rows = selector.sample_indices_
    check_is_sound(selector.selection_, target, task)
    assert selector.selection_.reasons[4] == "no target"
    pd.testing.assert_frame_equal(X_kept, frame.iloc[rows])
    pd.testing.assert_series_equal(y_kept, target.iloc[rows])
    other = frame.assign(a=frame["a"] * 1024, color=frame["color"].replace("red", "amber"))
    renamed = target.replace("low", "a bit") if task == "classification" else target * 4
    assert selector.fit(other, renamed).sample_indices_.tolist() == rows.tolist()


@pytest.mark.slow
@every_case
def test_copies_ties_constants_and_tiny_tables_give_a_sound_selection(name, task):
    X, y = table(task)
    grid = np.column_stack([np.round(X[:, :2]), np.ones(N_ROWS)])
    lonely = np.append(y[:-1], 7)
    for inputs, target in [(grid, lonely), (X[:3], lonely[-3:]), (X[:2], lonely[-2:])]:
        check_is_sound(make(name, task=task).fit(inputs, target).selection_, target, task)


@pytest.mark.slow
@every_case
def test_keep_is_met_or_refused_and_rows_that_must_stay_do(name, task):
    X, y = table(task)
    forced = np.arange(N_ROWS) % 15 == 0
    selector = make(name, min_per_class=4)
    if selector.meets_keep:
        selector.set_params(keep=0.35)
    else:
        with pytest.raises(ValueError, match=r"cannot meet keep.*random"):
            make(name, keep=0.35).fit(X, y)
    selection = selector.fit(X, y, always_keep=forced).selection_
    check_is_sound(selection, y, task)
    assert selection.mask[forced].all()
    assert not selector.meets_keep or selection.mask.sum() == 32
    assert task == "regression" or np.bincount(y[selection.mask]).min() >= 4


def select_with_swapped_weights(selector, task):
    """Two (weights, selection) pairs that differ only in which usable rows are the heavy ones."""
    X, y = table(task)
    X[80:], y[80:] = X[:10], y[:10]  # Copies, whose weights can be pooled.
    if selector.meets_keep:  # Left to itself, a method may keep all of so few rows.
        selector = clone(selector).set_params(keep=20)
    pairs = []
    for pattern in ([0.0, 1.0, 30.0], [0.0, 30.0, 1.0]):
        weights = np.resize(pattern, N_ROWS)
        selection = clone(selector).fit(X, y, sample_weight=weights).selection_
        check_is_sound(selection, y, task)
        assert set(selection.reasons[::3]) == {"zero weight"}
        pairs.append((weights, selection))
    return pairs


def check_uses_weights(selector, task):
    """The weights change what the method decides: its rows, its scores or its own factors.

    The base class removes the rows of weight 0 and multiplies in the rest, so that does not count.
    """

    def find_decisions(weights, selection):
        factors = selection.weights[weights > 0] / weights[weights > 0]  # 0 for a removed row.
        return factors if selection.scores is None else np.append(factors, selection.scores)

    one, other = (find_decisions(*pair) for pair in select_with_swapped_weights(selector, task))
    assert not np.allclose(one, other, atol=1e-3), "The selector ignores sample_weight."


@pytest.mark.slow
@every_case
def test_weights_are_used_or_refused(name, task):
    selector = make(name)
    if not selector.takes_weights:
        with pytest.raises(ValueError, match="cannot honor sample_weight"):
            select_with_swapped_weights(selector, task)
    elif name == "random":  # A draw that is blind to the weights and carries them is unbiased.
        pairs = select_with_swapped_weights(selector, task)
        for weights, selection in pairs:
            assert selection.weights.tolist() == (weights * pairs[0][1].mask).tolist()
    else:
        check_uses_weights(selector, task)


def wrapper_cases():
    for name in nnsel.list_selectors():
        for setting, inner in [("selector", "coverage"), ("selectors", "coverage,coverage")]:
            if setting in nnsel.make_selector(name).get_params():
                for task in make(name, **{setting: inner}).tasks:
                    yield pytest.param(name, {setting: inner}, task, id=f"{name}-{task[:3]}")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "inner", "task"), list(wrapper_cases()))
def test_a_wrapper_hands_the_weights_to_its_selector_or_refuses_them(name, inner, task):
    selector = make(name, **inner)
    if selector.takes_weights:
        check_uses_weights(selector, task)
    else:
        with pytest.raises(ValueError, match="cannot honor sample_weight"):
            select_with_swapped_weights(selector, task)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_check_of_weights_fails_for_a_selector_that_ignores_them(task):
    class Deaf(Selector):
        takes_weights = True

        def _select(self, data):
            scores = data.rng.random(data.n_rows)
            return nnsel.Selection(scores > 0.5, scores=scores, weights=1 + scores)

    with pytest.raises(AssertionError, match="ignores sample_weight"):
        check_uses_weights(Deaf(random_state=0), task)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task"), [case for case in cases() if case.values[1] == "regression"]
)
def test_several_outputs_are_honored_or_refused(name, task):
    X, y = table(task)
    selector = make(name)
    outputs = np.column_stack([y, X[:, 2]])
    if selector.takes_outputs:
        check_is_sound(selector.fit(X, outputs).selection_, y, task)
    else:
        with pytest.raises(ValueError, match="takes one target"):
            selector.fit(X, outputs)


@every_case
def test_the_other_task_is_refused_with_methods_that_fit(name, task):
    selector = make(name)
    other = "regression" if task == "classification" else "classification"
    X, y = table(other)
    if other in selector.tasks:
        assert selector.choose_task(y) == other
    else:
        with pytest.raises(ValueError, match=f"not serve {other}.*random"):
            selector.fit(X, y.astype(str) if other == "classification" else y)


@pytest.mark.parametrize("name", nnsel.list_selectors())
def test_a_method_is_documented_and_importable_as_a_class(name):
    kind = type(nnsel.make_selector(name))
    assert getattr(nnsel.selectors, kind.__name__) is kind
    assert kind.cost
    assert not kind.__doc__.startswith(f"{kind.__name__}(")  # What a dataclass has by default.
