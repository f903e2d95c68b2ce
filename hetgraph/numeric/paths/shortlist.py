"""The last hop of a walk, for sparse data, reaching only the nodes that can be in the top k.

Most nodes are reached by one path only. If every edge out of a middle node has the same positive weight, then among
the nodes that it alone reaches, the best are those with the lowest totals, whichever row the walk began in. So with
each middle node's neighbours in that order, the candidates are the nodes reached twice and the head of each list.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.paths.measures import RULE, SUM, score
from hetgraph.numeric.paths.selection import Selection
from hetgraph.numeric.paths.walks import Chain
from hetgraph.numeric.topk import PRECISION
from hetgraph.runtime.compiled import inline_kernel, kernel


class Heads(NamedTuple):
    """The neighbours of each row of the last hop, best first. A head is k + 1 of them: one may be the walk's start."""

    usable: bool
    k: int
    indptr: np.ndarray
    nodes: np.ndarray
    gap: float
    """The least difference between two totals, or 0 if the score ignores them."""


def heads(hops: Chain, last: sparse.csr_array, selection: Selection, k: int, wanted: bool) -> Heads:
    """Prepare `shortlist`, if it is `wanted` and the weights allow it. `last` is the last hop."""
    levels = hops.level[hops.first[-2] :]
    crossings = np.diff(hops.indptr[hops.first[-2] :]).astype(np.float64) ** 2
    dense = crossings[hops.dense_at[hops.first[-2] :] >= 0].sum() > 0.75 * crossings.sum()
    one_hub = crossings.max(initial=0) > 0.5 * crossings.sum()
    if (
        dense and not one_hub and hops.indptr[hops.first[1]] > 8 * hops.first[1]
    ):  # Rows meet many hubs, which suits `step`.
        wanted = False
    if not (wanted and len(hops.widths) > 1 and (levels > 0).all() and hops.data.min(initial=1) > 0):
        return Heads(False, k, np.empty(0, np.int64), np.empty(0, np.uint32), 0.0)
    indptr = hops.indptr[hops.first[-2] :]
    if selection.formula in (SUM, RULE):
        return Heads(last.has_sorted_indices, k, indptr, hops.indices, 0.0)
    # These scores need a symmetric path, so the first hop is the transpose of the last.
    small = selection.totals.clip(0, 2**16 - 1).astype(np.uint16)  # These sort by radix, ten times as fast.
    order = np.argsort(small if (small == selection.totals).all() else selection.totals, kind="stable")
    gaps = np.diff(selection.totals[order])
    return Heads(
        True, k, indptr - indptr[0], _ordered(hops, order, indptr - indptr[0]), gaps[gaps > 0].min(initial=1.0)
    )


