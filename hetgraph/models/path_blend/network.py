"""The small network that turns an item's inputs into one score, its training, and each input's part in a score.

Its features are each path's sum, the same against the largest in the query's shortlist, and the traits. Sums are
squashed by roots. One layer of units follows, of which a few are linear and the rest rectified.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hetgraph.models.path_blend.network_kernels import (
    FLOOR,
    PADDING,
    RELATIVE,
    ROWS,
    TILE,
    Adam,
    Examples,
    Layers,
    descend,
    expand,
    gradients,
)
from hetgraph.runtime.parallel import thread_map
from hetgraph.runtime.simd import aligned_zeros

BATCH = 32
EPOCHS = 14
RATE = 0.01
DECAY = 300
FOCUS = 0.1
"""With 0 the loss is the cross-entropy. With more it gives up on hopeless items, in favour of the top places."""
LEAST_AGAINST = 0.05


def squashed(sums: np.ndarray) -> np.ndarray:
    """A signed square root that is smooth at 0."""
    return sums / np.sqrt(abs(sums) + np.float32(0.25))


@dataclass(frozen=True)
class Network:
    """``score = outputs · units``, where ``units = features @ weights + biases``, cut off at 0 where `rectified`."""

    scales: np.ndarray
    """What each path's sum is multiplied by."""
    roots: int
    """How often it is then squashed."""
    weights: np.ndarray
    biases: np.ndarray
    outputs: np.ndarray
    rectified: np.ndarray

    @cached_property
    def layers(self) -> Layers:
        """As the kernels take it."""
        spare, paths = -len(self.outputs) % TILE, len(self.scales)
        weights = np.pad(np.vstack([self.weights, self.biases]), [(0, 0), (0, spare)])
        tiles = aligned_zeros(weights.size // TILE, TILE)
        tiles[:] = weights.reshape(len(weights), -1, TILE).transpose(1, 0, 2).reshape(-1, TILE)
        arrays = (
            np.pad(self.scales, (0, PADDING)),
            np.zeros(len(weights) + PADDING),
            tiles.ravel(),
            np.pad(self.outputs, (0, spare)),
            np.pad(self.rectified, (0, spare)),
        )
        scales, centre, flat, outputs, rectified = (np.asarray(array, np.float32) for array in arrays)
        return Layers(scales, centre, flat, outputs, rectified, paths, len(self.weights) - paths, self.roots)

    def features(self, inputs: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The features of rows of inputs. `best` has the largest size of each sum in their queries' shortlists."""
        paths = len(self.scales)
        absolute = sums = inputs[..., :paths].astype(np.float64) * self.scales
        for _ in range(self.roots):
            absolute = squashed(absolute)
        relative = squashed(RELATIVE * sums / (best[..., :paths] * self.scales + FLOOR))
        return np.concatenate([absolute, relative, inputs[..., paths:]], axis=-1)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The score of each row of features."""
        return self._units(features @ self.weights + self.biases) @ self.outputs

    def shares(self, features: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """What each feature adds to the score over a baseline: its integrated gradient, which here is exact.

        From Sundararajan, Taly and Yan, "Axiomatic Attribution for Deep Networks" (2017).
        """
        before, rise = baseline @ self.weights + self.biases, (features - baseline) @ self.weights
        passed = self._units(before + rise) - self._units(before)
        slope = ((before > 0) | ~self.rectified).astype(np.float64)
        gain = np.divide(passed, rise, out=np.broadcast_to(slope, rise.shape).copy(), where=abs(rise) > 1e-9)
        return (features - baseline) * ((gain * self.outputs) @ self.weights.T)

    def path_shares(self, features: np.ndarray) -> np.ndarray:
        """What each path's sum adds to the score over having no paths."""
        paths, baseline = len(self.scales), features.copy()
        baseline[..., : 2 * paths] = 0
        shares = self.shares(features, baseline)
        return shares[..., :paths] + shares[..., paths : 2 * paths]

    def _units(self, sums: np.ndarray) -> np.ndarray:
        return np.where(self.rectified, sums.clip(0), sums)


def linear(scales: np.ndarray, weights: np.ndarray, roots: int = 1) -> Network:
    """The network whose score is the features weighted by `weights`."""
    one = np.ones(1, np.float32)
    return Network(scales.astype(np.float32), roots, weights[:, None].astype(np.float32), 0 * one, one, one < 0)


def trained(
    first: Network, examples: Examples, against: np.ndarray, units: int, steps: int, users: int, seed: int
) -> Network:
    """The mean of a few small networks that start from a `linear` one, with `units` rectified units between them.

    The features that `against` marks can only lower a score. With few examples it takes few steps. One user's queries
    say much the same, so the fewer the `users` behind the examples, the nearer the weights are held to their start.
    """
    steps = min(steps, EPOCHS * (len(examples.indptr) - 1) // BATCH)
    if not steps:
        return first
    sizes = [len(part) for part in np.array_split(np.arange(units), max(1, -(-units // (TILE - 1))))]
    centre, decay = _mean_features(first.layers, examples), DECAY / users

    def member(number: int) -> Network:
        random = np.random.default_rng([seed, number])
        return _member(first, examples, centre, against, sizes[number], steps, decay, random)

    members = list(thread_map(member, range(len(sizes))))
    joined = {
        name: np.hstack([getattr(one, name) for one in members])
        for name in ("weights", "biases", "outputs", "rectified")
    }
    joined["outputs"] /= len(members)
    return Network(first.scales, first.roots, **joined)


def _mean_features(layers: Layers, examples: Examples) -> np.ndarray:
    count, stride = len(examples.indptr) - 1, layers.paths + layers.width + 1
    rows = []
    for query in range(0, count, -(-count // 200)):
        first, size = examples.indptr[query], examples.indptr[query + 1] - examples.indptr[query]
        features = np.zeros(size * stride + PADDING, np.float32)
        expand(layers, examples.inputs, first, size, examples.best[query], features)
        rows.append(features[: size * stride].reshape(size, stride)[:, :-1].mean(axis=0))
    return np.mean(rows, axis=0)


def _member(
    first: Network,
    examples: Examples,
    centre: np.ndarray,
    against: np.ndarray,
    units: int,
    steps: int,
    decay: float,
    random: np.random.Generator,
) -> Network:
    """Adam, on centred features. Unit 0 is linear. The parameters' rows are weights, biases, spares and outputs."""
    count, most = len(centre), int(np.diff(examples.indptr).max()) + ROWS
    parameters = aligned_zeros(count + ROWS + 1, TILE)
    parameters[:count, 1 : units + 1] = random.normal(0, 1.0 * count**-0.5, (count, units)) * ~against[:, None]
    parameters[:count, 0], parameters[-1, 0] = first.weights[:, 0], 1
    parameters[-1, 1 : units + 1] = 0.1 * (-1) ** np.arange(units)
    free = np.zeros_like(parameters)
    free[: count + 1, : units + 1], free[-1, 1 : units + 1] = 1, 1
    free[np.flatnonzero(against), 1:] = 0
    anchor = np.zeros_like(parameters)
    anchor[:, 0] = parameters[:, 0]

    rectified = np.arange(TILE) > 0
    layers = first.layers._replace(
        centre=np.pad(centre, (0, PADDING + 1)),
        weights=parameters.ravel(),
        outputs=parameters[-1],
        rectified=rectified.astype("f4"),
    )
    work = (
        np.zeros(most * (count + 1) + PADDING, np.float32),
        aligned_zeros(most, TILE).ravel(),
        np.zeros(most, np.float32),
    )
    ceilings = np.full_like(parameters, np.inf)
    ceilings[np.flatnonzero(against), 0] = -LEAST_AGAINST
    slope, mean, square = (aligned_zeros(*parameters.shape) for _ in range(3))
    flat = [array.ravel() for array in (parameters, slope, mean, square, anchor, free, ceilings)]
    adam = Adam._make([*flat, decay])
    queries = len(examples.indptr) - 1
    order = np.concatenate([random.permutation(queries) for _ in range(steps * BATCH // queries + 1)])
    for step in range(1, steps + 1):
        gradients(layers, examples, order[(step - 1) * BATCH : step * BATCH], FOCUS, *work, adam.slope, slope[-1])
        descend(adam, step, RATE * min(step / 20, 1) * (1 - (step - 1) / steps))
    weights, used = parameters[:count, : units + 1].copy(), slice(units + 1)
    biases = parameters[count, used] - centre @ weights
    return Network(first.scales, first.roots, weights, biases, parameters[-1, used].copy(), rectified[used])
