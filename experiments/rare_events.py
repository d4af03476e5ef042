"""What a weighted subset of a table with a rare event is worth, by ranking and by log-loss."""

import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss

import nnsel
from experiments.common import load, make_parser, print_table
from nnsel.data.encoder import Encoder

# A set, and which of its classes is the event, counted from the rarest. None takes the twentieth
# of the rows with the highest target.
SETS = {
    "design": {
        "coil2000": 0,
        "letter": 3,
        "satimage": 0,
        "page-blocks": 3,
        "thyroid": 1,
        "optdigits": 0,
        "marketing": 1,
        "penbased": 1,
        "house": None,
        "abalone": None,
        "elevators": None,
    },
    "other": {
        "letter": 20,
        "marketing": 0,
        "thyroid": 0,
        "california": None,
        "ailerons": None,
        "compactiv": None,
        "puma32h": None,
        "delta_ail": None,
        "delta_elv": None,
    },
}


def make_learners():
    learners = {"logistic": LogisticRegression(max_iter=300)}
    if find_spec("lightgbm"):
        from lightgbm import LGBMClassifier

        plain = LGBMClassifier(verbose=-1, n_jobs=1)
        gentle = {"n_estimators": 150, "learning_rate": 0.03, "num_leaves": 15, "reg_lambda": 1}
        learners |= {"LightGBM": clone(plain).set_params(**gentle), "default LightGBM": plain}
    return learners


def make_tables(args, part):
    if args.quick or part == "design":
        rng, n_rows = np.random.default_rng(0), 3000 if args.quick else 28_000
        X = rng.normal(size=(n_rows, 6))
        yield "logistic", X, rng.random(n_rows) < 1 / (1 + np.exp(3.7 - X[:, :2] @ [0.7, 0.4]))
    for name, rank in {} if args.quick else SETS[part].items():
        X, y = load(args.data, name)
        event = y > y.quantile(0.95) if rank is None else y == y.value_counts().index[-1 - rank]
        yield name, X, event.to_numpy()


def keep_positives(y, n_keep, rng):
    """The cheapest trick: the positives, in up to half of the subset, and reweighted negatives."""
    weights, n_positives = np.zeros(len(y)), min(y.sum(), n_keep // 2)
    for label, count in (True, n_positives), (False, n_keep - n_positives):
        rows = np.flatnonzero(y == label)
        weights[rng.choice(rows, count, replace=False)] = len(rows) / count
    return weights * n_keep / len(y)


def measure(args, name, X, y):
    rng = np.random.default_rng(args.seed)
    train = rng.random(len(y)) < 0.5
    X, keep = Encoder.fit(X[train]).transform(X), 0.1 if len(y) >= 10_000 else 0.2
    (X, X_test), (y, y_test) = (X[train], X[~train]), (y[train], y[~train])

    def draw(method, n_draws, **settings):
        seeds = range(1 if args.quick else n_draws)
        return [
            nnsel.select(X, y, method, keep=keep, random_state=s, **settings).weights for s in seeds
        ]

    subsets = {"all": [np.ones(len(y))], "random": draw("random", 4)}
    subsets["positives"] = [keep_positives(y, round(keep * len(y)), rng) for _ in range(3)]
    subsets["auto"] = [] if args.race else draw("auto", 2)
    for learner, model in make_learners().items():
        subsets |= {"auto": draw("auto", 1, model=model)} if args.race else {}
        for subset, draws in subsets.items():
            for weights in draws:
                model.fit(X[weights > 0], y[weights > 0], sample_weight=weights[weights > 0])
                chances = model.predict_proba(X_test)[:, 1]
                scores = {"precision": average_precision_score(y_test, chances)}
                scores |= {"log-loss": log_loss(y_test, chances), "mean": chances.mean()}
                yield {"set": name, "learner": learner, "subset": subset} | scores


def summarize(table):
    """A set counts for at most 1, and is left out where all rows lead random rows by under 1%."""
    lines = []
    for learner, own in table.groupby("learner"):
        for subset in "auto", "positives":
            line = {"learner": learner, "subset": subset}
            for metric, sign in ("precision", 1), ("log-loss", -1):
                scores = own[metric]
                gap = scores["all"] - scores["random"]
                closed = ((scores[subset] - scores["random"]) / gap).clip(upper=1)
                line[metric] = closed[sign * gap > 0.01 * scores["all"]].mean()
            ratios = own["mean"][subset] / own["mean"]["all"]
            lines.append(line | {"least ratio": ratios.min(), "most ratio": ratios.max()})
    print("Share of the gap from random rows to all rows that is closed, and the mean probability")
    print_table(lines, 2)


def main(argv=None):
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--race", action="store_true", help="tell auto who the learner is")
    parser.add_argument("--seed", type=int, default=2, help="of the split")
    args = parser.parse_args(argv)
    for part in args.parts[: 1 if args.quick else None]:
        with warnings.catch_warnings(action="ignore"):
            lines = [line for each in make_tables(args, part) for line in measure(args, *each)]
        table = pd.DataFrame(lines).groupby(["set", "learner", "subset"]).mean()
        print(f"{part}: average precision / log-loss / mean probability")
        cells = table.apply(lambda row: " / ".join(f"{each:.3f}" for each in row), axis=1)
        print_table(cells.unstack().reset_index())
        summarize(table.unstack())


if __name__ == "__main__":
    main()
