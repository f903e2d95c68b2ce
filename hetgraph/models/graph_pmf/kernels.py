"""The inner loops of the Gibbs sampler.

A node is one row of float32: its bias in dimension 0, then its factors. `width` is a tuple as long as a row. `noise` is
a pool of standard normal numbers, read at places that a hash of `key` and the node picks, so that a draw does not
depend on which thread makes it. A Gaussian is often held as its log density, ``linear × z - quadratic × z² / 2``.
"""

import numpy as np

from hetgraph.runtime.compiled import row_kernel, vector_kernel
from hetgraph.runtime.simd import element, filled, load, magnitude, prefetch, root, spliced, store, total

Array = np.ndarray
POOL = 1 << 16
GATHERED = 128
TINY = 1e-6
AHEAD = np.uint64(16)
"""How many entries early a row is fetched. On large data, waiting for rows would take most of the time."""

# Least-squares fits that need no exp or log, so that their loop uses SIMD. Highest power first.
TAIL = tuple(map(np.float32, [1.9870224e-05, -1.1666475e-4, 7.4935714e-4, 0.0018766367, 0.022360912, 0.049512264, 1]))
"""``Φ(-x) = TAIL(x)⁻¹⁶ / 2`` to within 0.0003, and to within 1% as far as x = 6."""
QUANTILE = tuple(map(np.float32, [2.809, -2.22168, -0.21362, 2.80309, -1.23139, 5.46724]))
"""``Φ⁻¹(p) = y QUANTILE(y²)`` with ``y = p^⅛ - (1 - p)^⅛``, to within 0.004 as far as five deviations."""


