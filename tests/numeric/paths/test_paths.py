from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hetgraph import threads
from hetgraph.numeric.paths.measures import MEASURES, Scoring
from hetgraph.numeric.paths.products import path_top_k
from hetgraph.numeric.topk import top_k


def plain_top_k(scores, k):
    scores = np.floor(np.nan_to_num(scores) * 1e9 + 0.5003183).clip(0) / 1e9
    np.put_along_axis(scores, np.argsort(-scores, axis=1, kind="stable")[:, k:], 0, axis=1)
    return scores


def plain_paths(hops, scoring):
    """The definitions, on dense matrices."""
    with np.errstate(all="ignore"):
        total = reduce(np.matmul, hops)
        walk = reduce(np.matmul, [np.nan_to_num(hop / np.abs(hop).sum(axis=1, keepdims=True)) for hop in hops])
        own, degree = np.diag(total)[:, None], np.abs(hops[0]).sum(axis=1, keepdims=True)
        scores = {
            "pathsim": 2 * total / (own + own.T),
            "cosine": total / np.sqrt(own * own.T),
            "jaccard": total / (own + own.T - total),
            "count": total,
            "walk": walk,
            "hybrid": walk * (degree / degree.T) ** scoring.parameter,
            "rule": total / (total + scoring.parameter) * total / degree,
        }[scoring.measure]
    passes = reduce(np.matmul, [(hop != 0) * 1.0 for hop in hops]) >= scoring.min_overlap
    passes &= (scores >= scoring.min_score - 1e-10) & (abs(total) >= scoring.min_share * degree - 1e-9)
    return plain_top_k(np.where(passes & ~np.eye(len(total), dtype=bool), scores, 0), scoring.top_k)


def skewed(random, height, width, weights):
    """A matrix with hubs, ties and empty rows."""
    chance = np.outer(random.random(height) ** 2, random.random(width) ** 6) * random.choice([0.3, 1, 4])
    return (random.random((height, width)) < chance) * random.choice(weights, (height, width))


@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_the_kernel_equals_dense_numpy(seed):
    random = np.random.default_rng(seed)
    measure = random.choice(list(MEASURES))
    weights = [[1.0], [1.0], [2.0], [1.0, 2.5, 4], [-1.0, 1, 2]][random.integers(4 if measure == "rule" else 5)]
    sizes = random.choice([3, 40, 300], random.choice([2, 2, 3]))
    half = [skewed(random, *shape, weights) for shape in pairwise(sizes)]
    hops = half + [hop.T for hop in half[::-1]]
    share = random.choice([0, 0.2]) * (measure == "rule")
    scoring = Scoring(
        measure, random.choice([1, 3, 10, 70]), random.choice([1, 1, 2]), random.choice([0, 0, 0.2]), share, 0.5
    )
    found = path_top_k([sparse.csr_array(hop) for hop in hops], scoring)
    assert found.has_canonical_format
    np.testing.assert_allclose(found.toarray(), plain_paths(hops, scoring), rtol=1e-12, atol=1e-9)


def test_more_dense_rows_than_a_byte_can_count():
    half = (np.random.default_rng(0).random((80, 700)) < 0.9) * 1.0
    found = path_top_k([sparse.csr_array(half), sparse.csr_array(half.T)], Scoring("count", 5))
    np.testing.assert_array_equal(found.toarray(), plain_paths([half, half.T], Scoring("count", 5)))


def test_scores_that_round_alike_are_tied_by_node():
    # One shared middle node, and totals so large that nearby ones give the same rounded score.
    own = np.sqrt(1e6 + np.arange(40, 0, -1))
    half = np.column_stack([np.ones(40), np.diag(own)])
    found = path_top_k([sparse.csr_array(half), sparse.csr_array(half.T)], Scoring("pathsim", 3))
    assert found[[0]].indices.tolist() == [1, 2, 3]


@given(st.integers(0, 10**6), st.sampled_from([1, 5, 64, 65, 1000]))
def test_top_k_of_a_matrix(seed, k):
    random = np.random.default_rng(seed)
    scores = random.integers(-2, random.choice([3, 1000]), (4, 500)) * random.choice([1e-10, 0.1, 1e12])
    np.testing.assert_array_equal(top_k(sparse.csr_array(scores), k).toarray(), plain_top_k(scores, k))


@pytest.mark.parametrize("measure", ["pathsim", "walk"])
def test_blocks_threads_and_chosen_rows_agree(measure):
    half = sparse.random_array((4000, 300), density=0.02, rng=0, format="csr", data_sampler=lambda size: np.ones(size))
    hops, rows = [half, half.T.tocsr()], np.array([3999, 7])
    with threads(1):
        alone = path_top_k(hops, Scoring(measure))
    with threads(3):
        assert (alone != path_top_k(hops, Scoring(measure))).nnz == 0
    assert (alone[rows] != path_top_k(hops, Scoring(measure), rows)).nnz == 0


@given(st.integers(0, 10**6))
def test_a_hub_that_most_nodes_have_is_passed_by_exactly(seed):
    random = np.random.default_rng(seed)
    half = np.column_stack([random.random((300, 200)) < 0.008, random.random(300) < random.choice([0.6, 1])]) * 1.0
    scoring = Scoring(random.choice(list(MEASURES)), random.choice([1, 4, 20]), random.choice([1, 2]), parameter=0.5)
    found = path_top_k([sparse.csr_array(half), sparse.csr_array(half.T)], scoring)
    np.testing.assert_allclose(found.toarray(), plain_paths([half, half.T], scoring), rtol=1e-12, atol=1e-9)


@given(st.integers(0, 10**6))
def test_a_hub_with_unequal_weights_is_passed_by_exactly(seed):
    random = np.random.default_rng(seed)
    half = np.column_stack([random.random((300, 200)) < 0.008, random.random(300) < random.choice([0.6, 1])])
    hops = [half * random.integers(1, 6, half.shape), half.T * (1 + random.integers(5, size=half.T.shape) / 7)]
    hops[0] = hops[0] * random.choice([1, 1e-9])  # So small that rounding ties unequal weights.
    scoring = Scoring(random.choice(["count", "walk"]), random.choice([1, 4, 20]), random.choice([1, 1, 2]))
    found = path_top_k([sparse.csr_array(hop) for hop in hops], scoring)
    np.testing.assert_allclose(found.toarray(), plain_paths(hops, scoring), rtol=1e-12, atol=1e-10)
