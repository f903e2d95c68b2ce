"""The network's scores and gradients for the candidates of one query. `network` has the formulas."""

from typing import Any, NamedTuple

import numpy as np

from hetgraph.runtime.compiled import inline_kernel, row_kernel
from hetgraph.runtime.simd import LANES, filled, load, magnitude, prefetch, root, store, total

TILE = 32
"""Units are laid out this many at a time."""
ROWS, STRIP = 6, 2 * LANES
"""A product is worked out in blocks of this shape, whose sums just fit the registers. The last block may overshoot."""
PADDING = 16
"""Rows are read and written in runs of this length, so flat arrays end in as many spare numbers."""
RELATIVE, FLOOR = 4.0, 0.02

_TILE, _STRIP, _RUN = (0,) * TILE, (0,) * STRIP, (0,) * PADDING


class Layers(NamedTuple):
    """A network in flat arrays, with its units padded to whole tiles."""

    scales: np.ndarray
    centre: np.ndarray
    weights: np.ndarray
    """By tile, feature and unit. The last feature is the constant 1."""
    outputs: np.ndarray
    rectified: np.ndarray
    """1 for a rectified unit, and 0 for a linear one."""
    paths: int
    width: int
    roots: int


@row_kernel
def largest(inputs: np.ndarray, count: int, paths: int, best: np.ndarray) -> None:
    """The largest size of each path's sum among the first `count` rows."""
    for column in range(np.uint64(paths)):
        best[column] = 0
    for at in range(np.uint64(count)):
        for column in range(np.uint64(paths)):
            size = abs(inputs[at, column])
            best[column] = size if size > best[column] else best[column]


@row_kernel
def expand(layers: Layers, inputs: np.ndarray, first: int, count: int, best: np.ndarray, features: np.ndarray) -> None:
    """The features of `count` rows of the flat `inputs`: each path's sum, the same against the best, and the traits."""
    paths, width = layers.paths, layers.width
    stride = paths + width + 1
    for at in range(count):
        row, out = (first + at) * width, at * stride
        # A run may overshoot. Whatever is written next covers that.
        for column in range(0, paths, PADDING):
            value = load(inputs, row + column, _RUN) * load(layers.scales, column, _RUN)
            for _ in range(layers.roots):
                value = value / root(magnitude(value) + 0.25)
            store(features, out + column, value - load(layers.centre, column, _RUN))
        for column in range(0, paths, PADDING):
            scales = load(layers.scales, column, _RUN)
            value = load(inputs, row + column, _RUN) * scales * RELATIVE / (load(best, column, _RUN) * scales + FLOOR)
            value = value / root(magnitude(value) + 0.25)
            store(features, out + paths + column, value - load(layers.centre, paths + column, _RUN))
        for column in range(paths, width, PADDING):
            value = load(inputs, row + column, _RUN)
            store(features, out + paths + column, value - load(layers.centre, paths + column, _RUN))
        features[out + stride - 1] = 1


@inline_kernel
def _block(left: np.ndarray, first: int, down: int, across: int, right: np.ndarray, start: int, terms: int) -> Any:
    """A block of ``left @ right``, both flat. It begins at `first` in `left`, and at `start` in `right`.

    `down` and `across` lead to the next row and column of `left`. The rows of `right` are a tile wide.
    """
    a = b = c = d = e = f = filled(0, _STRIP)
    for term in range(terms):
        strip, at = load(right, start + term * TILE, _STRIP), first + term * across
        a += strip * left[np.uint64(at)]
        b += strip * left[np.uint64(at + down)]
        c += strip * left[np.uint64(at + 2 * down)]
        d += strip * left[np.uint64(at + 3 * down)]
        e += strip * left[np.uint64(at + 4 * down)]
        f += strip * left[np.uint64(at + 5 * down)]
    return a, b, c, d, e, f


@row_kernel
def forward(layers: Layers, features: np.ndarray, count: int, hidden: np.ndarray, scores: np.ndarray) -> None:
    """The scores of `count` rows of features. The flat `hidden` gets the last tile's units."""
    stride = layers.paths + layers.width + 1
    for at in range(count):
        scores[at] = 0
    for tile in range(0, len(layers.outputs), TILE):
        for at in range(0, count, ROWS):
            for unit in range(0, TILE, STRIP):
                block = _block(features, at * stride, stride, 1, layers.weights, tile * stride + unit, stride)
                for offset, strip in enumerate(block):
                    store(hidden, (at + offset) * TILE + unit, strip)
        outputs, rectified = load(layers.outputs, tile, _TILE), load(layers.rectified, tile, _TILE)
        for at in range(count):
            sums = load(hidden, at * TILE, _TILE)
            units = sums + (magnitude(sums) - sums) * (rectified * 0.5)
            store(hidden, at * TILE, units)
            scores[at] += total(units * outputs)


