"""Gibbs sampling of a matrix factorization in which features set each node's prior mean.

A node is a row ``(bias, factors...)``, drawn as ``Σ_s X_s[node] W_s + own part``. Each block s of features, and the own
part, has a standard deviation for each dimension, which is sampled too.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.graph_pmf import kernels
from hetgraph.models.graph_pmf.ordinal import Scale
from hetgraph.numeric.matrices import degrees, entry_rows
from hetgraph.runtime.parallel import blocks, thread_map
from hetgraph.runtime.simd import aligned_zeros

BLOCK_PRIOR = (0.3, 0.15)
OWN_PRIOR = (0.5, 0.42)
"""The typical standard deviation of a bias and of a factor, in units of the noise."""
NOISE_SHAPES = (5.0, 40.0)
"""The shape and rate of the Gamma priors on users' and on items' noise precisions."""
LOCAL_SHAPES = (8.0, 3.0)
"""The same for what divides one node's prior variance, of its bias and of its factors. It makes the tails heavy."""
RARITY = (0.0, 0.25)
"""A user's and an item's prior variance of the bias falls with this power of their number of ratings."""
LARGE = 300_000
"""With more ratings the prior, which one thread must draw alone, is drawn in every other sweep."""
BLOCK_WORK = 60_000
NODE_WORK = 12
"""A node costs about as much as this many ratings."""
CUT_SAMPLE = 3_000


class Averages(NamedTuple):
    """One side's posterior means over a run of sweeps."""

    nodes: np.ndarray
    weights: np.ndarray
    """A row for each feature, block after block."""
    noise: np.ndarray
    """Each node's factor in the noise variance."""
    uncertainty: np.ndarray
    """The variance that each node's uncertainty adds to a score."""
    variances: np.ndarray
    """A row of prior variances for each block, then one for the own part."""


