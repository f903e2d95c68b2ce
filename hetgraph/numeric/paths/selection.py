"""From one row's path sums to its top k: the score, the thresholds and the ranking."""

from typing import NamedTuple

import numpy as np

from hetgraph.numeric.paths.measures import MEASURES, RATIO, SUM, Scoring, score
from hetgraph.numeric.topk import HALF, PRECISION, keep_top_in
from hetgraph.runtime.compiled import inline_kernel


class Selection(NamedTuple):
    """A `Scoring` and the nodes' totals, as kernels take them."""

    totals: np.ndarray
    formula: int
    parameter: float
    min_overlap: float
    min_share: float
    min_score: float
    """Before rounding."""
    skip_self: bool


def make_selection(scoring: Scoring, totals: np.ndarray, skip_self: bool) -> Selection:
    """`totals` are as the measure defines them, for as many nodes as the rows or the columns have."""
    formula = MEASURES[scoring.measure].formula
    return Selection(
        totals**scoring.parameter if formula == RATIO else totals,
        formula,
        float(scoring.parameter),
        float(scoring.min_overlap) if scoring.min_overlap > 1 else -np.inf,
        scoring.min_share * (1 - 1e-12),
        (np.ceil(scoring.min_score * PRECISION - 1e-3) - HALF) / PRECISION,
        skip_self,
    )


@inline_kernel
def select(
    selection: Selection,
    space: tuple[np.ndarray, np.ndarray],
    row: int,
    ids: np.ndarray,
    sums: np.ndarray,
    overlaps: np.ndarray,
    top_ids: np.ndarray,
    top_scores: np.ndarray,
) -> int:
    """Turn `sums` into scores, in place, and keep the best as `keep_top` does. `overlaps` counts each node's paths."""
    totals, formula, parameter, min_overlap, min_share, min_score, skip_self = selection
    total = totals[row]
    index_mask = np.uint32(0 if formula == SUM else 0xFFFFFFFF)  # Without totals, spare the cache their look-up.
    for at in range(len(ids)):
        value = score(formula, sums[at], total, totals[np.uint32(ids[at]) & index_mask], parameter)
        passes = (overlaps[at] >= min_overlap) & (sums[at] >= min_share * total)
        sums[at] = value if passes & (value >= min_score) else 0.0
    return keep_top_in(space[0], space[1], ids, sums, row if skip_self else -1, top_ids, top_scores)