class Examples(NamedTuple):
    """For each of some queries, its held-out items among a sample of the others."""

    indptr: np.ndarray
    inputs: np.ndarray
    """A row for each candidate, flat."""
    best: np.ndarray
    """A row for each query, padded by `PADDING`."""
    offsets: np.ndarray
    """The log of the number of items that a candidate stands for."""
    targets: np.ndarray
    """The weight of a held-out item, and 0 for any other."""


@row_kernel
def gradients(
    layers: Layers,
    examples: Examples,
    queries: np.ndarray,
    focus: float,
    features: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
    of_weights: np.ndarray,
    of_outputs: np.ndarray,
) -> float:
    """Add the gradient of some queries' loss to the last two flat arrays, and return the loss. It is for one tile.

    A held-out item that a softmax against the items not held out gives the chance p loses ``(1 - p^focus) / focus``.
    """
    stride, loss = layers.paths + layers.width + 1, 0.0
    outputs, rectified = load(layers.outputs, 0, _TILE), load(layers.rectified, 0, _TILE)
    for turn, query in enumerate(queries):
        following = queries[min(turn + 1, len(queries) - 1)]
        for at in range(
            examples.indptr[following] * layers.width, examples.indptr[following + 1] * layers.width, PADDING
        ):
            prefetch(examples.inputs, at, _RUN)
        first = examples.indptr[query]
        count = examples.indptr[query + 1] - first
        expand(layers, examples.inputs, first, count, examples.best[query], features)
        forward(layers, features, count, hidden, scores)

        top = np.float32(-1e30)
        rest = 1e-30
        pulled = 0.0
        for at in range(count):
            top = max(top, scores[at])
        for at in range(count):
            scores[at] = np.exp(max(scores[at] - top, np.float32(-60)) + examples.offsets[first + at])
            rest += scores[at] * (examples.targets[first + at] == 0)
        for at in range(count):
            weight = examples.targets[first + at]
            if weight > 0:
                chance = scores[at] / (scores[at] + rest)
                loss += weight * (1 - chance**focus) / focus
                scores[at] = -weight * chance**focus * (1 - chance)
                pulled -= scores[at]

        # From here `scores` has the loss's slope in each score, and `hidden` its slope in each unit's sum.
        moved = load(of_outputs, 0, _TILE)
        for at in range(count):
            slope = scores[at] * (1.0 if examples.targets[first + at] > 0 else pulled / rest)
            units = load(hidden, at * TILE, _TILE)
            moved += units * slope
            passed = 1 - rectified + rectified * units / (magnitude(units) + 1e-20)
            store(hidden, at * TILE, passed * outputs * slope)
        store(of_outputs, 0, moved)

        for feature in range(0, stride, ROWS):
            for unit in range(0, TILE, STRIP):
                for offset, strip in enumerate(_block(features, feature, 1, stride, hidden, unit, count)):
                    place = (feature + offset) * TILE + unit
                    store(of_weights, place, load(of_weights, place, _STRIP) + strip)
    return loss


class Adam(NamedTuple):
    """A number for each parameter in each array, flat."""

    parameters: np.ndarray
    slope: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    """The running means of the slope, and of its square."""
    anchor: np.ndarray
    free: np.ndarray
    """1 for a parameter that may move."""
    ceilings: np.ndarray
    decay: float
    """How hard parameters are pulled to their anchor."""


@row_kernel
def descend(adam: Adam, step: int, rate: float) -> None:
    """Take a step, counted from 1, of Adam with decoupled weight decay, and clear the slope for the next."""
    unbiased = np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    for at in range(0, len(adam.slope), PADDING):
        slope, value = load(adam.slope, at, _RUN), load(adam.parameters, at, _RUN)
        mean = 0.9 * load(adam.mean, at, _RUN) + 0.1 * slope
        square = 0.99 * load(adam.square, at, _RUN) + 0.01 * slope * slope
        push = unbiased * mean / (root(square) + 1e-6) + adam.decay * (value - load(adam.anchor, at, _RUN))
        store(adam.parameters, at, value - rate * load(adam.free, at, _RUN) * push)
        store(adam.mean, at, mean)
        store(adam.square, at, square)
        store(adam.slope, at, filled(0, _RUN))
    for at in range(len(adam.slope)):
        adam.parameters[at] = min(adam.parameters[at], adam.ceilings[at])
