"""The best items for any number of users, in blocks on threads or on Dask."""

import numpy as np
from scipy import sparse

from hetgraph.models.query import Query
from hetgraph.models.scorer import Preparable, Scorer
from hetgraph.numeric.ranking.dense import Ranked
from hetgraph.runtime.cluster import spread

USERS_PER_TASK = 512


def ranked(model: Preparable, users: np.ndarray, k: int, seen: sparse.csr_array, allowed: np.ndarray) -> Ranked:
    """`rank_query` for rows of the graph that a model was fitted on, with -1 for an unknown user."""
    scorer = model.prepare()
    return rank_query(scorer, Query(scorer.graph, users), k, seen, allowed)


def rank_query(scorer: Scorer, query: Query, k: int, seen: sparse.csr_array, allowed: np.ndarray) -> Ranked:
    """`Scorer.rank` for any number of users, on threads or on Dask. No list is longer than there are items."""
    k = min(k, len(allowed))
    if 0 < len(query) <= USERS_PER_TASK:
        return scorer.rank(query, k, seen, allowed)
    order = scorer.turns(query)
    blocks = [order[start : start + USERS_PER_TASK] for start in range(0, len(query), USERS_PER_TASK)]
    parts = spread(_rank, (scorer, query, k, allowed), [(block, seen[block]) for block in blocks], "Ranking")
    items, scores = np.empty((len(query), k), np.int32), np.empty((len(query), k))
    for block, part in zip(blocks, parts, strict=True):
        items[block], scores[block] = part
    return items, scores


def _rank(shared: tuple[Scorer, Query, int, np.ndarray], task: tuple[np.ndarray, sparse.csr_array]) -> Ranked:
    (scorer, query, k, allowed), (block, seen) = shared, task
    return scorer.rank(query.take(block), k, seen, allowed)
