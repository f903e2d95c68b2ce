import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hetgraph as hg
from benchmarks.peers.ease_peer import fit_scores
from hetgraph.models import recommending
from hetgraph.models.path_blend import fit, network, network_kernels, paths
from hetgraph.models.query import Query
from hetgraph.models.recommending import ranked
from hetgraph.numeric.metrics import ranking_metrics
from hetgraph.numeric.ranking.dense import rank_scores
from tests.graphs import edge_graph, random_graph
from tests.schemas import varied_graph


@cache
def varied():
    """Its core and its shortlist are smaller than the catalogue, as on large data."""
    return hg.PathBlend(core=20, neighbours=5, rank=8, shortlist=16).fit(varied_graph())


@pytest.fixture(scope="module")
def model(sample):
    return hg.PathBlend().fit(sample)


def quality(split, rank):
    """Recall and NDCG at 10 of ``rank(users, k, seen, allowed)``."""
    shape = split.train.seen().shape
    test, unused = (
        sparse.csr_array((np.ones(len(edges), bool), (edges.rows, edges.columns)), shape)
        for edges in (split.test, split.unused)
    )
    users = np.unique(split.test.rows)
    lists = rank(users, 10, (split.train.seen() + unused)[users], np.ones(shape[1], bool))[0]
    return {name: values.mean() for name, values in ranking_metrics(lists, test[users], 10).items()}


def quality_of(model, split):
    return quality(split, lambda *asked: ranked(model.fit(split.train), *asked))


def undated(graph):
    return replace(graph, events={name: replace(edges, time=None) for name, edges in graph.edges.items()})


def only(graph, *edge_types):
    return replace(graph, events={name: graph.edges[name] for name in edge_types})


def test_it_beats_tuned_ease(sample):
    split = hg.splits.per_user(sample, 0.2, unused=0.1)
    scores = fit_scores(split.train.matrix("RATED"))
    ease = quality(split, lambda users, *rest: rank_scores(scores[users], *rest))
    assert quality_of(hg.PathBlend(), split)["ndcg"] > ease["ndcg"] > quality_of(hg.Popularity(), split)["ndcg"]


def test_lastfm_is_above_the_published_graph_networks(data):
    graph = only(hg.read(data / "hetrec2011-lastfm-2k"), "RATED", "TRUSTS")
    found = quality_of(hg.PathBlend(), hg.splits.per_user(graph, 0.1, unused=0.1))
    assert found["recall"] > 0.213
    assert found["ndcg"] > 0.207


def test_shuffled_trust_loses_its_importance(sample):
    sample = undated(sample)
    real = only(sample, "RATED", "TRUSTS")
    trust = real.edge_frame("TRUSTS")
    shuffled = zip(trust["source"], np.random.default_rng(0).permutation(trust["target"]), strict=True)
    fake = only(sample, "RATED").updated(edge_graph(TRUSTS=shuffled))
    real, fake = (hg.PathBlend().fit(graph).facts["importance"] for graph in (real, fake))
    assert real["TRUSTS"] > 0.05
    assert fake["TRUSTS"] < real["TRUSTS"] / 3
    assert sum(real.values()) == pytest.approx(1)


def test_each_edge_type_of_a_small_schema_is_an_input_and_is_put_in_words():
    facts = (
        hg.PathBlend().fit(only(varied_graph(), "RATED", "TRUSTS", "HAS_TAG", "VIEWED", "WROTE", "HAS_MEMBER")).facts
    )
    assert {"EASE", "spectral", "TRUSTS", "HAS_TAG", "VIEWED", "WROTE", "HAS_MEMBER"} <= set(facts["importance"])
    assert facts["paths"]["TRUSTS"]["words"] == "items chosen by people you trust"
    assert facts["paths"]["HAS_MEMBER"]["words"] == "items chosen by people with the same club"
    assert facts["paths"]["WROTE"] == {
        "words": "items with the same author",
        "metapath": "User-[RATED]->Item<-[WROTE]-Author-[WROTE]->Item",
    }


