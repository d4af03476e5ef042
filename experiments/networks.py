"""The rules on costly networks: convolutions, people's labels, a fine-tune, a language model."""

import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import f1_score
from torch import nn
from torch.nn.functional import cross_entropy, pad

import nnsel
from experiments import images
from experiments.common import load, make_parser, print_table
from experiments.loops import Task, Training, flip, train_rival, train_with_rules
from nnsel.callbacks import BoundaryPruning, NoiseFilter
from nnsel.models.training import row_loader, torch_threads

LABELS = ["label", "crowd_majority", "crowd_one", "crowd_worst"]


def make_convolutions(n_channels, side):
    layers = [nn.Conv2d(n_channels, 24, 4, 2, 1, bias=False), nn.BatchNorm2d(24), nn.ReLU()]
    for width in (24, 48):
        layers += [nn.Conv2d(width, 2 * width, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(2 * width), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(96 * (side // 8) ** 2, 10))
    return network.to(memory_format=torch.channels_last)


def shift_and_flip(pixels):
    n_rows, n_channels, side, _ = pixels.shape
    places, wide = torch.arange(side), side + 4
    down = torch.randint(5, (n_rows, 1)) + places
    across = torch.randint(5, (n_rows, 1)) + places.where(
        torch.rand(n_rows, 1) < 0.5, places.flip(0)
    )
    at = (torch.arange(n_rows)[:, None, None] * wide + down[:, :, None]) * wide + across[:, None]
    flat = pad(pixels, (2, 2, 2, 2)).permute(0, 2, 3, 1).reshape(-1, n_channels)
    return flat.index_select(0, at.flatten()).view(n_rows, side, side, -1).permute(0, 3, 1, 2)


def as_codes(names):
    return torch.tensor(pd.factorize(names, sort=True)[0])


def make_image_task(options, name):
    if options.quick:
        parts = [(torch.randint(256, (130, 1, 8, 8)), torch.arange(130) % 10)] * 2
    elif name == "Fashion-MNIST":
        parts = [images.load_fashion(part) for part in ("train", "t10k")]
    else:
        parts = [images.load_cifar(options.data, n) for n in ("cifar10n_train", "cifar10_test")]
        parts = [(pixels, as_codes(table["label"])) for pixels, table in parts]
    # Fashion-MNIST's background is 0, as the padding of a shift is.
    rows, test = (((X / 64 - 2 * (X.shape[1] == 3)).bfloat16(), y) for X, y in parts)
    shape = rows[0].shape[1:3]
    settings = {"decay": 0.05, "augment": shift_and_flip, "autocast": True}
    return Task(lambda: make_convolutions(*shape), rows, test, **settings)


def compare_pruning(options, names=("Fashion-MNIST", "CIFAR-10"), epochs=8):
    for name in options.sets or names[: 1 if options.quick else None]:
        task = make_image_task(options, name)
        for seed in range(options.seeds):
            ours = train_with_rules(task, seed, epochs, BoundaryPruning(verbose=False))
            yield {"set": name, "run": "BoundaryPruning"} | ours
            for rival in ("plain", "InfoBatch"):
                yield {"set": name, "run": rival} | train_rival(task, seed, ours["passes"], rival)
            if epochs > 3:
                twice = train_rival(task, seed, 2 * ours["passes"])
                yield {"set": name, "run": "plain, twice as long"} | twice


def compare_short_runs(options):
    return compare_pruning(options, ["Fashion-MNIST"], epochs=3)


def compare_crowd_labels(options):
    if options.quick:
        X = X_test = torch.randn(200, 8)
        table = tests = pd.DataFrame(dict.fromkeys(LABELS[:1], X[:, 0] > 0))
    else:
        X, table = images.embed_cifar(options.data, "cifar10n_train", 10_000, options.cache)
        X_test, tests = images.embed_cifar(options.data, "cifar10_test", 5000, options.cache)
    X, X_test = ((each - X.mean(0)) / X.std(0) for each in (X, X_test))
    epochs = 2 if options.quick else 25

    def make_network():
        return nn.Sequential(nn.Linear(X.shape[1], 256), nn.ReLU(), nn.Linear(256, 10))

    for name in table:
        task = Task(
            make_network, (X, as_codes(table[name])), (X_test, as_codes(tests["label"])), 1e-3
        )
        wrong = table[name] != table["label"]
        for seed in range(options.seeds):
            for run, anchor in ("NoiseFilter", True), ("anchor=False", False):
                rule = NoiseFilter(anchor=anchor, verbose=False)
                line = train_with_rules(task, seed, epochs, rule)
                yield {"set": name, "run": run} | line | judge(rule, wrong)
                if anchor:
                    shorter = train_rival(task, seed, 4)
                    yield {"set": name, "run": "plain, 4 epochs"} | shorter
            for rival in ("plain", "ELR"):
                yield {"set": name, "run": rival} | train_rival(task, seed, epochs, rival)


def judge(rule, wrong):
    removed = ~rule.selection_.mask
    return {"removed": removed.mean(), "F1": f1_score(wrong, removed) if wrong.any() else np.nan}


def fit_transformer(model, rows, collate, rules, seed, **settings):
    import transformers

    with tempfile.TemporaryDirectory() as folder:
        silent = {"report_to": [], "disable_tqdm": True, "save_strategy": "no", "seed": seed}
        arguments = transformers.TrainingArguments(folder, use_cpu=True, **silent | settings)
        trainer = transformers.Trainer(model, arguments, collate, rows)
        trainer.remove_callback(transformers.PrinterCallback)
        if rules:
            nnsel.attach(trainer, *rules)
        trainer.train()
    return trainer


def compare_fine_tunes(options):
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    (texts, labels), (test_texts, truth) = (
        load(options.data, f"banking77_{p}") for p in ("train", "test")
    )
    labels, truth = as_codes(labels), as_codes(truth)

    def encode(texts, labels):
        tokens = tokenizer(list(texts["text"]), truncation=True, max_length=32)["input_ids"]
        return [
            {"input_ids": own, "labels": y} for own, y in zip(tokens, labels.tolist(), strict=True)
        ]

    collate = transformers.DataCollatorWithPadding(tokenizer)
    for seed in range(options.seeds):
        noisy = flip(labels, 0.2, seed)
        for run, rules in {"NoiseFilter": [NoiseFilter(verbose=False)], "plain": []}.items():
            torch.manual_seed(seed)
            kind = transformers.AutoModelForSequenceClassification
            model = kind.from_pretrained(name, num_labels=77, num_hidden_layers=2)
            settings = {
                "learning_rate": 5e-4,
                "per_device_train_batch_size": 32,
                "warmup_steps": 50,
            }
            trainer = fit_transformer(model, encode(texts, noisy), collate, rules, seed, **settings)
            said = trainer.predict(encode(test_texts, truth)).predictions.argmax(1)
            line = {
                "set": "banking77",
                "run": run,
                "accuracy": 100 * np.mean(said == truth.numpy()),
            }
            yield line | (judge(rules[0], noisy != labels) if rules else {})


def find_junk(options):
    import transformers

    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, pad_token="<|endoftext|>")
    collate = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    texts = load(options.data, "banking77_train", 256)[0]["text"]
    for seed in range(options.seeds):
        rng = np.random.default_rng(seed)
        junk, rows = rng.permutation(256) < 51, []
        for text, is_junk in zip(texts, junk, strict=True):
            tokens = tokenizer(text)["input_ids"][:16]
            noise = rng.integers(50_000, size=len(tokens)).tolist()
            rows.append({"input_ids": noise if is_junk else tokens})
        rule, model = (
            NoiseFilter(verbose=False),
            transformers.AutoModelForCausalLM.from_pretrained(name),
        )
        fit_transformer(
            model, rows, collate, [rule], seed, num_train_epochs=2, per_device_train_batch_size=16
        )
        yield {"set": "junk rows", "run": "NoiseFilter"} | judge(rule, junk)


def find_swapped_masks(options):
    """Bright pixels of noisy garments are to be marked, and a tenth of the masks are swapped."""
    pixels = images.load_fashion("train")[0][:512] / 255
    for seed in range(options.seeds):
        torch.manual_seed(seed)
        masks, swapped = (pixels[:, 0] > 0.2).long(), torch.randperm(512) < 51
        masks[swapped] = masks[swapped].roll(1, 0)
        network = nn.Sequential(
            nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(), nn.Conv2d(8, 2, 3, padding=1)
        )
        optimizer, rule = torch.optim.Adam(network.parameters(), 0.01), NoiseFilter(verbose=False)
        loader = row_loader(
            pixels + 0.1 * torch.randn_like(pixels), masks, batch_size=32, seed=seed
        )
        pruner = nnsel.Pruner(loader, rule, epochs=6)
        for _ in range(6):
            for inputs, labels in pruner:
                optimizer.zero_grad()
                pruner.observe(
                    cross_entropy(network(inputs), labels, reduction="none").mean((1, 2))
                ).backward()
                optimizer.step()
        yield {"set": "swapped masks", "run": "NoiseFilter"} | judge(rule, swapped)


def time_steps(options):
    """Steps with both rules and the anchor take turns with plain steps, on the same batches."""
    task = make_image_task(options, "Fashion-MNIST")
    task = replace(task, rows=[part[:20_000] for part in task.rows])
    rules = NoiseFilter(verbose=False), BoundaryPruning(verbose=False)
    pruner = nnsel.Pruner(row_loader(*task.rows, batch_size=128, seed=0), *rules, epochs=4)
    ways = {"plain": lambda losses, *_: losses.mean(), "both rules": pruner.observe}
    training, seconds = Training(task, 0), dict.fromkeys(ways, 0.0)
    for _ in range(2):
        for inputs, labels in pruner:
            rules[0]._learned = torch.ones(10, dtype=torch.bool)  # As once it has seen noise.
            for way, find_loss in ways.items():
                start = time.process_time()
                training.step(inputs, labels, 0.5, find_loss)
                end = time.process_time()
                seconds[way] += end - start
        seconds["both rules"] += time.process_time() - end  # The epoch's decisions.
    for way in ways:
        yield {"set": "time of a step", "run": way, "ratio": seconds[way] / seconds["plain"]}


PARTS = {
    "pruning": compare_pruning,
    "short": compare_short_runs,
    "crowd": compare_crowd_labels,
    "steps": time_steps,
    "intents": compare_fine_tunes,
    "junk": find_junk,
    "masks": find_swapped_masks,
}


def main(argv=None):
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", choices=["Fashion-MNIST", "CIFAR-10"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "nnsel" / "vectors")
    options = parser.parse_args(argv)
    if options.quick:
        options.seeds, options.parts = 1, list(PARTS)[:4]
    with torch_threads(1), warnings.catch_warnings(action="ignore"):
        for part in options.parts:
            runs = pd.DataFrame(PARTS[part](options)).groupby(["set", "run"], sort=False)
            table = runs.mean()
            if "accuracy" in table and options.seeds > 1:
                table["its error"] = runs["accuracy"].sem()
            print_table(table.reset_index())


if __name__ == "__main__":
    main()
