"""Held-out rows, stratified orders and folds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnsel.data.folds import Folds
from nnsel.data.rows import Rows
from nnsel.data.splits import find_copies, make_rng, stratified_order

codes = st.lists(st.integers(0, 3), min_size=2, max_size=60).map(np.array)


@given(codes)
def test_every_prefix_of_a_stratified_order_has_the_class_shares(labels):
    order = stratified_order(labels, make_rng(0))
    assert sorted(order) == list(range(len(labels)))
    hot = np.eye(4)[labels[order]]
    fair = np.arange(1, len(labels) + 1)[:, None] * hot.mean(axis=0)
    assert np.abs(hot.cumsum(axis=0) - fair).max() <= 2


@given(codes, st.floats(0.05, 0.9))
def test_holding_out_parts_the_rows_and_leaves_every_class_in_training(labels, share):
    train, held = Folds(labels).hold_out(share, make_rng(0))
    assert sorted([*train, *held]) == list(range(len(labels)))
    assert set(labels[train]) == set(labels)
    assert len(held) == min(max(1, round(share * len(labels))), len(labels) - len(set(labels)))


@given(codes.filter(np.ptp), st.floats(0.05, 0.9))
def test_no_group_or_moment_is_on_both_sides(values, share):
    train, held = Folds(values % 2, groups=values).hold_out(share, make_rng(0))
    assert len(train) * len(held) > 0
    assert set(values[train]).isdisjoint(values[held])
    time = Rows.check(values[:, None], time=pd.to_datetime(values, unit="D")).time
    train, held = Folds(values % 2, time=time).hold_out(share, make_rng(0))
    assert values[train].max() < values[held].min()


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"groups": [1, 1, 1]}, "same group"),
        ({"time": ["May", "June", "July"]}, "holds text"),
        ({"groups": ["a", None, "b"]}, "missing cells: 1, the first in row 1"),
        ({"time": [1, None, 3]}, "missing cells"),
        ({"time": [1, 2, 3], "groups": [1, 2, 3]}, "not both"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(roles, message):
    with pytest.raises(ValueError, match=message):
        Rows.check(np.eye(3), **roles)


@given(codes)
def test_folds_share_each_class_evenly_and_keep_groups_whole(labels):
    folds = Folds(labels).assign(3, make_rng(0))
    for label in set(labels):
        assert np.ptp(np.bincount(folds[labels == label], minlength=3)) <= 1
    pairs = np.arange(len(labels)) // 2
    for source in Folds(labels, groups=pairs), Folds(labels).tie(pairs):
        folds = source.assign(3, make_rng(0))
        assert len(labels) == 2 or (folds == folds[2 * pairs]).all()


def test_every_fold_gets_a_group_of_the_rare_class_wherever_in_the_group_it_lies():
    groups = np.arange(300) // 10
    labels = np.isin(np.arange(300), [15, 129, 283]).astype(int)
    for seed in range(5):
        assert set(Folds(labels, groups).assign(3, make_rng(seed))[labels == 1]) == {0, 1, 2}


@given(codes.filter(np.ptp))
def test_in_time_folds_are_contiguous_and_judging_trains_on_the_past(time):
    source = Folds(time % 2, time=time)
    assert (np.diff(source.assign(3, make_rng(0))[np.argsort(time)]) >= 0).all()
    pairs = list(source.split(3, make_rng(0)))
    assert pairs and all(time[train].max() < time[held].min() for train, held in pairs)


@given(st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1.0])] * 2), min_size=1))
def test_a_copy_points_to_the_first_equal_row(rows):
    assert find_copies(np.array(rows)).tolist() == [rows.index(row) for row in rows]


def test_every_kind_of_seed_repeats_and_anything_else_is_refused():
    for kind in int, np.random.RandomState, np.random.default_rng:
        assert make_rng(kind(3)).random() == make_rng(kind(3)).random()
    for seed in -1, 0.5, "seed":
        with pytest.raises(ValueError, match="no seed"):
            make_rng(seed)
