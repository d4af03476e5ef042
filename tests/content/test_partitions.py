"""Vectors as plain columns may be selected in partitions; texts may not."""

import numpy as np
import pandas as pd
import pytest

import nnsel


def test_nearest_rows_are_positions_in_the_whole_table():
    vectors = np.random.default_rng(0).normal(size=(400, 64))
    vectors[301] = vectors[300]
    pd.DataFrame(vectors).add_prefix("x").to_parquet("in.parquet")
    with pytest.warns(UserWarning, match="auto compares rows within each partition"):
        details = nnsel.select_folder("in.parquet", None, partition_size=200).details
    assert details["duplicate_of"][301] == details["nearest"][301, 0] == 300
    with pytest.raises(ValueError, match="Nothing is embedded"):
        nnsel.select_folder("in.parquet", None, encoder="tfidf")
