"""`label-noise`, `auto` and the checks for copies and outliers, on real images and texts."""

import io
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

import nnsel
from experiments.common import cpu_time, load, make_parser, print_table

CROWD = ["crowd_majority", "crowd_one", "crowd_worst"]
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
N_COPIES = 40
SENTENCES = ["Thanks in advance for your help.", "I have been a customer for six years."]


def main(argv=None):
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", type=int, default=10_000, help="of CIFAR-10")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=Path("build/vectors"))
    options = parser.parse_args(argv)
    options.seeds = 1 if options.quick else options.seeds
    for name in ["labels", "subsets"] if options.quick else options.parts:
        print_table(PARTS[name](options))


def make_vectors(n_rows, seed):
    """Five classes, and their labels with a tenth flipped."""
    rng, labels = np.random.default_rng(seed), np.arange(n_rows) % 5
    X = (
        rng.normal(size=(n_rows, 128))
        + 0.3 * np.random.default_rng(9).normal(size=(5, 128))[labels]
    )
    return normalize(X), pd.DataFrame({"label": labels, "flipped": flip(labels, 0.1)})


def load_images(options, name="cifar10n_train"):
    if options.quick:
        return make_vectors(300, len(name))
    from experiments.images import embed_cifar

    n_rows = 5000 if "test" in name else options.rows
    X, labels = embed_cifar(options.data, name, n_rows, options.cache)
    return normalize(X.numpy()), labels


def load_texts(options, name="banking77_train"):
    """Vectors, labels and texts."""
    texts, labels = load(options.data, name)
    path = options.cache / f"{name}.npy"
    if not path.exists():
        selector = nnsel.make_selector("coverage", keep=1, encoder=TEXT_ENCODER).fit(texts)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, selector.vectors_.astype(np.float32))
    return np.load(path), pd.DataFrame({"label": labels}), texts.iloc[:, 0].tolist()


def flip(labels, share, rivals=None):
    """`share` of the labels moved to any other class, or to each class's one of `rivals`."""
    rng, (codes, names) = np.random.default_rng(0), pd.factorize(labels, sort=True)
    others = (codes + rng.integers(1, len(names), len(codes))) % len(names)
    others = others if rivals is None else rivals[codes]
    return np.asarray(names)[np.where(rng.random(len(codes)) < share, others, codes)]


def flag_with_cleanlab(X, labels):
    from cleanlab.filter import find_label_issues

    y = pd.factorize(labels)[0]
    # On these sets, C=1 serves cleanlab best with ten classes, and C=10 with many.
    probe = LogisticRegression(C=1 if y.max() < 20 else 10)
    chances = cross_val_predict(probe, X, y, cv=5, method="predict_proba")
    return find_label_issues(y, chances, n_jobs=1)


def list_spoiled(options):
    X, table = load_images(options)
    for column in ["flipped"] if options.quick else [*CROWD, "label"]:
        yield f"CIFAR-10, {column}", X, table[column].to_numpy(), table["label"].to_numpy()
    if options.quick:
        return
    true = table["label"].to_numpy()
    yield "CIFAR-10, flipped", X, flip(true, 0.1), true
    pets = np.isin(true, ["cat", "dog"])
    yield "cats and dogs", X[pets], true[pets], true[pets]
    yield "cats and dogs, flipped", X[pets], flip(true[pets], 0.1), true[pets]
    X, table, _ = load_texts(options)
    true = table["label"].to_numpy()
    means = normalize(pd.DataFrame(X).groupby(true).mean())
    rivals = (means @ means.T - 2 * np.eye(len(means))).argmax(axis=1)
    yield "banking77", X, true, true
    yield "banking77, flipped", X, flip(true, 0.1), true
    yield "banking77, flipped to a look-alike", X, flip(true, 0.15, rivals), true


def compare_labels(options):
    with_peer = not options.quick and find_spec("cleanlab")
    for at, (name, X, given, true) in enumerate(list_spoiled(options)):

        def find(X=X, given=given):
            return nnsel.select(X, given, "label-noise", random_state=0, n_jobs=1)

        seconds, selection = cpu_time(find, 1 if at or options.quick else 2)  # The first warms up.
        wrong = given != true
        row = {"labels": name, "wrong": wrong.mean()}
        row["estimated"] = selection.info["n_wrong"] / len(X)
        row["F1"] = f1_score(wrong, ~selection.mask) if wrong.any() else np.nan
        if with_peer:
            theirs, flagged = cpu_time(lambda X=X, given=given: flag_with_cleanlab(X, given))
            row["F1, cleanlab"] = f1_score(wrong, flagged) if wrong.any() else np.nan
            row |= {"flagged by cleanlab": flagged.mean(), "time / cleanlab": seconds / theirs}
        yield row


def list_sets(options):
    yield "CIFAR-10", load_images(options), load_images(options, "cifar10_test")
    if not options.quick:
        yield "banking77", load_texts(options)[:2], load_texts(options, "banking77_test")[:2]


def pick(X, y, method, share, seed):
    return nnsel.select(X, y, method, keep=share, random_state=seed, n_jobs=1).indices


