"""Groups, time and targets of several columns in a Parquet folder."""

import numpy as np
import pandas as pd
import pytest

import nnsel
from nnsel.selectors.dealing import deal_rows
from tests.scale.samples import make_table, write_parts
from tests.spies import make_spy, same_groups

ROLES = {"ignore": ["n", "size"], "partition_size": 200, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("role", ["groups", "time"])
def test_each_partition_gets_its_groups_or_time_which_are_no_input(tmp_path, role):
    table = make_table().assign(who=np.random.default_rng(1).integers(60, size=900))
    folder, spy = write_parts(table, tmp_path / "table"), make_spy()
    parts = nnsel.select_folder(folder, "label", spy, **{role: "who"}, **ROLES).details["part"]
    assert len(spy.seen) == parts.max() + 1 > 3
    for at, data in enumerate(spy.seen):
        assert list(data.columns) == ["a", "b", "color"]
        assert same_groups(getattr(data, role), table["who"][parts == at])
    if role == "groups":
        assert pd.Series(parts).groupby(table["who"]).nunique().max() == 1


def test_groups_that_hold_a_rare_class_spread_over_partitions_of_about_the_size_asked_for():
    rng = np.random.default_rng(0)
    groups, strata = rng.integers(2000, size=40_000), (rng.random(40_000) < 0.02).astype(int)
    parts = deal_rows(strata, 4000, groups)
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(40_000))
    assert all(3800 < len(part) < 4200 and strata[part].sum() > 50 for part in parts)


def test_a_partition_may_hold_a_single_group(tmp_path):
    folder = write_parts(make_table().assign(who=np.arange(900) // 300), tmp_path / "table")
    selection = nnsel.select_folder(folder, "label", "random", keep=90, groups="who", **ROLES)
    assert selection.mask.sum() == 90 and selection.info["n_parts"] == 3


def test_many_small_classes_are_not_taken_for_ids_in_a_partition(tmp_path):
    table = make_table().assign(label=[f"c{n}" for n in np.arange(900) // 6])
    folder, roles = write_parts(table, tmp_path / "table"), ROLES | {"partition_size": 150}
    assert nnsel.select_folder(folder, "label", "random", keep=600, **roles).mask.sum() == 600


@pytest.mark.parametrize(
    ("who", "given", "message"),
    [
        (1, {"groups": "who"}, "All rows have the same group"),
        ([1.0, 2.0, None] * 300, {"time": "who"}, "missing cells: 300, the first in row 2"),
        (1, {"groups": "woh"}, "Did you mean 'who'"),
        (1, {"groups": np.arange(900)}, "go by name"),
    ],
)
def test_a_bad_group_or_time_is_refused(tmp_path, who, given, message):
    folder = write_parts(make_table().assign(who=who), tmp_path / "table")
    with pytest.raises(ValueError, match=message):
        nnsel.select_folder(folder, "label", "random", **given, **ROLES)


def test_one_hot_targets_are_classes_and_several_labels_are_multilabel(tmp_path):
    table = make_table()
    marks = pd.get_dummies(table["label"]).astype(int).assign(big=table["size"] > 0)
    folder = write_parts(table.join(marks), tmp_path / "table")
    roles = ROLES | {"ignore": ["n", "size", "big", "label"]}
    one_hot = nnsel.select_folder(folder, ["no", "rare", "yes"], "enn", **roles)
    roles = ROLES | {"ignore": ["n", "size", *marks]}
    assert np.array_equal(one_hot.mask, nnsel.select_folder(folder, "label", "enn", **roles).mask)
    spy, roles = make_spy(), ROLES | {"ignore": ["n", "size", "label", "no", "rare"]}
    assert nnsel.select_folder(folder, ["yes", "big"], spy, **roles).info["task"] == "multilabel"
    assert all(data.kind == "multilabel" and np.isin(data.y, (0, 1)).all() for data in spy.seen)


def test_a_setting_with_a_value_for_each_row_is_dealt_with_the_rows(tmp_path):
    table = make_table()
    predictions = table["size"] + 0.01 * np.sin(np.arange(900))
    table.loc[700, "size"] += 30
    folder, roles = write_parts(table, tmp_path / "table"), ROLES | {"ignore": ["n", "label"]}
    selection = nnsel.select_folder(folder, "size", "label-noise", predictions=predictions, **roles)
    assert np.flatnonzero(~selection.mask).tolist() == [700]
