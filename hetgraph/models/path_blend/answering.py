"""The kernels that take a batch of queries from their edges to scored candidates and lists."""

from typing import NamedTuple

import numpy as np

from hetgraph.models.path_blend.kernels import BARRED, OWNED, Batch, Program, Scratch, measure, propose, walk
from hetgraph.models.path_blend.network_kernels import ROWS, Layers, expand, forward, largest
from hetgraph.numeric.ranking.heap import offer
from hetgraph.runtime.compiled import row_kernel

CHUNK = 8 * ROWS
"""Candidates that the network takes at once."""


class Lists(NamedTuple):
    """Some items for each query."""

    indptr: np.ndarray
    items: np.ndarray


class Candidates(NamedTuple):
    """For each query its shortlist, and then the items that were asked for besides."""

    indptr: np.ndarray
    items: np.ndarray
    chances: np.ndarray
    """In the mixture, for the shortlist."""
    scores: np.ndarray
    inputs: np.ndarray
    """A row for each candidate if they are kept, and otherwise for those of the last query."""
    shortlisted: np.ndarray
    best: np.ndarray
    ceilings: np.ndarray
    """No item outside the shortlist scores more, unless the user owns it."""
    masses: np.ndarray
    pathless: np.ndarray
    """Which candidates are scored by their popularity alone."""
    places: np.ndarray
    """Where each item that was asked for stands, or -1 if it is barred."""


class Work(NamedTuple):
    """Working memory that grows with the candidates of one query."""

    sums: np.ndarray
    flat_inputs: np.ndarray
    features: np.ndarray
    hidden: np.ndarray
    scores: np.ndarray


@row_kernel
def answer(
    program: Program,
    layers: Layers,
    fallback: np.ndarray,
    by_item: bool,
    batch: Batch,
    asked: Lists,
    barred: Lists,
    keep_inputs: bool,
    scratch: Scratch,
    work: Work,
    out: Candidates,
) -> None:
    """Fill `out`. Barred items score minus infinity. `fallback` has each item's score without paths."""
    for query in range(len(batch.users)):
        first = out.indptr[query]
        row = first if keep_inputs else 0
        leaves = walk(program, batch, query, scratch)
        for event in range(batch.indptr[query], batch.indptr[query + 1]):
            scratch.marks[batch.nodes[event]] = OWNED
        for at in range(barred.indptr[query], barred.indptr[query + 1]):
            scratch.marks[barred.items[at]] |= BARRED

        count = shortlisted = propose(program, scratch, out.items[first:], out.chances[first:])
        for at in range(shortlisted):
            scratch.places[out.items[first + at]] = at + 1
        for at in range(asked.indptr[query], asked.indptr[query + 1]):
            item = asked.items[at]
            if not scratch.places[item] and not scratch.marks[item] & BARRED:
                out.items[first + count] = item
                count += 1
                scratch.places[item] = count
            out.places[at] = first + scratch.places[item] - 1 if scratch.places[item] else -1
        out.indptr[query + 1], out.shortlisted[query] = first + count, shortlisted

        items, inputs, scores = out.items[first : first + count], out.inputs[row:], out.scores[first:]
        measure(program, batch.traits[query], scratch, items, work.sums, inputs)
        largest(inputs, shortlisted, layers.paths, out.best[query])
        for at in range(out.masses.shape[1]):
            for which in range(out.masses.shape[2]):
                out.masses[query, at, which] = scratch.masses[at, which]

        for start in range(0, count if len(layers.outputs) else 0, CHUNK):
            size = min(CHUNK, count - start)
            expand(layers, work.flat_inputs, row + start, size, out.best[query], work.features)
            forward(layers, work.features, size, work.hidden, work.scores)
            for at in range(size):
                scores[start + at] = work.scores[at]
        for at in range(count):
            pathless = not leaves or by_item
            for column in range(layers.paths if leaves and by_item else 0):
                pathless &= inputs[at, column] * layers.scales[column] == 0
            out.pathless[first + at] = pathless
            if pathless:
                scores[at] = fallback[items[at]]

        ceiling = out.ceilings[query] = _quartile(scores, shortlisted)
        for at in range(count):
            marks = scratch.marks[items[at]]
            if marks & BARRED:
                scores[at] = -np.inf
            elif at >= shortlisted > 0 and leaves and not marks & OWNED:
                # A smooth minimum of the score and the ceiling, which keeps the order of such items.
                scores[at] = min(scores[at], ceiling) - np.log1p(np.exp(-abs(scores[at] - ceiling)))
            scratch.places[items[at]] = 0
        for event in range(batch.indptr[query], batch.indptr[query + 1]):
            scratch.marks[batch.nodes[event]] = 0
        for at in range(barred.indptr[query], barred.indptr[query + 1]):
            scratch.marks[barred.items[at]] = 0


@row_kernel
def _quartile(scores: np.ndarray, count: int) -> float:
    """About the lower quartile of the first `count` scores, and never below their least. Of none it is infinite."""
    low, high = np.inf, -np.inf
    for at in range(count):
        low, high = min(low, scores[at]), max(high, scores[at])
    for _ in range(10 if count else 0):
        middle, below = (low + high) / 2, 0
        for at in range(np.uint64(count)):
            below += scores[at] < middle
        if 4 * below > count:
            high = middle
        else:
            low = middle
    return low


@row_kernel
def keep_best(found: Candidates, allowed: np.ndarray, items: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> None:
    """Offer each query's allowed candidates to its heap, which is a row of `items` and `scores`."""
    for query in range(len(sizes)):
        heap, values = items[query], scores[query]
        for at in range(found.indptr[query], found.indptr[query + 1]):
            item, score = found.items[at], found.scores[at]
            if allowed[item] and score > -np.inf and (sizes[query] < len(heap) or score >= values[0]):
                sizes[query] = offer(heap, values, sizes[query], np.int32(item), score)
