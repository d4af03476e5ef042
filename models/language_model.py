"""Train a small language model under Lightning, and find the lines that are junk.

Needs `pip install "nnsel[transformers]"`, and downloads the model from the hub once.
"""

import argparse
import random
from itertools import product
from pathlib import Path

import torch
import transformers
from lightning.pytorch import LightningModule, Trainer, seed_everything
from torch.utils.data import DataLoader

from nnsel.callbacks import NoiseFilter


class Writer(LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model.train()

    def training_step(self, batch, batch_idx):
        tokens, present = batch["input_ids"], batch["attention_mask"][:, 1:]
        logits = self.model(**batch).logits[:, :-1]
        each = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none"
        )
        losses = (each.view_as(present) * present).sum(1) / present.sum(1).clamp(min=1)
        return {"loss": losses.mean(), "row_losses": losses}

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 1e-4, fused=True)


def make_examples(tokenizer):
    """Made-up sentences, and a few lines of random tokens."""
    people = ["The baker", "My neighbor", "Our teacher", "A child"]
    deeds = ["opened the window", "walked to the station", "read the letter", "made some tea"]
    times = ["in the morning", "after lunch", "last night"]
    lines = [" ".join(parts) + "." for parts in product(people, deeds, times)]
    return lines + [tokenizer.decode(random.sample(range(50_000), 8)) for _ in range(8)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="one text a line; default: examples")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--quick", action="store_true", help="one layer, for one epoch")
    options = parser.parse_args()

    seed_everything(0, verbose=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.eos_token
    lines = (
        options.file.read_text("utf-8").splitlines() if options.file else make_examples(tokenizer)
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(
        options.model, **{"num_hidden_layers": 1} if options.quick else {}
    )

    def collate(texts):
        return dict(
            tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        )

    noise = NoiseFilter()
    trainer = Trainer(
        max_epochs=1 if options.quick else 2,
        callbacks=[noise],
        devices=1,
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(Writer(model), DataLoader(lines, 14, shuffle=True, collate_fn=collate))
    for row in noise.selection_.to_frame().query("not kept").nsmallest(20, "score").index:
        print(f"line {row + 1}: {lines[row]!r}")


if __name__ == "__main__":
    main()
