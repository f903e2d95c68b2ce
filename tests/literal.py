"""Dense helpers for the slow, literal versions of the papers' formulas."""

import numpy as np

from hetgraph.graph import GraphBuilder
from hetgraph.relations.ratings import rating_matrix


def dense_ratings(graph):
    """Users by items, with NaN where there is no rating."""
    return np.where(graph.matrix("RATED").toarray() > 0, rating_matrix(graph).toarray(), np.nan)


def baskets_graph(baskets):
    """A graph from each user's items, or from each user's rating of each item."""
    rated = [
        (user, item, items[item] if isinstance(items, dict) else 1) for user, items in baskets.items() for item in items
    ]
    users, items, ratings = map(list, zip(*rated, strict=True))
    builder = GraphBuilder()
    builder.add_edges("RATED", "User", "Item", users, items, weight=ratings)
    return builder.build()


def strongest(scores, k=None, diagonal=False):
    """The top k positive scores of each row, with ties by node order."""
    scores = np.where(scores > 1e-9, scores, 0)
    if not diagonal:
        np.fill_diagonal(scores, 0)
    for row in scores:
        row[np.argsort(-row.round(9), kind="stable")[k or len(row) :]] = 0
    return scores


def rows_to_one(scores):
    sums = scores.sum(axis=1, keepdims=True)
    return scores / np.where(sums > 0, sums, 1)
