"""Steps that bring their own losses, and batches of tokens, pixels and row numbers."""

import numpy as np
import pytest
import torch
from lightning.pytorch import LightningModule
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Subset, TensorDataset

import nnsel
from nnsel.callbacks import BoundaryPruning, NoiseFilter
from nnsel.pruning.batches import split_batch
from tests.callbacks.helpers import Model, assert_tracked, fit, make_loader, make_rows
from tests.pruning.adapters import make_arguments


class Reporting(Model):
    """Returns its losses. `unpack` gives the inputs and labels of a batch."""

    def unpack(self, batch):
        return batch

    def training_step(self, batch, batch_idx):
        loss = super().training_step(self.unpack(batch), batch_idx)
        rows = self.batches[self.current_epoch][-1]
        return {"loss": loss, "row_losses": torch.tensor([self.losses[row] for row in rows])}


def test_row_losses_need_no_readable_batch_no_forward_and_no_second_pass():
    class Odd(Reporting):
        forward = LightningModule.forward

        def unpack(self, batch):
            return batch["a"][0], batch["b"]

        def predict(self, inputs):
            return self.network(inputs)

    X, y, wrong = make_rows(flipped=0.2, gap=5.0)
    model, noise, pruning = Odd(), NoiseFilter(), BoundaryPruning()
    model.second = torch.nn.Linear(1, 1)
    loader = make_loader([{"a": [x, "text"], "b": label} for x, label in zip(X, y, strict=True)])
    fit(noise, pruning, model=model, loader=loader, max_epochs=8)
    assert_tracked(pruning, model)
    assert model.network.n_calls == sum(map(len, model.batches.values()))
    assert (~noise.selection_.mask != wrong).mean() < 0.02


@pytest.mark.parametrize("through", ["__call__", "network"])
@pytest.mark.parametrize("is_its_loss", [True, False])
def test_logits_serve_beside_row_losses_only_if_those_come_from_them(through, is_its_loss):
    class Weighted(Reporting):
        def predict(self, inputs):
            return getattr(self, through)(inputs)

        def row_losses(self, logits, y):
            weight = torch.tensor([1.0, 2.0, 9.0])
            return cross_entropy(logits, y if is_its_loss else 2 - y, weight, reduction="none")

    model, pruning = Weighted(), BoundaryPruning()
    assert_tracked(pruning, fit(pruning, model=model))
    assert ("margin" in pruning.selection_.details) == is_its_loss
    assert model.network.n_calls == sum(map(len, model.batches.values()))


def test_reduced_row_losses_are_refused():
    class Reducing(Model):
        def training_step(self, batch, batch_idx):
            return dict.fromkeys(["loss", "row_losses"], super().training_step(batch, batch_idx))

    with pytest.raises(ValueError, match='reduction="none"'):
        fit(BoundaryPruning(), model=Reducing())


def test_a_third_part_may_be_a_row_number_but_no_label():
    X, y, _ = make_rows()
    rows, pruning = range(299, 50, -1), BoundaryPruning()
    numbered = Subset(TensorDataset(X, y, torch.arange(300)), rows)
    assert_tracked(pruning, fit(pruning, loader=make_loader(numbered)), rows)
    with pytest.raises(ValueError, match="cannot be understood"):
        fit(pruning, loader=make_loader(TensorDataset(X, y, y)))


def test_pixels_are_averaged_without_the_void_label():
    class Segmenter(Model):
        def forward(self, inputs):
            return self.network(inputs)[:, :, None, None] * torch.ones(2, 5)

        def row_losses(self, logits, masks):
            return cross_entropy(logits, masks, ignore_index=255, reduction="none").sum((1, 2)) / 8

    X, y, _ = make_rows()
    masks = y[:, None, None].repeat(1, 2, 5).index_fill(2, torch.tensor(0), 255)
    pruning = BoundaryPruning()
    assert_tracked(
        pruning, fit(pruning, model=Segmenter(), loader=make_loader(TensorDataset(X, masks)))
    )


def test_one_logit_a_pixel_is_not_read_as_one_class():
    class Segmenter(Model):
        def forward(self, inputs):
            return self.network(inputs)[:, :, None, None] * torch.ones(2, 5)

        def row_losses(self, logits, masks):
            return (logits[:, 0] - masks).square().mean((1, 2))

    rows = TensorDataset(make_rows()[0], torch.zeros(300, 2, 5, dtype=torch.long))
    with pytest.raises(ValueError, match="no known loss"):
        fit(BoundaryPruning(), model=Segmenter(1), loader=make_loader(rows))


