"""The top k of each row: one rounding rule and one order for every relation and every engine.

A row scorer fills ``ids`` and ``scores`` for one row and calls `keep_top`. `top_k_rows` runs it over blocks of rows.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from hetgraph.numeric.cluster import spread
from hetgraph.numeric.compiled import kernel
from hetgraph.numeric.parallel import blocks

S = TypeVar("S")

Block = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The result for some rows: how many entries each has, then their columns and their scores, row after row."""

PRECISION = 1e9
HALF = 0.5003183
"""Scores round to nine decimals. Rounding up from just under a half keeps exact halves, such as 1/1024 has, on one
side of the line in whichever order an engine adds."""

BLOCK_WORK = 4e6


@kernel
def rounded(score: float) -> float:
    """A score as it is ranked and stored."""
    return np.floor(score * PRECISION + HALF) / PRECISION


@kernel
def offer(ids: np.ndarray, scores: np.ndarray, size: int, node: int, score: float) -> int:
    """Offer a node to a heap of the best ``len(ids)``, whose worst is at 0, and return the heap's new size.

    Of equal scores the lower node is the better.
    """
    if size < len(ids):
        at = size
        while at > 0:
            parent = (at - 1) >> 1
            if scores[parent] < score or (scores[parent] == score and ids[parent] > node):
                break
            ids[at], scores[at] = ids[parent], scores[parent]
            at = parent
        ids[at], scores[at] = node, score
        return size + 1
    if score < scores[0] or (score == scores[0] and node > ids[0]):
        return size
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        worse = (scores[right] < scores[left]) | ((scores[right] == scores[left]) & (ids[right] > ids[left]))
        child = right if worse else left
        if score < scores[child] or (score == scores[child] and node > ids[child]):
            break
        ids[at], scores[at] = ids[child], scores[child]
        at = child
    ids[at], scores[at] = node, score
    return size


@kernel
def keep_top(ids: np.ndarray, scores: np.ndarray, skip: int, top_ids: np.ndarray, top_scores: np.ndarray) -> int:
    """Write the best ``len(top_ids)`` candidates, rounded and in no order, and return how many there are.

    The node `skip` and scores that round to 0 or less are left out.
    """
    size, floor = np.int64(0), (1 - HALF) / PRECISION
    for at in range(len(ids)):
        if scores[at] > floor and ids[at] != skip:
            size = offer(top_ids, top_scores, size, ids[at], rounded(scores[at]))
            if size == len(top_ids):
                floor = max(floor, top_scores[0] * (1 - 1e-15) - 1 / PRECISION)
    return size


def top_k_rows(
    scorer: Callable[[S, np.ndarray], Block],
    shared: S,
    rows: np.ndarray,
    work: np.ndarray,
    width: int,
    description: str,
) -> sparse.csr_array:
    """Run ``scorer(shared, some_rows)`` over blocks of about equal `work`. Row i of the result is for ``rows[i]``."""
    size = max(BLOCK_WORK, work.sum() / 1000)
    return stacked(spread(scorer, shared, [rows[block] for block in blocks(work, size)], description), width)


def stacked(parts: Sequence[Block], width: int) -> sparse.csr_array:
    """Join blocks into one matrix."""
    if not parts:
        return sparse.csr_array((0, width))
    counts, ids, scores = map(np.concatenate, zip(*parts, strict=True))
    indptr = np.concatenate([[0], np.cumsum(counts)]).astype(sparse.get_index_dtype(maxval=len(ids)))
    matrix = sparse.csr_array((scores, ids, indptr), shape=(len(counts), width))
    matrix.sort_indices()
    return matrix


def top_k(matrix: sparse.csr_array, k: int, skip_diagonal: bool = False) -> sparse.csr_array:
    """The top k of each row of a matrix that already exists."""
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float64)
    return stacked([_top_k(*arrays, k, skip_diagonal)], matrix.shape[1])


@kernel
def _top_k(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, k: int, skip_diagonal: bool) -> Block:
    counts, ids, scores = np.empty(len(indptr) - 1, np.int32), np.empty(len(data), np.int32), np.empty(len(data))
    at = 0
    for row in range(len(counts)):
        start, stop = indptr[row], indptr[row + 1]
        end = at + min(k, stop - start)
        skip = row if skip_diagonal else -1
        counts[row] = keep_top(indices[start:stop], data[start:stop], skip, ids[at:end], scores[at:end])
        at += counts[row]
    return counts, ids[:at], scores[:at]
