"""Vectors for texts from their words and letters alone, with no model to download."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

MAX_CHARACTERS = 4000
N_HASHED = 2**19
N_FITTED, N_TERMS = 20_000, 20_000
N_TOPICS, N_SKETCHED = 256, 128
BLOCK = 5000


class Tfidf:
    """TF-IDF of words, word pairs and letter 3- and 4-grams, in its main directions.

    What those directions miss is kept as a random sketch, so that cosines stay close to those of
    the full vectors. Without it, texts that differ only in rare words would look like copies.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        rng = np.random.default_rng(0)
        counts = _count([texts[row] for row in np.sort(rng.permutation(len(texts))[:N_FITTED])])
        n_texts = np.bincount(counts.indices, minlength=counts.shape[1])
        self.weights = (np.log((1 + counts.shape[0]) / (1 + n_texts)) + 1).astype(np.float32)
        self.terms = np.argsort(-n_texts, kind="stable")[: min(N_TERMS, np.count_nonzero(n_texts))]
        common = self._weigh(counts)[:, self.terms]
        n_topics = min(N_TOPICS, *common.shape)
        self.topics = randomized_svd(common, n_topics, n_iter=2, random_state=0)[2].T
        signs = rng.choice(np.array([-1, 1], np.float32), len(n_texts))
        places = np.arange(len(n_texts)), rng.integers(N_SKETCHED, size=len(n_texts))
        self.sketch = sparse.csr_matrix((signs, places), (len(n_texts), N_SKETCHED))
        self.sketched_topics = self.sketch[self.terms].T @ self.topics

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text."""
        full = self._weigh(_count(texts))
        main = full[:, self.terms] @ self.topics
        return np.hstack([main, (full @ self.sketch).toarray() - main @ self.sketched_topics.T])

    def _weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        counts.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
        return sparse.hstack(
            [normalize(counts[:, :N_HASHED]), normalize(counts[:, N_HASHED:])], "csr"
        )


def _count(texts: Sequence[str]) -> sparse.csr_matrix:
    heads = [text[:MAX_CHARACTERS] for text in texts]
    shared = {"n_features": N_HASHED, "alternate_sign": False, "norm": None, "dtype": np.float32}
    words = HashingVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **shared)
    letters = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), **shared)
    return sparse.hstack([words.transform(heads), letters.transform(heads)], "csr")
