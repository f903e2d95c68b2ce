"""The fused path product, score and top k. Memory is O(edges + nodes × k): the full product never exists."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.compiled import kernel
from hetgraph.numeric.matrices import normalised, with_data
from hetgraph.numeric.measures import MEASURES, RATIO, Scoring, score
from hetgraph.numeric.parallel import blocks, thread_map
from hetgraph.numeric.topk import BLOCK_WORK, HALF, PRECISION, Block, keep_top, top_k_rows
from hetgraph.numeric.walks import Chain, chain, row_work, scratch, walk


class _Job(NamedTuple):
    hops: Chain
    counting: Chain
    """The hops without weights, if paths have to be counted apart from their sum."""
    recount: bool
    row_totals: np.ndarray
    column_totals: np.ndarray
    room: np.ndarray
    """The most entries that each row can have."""
    formula: int
    parameter: float
    min_overlap: float
    min_share: float
    min_score: float
    skip_self: bool


def path_top_k(
    hops: Sequence[sparse.csr_array],
    scoring: Scoring,
    rows: np.ndarray | None = None,
    *,
    skip_self: bool = True,
    counting: Sequence[sparse.csr_array] | None = None,
) -> sparse.csr_array:
    """Score the product of `hops` and keep the top k of each row, or only of `rows`.

    For a measure with totals, the second half of `hops` must be the transposes of the first. `counting` are the hops
    that count paths for ``min_overlap``; by default every entry of `hops` is one edge.
    """
    measure = MEASURES[scoring.measure]
    height, width = hops[0].shape[0], hops[-1].shape[1]
    rows = np.arange(height, dtype=np.int32) if rows is None else np.asarray(rows, np.int32)
    totals = np.ones(max(height, width))
    if measure.totals == "diagonal":
        totals = diagonal(hops[: len(hops) // 2])
    elif measure.totals == "degree":
        totals = abs(hops[0]).sum(axis=1) ** (scoring.parameter if measure.formula == RATIO else 1)
    counting = counting or [with_data(hop, np.ones(hop.nnz)) for hop in hops]
    if measure.normalised:
        hops = [normalised(hop) for hop in hops]
    recount = scoring.min_overlap > 1 and any((a.data != b.data).any() for a, b in zip(hops, counting, strict=True))
    work = row_work(hops)
    packed = chain(hops)
    job = _Job(
        packed,
        chain(counting) if recount else packed,
        recount,
        totals,
        totals,
        np.minimum(work, min(scoring.top_k, width)).astype(np.int64),
        measure.formula,
        float(scoring.parameter),
        float(scoring.min_overlap) if scoring.min_overlap > 1 else -np.inf,
        float(scoring.min_share),
        (np.ceil(scoring.min_score * PRECISION - 1e-3) - HALF) / PRECISION,
        skip_self,
    )
    return top_k_rows(_score_rows, job, rows, work[rows] + 20, width, "Summing paths")


def diagonal(half: Sequence[sparse.csr_array]) -> np.ndarray:
    """``M[x,x]`` for every x, where ``M = H Hᵀ`` and H is the product of `half`."""
    if len(half) == 1:
        return with_data(half[0], half[0].data.astype(np.float64) ** 2).sum(axis=1)
    packed = chain(half)
    parts = thread_map(lambda rows: _squares(packed, rows.start, rows.stop), blocks(row_work(half) + 1, BLOCK_WORK))
    return np.concatenate(list(parts))


def _score_rows(job: _Job, rows: np.ndarray) -> Block:
    return _rows(job, rows, int(job.room[rows].sum()))


@kernel
def _squares(half: Chain, start: int, stop: int) -> np.ndarray:
    sums, ids, values = scratch(half)
    squares = np.zeros(stop - start)
    for row in range(start, stop):
        for at in range(walk(half, row, sums, ids, values)):
            squares[row - start] += values[at] ** 2
    return squares


@kernel
def _rows(job: _Job, rows: np.ndarray, room: int) -> Block:
    sums, ids, values = scratch(job.hops)
    overlap = np.zeros(len(sums) if job.recount else 0)
    counts, top_ids, top_scores = np.empty(len(rows), np.int32), np.empty(room, np.int32), np.empty(room)
    filled = 0
    for place in range(len(rows)):
        row = np.int64(rows[place])
        if job.recount:
            for at in range(walk(job.counting, row, sums, ids, values)):
                overlap[ids[at]] = values[at]
        count = walk(job.hops, row, sums, ids, values)
        total = job.row_totals[row]
        least = job.min_share * total * (1 - 1e-12)
        for at in range(count):
            paths = values[at]
            value = score(job.formula, paths, total, job.column_totals[ids[at]], job.parameter)
            enough = (overlap[ids[at]] if job.recount else paths) >= job.min_overlap
            values[at] = value if enough & (paths >= least) & (value >= job.min_score) else 0.0
        end = filled + job.room[row]
        skip = row if job.skip_self else -1
        counts[place] = keep_top(ids[:count], values[:count], skip, top_ids[filled:end], top_scores[filled:end])
        filled += counts[place]
    return counts, top_ids[:filled].copy(), top_scores[:filled].copy()
