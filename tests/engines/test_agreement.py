"""All engines give the same relations."""

import numpy as np
import pytest

import hetgraph as hg
from tests.databases import opened
from tests.graphs import random_graph, random_path

USUAL = ["co-rating", "diffusion", "social"]


@pytest.fixture(params=["networkx", "cypher"])
def engine_for(request):
    """A function from a graph to an engine on it."""
    if request.param == "networkx":
        yield hg.NetworkXEngine
        return
    with opened(request.getfixturevalue("empty_neo4j")) as database:
        yield lambda graph: database.engine(database.load(graph))


def assert_agree(graph, engine, recipes):
    expected, found = hg.Relations(graph, recipes), hg.Relations(graph, recipes, engine)
    for name in expected:
        a, b = expected[name].matrix, found[name].matrix
        np.testing.assert_array_equal(a.indptr, b.indptr, name)
        np.testing.assert_array_equal(a.indices, b.indices, name)
        np.testing.assert_allclose(a.data, b.data, rtol=1e-9, atol=1e-7, err_msg=name)


def random_recipes(graph, seed):
    recipes = {}
    for at, measure in enumerate(["pathsim", "cosine", "jaccard", "count", "walk"]):
        path = random_path(graph, 5 * seed + at, symmetric=at < 3)
        settings = {"path": str(path), "weighted": (seed + at) % 2, "min_overlap": 1 + (seed % 3 == 0), "top_k": 3}
        recipes[f"{measure} on {path}"] = hg.make_recipe("metapath", {**settings, "measure": measure})
    recipes["hybrid"] = hg.make_recipe("diffusion", {"hybrid": 0.4, "top_k": 3})
    return recipes | {name: hg.make_recipe(name) for name in (*USUAL, "association", "trust-chains", "trust-pagerank")}


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(engine_for, seed):
    graph = random_graph(seed, density=0.35)
    assert_agree(graph, engine_for(graph), random_recipes(graph, seed))


@pytest.mark.parametrize(
    ("dataset", "names"), [("filmtrust", USUAL), ("hetrec2011-lastfm-2k", ["co-rating", "social"])]
)
def test_real_data(engine_for, data, dataset, names):
    graph = hg.read(data / dataset)
    friends = hg.make_recipe("metapath", {"path": "User-[TRUSTS]->User<-[TRUSTS]-User"})
    assert_agree(graph, engine_for(graph), [*names, friends])