def compare_subsets(options):
    """Accuracy of logistic regression without weights, at a weak ridge and a stronger one."""
    for name, (X, table), (X_test, tests) in list_sets(options):
        y = table["label"].to_numpy()

        def score(rows, C, X=X, y=y, test=(X_test, tests["label"])):
            with warnings.catch_warnings(action="ignore"):
                probe = LogisticRegression(C=C, max_iter=200).fit(X[rows], y[rows])
            return 100 * probe.score(*test)

        wholes = {C: score(slice(None), C) for C in (10, 100)}
        for share in (0.1,) if options.quick else (0.03, 0.1):
            seeds, methods = range(options.seeds), ("random", "coverage", "auto")
            picks = {each: [pick(X, y, each, share, seed) for seed in seeds] for each in methods}
            seconds = cpu_time(lambda X=X, y=y, share=share: pick(X, y, "auto", share, 0))[0]
            for C, whole in wholes.items():
                row = {each: np.mean([score(rows, C) for rows in picks[each]]) for each in methods}
                closed = (row["auto"] - row["random"]) / (whole - row["random"])
                first = {"set": name, "kept": share, "C": C, "all rows": whole}
                yield first | row | {"gap closed": closed, "seconds": seconds}


def compare_networks(options, n_steps=400):
    """Rows are chosen from vectors, and a convolutional network learns from their pixels."""
    from experiments import images
    from experiments.loops import Task, train_rival
    from experiments.networks import as_codes, make_convolutions, shift_and_flip

    def load_pixels(name, n_rows):
        pixels, table = images.load_cifar(options.data, name, n_rows)
        return (pixels / 64 - 2).bfloat16(), as_codes(table["label"])

    X, table = load_images(options)
    rows, test = load_pixels("cifar10n_train", options.rows), load_pixels("cifar10_test", 5000)
    for method in ("all rows", "random", "coverage", "auto"):
        accuracies = []
        for seed in range(options.seeds):
            kept = np.arange(len(X))
            if method != "all rows":
                kept = pick(X, table["label"], method, 0.1, seed)
            subset = tuple(each[kept] for each in rows)
            settings = {"decay": 0.05, "augment": shift_and_flip, "autocast": True}
            task = Task(lambda: make_convolutions(3, 32), subset, test, **settings)
            passes = n_steps * task.batch_size / len(kept)
            accuracies.append(train_rival(task, seed, passes)["accuracy"])
        yield {"rows": method, "accuracy": np.mean(accuracies), "spread": np.std(accuracies)}


def edit_images(options, name, n_rows):
    """Images, then copies of the first ones: as a JPEG, rescaled, brighter or cropped."""
    from PIL import Image, ImageEnhance

    from experiments import images

    def compress(image):
        image.save(stream := io.BytesIO(), "JPEG", quality=70)
        return Image.open(stream)

    edits = [
        compress,
        lambda image: image.resize((64, 64)).resize(image.size),
        lambda image: ImageEnhance.Brightness(image).enhance(1.15),
        lambda image: image.crop((1, 1, image.width - 1, image.height - 1)).resize(image.size),
    ]
    if name == "CIFAR-10":
        pixels = images.load_cifar(options.data, "cifar10n_train", n_rows)[0]
    else:
        pixels = images.load_fashion("train")[0][:n_rows].expand(-1, 3, -1, -1)
    rows = [Image.fromarray(each.permute(1, 2, 0).numpy().copy()) for each in pixels]
    return rows + [edits[at % len(edits)](image) for at, image in enumerate(rows[:N_COPIES])]


def learn_features():
    """The last layer of a small classifier, for 10,000 garments and then for noisy copies."""
    import torch
    from torch import nn

    from experiments.images import load_fashion

    torch.manual_seed(0)
    pixels, labels = load_fashion("train")
    body = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()
    )
    network = nn.Sequential(body, nn.Linear(128, 10))
    optimizer = torch.optim.Adam(network.parameters())
    for rows in torch.arange(len(labels)).split(128):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pixels[rows] / 255), labels[rows]).backward()
        optimizer.step()
    copies = (pixels[:N_COPIES] + 4 * torch.randn(N_COPIES, 1, 28, 28)).clamp(0, 255)
    return body(torch.cat([pixels[:10_000], copies]) / 255).detach().numpy()


def list_copies(options, n_rows=300):
    """Sets whose last `N_COPIES` rows are copies."""
    for name in ("CIFAR-10", "Fashion-MNIST"):
        yield f"{name}, DINOv2", edit_images(options, name, n_rows)
    yield "Fashion-MNIST, ReLU features", learn_features()
    texts = load(options.data, "banking77_train", 2000)[0].iloc[:, 0].tolist()
    longer = [f"{text} {SENTENCES[at % 2]}" for at, text in enumerate(texts[:N_COPIES])]
    yield "banking77, a sentence added", texts + longer


def compare_copies(options):
    for name, rows in list_copies(options):
        for threshold in (None, 0.95):
            selection = nnsel.select(rows, method="near-duplicates", threshold=threshold)
            gone, cut = ~selection.mask, selection.info.get("threshold", threshold)
            found = {
                "copies found": gone[-N_COPIES:].mean(),
                "others removed": gone[:-N_COPIES].mean(),
            }
            yield {"set": name, "cut": "fixed" if threshold else "found", "cosine": cut} | found


PARTS = {
    "labels": compare_labels,
    "subsets": compare_subsets,
    "networks": compare_networks,
    "copies": compare_copies,
}

if __name__ == "__main__":
    main()
