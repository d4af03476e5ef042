"""Fine-tune a text classifier under the Hugging Face Trainer, and list the wrong labels.

Needs `pip install "nnsel[transformers]"`, and downloads the model from the hub once.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import transformers

import nnsel
from nnsel.callbacks import NoiseFilter

COMPLAINTS = {
    "delivery": ["never arrived", "is two weeks late", "went to another address", "is lost"],
    "payment": ["was billed twice", "cost more than listed", "has no invoice", "was not refunded"],
    "damage": ["is cracked", "came in pieces", "has a torn cover", "does not switch on"],
}
GOODS = ["lamp", "kettle", "radio", "printer", "monitor", "heater", "camera", "speaker", "clock"]


def make_examples():
    """Made-up tickets. Every seventh has the label of another."""
    rows = [
        (f"{start} {good} {complaint}.", label)
        for label, complaints in COMPLAINTS.items()
        for start, good, complaint in product(["My", "The new"], GOODS, complaints)
    ]
    table = pd.DataFrame(rows, columns=["text", "label"])
    table.loc[::7, "label"] = np.roll(table["label"], len(table) // 3)[::7]
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a table with `text` and `label`")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--quick", action="store_true", help="one layer only")
    options = parser.parse_args()

    table = make_examples() if options.file is None else nnsel.read_table(options.file)
    codes, classes = pd.factorize(table["label"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokens = tokenizer(list(table["text"]), truncation=True, max_length=128)["input_ids"]
    rows = [{"input_ids": own, "labels": code} for own, code in zip(tokens, codes, strict=True)]

    transformers.set_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        options.model, num_labels=len(classes), **{"num_hidden_layers": 1} if options.quick else {}
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=3,
            per_device_train_batch_size=16,
            learning_rate=1e-3 if options.quick else 2e-4,
            save_strategy="no",
            report_to=[],
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=rows, processing_class=tokenizer
        )
        pruner = nnsel.attach(trainer, NoiseFilter())
        trainer.train()

    selection = pruner.selection_
    table = table.assign(suggested=classes[selection.details["suggested"]], score=selection.scores)
    print(table[~selection.mask].nsmallest(10, "score").to_string())


if __name__ == "__main__":
    main()