@vector_kernel
def scramble(key: int, index: int) -> np.uint64:
    """64 well-mixed bits for each key and index."""
    bits = (np.uint64(key) + np.uint64(index)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


@vector_kernel
def truncated_normals(lows: Array, highs: Array, key: int) -> None:
    """Replace each of `lows` by a standard normal draw that lies between it and its entry of `highs`."""
    one, half = np.float32(1), np.float32(0.5)
    for at in range(len(lows)):
        # Work in the lower tail, where float32 is exact enough.
        flip = np.copysign(one, -(lows[at] + highs[at]))
        low, high = min(lows[at] * flip, highs[at] * flip), max(lows[at] * flip, highs[at] * flip)
        below, above = np.float32(0), np.float32(0)
        for coefficient in TAIL:
            below = below * min(abs(low), np.float32(8)) + coefficient
            above = above * min(abs(high), np.float32(8)) + coefficient
        for _ in range(4):
            below, above = below * below, above * above
        below, above = half / below, half / above if high < 0 else one - half / above
        uniform = (np.float32(np.int32(scramble(key, at) >> np.uint64(41))) + half) * np.float32(2**-23)
        # Invert the distribution function at a uniform draw between its values at the two ends.
        share = below + (above - below) * uniform
        root_gap = np.sqrt(np.sqrt(np.sqrt(share))) - np.sqrt(np.sqrt(np.sqrt(abs(one - share))))
        drawn = np.float32(0)
        for coefficient in QUANTILE:
            drawn = drawn * root_gap * root_gap + coefficient
        lows[at] = flip * min(max(drawn * root_gap, low), high)


@row_kernel
def _fetch_ahead(rows, indices, at, width):  # type: ignore[no-untyped-def]
    prefetch(rows, indices[min(at + AHEAD, np.uint64(len(indices) - 1))], width)


@row_kernel
def _local_variance(local_variances, node, width):  # type: ignore[no-untyped-def]
    """A node's row of factors on the prior variances: one for its bias, and one for all else."""
    return spliced(local_variances[0, node], 1, filled(local_variances[1, node], width))


@vector_kernel
def measure(  # type: ignore[no-untyped-def]
    start, stop, indptr, others, levels, own, other, own_precision, other_precision, cuts, key, width,
    latent, curvature, slope, squares,
) -> None:  # fmt: skip
    """Draw each rating's latent value between its cut points, and sum what those say about each node.

    `curvature` and `slope` give each dimension's log likelihood, the others held still, as its quadratic and linear
    terms. `squares` is the sum of squared errors, weighted by the other side's precision. `cuts` has each level's
    two ends.
    """
    one, first = np.float32(1), np.uint64(indptr[start])
    count = indptr[stop] - indptr[start]
    scores, lows, highs = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for node in range(start, stop):
        row = load(own, node, width)
        for at in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            _fetch_ahead(other, others, at, width)
            partner = load(other, others[at], width)
            scores[at - first] = score = total(row * spliced(one, 1, partner)) + element(partner, 0)
            latent[at] = inverse_deviation = np.sqrt(own_precision[node] * other_precision[others[at]])
            lows[at - first] = (cuts[levels[at], 0] - score) * inverse_deviation
            highs[at - first] = (cuts[levels[at], 1] - score) * inverse_deviation
    truncated_normals(lows, highs, key + indptr[start])
    for node in range(start, stop):
        quadratic, linear, squared = filled(0, width), filled(0, width), np.float32(0)
        for at in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            _fetch_ahead(other, others, at, width)
            design = spliced(one, 1, load(other, others[at], width))
            weight, error = other_precision[others[at]], lows[at - first] / latent[at]
            latent[at] = scores[at - first] + error
            quadratic += design * design * weight
            linear += design * (weight * error)
            squared += weight * error * error
        store(curvature, node, quadratic)
        store(slope, node, linear + quadratic * load(own, node, width))
        squares[node] = squared


@vector_kernel
def draw_nodes(  # type: ignore[no-untyped-def]
    start, stop, indptr, others, latent, other, own_precision, other_precision, prior, by_dimension, local_variances,
    noise, key, width, system, gathered, weighted, own, means, uncertainty, coupling, squared_distances,
) -> None:  # fmt: skip
    """Draw each node's whole row from its Gaussian conditional.

    The rows of `by_dimension` are the prior's precisions and the other side's mean squares. `local_variances` multiply
    each node's prior variance, of its bias and of its factors. `system`, `gathered` and `weighted` are scratch space.

    `own` gets the draw. The conditional's mean is added to `means`, and the variance that it leaves in a score to
    `uncertainty`. `coupling` gets each dimension's sum of absolute correlations in the likelihood, and
    `squared_distances` those of the bias and of the factors from the prior mean, in prior variances.
    """
    size, one, zero = len(width), np.float32(1), filled(0, width)
    for node in range(start, stop):
        prior_precision = load(by_dimension, 0, width) / _local_variance(local_variances, node, width)
        place = scramble(key, node) & np.uint64(POOL - 1)
        if indptr[node + 1] - indptr[node] < 2:
            # Most items of a sparse network have one rating, so one Kalman update of the prior does.
            solution, variances = load(prior, node, width), 1 / prior_precision
            perturbation = root(variances) * load(noise, place, width)
            for only in range(indptr[node], indptr[node + 1]):
                _fetch_ahead(other, others, np.uint64(only), width)
                partner = load(other, others[only], width)
                design = spliced(one, 1, partner)
                noise_variance = one / (own_precision[node] * other_precision[others[only]])
                gain = variances * design / (noise_variance + total(variances * design * design))
                solution += gain * (latent[only] - element(partner, 0) - total(design * solution))
                perturbation -= gain * (
                    total(design * perturbation) + np.sqrt(noise_variance) * noise[place + np.uint64(size)]
                )
                variances -= gain * design * variances
            store(coupling, node, filled(size, width))
        else:
            # The normal equations: system = Σ precision × design designᵀ, eight rows at a time in registers.
            for k in range(size):
                store(system, k, zero)
            solution = prior_precision * load(prior, node, width)
            for first in range(indptr[node], indptr[node + 1], GATHERED):
                count = min(GATHERED, indptr[node + 1] - first)
                for j in range(count):
                    at = np.uint64(first + j)
                    _fetch_ahead(other, others, at, width)
                    partner = load(other, others[at], width)
                    design = spliced(one, 1, partner)
                    scaled = design * (own_precision[node] * other_precision[others[at]])
                    solution += scaled * (latent[at] - element(partner, 0))
                    store(gathered, j, design)
                    store(weighted, j, scaled)
                for k in range(0, size, 8):
                    a, b = load(system, k, width), load(system, k + 1, width)
                    c, d = load(system, k + 2, width), load(system, k + 3, width)
                    e, f = load(system, k + 4, width), load(system, k + 5, width)
                    g, h = load(system, k + 6, width), load(system, k + 7, width)
                    for j in range(count):
                        design = load(gathered, j, width)
                        a, b = a + design * weighted[j, k], b + design * weighted[j, k + 1]
                        c, d = c + design * weighted[j, k + 2], d + design * weighted[j, k + 3]
                        e, f = e + design * weighted[j, k + 4], f + design * weighted[j, k + 5]
                        g, h = g + design * weighted[j, k + 6], h + design * weighted[j, k + 7]
                    for j, column in enumerate((a, b, c, d, e, f, g, h)):
                        store(system, k + j, column)
            # The coupling is Σ_l |system[k, l]| / √(system[k, k] system[l, l]). Then the prior joins the diagonal.
            diagonal, overlap = zero, zero
            for k in range(size):
                diagonal = spliced(diagonal, k, load(system, k, width))
            store(gathered, 0, 1 / root(diagonal + 1e-12))
            for k in range(size):
                column = load(system, k, width)
                overlap += magnitude(column) * gathered[0, k]
                store(system, k, column + spliced(0, k, spliced(prior_precision, k + 1, 0)))
            store(coupling, node, overlap * load(gathered, 0, width))
            # Gauss-Jordan elimination, which leaves a square root of the covariance above the pivots.
            perturbation, variances = zero, zero
            for k in range(size):
                inverse = one / system[k, k]
                pivot, unit = load(system, k, width), spliced(0, k, spliced(filled(1, width), k + 1, 0))
                # Dimension k is cleared and then set: subtracting nearly all of it would leave only rounding error.
                rest = 1 - unit
                step = (unit - pivot * rest) * inverse
                for j in range(k + 1, size):
                    store(system, j, load(system, j, width) * rest + step * system[j, k])
                solution = solution * rest + step * element(solution, k)
                column = spliced(step, k + 1, 0) * np.sqrt(element(pivot, k))
                perturbation += column * noise[place + np.uint64(k)]
                variances += column * column
        store(own, node, solution + perturbation)
        distance = solution + perturbation - load(prior, node, width)
        distance = distance * distance * load(by_dimension, 0, width)
        squared_distances[0, node], squared_distances[1, node] = element(distance, 0), total(spliced(0, 1, distance))
        store(means, node, load(means, node, width) + solution)
        uncertainty[node] += total(variances * load(by_dimension, 1, width))


@vector_kernel
def pair_scores(users, items, rows, columns, width) -> Array:  # type: ignore[no-untyped-def]
    """For each pair, both biases plus the product of the factors."""
    scores = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        item = load(items, columns[at], width)
        scores[at] = total(load(users, rows[at], width) * spliced(np.float32(1), 1, item)) + element(item, 0)
    return scores


@vector_kernel
def mean_squares(other, partners, width, means) -> None:  # type: ignore[no-untyped-def]
    """Write each dimension's mean square over some rows of `other`, as they multiply a node: 1 for its bias."""
    sums = filled(0, width)
    for partner in partners:
        design = spliced(np.float32(1), 1, load(other, partner, width))
        sums += design * design
    store(means, 0, sums / len(partners))


@vector_kernel
def gamma(shape: float, normal: float) -> float:
    """A Gamma draw from a standard normal one, by Wilson and Hilferty's cube. It is close for a shape over 3."""
    return shape * max(1 - 1 / (9 * shape) + normal / np.sqrt(9 * shape), 0.1) ** 3


@vector_kernel
def draw_variances(  # type: ignore[no-untyped-def]
    indptr, squares, squared_distances, usual_bias_variance, shapes, rank, noise, key, precision, local_variances
) -> None:
    """Draw each node's noise precision and its two local variances from their conjugate Gamma conditionals.

    `shapes` has the priors' shapes for these three.
    """
    of_noise, of_bias, of_factors = shapes[0], shapes[1], shapes[2]
    for node in range(len(precision)):
        normals = noise[scramble(key, node) & np.uint64(POOL - 1) :]
        degree = indptr[node + 1] - indptr[node]
        precision[node] = gamma(of_noise + degree / 2, normals[0]) / (of_noise + squares[node] / 2)
        rate = of_bias * usual_bias_variance[node] + squared_distances[0, node] / 2
        local_variances[0, node] = rate / gamma(of_bias + 1 / 2, normals[1])
        rate = of_factors + squared_distances[1, node] / 2
        local_variances[1, node] = rate / gamma(of_factors + rank / 2, normals[2])


@vector_kernel
def add_variances(precision: Array, local_variances: Array, scales: Array, noise: Array, variances: Array) -> None:
    """Add each node's noise variance to `noise`, and those of each block and of the own part to `variances`."""
    of_bias = of_factors = 0.0
    for node in range(len(precision)):
        noise[node] += 1 / precision[node]
        of_bias += local_variances[0, node] / len(precision)
        of_factors += local_variances[1, node] / len(precision)
    for block in range(len(scales)):
        for dimension in range(scales.shape[1]):
            local = 1.0 if block < len(scales) - 1 else of_factors if dimension else of_bias
            variances[block, dimension] += scales[block, dimension] ** 2 * local


@vector_kernel
def draw_prior(  # type: ignore[no-untyped-def]
    blocks, indptr, nodes, values, curvature, slope, own, node_precision, scales, hyperscales, local_variances,
    coupling, noise, key, width, weights, prior, evidence, error, part, sums,
) -> None:  # fmt: skip
    """Draw the feature weights with the nodes integrated out, then stretch each block and the nodes' own part.

    Features ``blocks[s]:blocks[s + 1]`` have the standard deviations ``scales[s]``, whose half-normal prior has the
    scale ``hyperscales[s]``. The last row of those is for the nodes' own part. `sums` gets each one's sum of squares.
    `evidence`, `error` and `part` are scratch space: the precision with which a node's ratings show its prior mean,
    how far they lie from it times that precision, and one block's share of it.

    All dimensions move at once, each as if the others stood still, which overshoots where the likelihood couples them.
    So a noisy copy of each node is observed too, until its curvature is half the bound in `coupling`: that leaves each
    dimension's own conditional as it was, and the joint step cannot diverge.
    """
    zero, last, count, mask = filled(0, width), len(blocks) - 1, len(prior), np.uint64(POOL - 1)
    deviation = load(scales, last, width)
    for node in range(count):
        quadratic = load(curvature, node, width) * node_precision[node]
        extra = load(coupling, node, width) * 0.5 - 1
        extra = (extra + magnitude(extra)) * 0.5
        jitter = root(quadratic * extra) * load(noise, scramble(key, node) & mask, width)
        linear = load(slope, node, width) * node_precision[node] + quadratic * extra * load(own, node, width) + jitter
        quadratic += quadratic * extra
        store(curvature, node, quadratic)
        store(slope, node, linear)
        shrinkage = 1 / (1 + quadratic * deviation * deviation * _local_variance(local_variances, node, width))
        store(evidence, node, quadratic * shrinkage)
        store(error, node, (linear - quadratic * load(prior, node, width)) * shrinkage)
        store(prior, node, zero)
        store(part, node, zero)
    key += count
    # Each feature's weights in turn, given all others.
    for block in range(last):
        scale, squares = load(scales, block, width), zero
        prior_precision = 1 / (scale * scale)
        for feature in range(blocks[block], blocks[block + 1]):
            quadratic, linear, old = zero, zero, load(weights, feature, width)
            for at in range(np.uint64(indptr[feature]), np.uint64(indptr[feature + 1])):
                _fetch_ahead(evidence, nodes, at, width)
                _fetch_ahead(error, nodes, at, width)
                _fetch_ahead(part, nodes, at, width)
                quadratic += load(evidence, nodes[at], width) * (values[at] * values[at])
                linear += load(error, nodes[at], width) * values[at]
            variance = 1 / (quadratic + prior_precision)
            new = (linear + quadratic * old) * variance
            # Over-relaxation: the draw leans away from the last one, so that their average settles sooner.
            new += (new - old) * 0.5 + root(variance * 0.75) * load(noise, scramble(key, feature) & mask, width)
            store(weights, feature, new)
            squares += new * new
            for at in range(np.uint64(indptr[feature]), np.uint64(indptr[feature + 1])):
                node = nodes[at]
                store(
                    error,
                    node,
                    load(error, node, width) - load(evidence, node, width) * ((new - old) * values[at]),
                )
                store(part, node, load(part, node, width) + new * values[at])
        # Weights and their scale mix slowly apart, so one drawn factor stretches both: parameter expansion.
        quadratic, linear = zero, zero
        for node in range(count):
            share = load(part, node, width)
            quadratic += share * share * load(evidence, node, width)
            linear += share * load(error, node, width)
        relative = scale / load(hyperscales, block, width)
        variance = 1 / (quadratic + relative * relative)
        stretch = (linear + quadratic) * variance + root(variance) * load(
            noise, scramble(key, len(weights) + block) & mask, width
        )
        for node in range(count):
            share = load(part, node, width)
            store(error, node, load(error, node, width) - load(evidence, node, width) * share * (stretch - 1))
            store(prior, node, load(prior, node, width) + share * stretch)
            store(part, node, zero)
        for feature in range(blocks[block], blocks[block + 1]):
            store(weights, feature, load(weights, feature, width) * stretch)
        store(scales, block, scale * stretch)
        store(sums, block, squares * stretch * stretch)
    key += len(weights) + last
    # The same stretch for the nodes' own parts, which are drawn here only for that.
    quadratic, linear, squares = zero, zero, zero
    for node in range(count):
        node_curvature = load(curvature, node, width)
        local_variance = _local_variance(local_variances, node, width)
        own_variance = deviation * deviation * local_variance
        jitter = root(own_variance / (1 + node_curvature * own_variance)) * load(
            noise, scramble(key, node) & mask, width
        )
        share = load(error, node, width) * own_variance + jitter
        quadratic += share * share * node_curvature
        linear += share * (load(slope, node, width) - node_curvature * load(prior, node, width))
        squares += share * share / local_variance
    relative = deviation / load(hyperscales, last, width)
    variance = 1 / (quadratic + relative * relative)
    stretch = linear * variance + root(variance) * load(noise, scramble(key, count) & mask, width)
    store(scales, last, deviation * stretch)
    store(sums, last, squares * stretch * stretch)


@vector_kernel
def draw_scales(  # type: ignore[no-untyped-def]
    squares, chi_squares, exponentials, rank, typical, scales, hyperscales
) -> None:
    """A Metropolis step for each standard deviation given its weights, then each block's scale across factors.

    `chi_squares` has a draw for each dimension, with a degree of freedom for each of the block's weights, and then one
    with a degree for each dimension. `typical` is the prior's guess at a factor's scale.
    """
    for block in range(len(scales)):
        of_factors = typical**2
        for dimension in range(rank + 1):
            present = abs(scales[block, dimension]) + TINY
            proposed = np.sqrt(squares[block, dimension] / chi_squares[block, dimension]) + TINY
            log_ratio = np.log(proposed / present) - (proposed**2 - present**2) / (
                2 * hyperscales[block, dimension] ** 2
            )
            scales[block, dimension] = proposed if -exponentials[block, dimension] < log_ratio else present
            of_factors += scales[block, dimension] ** 2 * (dimension > 0)
        scales[block, rank + 1 :] = TINY
        hyperscales[block, 1 : rank + 1] = np.sqrt(of_factors / chi_squares[block, rank + 1])