@kernel
def _ordered(hops: Chain, order: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    nodes, ends = np.empty(indptr[-1], np.uint32), indptr.copy()
    for node in order:
        for edge in range(hops.indptr[node], hops.indptr[node + 1]):
            nodes[ends[hops.indices[edge]]] = node
            ends[hops.indices[edge]] += 1
    return nodes


@inline_kernel
def shortlist(
    hops: Chain,
    best: Heads,
    selection: Selection,
    row: int,
    count: int,
    ids: np.ndarray,
    values: np.ndarray,
    marks: np.ndarray,
    repeats: np.ndarray,
) -> int:
    """Like `step` along the last hop. Returns -1, with `ids` and `values` as they were, if `step` suits better.

    Each list that a block walks gets a new mark, above all node numbers, and ``marks[node]`` is that of the last list
    to reach the node. So nothing is cleared between rows. The last entry of `marks` counts the marks used so far.
    """
    indptr, nodes, first, totals = best.indptr, best.nodes, hops.first[-2], selection.totals
    formula, parameter, total = selection.formula, selection.parameter, totals[row]
    least = max(selection.min_overlap, selection.min_share * total)
    middles, amounts, floor, dense, work = ids[len(marks) :], values[len(marks) :], 0.0, 0, 0
    for at in range(count):
        middle, value = ids[at], values[at] * hops.level[first + ids[at]]
        middles[at], amounts[at] = middle, value
        length = indptr[middle + 1] - indptr[middle]
        work += length
        dense += length * (hops.dense_at[first + middle] >= 0)
        if length > best.k and value >= least:  # This list alone has k nodes that score at least so much.
            floor = max(floor, score(formula, value, total, totals[nodes[indptr[middle] + best.k]], parameter))
    base, found = len(marks) + np.int64(marks[-1]), np.uint64(0)
    if count > 1:
        if dense > 2 * hops.widths[-1] or work >= len(repeats) or base + count >= 2**31:
            return -1
        marks[-1] += count
        repeated = np.uint64(0)
        for at in range(count):
            repeated = _mark(
                nodes[indptr[middles[at]] : indptr[middles[at] + 1]], base + at, base, marks, repeats, repeated
            )
        for repeat in repeats[:repeated]:  # A node's mark becomes its place among the candidates.
            node = np.uint32(repeat)
            new = marks[node] >= base
            place = found if new else np.uint64(marks[node])
            so_far = amounts[max(marks[node] - base, 0)] if new else values[place]
            ids[place], values[place], marks[node] = node, so_far + amounts[(repeat >> 32) - base], place
            found += np.uint64(new)
    floor = floor * (1 - 1e-15) - 2 / PRECISION
    for at in range(count):
        value, start, stop = amounts[at], indptr[middles[at]], indptr[middles[at] + 1]
        if value < least:
            continue
        if stop - start > best.k + 1 and head_suffices(best, selection, row, value, start):
            stop = start + best.k + 1
            if count == 1:  # The one list is in order, so its last is needed only if it holds the start too.
                itself = False
                for edge in range(np.uint64(start), np.uint64(stop)):
                    itself |= nodes[edge] == row
                stop -= not (itself and selection.skip_self)
        for eight in range(start, stop, 8):
            if count > 1 and score(formula, value, total, totals[nodes[eight]], parameter) < floor:
                break
            for edge in range(np.uint64(eight), np.uint64(min(eight + 8, stop))):
                ids[found], values[found] = nodes[edge], value
                found += np.uint64(count == 1 or marks[nodes[edge]] >= base)
    return np.int64(found)


@inline_kernel
def head_suffices(best: Heads, selection: Selection, row: int, amount: float, start: int) -> bool:
    """Whether the head of the list at `start` beats the rest of it, which rounding might tie with it."""
    formula, parameter, total = selection.formula, selection.parameter, selection.totals[row]
    last_total = selection.totals[best.nodes[start + best.k]]
    drop = score(formula, amount, total, last_total, parameter)
    drop -= score(formula, amount, total, last_total + best.gap, parameter)
    return best.gap == 0 or drop > 2 / PRECISION


@inline_kernel
def _mark(nodes: np.ndarray, mark: int, base: int, marks: np.ndarray, repeats: np.ndarray, repeated: Any) -> Any:
    """Mark nodes, and append ``earlier mark << 32 | node`` to `repeats` for those with a mark from `base` on."""
    for pair in range(len(nodes) >> 1):  # Two at a time, so that the second load need not wait for the first store.
        a, b = nodes[2 * pair], nodes[2 * pair + 1]
        before_a, before_b = np.int64(marks[a]), np.int64(marks[b])
        marks[a] = marks[b] = mark
        repeats[repeated] = (before_a << 32) | a
        repeated += np.uint64(before_a >= base)
        repeats[repeated] = (before_b << 32) | b
        repeated += np.uint64(before_b >= base)
    if len(nodes) & 1:
        a = nodes[-1]
        repeats[repeated] = (np.int64(marks[a]) << 32) | a
        repeated += np.uint64(marks[a] >= base)
        marks[a] = mark
    return repeated
