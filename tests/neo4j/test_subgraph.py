import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetgraph.base.errors import HetgraphError
from hetgraph.graph import GraphBuilder
from hetgraph.neo4j.subgraph import from_py2neo, to_py2neo
from hetgraph.workspace.workspace import Workspace
from tests.graphs import random_graph
from tests.neo4j_fixtures import needed

EVERYTHING = "MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN n, r"


@pytest.fixture
def py2neo():
    return needed("py2neo")


@pytest.fixture
def remote(py2neo, empty_neo4j):
    graph = py2neo.Graph(empty_neo4j.uri, auth=empty_neo4j.auth)
    yield graph
    graph.service.connector.close()


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), implicit=st.booleans())
def test_a_round_trip_is_exact(py2neo, seed, implicit):
    graph = random_graph(seed, implicit=implicit)
    assert from_py2neo(to_py2neo(graph), implicit=implicit) == graph


def test_a_round_trip_through_the_server_keeps_parallel_tags(remote):
    graph = random_graph(1, density=0.9)
    assert graph.matrix("TAGGED").max() > 1
    remote.create(to_py2neo(graph))
    assert from_py2neo(remote.run(EVERYTHING).to_subgraph()) == graph


def test_odd_text_and_missing_values_survive(remote):
    builder, ids = GraphBuilder(), ["o'\"`$\n🙂", "007"]
    builder.add_nodes("User", ids, {"name": ["Zoë", None], "self": [1, None], "node_type": ["a", "b"]})
    builder.add_edges("TAGGED", "User", "Tag", ids[:1] * 2, ["t"] * 2, item=["x", "y"], time=[5, float("nan")])
    remote.create(to_py2neo(graph := builder.build()))
    assert from_py2neo(remote.run(EVERYTHING).to_subgraph()) == graph


def test_a_loaded_graph_comes_back_without_derived_edges(remote, empty_neo4j, tmp_path):
    Workspace(tmp_path).load(graph := random_graph(2, density=0.6), neo4j=empty_neo4j.uri)
    Workspace(tmp_path).build_relations("co-rating")
    assert remote.evaluate("MATCH ()-[r:CO_RATING]->() RETURN count(r)")
    assert from_py2neo(remote.run(EVERYTHING).to_subgraph()) == graph


def test_nodes_need_one_type_and_a_unique_key(py2neo):
    ann, book = py2neo.Node("Person", "Admin", email="a@example.org"), py2neo.Node("Book", id=7)
    read = py2neo.Relationship(ann, "READ", book, weight=2)
    assert from_py2neo(read, keys={"Person": "email"}).edge_frame("READ").values.tolist() == [["a@example.org", "7", 2]]
    for subgraph, keys, message in [
        (read, None, "is unclear"),
        (read, {"Person": "mail"}, "has no 'mail'"),
        (book | py2neo.Node("Book", id=7), None, "Several Book nodes"),
        (None, None, "empty"),
    ]:
        with pytest.raises(HetgraphError, match=message):
            from_py2neo(subgraph, keys=keys)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "py2neo", None)
    with pytest.raises(HetgraphError, match=r"\[py2neo\]"):
        to_py2neo(random_graph(0))
