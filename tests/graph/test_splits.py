import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hetgraph import GraphBuilder, splits
from tests.graphs import edge_graph, random_graph

seeds = st.integers(0, 999)


def pairs(edges):
    return set(zip(edges.rows.tolist(), (edges.columns if edges.item is None else edges.item).tolist(), strict=True))


@given(seeds)
def test_folds_hold_out_each_rating_once_with_its_tags(seed):
    graph = random_graph(seed, density=0.6)
    folds = splits.k_fold(graph, 3, seed)
    assert sorted(pair for fold in folds for pair in pairs(fold.test)) == sorted(pairs(graph.edges["RATED"]))
    for fold in folds:
        for name in "RATED", "TAGGED":
            assert pairs(fold.train.edges[name]) == pairs(graph.edges[name]) - pairs(fold.test)


def test_per_user_shares():
    graph = edge_graph(RATED=[(user, item) for user, count in enumerate([1, 2, 50]) for item in range(count)])
    split = splits.per_user(graph, 0.1, unused=0.1)
    counts = [
        np.bincount(edges.rows, minlength=3).tolist()
        for edges in (split.train.edges["RATED"], split.test, split.unused)
    ]
    assert counts == [[1, 1, 40], [0, 1, 5], [0, 0, 5]]


@given(seeds)
def test_a_split_by_time_cuts_every_dated_edge_type(seed):
    split = splits.by_time(random_graph(seed, density=0.6), 0.3)
    assert split.test.time.min() == split.cut
    assert all(split.train.edges[name].time.max() < split.cut for name in ("RATED", "TAGGED"))


def test_undated_ratings_are_split_by_the_first_tag():
    builder = GraphBuilder(implicit=True)
    builder.add_edges("RATED", "User", "Item", ["u", "u"], ["a", "b"], weight=[7, 9])
    builder.add_edges(
        "TAGGED", "User", "Tag", ["u"] * 4, ["s", "t", "s", "s"], item=["a", "a", "b", "c"], time=[1, 5, 5, 6]
    )
    split = splits.by_time(builder.build(), 0.5)
    np.testing.assert_array_equal(split.test.weight, [9, np.nan])
    assert split.train.counts() == {
        "nodes": {"User": 1, "Item": 3, "Tag": 1},
        "edges": {"RATED": 1, "TAGGED": 1, "HAS_TAG": 1},
    }


def test_a_given_test_may_repeat_and_extend_the_graph():
    graph = edge_graph(RATED=[("u", "b", 1), ("u", "c", 2)])
    split = splits.given_test(graph, edge_graph(RATED=[("u", "c", 5), ("new", "a", 4)]))
    assert split.train.edge_frame("RATED").values.tolist() == [["u", "b", 1]]
    assert (split.test.rows.tolist(), split.test.columns.tolist(), split.test.weight.tolist()) == (
        [0, 1],
        [0, 2],
        [4, 5],
    )
