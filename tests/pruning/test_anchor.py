"""The anchor is the gradient of ELR's term, under every trainer, and acts only where it should."""

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy, cross_entropy, nll_loss, softplus

from nnsel.callbacks import NoiseFilter
from nnsel.pruning import anchor
from nnsel.pruning.anchor import Anchor, find_pull
from tests.callbacks.helpers import Model, fit, make_dataset, make_loader, make_rows
from tests.pruning.adapters import ADAPTERS, train
from tests.pruning.test_judgments import X, Y, flip
from tests.pruning.test_judgments import train as train_digits


def elr(logits, means):
    return 3 * torch.log(1 - (logits.softmax(1) * means).sum(1))


@pytest.mark.parametrize("n_classes", [3, 200])
def test_the_pull_is_the_gradient_of_the_term_on_the_running_mean(n_classes):
    torch.manual_seed(0)
    held, rows, expected = Anchor.empty(9, n_classes), np.array([7, 2, 4]), 0
    base = 4 * torch.randn(3, n_classes)
    for _ in range(5):
        logits = (base + 0.3 * torch.randn_like(base)).requires_grad_()
        expected = 0.7 * expected + 0.3 * logits.detach().softmax(1)
        means = held.update(rows, logits)
    torch.testing.assert_close(means, expected, atol=1e-6 if n_classes == 3 else 0.01, rtol=0)
    elr(logits, means).sum().backward()
    torch.testing.assert_close(find_pull(logits, means), logits.grad, atol=1e-5, rtol=1e-4)
    assert (held.shares.nbytes + held.classes.nbytes) / 9 == 8 * min(n_classes, anchor.MAX_CLASSES)


@pytest.fixture
def anchored_at_once(monkeypatch):
    """Every class is held from the first step."""
    join = NoiseFilter.join

    def join_anchored(self, ledger):
        join(self, ledger)
        self._learned = torch.ones(3, dtype=torch.bool)

    monkeypatch.setattr(NoiseFilter, "join", join_anchored)


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("holds", [True, False])
def test_each_trainer_follows_the_written_out_loss(adapter, holds, anchored_at_once):
    inputs, y, _ = make_rows(flipped=0.2)
    run = train(adapter, [NoiseFilter(anchor=holds)], (inputs, y), epochs=2)
    linear, means = torch.nn.Linear(4, 3), torch.zeros(300, 3)
    linear.weight.data.zero_(), linear.bias.data.zero_()
    for step, rows in enumerate(run.steps):
        logits = linear(inputs[rows, 1:])
        means[rows] = 0.7 * means[rows] + 0.3 * logits.detach().softmax(1)
        linear.zero_grad()
        (cross_entropy(logits, y[rows]) + holds * elr(logits, means[rows]).mean()).backward()
        torch.optim.SGD(linear.parameters(), 0.2 * (1 - step / 24)).step()
    torch.testing.assert_close(run.weights, linear.weight.detach(), atol=1e-4, rtol=1e-3)


FORMS = {
    "summed": (2, lambda z: z, lambda z, y: 50 * cross_entropy(z, y, reduction="none")),
    "logs": (2, lambda z: z.log_softmax(1), lambda z, y: nll_loss(z, y, reduction="none")),
    "probabilities": (2, lambda z: z.softmax(1), lambda p, y: -p[range(len(y)), y].log()),
    "one logit": (1, lambda z: z[:, 0], lambda z, y: softplus(z) - y * z),
    "sigmoid": (
        1,
        torch.sigmoid,
        lambda p, y: binary_cross_entropy(p[:, 0], 1.0 * y, reduction="none"),
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_the_pull_keeps_its_proportion_to_any_form_of_the_loss(name, anchored_at_once):
    n_outputs, finish, loss = FORMS[name]

    class Formed(Model):
        def forward(self, inputs):
            self.inputs, self.raw = inputs, self.network(inputs)
            self.raw.retain_grad()
            return finish(self.raw)

    model, rule = Formed(n_outputs), NoiseFilter()
    model.row_losses = loss
    loader = make_loader(make_dataset(n_classes=2))
    fit(
        rule,
        model=model,
        loader=loader,
        max_epochs=1,
        limit_train_batches=1,
        accumulate_grad_batches=2,
    )
    raw = model.raw.detach().requires_grad_()
    logits = torch.nn.functional.pad(raw, (2 - n_outputs, 0))
    losses = cross_entropy(logits, model.inputs[:, 0].long() % 2, reduction="none")
    total = (losses + elr(logits, 0.3 * logits.detach().softmax(1))).mean()
    (total / 2 * (50 if name == "summed" else 1)).backward()
    torch.testing.assert_close(model.raw.grad, raw.grad, atol=1e-5, rtol=1e-3)


@pytest.mark.slow
def test_it_engages_where_noise_is_memorized_and_not_on_clean_labels_or_a_stiff_network():
    torch.manual_seed(0)
    inputs, y = torch.cat([X.repeat(3, 1), 0.25 * torch.randn(3 * len(X), 150)], dim=1), Y.repeat(3)
    noisy, rule = flip(y, 0.3, 0), NoiseFilter(warmup_epochs=8)

    def train_both(inputs, labels, **settings):
        plain = train_digits(inputs, labels, epochs=8, **settings)(inputs)
        return plain, train_digits(inputs, labels, rule, epochs=8, **settings)(inputs)

    plain, held = train_both(inputs, noisy, rate=0.002, width=256)
    assert (held.argmax(1) != y).sum() < 0.7 * (plain.argmax(1) != y).sum()
    for labels, width in (y, 256), (noisy, 4):
        train_digits(inputs, labels, rule, epochs=8, rate=0.002, width=width)
        assert rule.state_dict()["learned"] is None


def test_a_class_that_is_not_learned_is_not_pushed_away():
    rule = NoiseFilter()
    rule._anchor, rule._learned = Anchor.empty(5, 3), torch.tensor([True, True, False])
    pull = rule.pull(np.arange(5), torch.randn(5, 3))
    assert pull[:, :2].abs().min() > 0 and not pull[:, 2].any()
