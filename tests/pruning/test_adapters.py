"""Every trainer gives the same rows, resumes, and ends its schedule on time."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from nnsel.callbacks import BoundaryPruning, NoiseFilter
from tests.callbacks.helpers import launch_two_ranks, make_rows
from tests.pruning.adapters import ADAPTERS, make_arguments, train

*ROWS, WRONG = make_rows(flipped=0.2, gap=4.0)


def make_rules():
    return NoiseFilter(), BoundaryPruning(random_state=0)


def by_epoch(run):
    rows, ends = np.concatenate(run.steps), np.cumsum(np.round(np.array(run.retention) * 300))
    assert len(rows) == ends[-1]
    return [sorted(part.tolist()) for part in np.split(rows, ends[:-1].astype(int))]


@pytest.mark.parametrize("adapter", ADAPTERS[1:])
def test_the_same_losses_give_the_same_rows(adapter):
    expected, run = (train(each, make_rules(), ROWS, learns=False) for each in ("plain", adapter))
    assert by_epoch(run) == by_epoch(expected)
    assert run.selection.reasons.tolist() == expected.selection.reasons.tolist()
    assert set(run.selection.count_reasons()) == {"wrong label", "already fitted"}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_rows_get_their_own_losses_and_the_schedule_ends_on_time(adapter, capsys):
    run = train(adapter, make_rules(), ROWS)
    expected = [run.losses[row] for row in range(300)]
    np.testing.assert_allclose(run.selection.details["loss"], expected, rtol=1e-4, atol=1e-6)
    assert len(run.retention) == 6 and run.retention[-1] < 0.6
    assert run.last_rate == pytest.approx(0, abs=1e-12)
    suspects = run.selection.reasons == "wrong label"
    assert f1_score(WRONG, suspects) > 0.95
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "nnsel:" in line)
    assert f"{np.mean(run.retention):.0%} of the rows" in line and "saved about" in line
    assert f"{suspects.sum()} suspects" in line


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("step", [24, 38], ids=["on an epoch's last step", "within a pruned one"])
def test_a_resumed_run_goes_on_with_the_very_same_batches(adapter, step):
    whole = train(adapter, make_rules(), ROWS, save_at=step)
    resumed = train(adapter, make_rules(), ROWS, resume=True)
    assert resumed.steps == whole.steps[step:] != []
    assert torch.equal(resumed.weights, whole.weights)
    assert resumed.selection.to_frame().equals(whole.selection.to_frame())
    assert resumed.last_rate == pytest.approx(0, abs=1e-12)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface")
def test_two_ranks_share_one_mask_and_split_its_rows():
    launch_two_ranks("-m", "tests.pruning.two_ranks")
    first, second = (json.loads(Path(f"rank_{rank}.json").read_text()) for rank in range(2))
    alone = train("plain", make_rules(), ROWS, learns=False)
    assert list(first) == ADAPTERS
    for adapter in ADAPTERS:
        ours, theirs = first[adapter], second[adapter]
        assert ours["reasons"] == theirs["reasons"] == alone.selection.reasons.tolist(), adapter
        assert ours["retention"] == alone.retention, adapter
        assert list(map(len, ours["steps"])) == list(map(len, theirs["steps"])), adapter
        assert sorted(np.ravel(ours["steps"][:6] + theirs["steps"][:6])) == list(range(300))
        for rank in (ours, theirs):
            assert rank["resumed"] == rank["steps"][18:] != [], adapter
            assert rank["last_rate"] == pytest.approx(0, abs=1e-12), adapter


def test_a_trainer_that_cannot_use_a_rule_says_what_to_call():
    from lightning.fabric import Fabric
    from transformers import Trainer

    model = torch.nn.Linear(1, 1)
    with pytest.raises(ValueError, match=r"nnsel.Pruner\(loader, NoiseFilter\(\)"):
        Fabric(accelerator="cpu", callbacks=[NoiseFilter()]).setup(model)
    with pytest.raises(ValueError, match=r"nnsel.attach\(trainer, BoundaryPruning\(\)"):
        Trainer(model, make_arguments(), callbacks=[BoundaryPruning()])
