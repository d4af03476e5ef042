"""Two processes with gloo on the loopback interface, launched once."""

import json
import sys
from pathlib import Path

import pytest

from tests.callbacks.helpers import launch_two_ranks


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface")
def test_two_ranks_share_one_mask_and_split_its_rows():
    launch_two_ranks(Path(__file__).with_name("two_ranks.py"))
    first, second = (json.loads(Path(f"rank_{rank}.json").read_text()) for rank in range(2))
    for run in ("together", "resumed", "hundred", "own sampler", "weighted"):
        assert first[run]["reasons"] == second[run]["reasons"]
        assert "already fitted" in first[run]["reasons"]

    for rank in (first, second):
        together, resumed = rank["together"], rank["resumed"]
        assert "wrong label" in together["reasons"]
        assert together["validated"] == list(range(8))
        assert together["steps_left"] == resumed["steps_left"] == 0
        assert resumed["rows"] == {epoch: together["rows"][epoch] for epoch in "567"}
        assert all(row % 3 for rows in rank["weighted"]["rows"].values() for row in rows)
        assert "Use a DistributedSampler" in rank["refusal"]

    for run in ("hundred", "own sampler"):
        for epoch in "234":
            ours, theirs = first[run]["rows"][epoch], second[run]["rows"][epoch]
            assert len(ours) == len(theirs) == 50 and len({*ours, *theirs}) == 100
        orders = first[run]["rows"]
        assert orders["0"] != orders["1"] and orders["4"] != sorted(orders["4"])
        assert first[run]["n_extra_passes"] == 0
        for row in second[run]["rows"]["4"]:  # Rank 0 knows the losses that rank 1 computed.
            expected = second[run]["losses"][str(row)]
            assert first[run]["tracked"][row] == pytest.approx(expected, abs=1e-5)

    assert first["shared"] == second["shared"]
    assert first["shared"]["columns"] == [1, 2, 3] and len(first["shared"]["rows"]) == 150