def test_an_edge_type_that_gives_the_answer_is_found():
    random, builder = np.random.default_rng(0), hg.GraphBuilder(implicit=True)
    users, items = np.repeat(np.arange(400), 5), random.integers(500, size=2000)
    builder.add_edges("RATED", "User", "Item", users, items)
    builder.add_edges("WISHED", "User", "Item", np.append(users, 0), np.append(items, 777))
    model = hg.PathBlend().fit(builder.build())
    assert next(iter(model.facts["importance"])) == "WISHED"
    best = model.recommend("0", k=1, explain=True)
    assert best[["item", "reason"]].to_numpy().tolist() == [["777", "You are linked to it by WISHED"]]


def test_picked_relations_are_used_and_saved(tmp_path):
    graph = varied_graph()
    model = hg.PathBlend(steps=0).fit(graph, ["co-rating", "diffusion"])
    assert {"co-rating", "diffusion", "random walk"} <= set(model.facts["importance"])
    model.save(tmp_path / "model.npz")
    assert hg.load_model(tmp_path / "model.npz").recommend(explain=True).equals(model.recommend(explain=True))
    unpicked = hg.PathBlend(steps=0).fit(graph, hg.Relations(graph, ["co-rating"]))
    assert "co-rating" not in unpicked.facts["importance"]


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 61), st.floats(0, 1))
def test_limited_lists_are_full_and_in_the_order_of_the_scores(seed, k, share):
    model, allowed = varied(), np.random.default_rng(seed).random(61) < share
    users = np.arange(-1, 41, dtype=np.int32)
    seen = model.graph.seen()[users]
    items, scores = model.rank_users(users, k, seen, allowed)
    np.testing.assert_array_equal((items, scores), rank_scores(model.score_users(users), k, seen, allowed))
    np.testing.assert_array_equal((items >= 0).sum(axis=1), np.minimum(k, (allowed & ~seen.toarray()).sum(axis=1)))


def test_a_score_does_not_depend_on_who_else_is_scored():
    users = np.arange(41, dtype=np.int32)
    np.testing.assert_array_equal(varied().score_users(users), [varied().score_users(one[None])[0] for one in users])


def test_lists_for_many_users_are_those_for_each_alone(model, monkeypatch):
    alone = model.recommend(k=3)
    monkeypatch.setattr(recommending, "USERS_PER_TASK", 64)  # Users who are alike are now ranked in turn.
    pd.testing.assert_frame_equal(model.recommend(k=3), alone)


def test_an_unknown_user_gets_popularity(sample):
    model = hg.PathBlend(steps=0).fit(undated(sample))
    expected = np.argsort(-sample.matrix("RATED").sum(axis=0), kind="stable")[:20]
    assert model.recommend("stranger", k=20)["item"].tolist() == sample.nodes["Item"].id_of(expected).tolist()
    assert model.recommend_new(k=20)["item"].tolist() == sample.nodes["Item"].id_of(expected).tolist()


def test_a_user_with_only_friends_gets_their_items(model, sample):
    rated = sample.edge_frame("RATED")
    theirs, friends = rated[rated["source"].isin(["1", "2", "3"])]["target"], ["1", "2", "3"]
    refitted = hg.PathBlend().fit(sample.updated(edge_graph(TRUSTS=[("new", friend) for friend in friends])))
    for lists in model.recommend_new(friends=friends), refitted.recommend("new"):
        assert lists["item"].isin(theirs).mean() >= 0.7


@pytest.mark.parametrize(("more", "tag"), [(["TAGGED"], "myth"), ([], "Documentary")])
def test_a_user_with_only_tags_gets_items_that_carry_them(sample, more, tag):
    model = hg.PathBlend().fit(only(sample, "RATED", "HAS_TAG", *more))
    carriers = model.recommend_new(tag=tag, k=999)["item"]
    asked, usual = (model.recommend_new(tags=tags)["item"].isin(carriers).sum() for tags in ([tag], None))
    assert asked >= usual + 4


