"""Accuracy and fitting time, against Surprise, Cornac, myFM and EASE on the same splits."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

import hetgraph as hg
from benchmarks.harness import PEERS, Bench, Row, best, hetgraph, process, versus
from benchmarks.peers.ease_peer import fit_scores
from benchmarks.protocols import interactions_and_trust
from hetgraph.evaluation.trial import COLD
from hetgraph.graph.splits import Split
from hetgraph.numeric.matrices import degrees
from hetgraph.numeric.metrics import rmse

SPLIT_SEED = 2027
"""No setting was chosen on the folds of this seed."""
RATED_SETS = ("FilmTrust", "ML-100K", "ml-latest-small", "Epinions", "Yelp")
FIXED_PENALTIES = {"svdpp": {"shrinkage": 10}, "pmf": {"regularization": 8}, "sorec": {"regularization": 8}}
"""The peers take a penalty as it is given, so their fits are compared with one fit of ours."""
RATING_MODELS = ("baseline", "pmf", "svdpp", "sorec", "trustmf", "mfrs", "ic-us-pmf", "graph-pmf")


class TunedEASE(hg.Model):
    """The peer, behind hetgraph's protocol."""

    task = "ranking"

    def learn(self, graph: hg.HeteroGraph, relations: hg.Relations) -> None:
        self.state["scores"] = fit_scores(graph.matrix("RATED"), self.seed)

    def score_users(self, users: np.ndarray) -> np.ndarray:
        return self.state["scores"][users]


def accuracy(bench: Bench) -> Iterator[Row]:
    """5-fold RMSE with default settings."""
    rows: dict[str, Row] = {model: {"model": model} for model in RATING_MODELS}
    coverage: Row = {"model": "graph-pmf, share inside its 90% interval"}
    for name in RATED_SETS:
        graph = bench.graph(name)
        suited = [model for model in RATING_MODELS if "TRUSTS" in graph.edges or model not in ("sorec", "trustmf")]
        results = hg.evaluate(suited, graph, split="k-fold", seed=SPLIT_SEED, ranking=False).set_index("model")
        for model in suited:
            rows[model][name] = results.loc[model, "rmse"]
        coverage[name] = results.loc["graph-pmf", "interval_coverage"]
    yield from ({"model": model, **{name: row.get(name) for name in RATED_SETS}} for model, row in rows.items())
    yield coverage


def against_myfm(bench: Bench) -> Iterator[Row]:
    """graph-pmf and myFM on the first of five folds."""
    for name in RATED_SETS:
        split = hg.splits.k_fold(graph := bench.graph(name), seed=SPLIT_SEED)[0]
        train, test = split.train, split.test
        times = [] if test.time is None else [train.edges["RATED"].time, test.time]
        sides = _blocks(train, "User"), _blocks(train, "Item")
        theirs, peer_seconds = bench.peer("myfm_peer", "fit_predict", *_arrays(split), *sides, times)
        model, seconds = best(partial(hg.GraphPMF().fit, train), 3)
        ours = model.predict(
            graph.nodes["User"].id_of(test.rows), graph.nodes["Item"].id_of(test.columns), times=test.time
        )
        cold = degrees(train.matrix("RATED"))[test.rows] < COLD
        errors = {"peer RMSE": rmse(test.weight, theirs), "RMSE": rmse(test.weight, ours)}
        if cold.any():
            errors |= {"peer cold": rmse(test.weight[cold], theirs[cold]), "cold": rmse(test.weight[cold], ours[cold])}
        yield versus(f"Fit graph-pmf, {name}", "myFM", peer_seconds, seconds, **errors)


def fitting(bench: Bench) -> Iterator[Row]:
    """Fitting at equal rank and epochs on the first of five folds, and one whole program."""
    for name, model, peer, rank, epochs in (
        ("ML-100K", "svdpp", "Surprise", 20, 20),
        ("ML-100K", "pmf", "Cornac", 10, 100),
        ("FilmTrust", "sorec", "Cornac", 10, 100),
        ("Epinions", "pmf", "Cornac", 10, 30),
        ("Epinions", "sorec", "Cornac", 10, 30),
    ):
        split = hg.splits.k_fold(bench.graph(name))[0]
        arrays = _arrays(split)
        trust = split.train.matrix("TRUSTS").nonzero() if model == "sorec" else ()
        theirs, peer_seconds = bench.peer(f"{peer.lower()}_peer", model, *arrays[:3], *trust, *arrays[3:], rank, epochs)
        fitted, seconds = best(
            partial(
                hg.make_model(model, settings={"rank": rank, "epochs": epochs, **FIXED_PENALTIES[model]}).fit,
                split.train,
            ),
            2,
        )
        ours = fitted.score_pairs(*arrays[3:])
        errors = {
            "peer RMSE": rmse(split.test.weight, fitted.clipped(theirs)),
            "RMSE": rmse(split.test.weight, fitted.clipped(ours)),
        }
        yield versus(f"Fit {model}, {name}, rank {rank}, {epochs} epochs", peer, peer_seconds, seconds, **errors)
    path = bench.data / "ml-100k" / "u.data"
    theirs, peer_seconds, _ = process([bench.python, PEERS / "surprise_whole.py", path])
    script = (
        "import sys, hetgraph as hg; print(hg.evaluate('svdpp', hg.read(ratings=sys.argv[1]), ranking=False).rmse[0])"
    )
    ours, seconds, _ = min((process([sys.executable, "-c", script, path]) for _ in range(3)), key=lambda run: run[1])
    work = "5-fold evaluation, ML-100K, whole process"
    yield versus(
        f"{work}, Python", "Surprise SVD++", peer_seconds, seconds, **{"peer RMSE": float(theirs), "RMSE": float(ours)}
    )
    with tempfile.TemporaryDirectory() as folder:
        hetgraph("load", "--ratings", path, "-w", folder)
        ours, seconds, _ = min(
            (hetgraph("evaluate", "svdpp", "--json", "-w", folder) for _ in range(3)), key=lambda run: run[1]
        )
    errors = {"peer RMSE": float(theirs), "RMSE": json.loads(ours)[0]["rmse"]}
    yield versus(f"{work}, `evaluate`", "Surprise SVD++", peer_seconds, seconds, **errors)


def ranking(bench: Bench) -> Iterator[Row]:
    """Ranking from interactions and trust alone: trained on the 8 of a per-user 8:1:1, the mean of five splits."""
    for name in "Last.fm", "ML-100K", "FilmTrust":
        graph = interactions_and_trust(bench.graph(name))
        models = {model: model for model in ("popularity", "diffusion", "path-blend")}
        models |= {} if name == "Last.fm" else {"tuned EASE (peer)": TunedEASE()}
        for row in hg.evaluate(models, graph, split="per-user", test_size=0.1, unused=0.1, folds=5).itertuples():
            yield {
                "data": name,
                "model": row.model,
                "Recall@10": row.recall,
                "NDCG@10": row.ndcg,
                "fit, one thread (s)": row.fit_seconds,
            }


def _arrays(split: Split) -> tuple[np.ndarray, ...]:
    rated = split.train.edges["RATED"]
    return rated.rows, rated.columns, rated.weight, split.test.rows, split.test.columns


def _blocks(graph: hg.HeteroGraph, label: str) -> list[sparse.csr_array]:
    """Every edge type that leaves the label, but for ratings."""
    return [graph.matrix(name) for name, ends in graph.edge_types.items() if ends[0] == label and name != "RATED"]