def test_labels_are_shifted_only_where_they_repeat_the_tokens():
    def read(labels, **more):
        batch = {"input_ids": torch.tensor([[5, 6, 7, 0]]), "labels": torch.tensor([labels])}
        return split_batch(batch | more, 1)[1][0].tolist()

    assert read([5, 6, 7, 9]) == [6, 7, 9, -100]  # An end mark on the padding.
    assert read([-100, 3, -100, -100]) == [-100, 3, -100, -100]  # A masked token.
    assert read([5, 6, 7, 0], decoder_input_ids=None) == [5, 6, 7, 0]


def make_transformer(kind):
    import transformers

    torch.manual_seed(0)
    if kind == "causal":
        sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(
            vocab_size=20, **sizes, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0
        )
        return transformers.GPT2LMHeadModel(config)
    sizes = {"dim": 8, "n_layers": 1, "n_heads": 1, "hidden_dim": 8, "initializer_range": 1.0}
    steady = {"dropout": 0, "attention_dropout": 0, "seq_classif_dropout": 0}
    config = transformers.DistilBertConfig(vocab_size=20, num_labels=3, **sizes, **steady)
    return getattr(transformers, f"DistilBertFor{kind}Classification")(config)


def make_texts(kind):
    """Padded rows, and the same rows without padding."""
    torch.manual_seed(0)
    padded, bare = [], []
    for row in range(24):
        tokens, mask = torch.randint(1, 20, (7,)), (torch.arange(7) < 3 + row % 5).long()
        labels = {"causal": tokens, "Token": tokens % 3, "Sequence": tokens[0] % 3}[kind]
        if kind != "Sequence":
            labels = labels.masked_fill(mask == 0, -100)
        padded.append({"input_ids": tokens, "attention_mask": mask, "labels": labels})
        bare.append({k: (v[mask == 1] if v.ndim else v)[None] for k, v in padded[-1].items()})
    return padded, bare


@pytest.mark.filterwarnings("ignore:.*(NoiseFilter|BoundaryPruning)")
@pytest.mark.parametrize("kind", ["causal", "Token", "Sequence"])
@pytest.mark.parametrize("trainer", ["lightning", "hugging face", "smoothed and accumulated"])
def test_hugging_face_batches_give_each_rows_own_loss_in_one_pass(kind, trainer):
    from transformers import Trainer

    class Wrapper(LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch, batch_idx):
            return self.model(**batch).loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.0)

    model, (rows, bare), noise, calls = make_transformer(kind), make_texts(kind), NoiseFilter(), []
    expected = [model(**row).loss.item() for row in bare]
    model.register_forward_hook(lambda *_: calls.append(1))
    if trainer == "lightning":
        fit(noise, model=Wrapper(), loader=DataLoader(rows, 8, shuffle=True), max_epochs=1)
    else:
        more = {"label_smoothing_factor": 0.1, "gradient_accumulation_steps": 2}
        more = more if trainer != "hugging face" else {}
        arguments = make_arguments(num_train_epochs=1, learning_rate=0, **more)
        nnsel.attach(running := Trainer(model, arguments, train_dataset=rows), noise)
        running.train()
    np.testing.assert_allclose(noise.selection_.details["loss"], expected, rtol=1e-3, atol=1e-5)
    assert len(calls) == 3


@pytest.mark.filterwarnings("ignore:.*(NoiseFilter|BoundaryPruning)")
def test_others_may_ask_the_hugging_face_trainer_for_its_loader():
    from transformers import Trainer

    class Asking(Trainer):
        def create_scheduler(self, *arguments, **settings):
            assert len(self.get_train_dataloader()) == 3
            return super().create_scheduler(*arguments, **settings)

        def training_step(self, *arguments):
            assert len(list(self.get_train_dataloader())) == 3
            return super().training_step(*arguments)

    model, (rows, bare), noise = make_transformer("causal"), make_texts("causal"), NoiseFilter()
    trainer = Asking(model, make_arguments(num_train_epochs=2, learning_rate=0), train_dataset=rows)
    nnsel.attach(trainer, noise)
    trainer.train()
    expected = [model(**row).loss.item() for row in bare]
    np.testing.assert_allclose(noise.selection_.details["loss"], expected, rtol=1e-3)