def test_a_new_user_is_scored_much_like_a_known_one_with_the_same_edges(model, sample):
    rated, trust = (frame[frame["source"] == "2"] for frame in map(sample.edge_frame, ("RATED", "TRUSTS")))
    before = model.recommend("2", k=20)
    new = model.new_user(dict(zip(rated["target"], rated["rating"], strict=True)), trust["target"])
    lists = new.recommend(20)
    assert list(lists) == ["item", "name", "rank", "score"]
    assert not lists["item"].isin(rated["target"]).any()
    assert lists["item"].isin(before["item"]).sum() >= 10
    np.testing.assert_array_equal(new.predict_frame(lists["item"])["prediction"], lists["score"])
    assert model.recommend("2", k=20).equals(before)


def test_new_users_with_other_links_or_bad_input(model):
    assert not varied().new_user(links={"HAS_MEMBER": [1]}).recommend().equals(varied().recommend_new())
    for message, asked in {"outside the scale": {"ratings": {"1": 9}}, "edge type": {"links": {"NO": [1]}}}.items():
        with pytest.raises(hg.HetgraphError, match=message):
            model.new_user(**asked)
    with pytest.raises(hg.HetgraphError, match="k must be"):
        model.recommend_new(["1"], k=0)


def test_refitting_and_pickling_leave_no_stale_index():
    first, second = random_graph(1), random_graph(2, items=20)
    model = hg.PathBlend().fit(first)
    model.recommend()
    assert pickle.loads(pickle.dumps(model.fit(second))).recommend().equals(hg.PathBlend().fit(second).recommend())


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_tiny_graphs(seed, users, items, implicit):
    graph = random_graph(seed, users, items, implicit=implicit)
    graph = only(graph, "RATED", "TAGGED", "TRUSTS") if seed % 2 else graph
    assert len(hg.PathBlend().fit(graph).recommend(k=9, explain=True)) == (~graph.seen().toarray()).sum()


def test_friends_count_on_a_graph_too_small_to_learn_from():
    graph = edge_graph(RATED=["ax", "ay", "bw", "cz", "cv"], TRUSTS=[("b", "d"), ("e", "c")])
    for seed in range(4):
        assert set(hg.PathBlend(seed).fit(graph).recommend("e", k=2)["item"]) == {"v", "z"}


def test_a_low_rating_or_a_dislike_counts_against():
    camps = [(f"{camp}-fan{fan}", f"{camp}{n}", 5) for camp in "hcd" for fan in range(6) for n in (1, 2, 3)]
    builder = hg.GraphBuilder()
    builder.add_edges("DISLIKED", "User", "Item", ["me", "me"], ["h1", "h2"])
    low = edge_graph(RATED=[*camps, ("me", "h1", 1), ("me", "h2", 1), ("me", "c1", 5)])
    for graph in low, edge_graph(RATED=[*camps, ("me", "c1", 5)]).updated(builder.build()):
        model = hg.PathBlend().fit(graph)
        liked, neutral, disliked = model.predict("me", ["c3", "d3", "h3"])
        assert liked > neutral > disliked
        against = min(model.explain("me", "h3").reasons, key=lambda reason: reason.contribution)
        assert against.text.startswith("It goes with item h1 and item h2, which you ")


def test_a_learnt_blend_never_counts_a_low_rating_in_favour(model, sample):
    items = sample.nodes["Item"].ids.to_pylist()
    user = model.new_user({"1": 1, "2": 1, "3": 5})
    shares = [one.contribution for item in items[::9] for one in user.explain(item).reasons if "rated 1" in one.text]
    assert shares
    assert max(shares) < 0


def test_results_do_not_depend_on_threads():
    graph, scores = varied_graph(), []
    for count in 1, 3:
        with hg.threads(count):
            scores.append(hg.PathBlend().fit(graph).score_users(np.arange(41)))
    np.testing.assert_array_equal(*scores)


