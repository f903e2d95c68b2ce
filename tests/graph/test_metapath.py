import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetgraph import GraphBuilder, HetgraphError
from hetgraph.graph import Hop, MetaPath, parse_metapath
from tests.graphs import edge_graph, random_graph, random_path

GRAPH = random_graph(0)


@pytest.mark.parametrize(
    "text",
    ["U-I-U", "UIU", "user - item - user", "User-[rated]-Item-U", "(:User)-[:RATED]->(:Item)<--(:User)", "U->I<-U"],
)
def test_spellings(text):
    assert str(parse_metapath(text, GRAPH)) == "User-[RATED]->Item<-[RATED]-User"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("U-U-U", r"ambiguous[\s\S]*User-\[TRUSTS\]->User<-\[TRUSTS\]-User"),
        ("U-X-U", "Unknown node type.*User, Item, Tag"),
        ("I-I", "no such edge leads from Item to Item"),
        ("U<-[RATED]-I", "no such edge"),
        ("U-[LIKES]->I", "Unknown edge type"),
        ("U-I-", "at character 5"),
        ("User", "This one has 0"),
        ("U-I-" * 7 + "U", "1 to 12 hops"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(HetgraphError, match=message):
        parse_metapath(text, GRAPH)


def test_friendship_needs_no_direction():
    assert parse_metapath("U-U-U", edge_graph(TRUSTS=[("a", "b"), ("b", "a")])).symmetric


@given(st.integers(0, 9999), st.booleans())
def test_the_explicit_form_parses_back(seed, symmetric):
    path = random_path(GRAPH, seed, symmetric)
    assert parse_metapath(str(path), GRAPH) == path
    assert path.symmetric or not symmetric


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_can_be_written(label, edge_type):
    builder = GraphBuilder()
    builder.add_edges(edge_type + "!", label, label, ["a"], ["b"])
    path = MetaPath((Hop(edge_type + "!", False, label, label),))
    assert parse_metapath(str(path), builder.build()) == path


@given(st.lists(st.sampled_from([*"UIT-<>[]():` ", "TRUSTS", "User", "é"])).map("".join))
def test_any_text_is_a_path_or_a_clear_error(text):
    try:
        path = parse_metapath(text, GRAPH)
    except HetgraphError as error:
        assert "meta-path" in str(error)
    else:
        assert parse_metapath(str(path), GRAPH) == path
