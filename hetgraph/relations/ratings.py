"""Ratings as models and relations see them: stars as they are, and counts as within-user quintiles."""

import numpy as np
from scipy import sparse

from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import RATED
from hetgraph.numeric.matrices import with_data


def rating_matrix(graph: HeteroGraph) -> sparse.csr_array:
    """The user-by-item ratings, entry for entry as in ``graph.edges["RATED"]``. A rating of 0 is a stored entry."""
    matrix = graph.matrix(RATED, weighted=True)
    return with_data(matrix, as_ratings(graph, graph.edges[RATED].rows, matrix.data)) if graph.implicit else matrix


def rating_scale(graph: HeteroGraph) -> tuple[float, float]:
    """The lowest and highest rating: as declared, or else as found."""
    if graph.implicit:
        return 1.0, 5.0
    weight = graph.edges[RATED].weight
    return graph.scale or (float(weight.min()), float(weight.max()))


def as_ratings(graph: HeteroGraph, users: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Put values on the rating scale. A count becomes its quintile, 1 to 5, among that user's counts in `graph`.

    Equal counts share their middle rank, so a user whose counts are all equal, or who has none, gets 3.
    """
    if not graph.implicit:
        return values
    rated = graph.edges[RATED]
    levels, level = np.unique(np.concatenate([rated.weight, values]), return_inverse=True)
    known = np.sort(rated.rows.astype(np.int64) * len(levels) + level[: len(rated)])
    asked = users.astype(np.int64) * len(levels) + level[len(rated) :]
    indptr = graph.matrix(RATED).indptr
    start, degree = indptr[users], indptr[users + 1] - indptr[users]
    rank = (np.searchsorted(known, asked, "left") + np.searchsorted(known, asked, "right")) / 2 - start
    quintile = np.where(degree > 0, np.minimum(5 * rank // np.maximum(degree, 1), 4) + 1, 3)
    return np.where(np.isnan(values), np.nan, quintile)