def test_a_saved_model_does_not_follow_later_defaults(monkeypatch, tmp_path):
    varied().save(tmp_path / "model.npz")
    for module in paths, fit, network:
        for name, value in vars(module).copy().items():
            if name.isupper() and isinstance(value, int | float) and name not in vars(network_kernels):
                monkeypatch.setattr(module, name, value * 2)
    assert hg.load_model(tmp_path / "model.npz").recommend().equals(varied().recommend())


def test_a_model_of_format_1_keeps_its_scores(tmp_path):
    """It was fitted on `varied_graph` with four relations, so it has each kind of path that format 1 knew."""
    stored = Path(__file__).parents[2] / "format-1"
    hg.load_model(stored / "path-blend.npz").save(tmp_path / "again.npz")
    model, expected = hg.load_model(tmp_path / "again.npz"), np.load(stored / "path-blend-scores.npy")
    users, items = np.divmod(np.arange(expected.size), 61)
    np.testing.assert_allclose(model.predict(users, items), expected.ravel(), atol=1e-4)
    for row in model.recommend(range(8), k=3, explain=True).itertuples():
        found = model.explain(row.user, row.item)
        assert found.score == row.score
        assert "Everything else" not in str(found)


def test_item_links_and_audiences():
    pairs = [(f"{camp}{fan}", f"{camp}-{n}") for camp in "abc" for fan in range(5) for n in range(3) if fan != n]
    scorer = hg.PathBlend().fit(edge_graph(implicit=True, RATED=pairs)).prepare()
    links = scorer.item_links(2).toarray()
    np.testing.assert_array_equal(links > 0, np.kron(np.eye(3), 1 - np.eye(3)))
    np.testing.assert_allclose(links.sum(axis=1), 1)
    others = np.flatnonzero(scorer.graph.matrix("RATED")[:, [4]].toarray() == 0)
    assert scorer.graph.nodes["User"].id_of([others[scorer.audience(4)[others].argmax()]])[0] == "b1"


@settings(max_examples=8)
@given(st.integers(0, 9999))
def test_odd_logs_get_exact_lists_and_whole_explanations(seed):
    """Times that are missing or all alike, returns, orders, views, properties and extreme settings, in any mix."""
    random = np.random.default_rng(seed)
    users, items, count = random.choice([2, 45]), random.choice([1, 4, 30]), random.choice([3, 250])

    def odd_graph():
        builder = hg.GraphBuilder(implicit=implicit)
        for name in "RATED", "VIEW":
            time = random.integers(1, random.choice([2, 5, 10**7]), count) + 1e9
            builder.add_edges(
                name,
                "User",
                "Item",
                random.integers(users, size=count),
                random.integers(items, size=count),
                weight=[5, *random.choice([-1, 1, 1, 2, 5], count - 1)],
                time=np.where(random.random(count) < random.choice([0, 0.3, 1]), np.nan, time),
                order=random.integers(9, size=count) if seed % 3 else None,
            )
        described = random.permutation(items + 2)[:items]
        builder.add_nodes("Item", described, {"name": random.choice(["red mug", "red hat", "tall hat"], items)})
        builder.add_nodes("User", range(users), {"country": random.choice(["no", "se"], users)})
        return builder.build()

    implicit = bool(seed % 2)
    chosen = {"core": 1, "rank": 1, "neighbours": 1, "units": 0, "validation": 0.99, "examples": 1, "shortlist": 2}
    model = hg.PathBlend(steps=5, **{key: chosen[key] for key in chosen if random.random() < 0.4}).fit(odd_graph())
    for graph in model.graph, odd_graph():
        lists = model.recommend(k=3, repeats=True, explain=True, graph=graph)
        scores = model.prepare(graph).scores(Query(graph, np.arange(users)))
        np.testing.assert_array_equal(lists["score"], -np.sort(-scores)[:, :3].ravel())
        assert np.isfinite(scores).all()
        for row in lists[:4].itertuples():
            assert "Everything else" not in str(model.explain(row.user, row.item, graph=graph))
