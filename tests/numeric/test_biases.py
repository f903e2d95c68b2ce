import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hetgraph.numeric.biases import fit_biases


@given(st.integers(0, 999), st.floats(1, 20), st.floats(1, 20))
def test_it_converges_to_the_ridge_solution(seed, of_users, of_items):
    random = np.random.default_rng(seed)
    dense = random.integers(1, 6, (6, 8)) * (random.random((6, 8)) < 0.4)
    dense[0, 0] = 2
    users, items = dense.nonzero()
    design = np.hstack([np.ones((len(users), 1)), np.eye(6)[users], np.eye(8)[items]])
    penalty = np.diag([0] + [of_users] * 6 + [of_items] * 8)
    expected = np.linalg.solve(design.T @ design + penalty, design.T @ dense[users, items])
    fit = fit_biases(sparse.csr_array(dense, dtype=float), (of_users, of_items), 60)
    np.testing.assert_allclose(np.hstack([fit.mean, *fit.biases]), expected, atol=1e-6)


def test_one_round_without_the_intercept_gives_shrunken_means():
    fit = fit_biases(sparse.csr_array([[5.0, 3.0], [4.0, 0.0]]), (1, 2), 1, intercept=False)
    assert fit.mean == 4
    np.testing.assert_allclose(fit.biases[1], [1 / 4, -1 / 3])
    np.testing.assert_allclose(fit.biases[0], [(3 / 4 - 2 / 3) / 3, -1 / 8])


def test_estimated_penalties_are_the_planted_ratios_of_variances():
    random = np.random.default_rng(0)
    dense = 50 + random.normal(0, 0.25, (1500, 1)) + random.normal(0, 0.5, 1500) + random.normal(size=(1500, 1500))
    fit = fit_biases(sparse.csr_array(dense * (random.random(dense.shape) < 0.015)), (None, None))
    assert fit.shrinkages == pytest.approx([16, 4], rel=0.15)
