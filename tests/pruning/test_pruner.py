"""`Pruner` in a plain loop: its accounts, odd loaders, and loops that misuse it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score
from torch import nn
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader, TensorDataset, default_collate

import nnsel
from nnsel.callbacks import BoundaryPruning, FeaturePruning, NoiseFilter
from nnsel.pruning.mixing import check_labels_not_mixed
from tests.callbacks.helpers import make_loader, make_rows


def scripted(batch):
    """A loss that names its row: every fifth row is hard."""
    rows = batch[0][:, 0]
    return (rows / 1000 + (rows % 5 == 0)).requires_grad_()


EXPECTED = np.arange(300) / 1000 + (np.arange(300) % 5 == 0)


def make_pruner(loader=None, epochs=4):
    return nnsel.Pruner(
        make_loader() if loader is None else loader, BoundaryPruning(), epochs=epochs
    )


def run_epoch(pruner):
    batches = []
    for batch in pruner:
        assert pruner.observe(scripted(batch)) == scripted(batch).mean()
        batches.append(batch[0][:, 0].long().tolist())
    return batches


def test_length_and_progress_are_known_ahead():
    pruner, marks = make_pruner(), []
    for epoch in range(4):
        assert pruner.progress == epoch / 4
        length, before = len(pruner), len(marks)
        for batch in pruner:
            pruner.observe(scripted(batch))
            marks.append(pruner.progress)
        assert len(marks) - before == length
    assert (np.diff(marks) > 0).all() and marks[-1] == 1 and len(marks) < 22
    np.testing.assert_allclose(pruner.selection_.details["loss"], EXPECTED, rtol=1e-6)


def test_observe_must_be_called_once_for_each_batch():
    pruner = make_pruner()
    with pytest.raises(RuntimeError, match="outside a loop"):
        pruner.observe(torch.ones(50))
    with pytest.raises(RuntimeError, match="before observe was called"):
        list(pruner)
    batch = next(iter(pruner))
    pruner.observe(scripted(batch))
    with pytest.raises(RuntimeError, match="twice"):
        pruner.observe(scripted(batch))


@pytest.mark.parametrize("losses", [torch.tensor(1.0), torch.ones(49), torch.ones(50, 3), 0.5])
def test_anything_but_one_loss_a_row_is_refused_and_can_be_corrected(losses):
    pruner = make_pruner()
    for batch in pruner:
        with pytest.raises(ValueError, match=r'each of 50 rows.*reduction="none"'):
            pruner.observe(losses)
        pruner.observe(scripted(batch)[:, None])
    assert pruner.progress == 0.25


def test_a_row_whose_loss_is_not_finite_stays_unjudged():
    pruner = nnsel.Pruner(make_loader(), NoiseFilter(), BoundaryPruning(), epochs=4)
    for _ in range(4):
        seen = []
        for batch in pruner:
            rows = batch[0][:, 0]
            pruner.observe(scripted(batch).where(rows > 5, torch.nan).where(rows != 6, torch.inf))
            seen += rows.tolist()
        assert set(range(7)) <= set(seen)
    selection = pruner.selection_
    assert selection.mask[:7].all() and not selection.details["visits"][:7].any()
    assert selection.count_reasons()["outlying target"] == 58


def test_a_run_without_any_finite_loss_says_so():
    pruner = make_pruner()
    for _ in pruner:
        pruner.observe(torch.full((50,), torch.nan))
    with pytest.warns(UserWarning, match="No row has had a finite loss"):
        assert pruner.selection_.mask.all()


def test_a_loop_left_early_ends_its_epoch_and_a_look_at_a_batch_does_not():
    pruner = make_pruner()
    next(iter(pruner))
    for number, batch in enumerate(pruner):
        if number == 2:
            break
        pruner.observe(scripted(batch))
    with pytest.warns(UserWarning, match="left no row out"):
        losses = pruner.selection_.details["loss"]
    known = np.isfinite(losses)
    assert known.sum() == 100 and np.allclose(losses[known], EXPECTED[known])
    assert len(run_epoch(pruner)) == 6 and pruner.progress == 0.5


def test_bucketed_batches_are_thinned_and_never_merged():
    class Buckets:
        def __iter__(self):
            for bucket in torch.randperm(30).tolist():
                yield list(range(bucket, 300, 30))

    pruner = make_pruner(make_loader(batch_sampler=Buckets()))
    *_, batches = (run_epoch(pruner) for _ in range(4))
    assert all(len({row % 30 for row in rows}) == 1 and len(rows) > 1 for rows in batches)
    assert set(range(0, 300, 5)) < {row for rows in batches for row in rows}
    assert pruner.retention_[-1] < 0.6
    np.testing.assert_allclose(pruner.selection_.details["loss"], EXPECTED, rtol=1e-6)


def test_a_collate_function_that_sorts_is_refused_though_its_batches_cannot_be_read():
    def collate(items, order=list):
        return {"x": default_collate(order(items))[0], "places": torch.arange(len(items))}

    make_pruner(make_loader(collate_fn=collate))
    with pytest.raises(ValueError, match="sorting of batches"):
        sort = lambda items: sorted(items, key=lambda item: item[0][1])  # noqa: E731
        make_pruner(make_loader(collate_fn=lambda items: collate(items, sort)))


def mix(items, form):
    X, y = default_collate(items)
    share, order = float(np.random.beta(0.5, 0.5)), torch.randperm(len(y))
    X = X[order].lerp(X, share)
    if form == "two labels":
        return X, y, y[order], share
    soft = one_hot(y[order], 4).float().lerp(one_hot(y, 4).float(), share)
    return X, soft if form == "soft" else 0.9 * soft + 0.025


@pytest.mark.parametrize("flipped", [0, 0.2])
@pytest.mark.parametrize("form", ["soft", "smoothed", "two labels"])
def test_mixup_in_the_collate_function_works(form, flipped):
    torch.manual_seed(0)
    np.random.seed(0)
    X, y, wrong = make_rows(n_rows=600, n_classes=4, flipped=flipped, gap=5.0)
    workers = int(form == "soft" and flipped > 0)
    loader = DataLoader(
        TensorDataset(X[:, 1:], y), 30, True, collate_fn=lambda i: mix(i, form), num_workers=workers
    )
    model, noise = nn.Linear(4, 4), NoiseFilter()
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    pruner = nnsel.Pruner(loader, noise, BoundaryPruning(), epochs=10)
    for _ in range(10):
        for inputs, labels, *rest in pruner:
            logits = model(inputs)
            losses = cross_entropy(logits, labels, reduction="none")
            if rest:
                losses = cross_entropy(logits, rest[0], reduction="none").lerp(losses, rest[1])
            optimizer.zero_grad()
            pruner.observe(losses, logits, labels).backward()
            optimizer.step()
    removed = ~noise.selection_.mask
    assert f1_score(wrong, removed) > 0.9 if flipped else removed.mean() < 0.01
    assert pruner.retention_[-1] < 0.7


def observe_once(find_losses, n_classes):
    torch.manual_seed(0)
    X, y, _ = make_rows(n_classes=min(n_classes, 4))
    pruner = make_pruner(make_loader(TensorDataset(X, y)))
    _, labels = next(iter(pruner))
    logits = torch.randn(50, n_classes, requires_grad=True)
    pruner.observe(find_losses(logits, labels), logits, labels)
    return pruner.progress


def each_row(logits, labels, **settings):
    return cross_entropy(logits, labels, reduction="none", **settings)


@pytest.mark.parametrize("n_classes", [2, 4, 100])
@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("share", [0.2, 1])
def test_labels_mixed_or_reordered_in_the_loop_are_refused(n_classes, smoothing, share):
    def mixed(logits, labels):
        own, other = (
            each_row(logits, y, label_smoothing=smoothing) for y in (labels, labels.roll(1))
        )
        return own.lerp(other, share)

    with pytest.raises(ValueError, match="into the DataLoader's collate_fn"):
        observe_once(mixed, n_classes)


LOSSES = {
    "smoothed": lambda z, y: each_row(z, y, label_smoothing=0.2),
    "class weights": lambda z, y: each_row(z, y, weight=torch.arange(1.0, z.shape[1] + 1)),
    "row weights": lambda z, y: each_row(z, y) * torch.rand(50),
    "focal": lambda z, y: each_row(z, y) * (1 - (-each_row(z, y)).exp()) ** 2,
    "distilled": lambda z, y: each_row(z, y).lerp(each_row(z, torch.randn_like(z).softmax(1)), 0.5),
}


@pytest.mark.parametrize("n_classes", [2, 4, 100])
@pytest.mark.parametrize("name", LOSSES)
def test_other_losses_are_not_taken_for_mixing(name, n_classes):
    assert observe_once(LOSSES[name], n_classes) > 0


def test_logits_of_several_labels_leave_it_to_the_losses():
    pruner = make_pruner()
    for batch in pruner:
        pruner.observe(scripted(batch), torch.zeros(50, 4), torch.ones(50, 4))
    with pytest.warns(UserWarning, match="left no row out"):
        assert "margin" not in pruner.selection_.details


def test_what_is_no_rule_or_another_runs_state_is_refused():
    for rules in [(), (FeaturePruning(),), (NoiseFilter,)]:
        with pytest.raises(ValueError, match=r"Pass NoiseFilter\(\), BoundaryPruning\(\)"):
            nnsel.Pruner(make_loader(), *rules, epochs=4)
    state = make_pruner().state_dict()
    with pytest.raises(ValueError, match="same rules"):
        nnsel.Pruner(make_loader(), NoiseFilter(), epochs=4).load_state_dict(state)
    with pytest.raises(ValueError, match="Upgrade nnsel"):
        make_pruner().load_state_dict(state | {"version": 3})


def test_a_short_run_is_pointed_to_the_pre_filters_and_keeps_all_rows():
    with pytest.warns(UserWarning, match=r"In 2 epochs.*nnsel.select"):
        pruner = make_pruner(epochs=2)
    with pytest.warns(UserWarning, match="left no row out"):
        run_epoch(pruner), run_epoch(pruner)
    assert pruner.selection_.count_reasons() == {}


def test_a_second_loop_inside_the_first_is_refused():
    pruner = make_pruner()
    with pytest.raises(RuntimeError, match="second loop"):
        for batch in pruner:
            pruner.observe(scripted(batch))
            next(iter(pruner))


def test_a_batch_that_the_loop_sorts_is_refused():
    pruner = make_pruner()
    labels = next(iter(pruner))[1].sort().values
    with pytest.raises(ValueError, match="reorders"):
        pruner.observe(torch.ones(50), torch.zeros(50, 3), labels)


@pytest.mark.filterwarnings("ignore:BoundaryPruning left")
@pytest.mark.parametrize("skipped", [0, 2])
def test_a_batch_is_skipped_by_losses_of_nan_alone(skipped):
    pruner = make_pruner()
    for number, (inputs, labels) in enumerate(pruner):
        parts = each_row(inputs[:, 1:4], labels), inputs[:, 1:4], labels
        pruner.observe(*[torch.full((50,), torch.nan)] if number == skipped else parts)
    assert np.isfinite(pruner.selection_.details["margin"]).sum() == 250


def test_a_pruned_epoch_is_never_longer_than_a_whole_one():
    pruner = nnsel.Pruner(
        make_loader(batch_size=64, drop_last=True), BoundaryPruning(keep=290), epochs=4
    )
    assert [len(run_epoch(pruner)) for _ in range(4)] == [4] * 4


@pytest.mark.parametrize("label", [np.str_("cat"), 2**40, np.zeros((2, 2)), torch.tensor(0.5)])
def test_a_dataset_may_hold_labels_of_any_kind(label):
    loader = make_loader([(row, label) for row in range(9)], collate_fn=lambda items: len(items))
    assert len(make_pruner(loader)) == 1


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 10]), st.sampled_from([0.05, 1.0, 8.0]))
def test_a_loss_that_gives_up_on_wrong_labels_is_not_taken_for_mixing(seed, n_classes, skill):
    torch.manual_seed(seed)
    truth = torch.randint(n_classes, (32,))
    labels = truth.where(torch.rand(32) < 0.6, truth.roll(1))
    logits = skill * (one_hot(truth, n_classes) + 0.1 * torch.randn(32, n_classes))
    own = (-each_row(logits.requires_grad_(), labels)).exp()
    for loss in (-(0.8 * own + 0.2 / n_classes).log().mean(), (1 - own**0.7).mean() / 0.7):
        (gradient,) = torch.autograd.grad(loss, logits, retain_graph=True)
        check_labels_not_mixed(logits, labels, loss, gradient)
    mixed = each_row(logits, labels).lerp(each_row(logits, (labels + 1) % n_classes), 0.5).mean()
    if n_classes > 2:
        with pytest.raises(ValueError, match="mixes"):
            check_labels_not_mixed(logits, labels, mixed, torch.autograd.grad(mixed, logits)[0])
