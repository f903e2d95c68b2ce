import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetgraph as hg
from tests.graphs import random_graph


@given(st.integers(0, 999), st.booleans())
def test_round_trip(seed, implicit):
    graph = random_graph(seed, implicit=implicit)
    network = hg.to_networkx(graph)
    assert network.number_of_edges() == sum(graph.counts()["edges"].values())
    assert hg.from_networkx(network) == graph


def test_names_round_trip(sample):
    assert hg.from_networkx(sample.to_networkx()) == sample


def test_an_undirected_graph_with_its_own_attribute_names():
    network = nx.Graph()
    network.add_nodes_from([("film", {"kind": "Item", "name": "Heat"}), (1, {"kind": "User"}), (2, {"kind": "User"})])
    network.add_edges_from([("film", 1, {"kind": "RATED", "rating": 4}), (1, 2, {"kind": "TRUSTS"})])
    graph = hg.from_networkx(network, node_type="kind", edge_type="kind")
    assert graph.edge_frame("RATED").values.tolist() == [["1", "film", 4]]
    assert graph.matrix("TRUSTS").toarray().tolist() == [[0, 1], [1, 0]]


def test_an_untyped_node_is_named():
    with pytest.raises(hg.HetgraphError, match="node 0 has no 'node_type'"):
        hg.from_networkx(nx.path_graph(2))
