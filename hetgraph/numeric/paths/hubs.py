"""The last hop of a walk that meets a hub, without walking the hub's list.

The nodes that the other lists reach are looked up in its dense row. Of the rest, only its head can be in the top k.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.matrices import degrees, row_of
from hetgraph.numeric.paths.measures import SUM
from hetgraph.numeric.paths.selection import Selection
from hetgraph.numeric.paths.shortlist import Heads, head_suffices
from hetgraph.numeric.paths.walks import Chain, step
from hetgraph.numeric.topk import PRECISION
from hetgraph.runtime.compiled import inline_kernel


class WeightedHub(NamedTuple):
    """The middle node through which most paths run, where a score is the sum of the paths' weights."""

    node: int
    """-1 if there is none."""
    weights: np.ndarray
    head: np.ndarray
    """Its k + 1 heaviest edges, and of those that tie the first."""
    gap: float
    """The least difference between two of its weights."""


def weighted_hub(hops: Chain, last: sparse.csr_array, selection: Selection, k: int, wanted: bool) -> WeightedHub:
    """Prepare `beside_weighted_hub`, if it is `wanted` and there is such a hub. `last` is the last hop."""
    lengths = degrees(last).astype(np.float64)
    longest = lengths.max(initial=0)
    stands_out = longest > 4 * (k + 1) and longest**2 > 0.5 * np.square(lengths).sum()
    if not (wanted and stands_out and selection.formula == SUM and hops.data.min() > 0):
        return WeightedHub(-1, np.empty(0), np.empty(0, np.uint32), 0.0)
    node = int(lengths.argmax())
    ends, weights = row_of(last, node)
    head = ends[np.lexsort((ends, -weights))[: k + 1]].astype(np.uint32)
    gap = np.diff(np.unique(weights)).min(initial=np.inf)
    return WeightedHub(node, np.bincount(ends, weights, last.shape[1]), head, float(gap))


@inline_kernel
def beside_weighted_hub(
    hops: Chain, hub: WeightedHub, count: int, sums: np.ndarray, ids: np.ndarray, values: np.ndarray
) -> int:
    """Like `step` along the last hop. Returns -1 if the walk misses the hub, or if rounding might tie its weights."""
    for place in range(count):
        if ids[place] == hub.node and values[place] * hub.gap > 2 / PRECISION:
            return _beside(hops, place, values[place], hub.weights, hub.head, count, sums, ids, values)
    return -1


@inline_kernel
def beside_hub(
    hops: Chain,
    best: Heads,
    selection: Selection,
    row: int,
    count: int,
    sums: np.ndarray,
    ids: np.ndarray,
    values: np.ndarray,
) -> int:
    """Like `shortlist`, if one dense list of equal weights is far longer than all others together."""
    first, place, longest, work = hops.first[-2], 0, 0, 0
    for at in range(count):
        length = best.indptr[ids[at] + 1] - best.indptr[ids[at]]
        work += length
        if length > longest:
            place, longest = at, length
    if count < 2 or longest < 4 * (work - longest + best.k + 1) or hops.dense_at[first + ids[place]] < 0:
        return -1
    hub, length = ids[place], 0
    amount, start = values[place] * hops.level[first + hub], best.indptr[hub]
    if amount >= max(selection.min_overlap, selection.min_share * selection.totals[row]):
        length = best.k + 1 if head_suffices(best, selection, row, amount, start) else longest
    pattern = hops.patterns[hops.dense_at[first + hub] :]
    return _beside(hops, place, amount, pattern, best.nodes[start : start + length], count, sums, ids, values)


@inline_kernel
def _beside(
    hops: Chain,
    place: int,
    amount: float,
    weights: np.ndarray,
    head: np.ndarray,
    count: int,
    sums: np.ndarray,
    ids: np.ndarray,
    values: np.ndarray,
) -> int:
    """Step from all nodes but the hub at `place`. Add `amount` times its dense `weights` to those and to its `head`."""
    for at in range(place, count - 1):
        ids[at], values[at] = ids[at + 1], values[at + 1]
    reached = found = step(hops, len(hops.widths) - 1, count - 1, sums, ids, values, count < 0)
    for at in range(reached):
        values[at] += amount * weights[ids[at]]
        sums[ids[at]] = 1  # It is listed.
    for node in head:
        ids[found], values[found] = node, amount * weights[node]
        found += sums[node] == 0
    for at in range(reached):
        sums[ids[at]] = 0
    return found
