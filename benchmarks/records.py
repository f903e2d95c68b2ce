"""path-blend with its defaults on the public protocols, beside the best published figures and beside peers."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import hetgraph as hg
from benchmarks.harness import Bench, Row, best, process, versus
from benchmarks.protocols import PROTOCOLS, Run, adjacency, graph_of, scored, sequences

RECORDS = {
    "gowalla": ("Gowalla", "0.1941 ChebyCF / 0.1617 NESCL"),
    "yelp2018": ("Yelp2018", "0.0743 / 0.0611 NESCL†"),
    "douban-book": ("Douban-Book, with friends", "0.1809 / 0.1627 SGIL†"),
    "yelp-social": ("Yelp, with friends", "0.1323 / 0.0787 SGIL†"),
    "beauty": ("Beauty", "0.1008 / 0.0611 BSARec"),
    "sports": ("Sports", "0.0569 SASRec / 0.0335 ICSRec"),
    "ml-1m-sequences": ("ML-1M", "0.3003 / 0.1726 gSASRec"),
    "diginetica": ("Diginetica", "0.5467 / 0.1919 CM-GNN†"),
}


def records(bench: Bench) -> Iterator[Row]:
    """The protocols that have published figures."""
    for name, (data, record) in RECORDS.items():
        scores = PROTOCOLS[name](Run(bench.data, hg.PathBlend(), validation=False))
        ours = " / ".join(f"{value:.4f}" for value in scores.values())
        yield {"data": data, "measures": " / ".join(scores), "path-blend": ours, "the best that we found": record}


def shops(bench: Bench) -> Iterator[Row]:
    """The protocols on shops and on new items."""
    for name in "shop", "shop-launches", "new-articles", "views-and-carts":
        for measure, value in PROTOCOLS[name](Run(bench.data, hg.PathBlend(), validation=False)).items():
            yield {"protocol": name, "measure": measure, "value": value}


def against_als(bench: Bench) -> Iterator[Row]:
    """Fitting and the top 20 of every user on Gowalla, from edges in memory, the better of two runs."""
    folder = bench.data / "ranking" / "gowalla"
    graph, test = graph_of(adjacency(folder / "train.txt")), adjacency(folder / "test.txt")
    items, als_seconds = bench.peer("sparse_peer", "als_lists", graph.matrix("RATED"), 20)
    users, places = np.divmod(np.arange(items.size), 20)
    ids = {"user": graph.nodes["User"].id_of(users), "item": graph.nodes["Item"].id_of(items.ravel())}
    theirs = scored(pd.DataFrame({**ids, "rank": places + 1}), test, 20)

    runs = [process([sys.executable, "-m", "benchmarks.records", folder]) for _ in range(2)]
    seconds, recall, ndcg = min(tuple(map(float, output.split()[-3:])) for output, _, _ in runs)
    accuracy = {
        "peer's Recall@20 / NDCG@20": f"{theirs['recall']:.4f} / {theirs['ndcg']:.4f}",
        "hetgraph's": f"{recall:.4f} / {ndcg:.4f}",
        "peak memory": f"{runs[-1][2]:.2f} GB",
    }
    yield versus("`path-blend` on Gowalla, fit and all lists", "implicit ALS", als_seconds, seconds, **accuracy)


def against_sasrec(bench: Bench) -> Iterator[Row]:
    """Fitting and the next item of every user on Beauty. Both sides have the attributes."""
    folder = bench.data / "ranking" / "beauty"
    log, tags = sequences(folder).astype(int), adjacency(folder / "attributes.txt").astype(int)
    known = log[log["back"] >= 1]
    arrays = known["user"], known["item"], known["time"], known["back"] >= 2, tags["user"], tags["item"]
    apart = Bench(bench.data, bench.peers.with_name(f"{bench.peers.name}-sasrec"), "requirements-sasrec.txt")
    (users, items, ranks), peer_seconds = apart.peer("sasrec_peer", "next_items", *map(np.asarray, arrays), 10)
    theirs = scored(pd.DataFrame({"user": users, "item": items, "rank": ranks}), log[log["back"] == 0], 10)

    ours, seconds = best(lambda: PROTOCOLS["beauty"](Run(bench.data, hg.PathBlend(), validation=False)), 1)
    accuracy = {
        "peer's HR@10 / NDCG@10": f"{theirs['recall']:.4f} / {theirs['ndcg']:.4f}",
        "hetgraph's": " / ".join(f"{value:.4f}" for value in ours.values()),
    }
    yield versus("`path-blend` on Beauty, fit and all lists", "RecTools SASRec", peer_seconds, seconds, **accuracy)


if __name__ == "__main__":  # Our side, in a process of its own so that its memory can be measured.
    train, truth = (adjacency(Path(sys.argv[1]) / name) for name in ("train.txt", "test.txt"))
    whole, start = graph_of(train), time.perf_counter()
    lists = hg.PathBlend().fit(whole).recommend(k=20)
    print(time.perf_counter() - start, *list(scored(lists, truth, 20).values())[:2])
