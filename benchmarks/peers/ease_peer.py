"""EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data") in dense NumPy, with its one setting tuned.

It needs only NumPy and SciPy, and a few items-by-items arrays of memory.
"""

import numpy as np
from scipy import sparse

PENALTIES = (10, 20, 50, 100, 200, 300, 500, 1000, 2000, 5000)


def ease_scores(train, penalty):
    """Users by items, for a CSR matrix whose entries all count as 1."""
    chosen = _pattern(train)
    gram = (chosen.T @ chosen).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    inverse = np.linalg.inv(gram)
    weights = inverse / -inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return chosen @ weights


def best_penalty(train, seed=0, k=10):
    """The penalty with the best NDCG at k on a random tenth of the training entries."""
    entries = _pattern(train).tocoo()
    held = np.random.default_rng(seed).random(entries.nnz) < 0.1
    inner = sparse.csr_array((entries.data[~held], (entries.row[~held], entries.col[~held])), shape=train.shape)
    relevant = np.zeros(train.shape, bool)
    relevant[entries.row[held], entries.col[held]] = True
    counts, discounts = relevant.sum(axis=1), 1 / np.log2(np.arange(min(k, train.shape[1])) + 2)
    ideal = np.cumsum(discounts)[counts.clip(1, len(discounts)) - 1]

    def ndcg(penalty):
        scores = ease_scores(inner, penalty)
        scores[inner.nonzero()] = -np.inf
        return (np.take_along_axis(relevant, np.argsort(-scores, axis=1)[:, :k], 1) @ discounts / ideal).sum()

    return max(PENALTIES, key=ndcg)


def fit_scores(train, seed=0):
    """Tune on an inner split of `train`, refit on all of it, and score every item for every user, seen ones too."""
    return ease_scores(train, best_penalty(train, seed))


def _pattern(matrix):
    matrix = sparse.csr_array(matrix)
    return sparse.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)
