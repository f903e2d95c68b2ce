"""The sampler's kernels against plain NumPy, and the chain against a known truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

from hetgraph.models.graph_pmf import kernels
from hetgraph.models.graph_pmf.fit import Terms, fit_chain, held_out
from hetgraph.models.graph_pmf.neighbours import DAMPING, all_means, counted, link_weights, nearest, pair_means
from hetgraph.models.graph_pmf.ordinal import MOST_LEVELS, Scale
from hetgraph.models.graph_pmf.posterior import dot_pairs

WIDTH = (0,) * 16
POOL = np.random.default_rng(0).standard_normal(kernels.POOL + 16).astype(np.float32)
quick = settings(max_examples=25, deadline=None, derandomize=True)


def single(*arrays):
    return [np.ascontiguousarray(array, np.float32) for array in arrays]


@pytest.mark.parametrize(("low", "high"), [(-1e4, 1e4), (-0.5, 1), (2, 1e4), (-1e4, -4), (4.5, 4.7)])
def test_truncated_draws_have_the_right_distribution(low, high):
    draws, highs = single(np.full(20_000, low), np.full(20_000, high))
    kernels.truncated_normals(draws, highs, 7)
    assert np.float32(low) <= draws.min() and draws.max() <= np.float32(high)
    assert stats.kstest(draws, stats.truncnorm(low, high).cdf).statistic < 0.02


def test_measure_sums_the_likelihood_of_each_dimension():
    random = np.random.default_rng(1)
    own, other, precision = single(random.normal(0, 0.4, (1, 16)), random.normal(0, 0.4, (9, 16)), random.random(9) + 1)
    levels, (cuts, mine) = random.integers(3, size=9).astype(np.uint8), single([[-1e4, -1], [-1, 1], [1, 1e4]], [2])
    latent = np.zeros(9, np.float32)
    curvature, slope, squares = single(np.zeros((1, 16)), np.zeros((1, 16)), [0])
    ratings = np.array([0, 9]), np.arange(9, dtype=np.uint32), levels
    kernels.measure(0, 1, *ratings, own, other, mine, precision, cuts, 5, WIDTH, latent, curvature, slope, squares)
    design = np.column_stack([np.ones(9), other[:, 1:]])
    errors = latent - design @ own[0] - other[:, 0]
    assert (cuts[levels, 0] - 1e-5 <= latent).all() and (latent <= cuts[levels, 1] + 1e-5).all()
    assert curvature[0] == pytest.approx(precision @ design**2, rel=1e-4)
    assert (slope - curvature * own)[0] == pytest.approx((precision * errors) @ design, abs=1e-4)
    assert squares[0] == pytest.approx(precision @ errors**2, rel=1e-4)


def test_variances_are_drawn_from_their_gamma_conditionals():
    count, rank, degree = 20_000, 15, 3
    evidence = single(np.full(count, 4), [np.full(count, 1), np.full(count, 9)], np.full(count, 2), [5, 8, 3])
    precision, local = single(np.zeros(count), np.zeros((2, count)))
    kernels.draw_variances(np.arange(count + 1) * degree, *evidence, rank, POOL, 3, precision, local)
    for draws, shape, rate in (precision, 6.5, 7), (1 / local[0], 8.5, 16.5), (1 / local[1], 10.5, 7.5):
        assert stats.kstest(draws, stats.gamma(shape, scale=1 / rate).cdf).statistic < 0.015


def test_scales_are_drawn_from_their_posterior():
    """Four weights whose squares sum to 2, under a half-normal prior of scale 0.5."""
    random, copies = np.random.default_rng(0), 4000
    squares, scales, hyperscales = single(*np.multiply.outer([2, 1, 0.5], np.ones((copies, 8))))
    for _ in range(60):
        draws = random.chisquare(4, (copies, 3)), random.standard_exponential((copies, 8))
        kernels.draw_scales(squares, *draws, 1, 0.15, scales, hyperscales)
    grid = np.linspace(0.01, 5, 2000)
    density = grid**-4 * np.exp(-1 / grid**2 - 2 * grid**2)
    assert scales[:, 0].mean() == pytest.approx(np.average(grid, weights=density), rel=0.02)


def test_sums_over_pairs_and_nodes_equal_plain_ones():
    random = np.random.default_rng(2)
    users, items, precision, local = single(*random.random((2, 5, 16)), random.random(5) + 1, random.random((2, 5)))
    rows, columns = random.integers(5, size=(2, 9))
    products = np.einsum("ij,ij->i", users[rows, 1:], items[columns, 1:])
    scores = kernels.pair_scores(users, items, rows, columns, WIDTH)
    assert scores == pytest.approx(products + users[rows, 0] + items[columns, 0], rel=1e-5)
    assert dot_pairs(users[:, 1:], items[:, 1:], rows - 5, columns) == pytest.approx(products, rel=1e-5)

    means, noise, variances = single(np.zeros(16), np.zeros(5), np.zeros((5, 16)))
    kernels.mean_squares(items, columns, WIDTH, means)
    assert means == pytest.approx([1, *(items[columns, 1:] ** 2).mean(axis=0)], rel=1e-5)
    kernels.add_variances(precision, local, users, noise, variances)
    assert noise == pytest.approx(1 / precision, rel=1e-5)
    assert variances[:-1] == pytest.approx(users[:-1] ** 2, rel=1e-5)
    assert variances[-1] == pytest.approx(users[-1] ** 2 * np.repeat(local.mean(axis=1), [1, 15]), rel=1e-5)


@pytest.mark.parametrize(("degree", "tightest"), [(0, 3), (1, 3), (5, 3), (300, 3), (5, 1e12)])
def test_nodes_are_drawn_from_their_exact_conditional(degree, tightest):
    random, copies = np.random.default_rng(degree), 4000
    other, latent, weights, centre = (
        random.normal(size=(degree + 1, 16)),
        *random.random((2, degree)),
        random.random(16),
    )
    precisions = np.append(random.random(15) + 1, tightest)
    ratings = np.arange(copies + 1) * degree, np.tile(np.arange(degree, dtype=np.uint32), copies)
    state = single(np.tile(latent, copies), other, np.full(copies, 2), weights, np.tile(centre, (copies, 1)))
    spreads = single([precisions, np.ones(16)], np.full((2, copies), 0.5))
    own, means, coupling = np.zeros((3, copies, 16), np.float32)
    uncertainty, distances, space = single(np.zeros(copies), np.zeros((2, copies)), np.zeros((3, kernels.GATHERED, 16)))
    kernels.draw_nodes(
        0, copies, *ratings, *state, *spreads, POOL, 3, WIDTH, *space, own, means, uncertainty, coupling, distances
    )
    design = np.column_stack([np.ones(degree), other[:degree, 1:]])
    covariance = np.linalg.inv(2 * (design.T * weights) @ design + np.diag(2 * precisions))
    mean = covariance @ (2 * design.T @ (weights * (latent - other[:degree, 0])) + 2 * precisions * centre)
    assert means[0] == pytest.approx(mean, abs=1e-4)
    assert uncertainty[0] == pytest.approx(np.trace(covariance), rel=1e-3)
    assert abs(np.cov(own.T) - covariance).max() < 0.1 * covariance.max()


def test_feature_weights_average_to_the_ridge_solution_with_nodes_integrated_out():
    random, count = np.random.default_rng(2), 300
    features = sparse.csc_array(sparse.random_array((count, 4), density=0.5, rng=random))
    seen, curvatures = (
        features @ np.array([1.0, -1, 0.5, 0]) + random.normal(0, 0.7, count),
        random.uniform(2, 6, count),
    )
    columns = np.array([0, 4]), features.indptr.astype(np.int64), features.indices.astype(np.uint32)
    weights, prior, *space, own, coupling = single(np.zeros((4, 16)), *np.zeros((6, count, 16)))
    draws = []
    for key in random.integers(1 << 60, size=100).tolist():
        curvature, slope = single(*(np.tile(part[:, None], 16) for part in (curvatures, curvatures * seen)))
        values, ones, scales, local = single(features.data, np.ones(count), [[2] * 16, [0.5] * 16], np.ones((2, count)))
        given = curvature, slope, own, ones, scales, scales.copy(), local, coupling
        kernels.draw_prior(*columns, values, *given, POOL, key, WIDTH, weights, prior, *space, scales.copy())
        draws.append(weights.copy())
    evidence, dense = 1 / (1 / curvatures + 0.25), features.toarray()
    covariance = np.linalg.inv((dense.T * evidence) @ dense + np.eye(4) / 4)
    assert np.mean(draws[10:], axis=(0, 2)) == pytest.approx(covariance @ (dense.T * evidence) @ seen, abs=0.03)
    assert np.std(draws[10:], axis=(0, 2)) == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.15)
    assert prior == pytest.approx(dense @ weights, abs=1e-4)


def test_the_expected_rating_and_the_interval_follow_the_levels_chances():
    values = np.array([1.0, 2, 4])
    scale, score, deviation = Scale(values, values, values, np.array([-1e4, -1, 1, 1e4])), np.ones(1), np.ones(1)
    # The chances are Φ(-2) = 0.02275, 0.47725 and 0.5.
    assert scale.expected(score, deviation) == pytest.approx(0.02275 + 2 * 0.47725 + 4 * 0.5, abs=1e-5)
    assert scale.gradient(score, deviation) == pytest.approx(stats.norm.pdf(2) + 2 * stats.norm.pdf(0))
    assert np.ravel(scale.interval(score, deviation, 0.02)).tolist() == [1, 4]
    assert np.ravel(scale.interval(score, deviation, 0.03)).tolist() == [2, 4]
    assert scale.tails(np.array([0]), score, deviation) == pytest.approx(0.02275, abs=1e-5)


def test_newton_steps_reach_the_likeliest_cut_points():
    random = np.random.default_rng(3)
    scores, deviations = random.normal(size=2000), random.uniform(0.5, 2, 2000)
    levels = np.searchsorted([-2, -0.2, 0.3], scores + deviations * random.normal(size=2000))
    scale = Scale.of(levels.astype(float))
    for _ in range(10):
        scale = scale.refitted(levels, scores, deviations)

    def loss(inner):
        below = stats.norm.cdf((np.array([-np.inf, *inner, np.inf])[[levels, levels + 1]] - scores) / deviations)
        return -np.log(np.maximum(below[1] - below[0], 1e-300)).sum()

    assert scale.cuts[1:-1] == pytest.approx(optimize.minimize(loss, [-2, -0.2, 0.3], method="Nelder-Mead").x, abs=1e-3)


@quick
@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=200))
def test_every_rating_lies_within_its_level(ratings):
    ratings = np.array(ratings) / 7
    scale = Scale.of(ratings)
    levels = scale.levels(ratings)
    assert len(scale.values) <= MOST_LEVELS and (np.diff(scale.cuts) > 0).all()
    assert (scale.lows[levels] <= ratings).all() and (ratings <= scale.highs[levels]).all()


@quick
@given(st.integers(0, 1000), st.sampled_from([0.02, 0.5]))
def test_neighbour_means_equal_the_dense_formula(seed, density):
    random = np.random.default_rng(seed)
    weights = sparse.random_array((70, 70), density=density, rng=random, format="csr")
    residuals = sparse.random_array((5, 70), density=0.7, rng=random, format="csr", data_sampler=random.normal)
    plain = (weights @ residuals.T).toarray() / ((weights @ (residuals != 0).T).toarray() + DAMPING)
    nodes, others = random.integers(-1, 70, 99), random.integers(-1, 5, 99)
    assert pair_means(weights, residuals, nodes, others, DAMPING) == pytest.approx(
        np.pad(plain, (0, 1))[nodes, others], abs=1e-5
    )
    assert all_means(weights, counted(residuals.T.tocsr()), DAMPING).toarray() == pytest.approx(plain, abs=1e-5)


def test_the_weights_of_neighbours():
    rated = sparse.csr_array(np.array([[1.0, 1, 1, 1], [1, 1, 0, 0], [0, 0, 0, 1]]))
    assert nearest(rated, 5).toarray()[0] == pytest.approx([0, (2 / 8**0.5) ** 3, 0])
    links = sparse.csr_array(np.array([[0.0, 1, 0], [0, 0, 0], [1, 0, 0]]))
    assert link_weights(links).toarray()[0] == pytest.approx([0, 6**-0.5, 6**-0.5])


def test_the_chain_recovers_a_planted_model_even_for_users_with_features_alone():
    random = np.random.default_rng(4)
    groups = random.integers(4, size=300)
    truth = random.normal(size=(4, 2))[groups] @ random.normal(size=(2, 80))
    rows, columns = np.nonzero((random.random(truth.shape) < 0.2) & (np.arange(300) < 280)[:, None])
    ratings = sparse.csr_array((truth[rows, columns] + random.normal(0, 0.3, len(rows)), (rows, columns)), truth.shape)
    fit = fit_chain(
        ratings,
        [{"group": sparse.csr_array(np.eye(4)[groups])}, {}],
        held_out(ratings.nnz, random),
        Terms(lambda *_: {}, []),
        15,
        60,
        random,
    )
    users, items = np.indices((20, 80)).reshape(2, -1) + np.array([[280], [0]])
    found = fit.factors.scale.expected(fit.factors.scores(users, items), fit.factors.deviations(users, items))
    assert np.std(found - truth[users, items]) < 0.25 * truth.std()