class Sampler:
    """A Markov chain over users and items. Call `observe`, then `run`. The data may be replaced between runs."""

    def __init__(
        self,
        shape: tuple[int, int],
        scale: Scale,
        rank: int,
        random: np.random.Generator,
        advance: Callable[[float], None],
    ) -> None:
        self.scale, self.rank, self.random, self.advance = scale, rank, random, advance
        self.width = (0,) * max(8, 1 << rank.bit_length())
        self.sides = [_Side(self, shape[side], NOISE_SHAPES[side], RARITY[side]) for side in (0, 1)]
        pool = random.standard_normal(kernels.POOL + len(self.width))
        self.pool = ((pool - pool.mean()) / pool.std()).astype(np.float32)
        self.sweeps, self._cuts = 0, [scale.cuts]
        self.ranges = _ranges(scale)

    def observe(self, ratings: sparse.csr_array, features: Sequence[Sequence[sparse.csr_array]]) -> None:
        """Set the ratings, and the users' and the items' blocks of features. Each keeps its number of columns."""
        levels = sparse.csr_array(
            (self.scale.levels(ratings.data).astype(np.uint8), ratings.indices, ratings.indptr), ratings.shape
        )
        for side, matrix, feature_blocks in zip(self.sides, (levels, levels.T.tocsr()), features, strict=True):
            side.observe(matrix, feature_blocks)
        self.latent = np.zeros(ratings.nnz, np.float32)
        self.scratch = [aligned_zeros(max(ratings.shape), len(self.width)) for _ in range(5)]
        self._ratings = entry_rows(levels), levels.indices, levels.data

    def run(self, sweeps: int) -> list[Averages]:
        """Sweep, and return the users' and the items' averages over these sweeps."""
        for side in self.sides:
            side.restart()
        for _ in range(sweeps):
            for side, other in (self.sides, self.sides[::-1]):
                side.draw(self, other)
            self.sweeps += 1
            self._cuts.append(self.scale.cuts)
            self.advance(1)
            if self.sweeps % (2 if self.sweeps < 20 else 6) == 0:
                self._refit_cuts()
        for part in (part for side in self.sides for part in side.sums):
            part /= sweeps
        used = slice(self.rank + 1)  # Rows are padded to the width of a SIMD value.
        return [Averages(*(part[:, used] if part.ndim == 2 else part for part in side.sums)) for side in self.sides]

    def release(self) -> None:
        """Free all that the next `observe` and `run` make anew."""
        del self.latent, self.scratch, self._ratings
        for side in self.sides:
            del side.indptr, side.others, side.levels, side.features, side.sums

    def mean_cuts(self, sweeps: int) -> np.ndarray:
        """The cut points averaged over the latest sweeps, since they drift along with the biases."""
        return np.mean(self._cuts[-sweeps:], axis=0)

    def key(self) -> int:
        """A fresh key for a kernel's draws."""
        return self.random.bit_generator.random_raw() >> 2

    def _refit_cuts(self) -> None:
        step = -(-len(self.latent) // CUT_SAMPLE)
        first = self.random.integers(step)
        rows, columns, levels = (part[first::step] for part in self._ratings)
        users, items = self.sides
        scores = kernels.pair_scores(users.own, items.own, rows.copy(), columns.copy(), self.width)
        self.scale = self.scale.refitted(levels, scores, (users.precision[rows] * items.precision[columns]) ** -0.5)
        self.ranges = _ranges(self.scale)


def _ranges(scale: Scale) -> np.ndarray:
    """The two ends of each level."""
    return np.column_stack([scale.cuts[:-1], scale.cuts[1:]]).astype(np.float32)


class _Side:
    """The state of the users, or of the items. `kernels` says what each array holds."""

    def __init__(self, chain: Sampler, count: int, noise_shape: float, rarity: float) -> None:
        self.count, self.noise_shape, self.rarity, self.rank = count, noise_shape, rarity, chain.rank
        self.own, self.prior, self.coupling = (aligned_zeros(count, len(chain.width)) for _ in range(3))
        self.own[:, 1 : self.rank + 1] = 0.1 * chain.random.standard_normal((count, self.rank), np.float32)
        self.coupling[:] = len(chain.width)
        self.precision, self.squares = np.ones((2, count), np.float32)
        self.local_variances, self.squared_distances = np.ones((2, 2, count), np.float32)
        self.block_starts = np.zeros(0, np.int64)

    def observe(self, levels: sparse.csr_array, feature_blocks: Sequence[sparse.csr_array]) -> None:
        self.degree = degrees(levels)
        self.indptr, self.others = levels.indptr.astype(np.int64), levels.indices.astype(np.uint32)
        self.levels = levels.data
        log_degree = np.log1p(self.degree)
        rareness = np.average(log_degree, weights=self.degree) - log_degree
        self.usual_bias_variance = np.exp(self.rarity * rareness).astype(np.float32)
        self.tasks = blocks(self.degree + NODE_WORK, max(BLOCK_WORK, (levels.nnz + NODE_WORK * self.count) / 32))
        stacked = sparse.hstack([block.astype(np.float32).tocsc() for block in feature_blocks], format="csc")
        self.features = stacked.indptr.astype(np.int64), stacked.indices.astype(np.uint32), stacked.data
        if not len(self.block_starts):
            self._start_weights([block.shape[1] for block in feature_blocks])

    def restart(self) -> None:
        self.sums: tuple[np.ndarray, ...] = ()  # The last run's are freed before the next are made.
        nodes, weights = (aligned_zeros(*part.shape) for part in (self.own, self.weights))
        noise, uncertainty = np.zeros((2, self.count), np.float32)
        self.sums = Averages(nodes, weights, noise, uncertainty, np.zeros_like(self.scales))

    def draw(self, chain: Sampler, other: "_Side") -> None:
        """Draw the latent ratings, then this side's noise, prior and nodes, and add them to the sums."""
        curvature, slope, *scratch = (part[: self.count] for part in chain.scratch)
        self._draw_latent(chain, other, curvature, slope)
        if chain.sweeps > 2 and chain.sweeps % 2:
            self._draw_variances(chain)
        if chain.sweeps < 20 or chain.sweeps % 2 or len(self.levels) <= LARGE:
            self._draw_prior(chain, curvature, slope, scratch)
        self._draw_nodes(chain, other)
        _, weights, noise, _, variances = self.sums
        weights += self.weights
        kernels.add_variances(self.precision, self.local_variances, self.scales, noise, variances)

    def _start_weights(self, widths: list[int]) -> None:
        dimensions = self.own.shape[1]
        self.block_starts = np.cumsum([0, *widths])
        sizes = np.repeat(np.array([*widths, self.count], np.float64)[:, None], self.rank + 1, axis=1)
        self.freedoms = np.column_stack([sizes, np.full(len(sizes), self.rank + 1)])
        self.weights = aligned_zeros(sum(widths), dimensions)
        typical = np.array([*[BLOCK_PRIOR] * len(widths), OWN_PRIOR], np.float32)
        self.hyperscales = np.ascontiguousarray(np.repeat(typical, [1, dimensions - 1], axis=1))
        self.hyperscales[:, self.rank + 1 :] = kernels.TINY
        self.scales = self.hyperscales.copy()

    def _draw_latent(self, chain: Sampler, other: "_Side", curvature: np.ndarray, slope: np.ndarray) -> None:
        ratings = self.indptr, self.others, self.levels
        nodes = self.own, other.own, self.precision, other.precision
        draws = chain.ranges, chain.key(), chain.width
        results = chain.latent, curvature, slope, self.squares

        def draw(task: slice) -> None:
            kernels.measure(task.start, task.stop, *ratings, *nodes, *draws, *results)

        list(thread_map(draw, self.tasks))

    def _draw_variances(self, chain: Sampler) -> None:
        shapes = np.array([self.noise_shape, *LOCAL_SHAPES], np.float32)
        evidence = self.indptr, self.squares, self.squared_distances, self.usual_bias_variance
        kernels.draw_variances(
            *evidence, shapes, self.rank, chain.pool, chain.key(), self.precision, self.local_variances
        )

    def _draw_prior(self, chain: Sampler, curvature: np.ndarray, slope: np.ndarray, scratch: list[np.ndarray]) -> None:
        squares = np.empty_like(self.scales)
        likelihood = curvature, slope, self.own, self.precision
        spreads = self.scales, self.hyperscales, self.local_variances, self.coupling
        draws = chain.pool, chain.key(), chain.width
        results = self.weights, self.prior, *scratch, squares
        kernels.draw_prior(self.block_starts, *self.features, *likelihood, *spreads, *draws, *results)
        chi_squares = chain.random.chisquare(self.freedoms)
        exponentials = chain.random.standard_exponential(squares.shape)
        kernels.draw_scales(
            squares, chi_squares, exponentials, self.rank, BLOCK_PRIOR[1], self.scales, self.hyperscales
        )

    def _draw_nodes(self, chain: Sampler, other: "_Side") -> None:
        mean_squares = np.empty(len(chain.width), np.float32)
        kernels.mean_squares(other.own, self.others[:: len(self.levels) // 200 + 1], chain.width, mean_squares)
        likelihood = self.indptr, self.others, chain.latent, other.own, self.precision, other.precision
        prior = self.prior, np.array([self.scales[-1] ** -2, mean_squares]), self.local_variances
        draws = chain.pool, chain.key(), chain.width
        means, _, _, uncertainty, _ = self.sums
        results = self.own, means, uncertainty, self.coupling, self.squared_distances

        def draw(task: slice) -> None:
            scratch = aligned_zeros(3 * kernels.GATHERED, len(chain.width)).reshape(3, kernels.GATHERED, -1)
            kernels.draw_nodes(task.start, task.stop, *likelihood, *prior, *draws, *scratch, *results)

        list(thread_map(draw, self.tasks))
