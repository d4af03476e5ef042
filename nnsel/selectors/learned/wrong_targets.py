"""The chance that each numeric target is wrong, from out-of-fold predictions.

Residuals are a mixture. Right targets follow Student's t with a spread that varies with the
inputs and grows where the models disagree, so that true extremes stay. Wrong targets follow one
wide Gaussian. The share of each is fitted by expectation-maximization.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from nnsel.selectors.learners.trees import bin_columns, boost

_DEGREES = 4.0
_LEAST_SPREAD = 0.02  # Of the predictions' spread: no target is wrong for a trifle.


def infer_wrong_targets(
    residuals: np.ndarray,
    members: Sequence[np.ndarray],
    bins: np.ndarray,
    worth: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of being wrong, and its residual in local spreads. One output.

    `worth` is how much of an independent observation each row is.
    """
    middle = np.mean(members, axis=0)
    size = np.abs(residuals).astype(np.float64)
    floor = _LEAST_SPREAD * middle.std() + 1e-6
    places = np.column_stack([bins, bin_columns(middle[:, None])])
    rows = rng.permutation(len(size))[:50_000]
    # A leaf of a few groups would take their wrong targets for its usual spread.
    min_rows = max(round(30 / worth.mean()), len(rows) // 50)
    settings = {"n_rounds": 15, "n_leaves": 6, "min_rows": min_rows}
    logs = np.log(size + floor)[rows, None]
    trees = boost(places[rows], logs, worth[rows], False, rng, rate=0.2, **settings)
    local = np.exp(trees.predict(places)[:, 0])
    doubt = np.var(members, axis=0) + floor**2
    share, factor = 0.05, 1.0
    for _ in range(30):
        spread = np.sqrt((factor * local) ** 2 + doubt)
        wide = max(4 * np.median(spread), middle.std(), np.quantile(size, 0.99) / 2)
        wrong = np.log(share) + stats.norm.logpdf(np.minimum(size, 3 * wide), scale=wide)
        right = np.log1p(-share) + stats.t.logpdf(size, _DEGREES, scale=spread)
        posterior = np.exp(wrong - np.logaddexp(wrong, right))
        chance = posterior * (size > 2 * spread)
        share = float(np.clip(np.average(posterior, weights=worth), 1e-5, 0.45))
        squares = np.square(size / spread)
        pulls = (_DEGREES + 1) * squares / (_DEGREES + squares)
        factor *= np.sqrt(np.average(pulls, weights=worth * (1 - chance + 1e-9)))
    return chance, size / spread
