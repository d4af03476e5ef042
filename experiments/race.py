"""How `auto` does beside random rows when it is told the learner, in standard errors."""

import warnings

import numpy as np
import pandas as pd
from sklearn import linear_model, neural_network, svm

import nnsel
from experiments.auto import split
from experiments.common import make_parser, print_table

FOLDERS = {"classification": ["classification", "symbolic"], "regression": ["regression"]}
BRIEF = {"max_iter": 40, "random_state": 0}
LEARNERS = {
    "classification": {
        "SVM": svm.SVC(),
        "SVM, C=0.1": svm.SVC(C=0.1),
        "brief MLP": neural_network.MLPClassifier(**BRIEF),
        "linear": linear_model.LogisticRegression(),
    },
    "regression": {
        "SVM": svm.SVR(),
        "SVM, C=0.1": svm.SVR(C=0.1),
        "brief MLP": neural_network.MLPRegressor(**BRIEF),
        "linear": linear_model.Ridge(),
    },
}


def list_sets(args, task):
    if args.quick:
        return ["generated"]
    paths = (path for folder in FOLDERS[task] for path in sorted((args.data / folder).iterdir()))
    names = [path.name.split(".")[0] for path in paths]
    return [name for name in names if not args.sets or name in args.sets]


def measure(args, name, task):
    """The standard error is that of one random subset's error: from its draw and the test rows."""
    X, y, X_test, y_test = next(split(args, name, task, args.rows, 3, 1))
    n_classes = len(np.unique(y)) if task == "classification" else 1
    settings = {"keep": max(round(args.keep * len(y)), 2 * n_classes), "task": task}
    drawn = [nnsel.select(X, y, "random", random_state=s, **settings).weights for s in range(6)]
    for learner, model in list(LEARNERS[task].items())[: 1 if args.quick else None]:

        def lose(weights, model=model):
            kept = weights > 0
            said = model.fit(X[kept], y[kept], sample_weight=weights[kept]).predict(X_test)
            return 1.0 * (said != y_test) if task == "classification" else (said - y_test) ** 2

        auto = nnsel.select(X, y, model=model, random_state=0, **settings)
        random = np.array([lose(weights) for weights in drawn])
        variance = random.mean(axis=0).var() / len(y_test) + random.mean(axis=1).var(ddof=1)
        errors = {"auto": lose(auto.weights).mean(), "unweighted": lose(1.0 * auto.mask).mean()}
        errors |= {"random": random.mean(), "all": lose(np.ones(len(y))).mean()}
        leads = {
            f"lead, {way}": (errors["random"] - errors[key]) / np.sqrt(variance + 1e-12)
            for way, key in [("weighted", "auto"), ("unweighted", "unweighted")]
        }
        yield {"set": name, "learner": learner, "winner": auto.info["strategy"]} | errors | leads


def main(argv=None):
    parser = make_parser(__doc__)
    parser.add_argument("--sets", nargs="+", help="by default every set of one output")
    parser.add_argument("--keep", type=float, default=0.1)
    parser.add_argument("--rows", type=int, default=6000, help="the cut of the sets")
    parser.add_argument("--seed", type=int, default=2, help="of the split")
    args = parser.parse_args(argv)
    for task in FOLDERS:
        with warnings.catch_warnings(action="ignore"):
            lines = [line for name in list_sets(args, task) for line in measure(args, name, task)]
        if not lines:
            continue
        table = pd.DataFrame(lines)
        print(f"{task}: error rate or mean squared error, and the lead over random rows")
        print_table(table)
        leads = table[["lead, weighted", "lead, unweighted"]]
        table = table.assign(behind=leads.min(axis=1) < -1, ahead=leads.min(axis=1) > 1)
        counts = {"sets": ("set", "count"), "ahead": ("ahead", "sum"), "behind": ("behind", "sum")}
        summary = table.groupby("learner").agg(**counts, median=("lead, weighted", "median"))
        print_table(summary.join(pd.crosstab(table["learner"], table["winner"])).reset_index(), 2)


if __name__ == "__main__":
    main()
