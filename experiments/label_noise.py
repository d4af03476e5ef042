"""How well `label-noise` finds wrong labels and values, and leaves unlikely ones alone."""

from collections import Counter
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_val_predict

import nnsel
from experiments.common import load, make_parser, print_table

DESIGN_SETS = "phoneme satimage spambase penbased page-blocks segment vehicle wdbc letter pima"
DESIGN_SETS += " coil2000 wisconsin"
OTHER_SETS = "magic texture thyroid twonorm ring optdigits banana wine"
NUMERIC_SETS = "california compactiv concrete abalone pole wizmir"
# The groups, their size (None for unequal ones), and the classes (0 for a number).
GROUP_DESIGNS = {
    "150 of 10 rows, two classes": (150, 10, 2),
    "150 of unequal size, two classes": (150, None, 2),
    "60 of 30 rows, two classes": (60, 30, 2),
    "300 of 5 rows, three classes": (300, 5, 3),
    "150 of unequal size, a number": (150, None, 0),
}
CHANCE_EDGES = [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
PARTS = ["design", "other", "crowd", "spikes", "rare", "groups", "prices", "multilabel"]


def find(X, y, **settings):
    return nnsel.select(X, y, "label-noise", **{"random_state": 0, **settings})


def flag_with_cleanlab(X, y):
    from cleanlab.filter import find_label_issues

    forest, folds = ExtraTreesClassifier(random_state=0), KFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(forest, X, y, cv=folds, method="predict_proba")
    return find_label_issues(y, probabilities, n_jobs=1)


def score(X, given, true, with_peer, rated):
    """One line of figures. Each row's stated chance and truth are added to `rated`."""
    selection, wrong = find(X, given), given != true
    found = wrong & ~selection.mask
    row = {"wrong": wrong.mean(), "estimated": selection.info["n_wrong"] / len(X)}
    row["F1"] = f1_score(wrong, ~selection.mask)
    row["F1, cleanlab"] = f1_score(wrong, flag_with_cleanlab(X, given)) if with_peer else np.nan
    row["suggestion right"] = pd.Series(selection.details["suggested"][found] == true[found]).mean()
    rated.append(pd.DataFrame({"stated": selection.details["chance_wrong"], "wrong": wrong}))
    return row


def print_calibration(rated):
    rows = pd.concat(rated, ignore_index=True)
    ranges = rows.groupby(pd.cut(rows["stated"], CHANCE_EDGES, include_lowest=True), observed=True)
    print_table({"rows": len(each), **each.mean()} for _, each in ranges)


def flip_labels(tables, with_peer):
    rows, rated = [], []
    for name, (X, labels) in tables:
        y, rng = pd.factorize(labels)[0], np.random.default_rng(1)
        other = (y + rng.integers(1, y.max() + 1, len(y))) % (y.max() + 1)
        row = score(X, np.where(rng.random(len(y)) < 0.2, other, y), y, with_peer, rated)
        clean = find(X, y)
        rows.append({"set": name, **row, "flagged when clean": 1 - clean.retention})
    print_table([*rows, {"set": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}])
    print_calibration(rated)


def crowd_labels(folder, with_peer):
    gold, votes = (
        nnsel.read_table(next(folder.rglob(f"music_genre_{part}.*"))) for part in ("gold", "votes")
    )
    genres, by_clip = pd.Index(gold["class"].unique()), votes.groupby("id")["class"]
    choices = {
        "majority vote": by_clip.agg(lambda each: Counter(each).most_common(1)[0][0]),
        "first vote": by_clip.first(),
    }
    X, true = gold.drop(columns=["id", "class"]), genres.get_indexer(gold["class"])
    rows, rated = [], []
    for name, choice in choices.items():
        given = genres.get_indexer(gold["id"].map(choice))
        rows.append({"labels": name, **score(X, given, true, with_peer, rated)})
    print_table(rows)
    print_calibration(rated)


def add_spikes(tables):
    rows = []
    for name, (X, target) in tables:
        y, rng = np.array(target, float), np.random.default_rng(1)
        wrong = rng.random(len(y)) < 0.1
        spikes = rng.choice([-1, 1], len(y)) * rng.uniform(2, 6, len(y)) * y.std()
        spoiled, clean = (find(X, each, task="regression") for each in (y + wrong * spikes, y))
        found = {"F1": f1_score(wrong, ~spoiled.mask), "flagged when clean": 1 - clean.retention}
        rows.append({"set": name, **found})
    print_table(rows, 4)


def draw_events(n_rows, share, strength, rng):
    """A logistic outcome whose logit has a spread of `strength`."""
    X = rng.normal(size=(n_rows, 6))
    logits = strength * (0.87 * X[:, 0] + 0.5 * X[:, 1])
    offset = brentq(lambda offset: expit(logits + offset).mean() - share, -100, 10)
    return X, rng.random(n_rows) < expit(logits + offset)


def rare_events(sizes, tables):
    rng, rows = np.random.default_rng(1), []
    drawn = {
        f"logistic, {n_rows:,} rows": [
            draw_events(n_rows, share, strength, rng)
            for share in (0.005, 0.03, 0.1)
            for strength in (0.8, 1.5, 2.5)
        ]
        for n_rows in sizes
    }
    for name, group in {**drawn, **{name: [table] for name, table in tables}}.items():
        flagged = sum((~find(X, y).mask).sum() for X, y in group)
        positives = sum(pd.Series(y).value_counts().min() for _, y in group)
        rows.append({"clean tables": name, "positives": positives, "flagged": flagged})
    print_table(rows)
    rows = []
    for strength in (3, 6, 20):
        X, y = draw_events(sizes[0] * 4, 0.04, strength, rng)
        flips = {share: rng.random(len(y)) < share for share in (0.005, 0.02)}
        found = {
            f"F1, {share:.1%} flipped": f1_score(wrong, ~find(X, y ^ wrong).mask)
            for share, wrong in flips.items()
        }
        rows.append({"4% positives, spread of the logit": strength, **found})
    print_table(rows)


def spoil_groups(n_groups, size, n_classes, rng):
    """Near copies of one row in each group, and a wrong target in a tenth of the groups."""
    centers, wrong = rng.normal(size=(n_groups, 10)), np.arange(n_groups) < n_groups // 10
    sizes = size or np.ceil(rng.lognormal(1.7, 1, n_groups)).astype(int)
    groups, signal = np.repeat(np.arange(n_groups), sizes), centers[:, 0] + centers[:, 1]
    if n_classes:
        true = signal > 0 if n_classes == 2 else centers[:, :n_classes].argmax(axis=1)
        y = (true.astype(int) + wrong) % n_classes
    else:
        spikes = rng.choice([-1, 1], n_groups) * rng.uniform(3, 6, n_groups)
        y = signal + rng.normal(scale=0.2, size=n_groups) + wrong * spikes
    X = centers[groups] + rng.normal(scale=0.05, size=(len(groups), 10))
    return X, y[groups], groups, wrong[groups]


def wrong_groups(designs, n_seeds):
    def measure(design, seed):
        X, y, groups, wrong = spoil_groups(*design, np.random.default_rng(seed))
        first = np.unique(groups, return_index=True)[1]
        return {
            "F1": f1_score(wrong, ~find(X, y, groups=groups).mask),
            "one row a group": f1_score(wrong, ~find(X[first], y[first]).mask[groups]),
            "groups not given": f1_score(wrong, ~find(X, y).mask),
        }

    print_table(
        {"groups": name, **pd.DataFrame(measure(design, seed) for seed in range(n_seeds)).mean()}
        for name, design in designs.items()
    )


def slip_prices(n_rows):
    rng, rows = np.random.default_rng(1), []
    X, wrong = rng.normal(size=(n_rows, 6)), np.arange(n_rows) % 50 == 0
    prices = np.exp(5 + 0.8 * X[:, 0] + 0.5 * X[:, 1] + rng.normal(scale=0.2, size=n_rows))
    for factor in (0.1, 10, 1):
        flagged, slipped = ~find(X, prices * factor**wrong).mask, wrong & (factor != 1)
        counts = {"found": (flagged & slipped).sum(), "false alarms": (flagged & ~slipped).sum()}
        rows.append({"prices times": str(factor), "wrong": slipped.sum(), **counts})
    print_table(rows)


def flip_marks(n_rows):
    rng, rows = np.random.default_rng(1), []
    X = rng.normal(size=(n_rows, 8))
    for blur in (0.0, 0.3):
        true = X[:, :5] + X[:, 1:6] + rng.normal(scale=blur, size=(n_rows, 5)) > np.arange(5) / 2
        flips = rng.random(true.shape) < 0.02
        selection, wrong = find(X, (true ^ flips).astype(int)), flips.any(axis=1)
        right = (selection.details["suggested"] == true).all(axis=1)[wrong & ~selection.mask]
        row = {"F1": f1_score(wrong, ~selection.mask), "suggestion right": right.mean()}
        clean = 1 - find(X, true.astype(int)).retention
        rows.append({"blur of five labels": blur, **row, "flagged when clean": clean})
    print_table(rows)


def main(argv=None):
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    args = parser.parse_args(argv)
    if args.quick:
        flip_labels([("blobs", make_blobs(200, random_state=0))], with_peer=False)
        add_spikes([("friedman", make_friedman1(200, random_state=0))])
        wrong_groups({"60 of 3 rows": (60, 3, 2)}, n_seeds=1)
        slip_prices(200)
        return
    with_peer = find_spec("cleanlab") is not None

    def read(names):
        return ((name, load(args.data, name, 3000)) for name in names.split())

    parts = {
        "design": lambda: flip_labels(read(DESIGN_SETS), with_peer),
        "other": lambda: flip_labels(read(OTHER_SETS), with_peer),
        "crowd": lambda: crowd_labels(args.data, with_peer),
        "spikes": lambda: add_spikes(read(NUMERIC_SETS)),
        "rare": lambda: rare_events([2000, 20_000], [("coil2000", load(args.data, "coil2000"))]),
        "groups": lambda: wrong_groups(GROUP_DESIGNS, n_seeds=8),
        "prices": lambda: slip_prices(4000),
        "multilabel": lambda: flip_marks(3000),
    }
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
