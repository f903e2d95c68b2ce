"""The fused path product, score and top k. Memory is O(edges + nodes × k): the full product never exists."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.matrices import normalised, with_data
from hetgraph.numeric.paths.hubs import WeightedHub, beside_hub, beside_weighted_hub, weighted_hub
from hetgraph.numeric.paths.measures import MEASURES, Scoring
from hetgraph.numeric.paths.selection import Selection, make_selection, select
from hetgraph.numeric.paths.shortlist import Heads, heads, shortlist
from hetgraph.numeric.paths.walks import Chain, chain, row_work, scratch, step, walk
from hetgraph.numeric.topk import BLOCK_WORK, TopRows, top_k_rows, top_space
from hetgraph.runtime.compiled import kernel, row_kernel
from hetgraph.runtime.parallel import blocks, both, thread_map


class _Job(NamedTuple):
    hops: Chain
    counting: Chain
    """The hops without weights, if paths have to be counted apart from their sum."""
    recount: bool
    selection: Selection
    heads: Heads
    hub: WeightedHub
    capacity: np.ndarray
    """The most entries that each row can have."""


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
    walked = list(thread_map(normalised, hops)) if measure.normalised else hops
    counting = counting or [with_data(hop, np.ones(hop.nnz)) for hop in hops if scoring.min_overlap > 1]
    recount = scoring.min_overlap > 1 and any((a.data != b.data).any() for a, b in zip(walked, counting, strict=True))
    packed, work = both(lambda: chain(walked), lambda: row_work(walked))
    totals = np.ones(max(height, width))
    if measure.totals == "diagonal":
        totals = diagonal(hops[: len(hops) // 2])
    elif measure.totals == "degree":
        totals = abs(hops[0]).sum(axis=1)
    capacity = np.minimum(work, min(scoring.top_k, width)).astype(np.int64)
    selection = make_selection(scoring, totals, skip_self)
    k, pruning = min(scoring.top_k, width), not recount and len(rows) > 1
    best = heads(packed, hops[-1], selection, k, pruning)
    hub = weighted_hub(packed, walked[-1], selection, k, pruning and not best.usable)
    job = _Job(packed, chain(counting) if recount else packed, recount, selection, best, hub, capacity)
    return top_k_rows(_score_rows, job, rows, (work + 10 * capacity + 20)[rows], capacity[rows], width, "Summing paths")


def diagonal(half: Sequence[sparse.csr_array]) -> np.ndarray:
    """``M[x,x]`` for every x, where ``M = H Hᵀ`` and H is the product of `half`."""
    if len(half) == 1:
        return with_data(half[0], half[0].data ** 2) @ np.ones(half[0].shape[1])
    packed = chain(half)
    parts = thread_map(lambda rows: _squares(packed, rows.start, rows.stop), blocks(row_work(half) + 1, BLOCK_WORK))
    return np.concatenate(list(parts))


def _score_rows(job: _Job, rows: np.ndarray) -> TopRows:
    return _rows(job, rows, int(job.capacity[rows].sum()))


@kernel
def _squares(half: Chain, start: int, stop: int) -> np.ndarray:
    sums, ids, values = scratch(half)
    squares = np.zeros(stop - start)
    for row in range(start, stop):
        for at in range(walk(half, row, sums, ids, values)):
            squares[row - start] += values[at] ** 2
    return squares


@kernel
def _rows(job: _Job, rows: np.ndarray, capacity: int) -> TopRows:
    walk_space = scratch(job.hops)
    size = len(walk_space[0])
    counting_space = np.empty(size), np.empty(size)
    shortlist_space = np.zeros(size, np.uint32), np.empty(8 * size, np.int64)
    counts, top_ids, top_scores = np.empty(len(rows), np.int32), np.empty(capacity, np.int32), np.empty(capacity)
    space = walk_space, counting_space, shortlist_space, top_space(size)
    filled = _fill_rows(job, rows, space, counts, top_ids, top_scores)
    return counts, top_ids[:filled], top_scores[:filled]


@row_kernel
def _fill_rows(
    job: _Job, rows: np.ndarray, space: Any, counts: np.ndarray, top_ids: np.ndarray, top_scores: np.ndarray
) -> int:
    """The loop is apart from the allocations, since counting references would take as long as a short row."""
    (sums, ids, values), (paths, overlaps), (marks, repeats), top = space
    filled, last = 0, len(job.hops.widths) - 1
    for place in range(len(rows)):
        row = np.int64(rows[place])
        if job.recount:
            for at in range(walk(job.counting, row, sums, ids, values)):
                paths[ids[at]] = values[at]
        ids[0], values[0], count = row, 1.0, np.int64(1)
        for hop in range(last + 1):
            listed = -1
            if hop == last and job.heads.usable:
                listed = beside_hub(job.hops, job.heads, job.selection, row, count, sums, ids, values)
            if hop == last and job.heads.usable and listed < 0:
                listed = shortlist(job.hops, job.heads, job.selection, row, count, ids, values, marks, repeats)
            if hop == last and job.hub.node >= 0:
                listed = beside_weighted_hub(job.hops, job.hub, count, sums, ids, values)
            count = listed if listed >= 0 else step(job.hops, hop, count, sums, ids, values, hop == last)
        if job.recount:
            for at in range(count):
                overlaps[at] = paths[ids[at]]
        end = filled + job.capacity[row]
        counted = overlaps if job.recount else values
        counts[place] = select(
            job.selection, top, row, ids[:count], values, counted, top_ids[filled:end], top_scores[filled:end]
        )
        filled += counts[place]
    return filled
