"""Public ranking protocols, run through hetgraph's public API.

    python -m benchmarks.protocols DATA [NAME ...] [--validation] [--seed N] [--set KEY=VALUE ...]

With --validation the test files are never opened: each protocol is repeated inside its training data, for a sample of
users. That is where settings are chosen.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hetgraph as hg
from hetgraph.graph.schema import ITEM
from hetgraph.models.query import OWN, History, Query
from hetgraph.models.recommending import rank_query

DAY = 86_400
TODAY = 1_700_000_000
SAMPLE = 8000
"""The users, or test cases, of a validation run."""

Scores = dict[str, float]


@dataclass
class Run:
    """Where the data is, the model to fit, and whether to keep away from the test parts."""

    data: Path
    model: hg.Model
    validation: bool

    def fit(self, graph: hg.HeteroGraph) -> hg.Model:
        return self.model.with_settings().fit(graph)

    def sample(self, values: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).permutation(values)[:SAMPLE] if self.validation else values


def adjacency(path: Path, keyed: bool = True) -> pd.DataFrame:
    """``user`` and ``item`` from lines of a node and its neighbours, or of neighbours alone, in the file's order."""
    lines = [line.split() for line in path.read_text().splitlines()]
    users = [line[0] for line in lines] if keyed else np.arange(len(lines)).astype(str)
    items = [line[keyed:] for line in lines]
    return pd.DataFrame({"user": np.repeat(users, list(map(len, items))), "item": [i for line in items for i in line]})


def graph_of(log: pd.DataFrame, **others: pd.DataFrame) -> hg.HeteroGraph:
    """Implicit events, with friends (TRUSTS), tags (HAS_TAG), other kinds of event, and a catalogue (items)."""
    builder = hg.GraphBuilder(implicit=True)
    for name, frame in {"RATED": log, **others}.items():
        if name == "items":
            builder.add_nodes("Item", frame["item"], dict(frame.drop(columns="item")))
            continue
        ends = {"TRUSTS": ("User", "User"), "HAS_TAG": ("Item", "Tag")}.get(name, ("User", "Item"))
        more = {key: frame.get(key) for key in ("weight", "time", "order")}
        builder.add_edges(name, *ends, frame["user"], frame["item"], **more)
    return builder.build()


def scored(lists: pd.DataFrame, truth: pd.DataFrame, k: int) -> Scores:
    """Recall, NDCG and the reciprocal rank at k, averaged over the users of `truth`."""
    truth = truth[["user", "item"]].drop_duplicates()
    wanted = truth.groupby("user").size()
    ranks = lists[lists["rank"] <= k].merge(truth).groupby("user")["rank"]
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[wanted.clip(upper=k) - 1]
    gains = (1 / np.log2(ranks.obj + 1)).groupby(lists[lists["rank"] <= k].merge(truth)["user"]).sum()
    per_user = {"recall": ranks.size() / wanted, "ndcg": gains.reindex(wanted.index) / ideal, "mrr": 1 / ranks.min()}
    return {name: float(values.sum() / len(wanted)) for name, values in per_user.items()}


def fixed_split(name: str, run: Run) -> Scores:
    """Recall@20 and NDCG@20 on a published split."""
    folder = run.data / "ranking" / name
    train = adjacency(folder / "train.txt")
    if run.validation:
        train = train.sample(frac=1, random_state=0)
        sizes = train.groupby("user")["item"].transform("size")
        held = (train.groupby("user").cumcount() < np.round(0.2 * sizes)) & train["user"].isin(
            run.sample(train["user"].unique())
        )
        train, test = train[~held], train[held]
    else:
        test = adjacency(folder / "test.txt")
    friends = {"TRUSTS": adjacency(folder / "social.txt")} if (folder / "social.txt").exists() else {}
    scores = scored(run.fit(graph_of(train, **friends)).recommend(test["user"].unique(), k=20), test, 20)
    return {"Recall@20": scores["recall"], "NDCG@20": scores["ndcg"]}


def sequences(folder: Path, validation: bool = False) -> pd.DataFrame:
    """Events a day apart. ``back`` is 0 for each user's event to predict, 1 for the one before it, and so on."""
    log = adjacency(folder / "sequences.txt")
    back = log.groupby("user").cumcount(ascending=False) - validation
    return log.assign(back=back, time=TODAY - DAY * back)


def next_item(name: str, run: Run) -> Scores:
    """Fit without each user's last two events, add the second last without refitting, and rank the last."""
    folder = run.data / "ranking" / name
    log = sequences(folder, run.validation)
    tags = {"HAS_TAG": adjacency(folder / "attributes.txt")} if (folder / "attributes.txt").exists() else {}
    model, test = run.fit(graph_of(log[log["back"] >= 2], **tags)), log[log["back"] == 0]
    test = test[test["user"].isin(run.sample(test["user"].unique()))]
    lists = model.recommend(test["user"], k=10, graph=graph_of(log[log["back"] >= 1], **tags))
    scores = scored(lists, test, 10)
    return {"HR@10": scores["recall"], "NDCG@10": scores["ndcg"]}


def sessions(run: Run) -> Scores:
    """Diginetica: each test prefix is a visitor's items, and repeats are allowed."""
    folder = run.data / "ranking" / "diginetica"
    log = adjacency(folder / "train_sessions.txt", keyed=False)
    session = log["user"].astype(int)
    log["time"] = TODAY + 60 * session + log.groupby("user").cumcount()
    if run.validation:
        later = session >= 0.95 * session.max()
        log, held = log[~later], log[later & log["item"].isin(log["item"][~later])].groupby("user")["item"].agg(list)
        cases = [(items[:end], items[end]) for items in held for end in range(1, len(items))]
    else:
        lines = (line.split("\t") for line in (folder / "test_cases.tsv").read_text().splitlines())
        cases = [(prefix.split(), answer) for prefix, answer in lines]
    cases = [cases[at] for at in run.sample(np.arange(len(cases)))]

    # This is `recommend_new`, for many visitors at once.
    scorer = run.fit(graph_of(log)).prepare()
    items = scorer.graph.nodes[ITEM]
    rows = np.repeat(np.arange(len(cases)), [len(prefix) for prefix, _ in cases])
    clicks = items.index([item for prefix, _ in cases for item in prefix])
    query = Query(
        scorer.graph, np.full(len(cases), -1), {OWN: History.of(len(cases), rows[clicks >= 0], clicks[clicks >= 0])}
    )
    nothing = Query(scorer.graph, query.users).seen()
    lists = rank_query(scorer, query, 20, nothing, np.ones(len(items), bool))[0]
    hits = lists == items.index([answer for _, answer in cases])[:, None]
    return {"HR@20": float(hits.sum() / len(cases)), "MRR@20": float((hits / np.arange(1, 21)).sum() / len(cases))}


def shop_lines(run: Run) -> pd.DataFrame:
    """Online Retail's lines with a customer, a positive quantity and price, and a product's stock code."""
    lines = pd.read_csv(run.data / "online-retail" / "online_retail.csv.gz", dtype=str).dropna(subset="CustomerID")
    names = {"CustomerID": "user", "StockCode": "item", "InvoiceNo": "order", "Description": "name"}
    lines = lines.rename(columns=names).assign(
        weight=lines["Quantity"].astype(float), date=pd.to_datetime(lines["InvoiceDate"])
    )
    lines = lines[(lines["weight"] > 0) & (lines["UnitPrice"].astype(float) > 0) & lines["item"].str.match(r"\d{5}")]
    return lines.assign(
        time=(lines["date"] - pd.Timestamp(0)).dt.total_seconds(), month=lines["date"].dt.strftime("%Y-%m")
    )


def titles(lines: pd.DataFrame) -> pd.DataFrame:
    return lines.drop_duplicates("item")[["item", "name"]]


def shop(run: Run) -> Scores:
    """Fit before November 2011, and predict that month for returning customers."""
    lines, month = shop_lines(run), "2011-10" if run.validation else "2011-11"
    past = lines[lines["month"] < month]
    test = lines[(lines["month"] == month) & lines["user"].isin(past["user"])]
    new = test[~pd.MultiIndex.from_frame(test[["user", "item"]]).isin(pd.MultiIndex.from_frame(past[["user", "item"]]))]
    model = run.fit(graph_of(past, items=titles(past)))
    return {
        "NDCG@10, new": scored(model.recommend(new["user"].unique()), new, 10)["ndcg"],
        "NDCG@10, all": scored(model.recommend(test["user"].unique(), repeats=True), test, 10)["ndcg"],
    }


def against_profile(
    model: hg.Model, train: pd.DataFrame, test: pd.DataFrame, texts: pd.Series, new: np.ndarray
) -> Scores:
    """NDCG@10 among the `new` items, beside that of the cosine with the sum of the TF-IDF vectors of a user's items."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    users = pd.Index(test["user"].unique())
    vectors = TfidfVectorizer().fit_transform(texts)
    own = train[train["user"].isin(users)].drop_duplicates(["user", "item"])
    entries = users.get_indexer(own["user"]), texts.index.get_indexer(own["item"])
    profiles = sparse.csr_array((np.ones(len(own)), entries), (len(users), len(texts))) @ vectors
    best = np.argsort(-(profiles @ vectors[texts.index.get_indexer(new)].T).toarray(), axis=1)[:, :10]
    lists = pd.DataFrame(
        {"user": users.repeat(10), "item": new[best.ravel()], "rank": np.tile(np.arange(1, 11), len(users))}
    )
    ours = model.recommend(users, candidates=new)
    return {"NDCG@10": scored(ours, test, 10)["ndcg"], "TF-IDF profile": scored(lists, test, 10)["ndcg"]}


def shop_launches(run: Run) -> Scores:
    """The products that were first sold in October 2011, known by their titles alone."""
    lines, month = shop_lines(run), "2011-09" if run.validation else "2011-10"
    past, catalogue = lines[lines["month"] < month], titles(lines[lines["month"] <= month])
    new = np.setdiff1d(catalogue["item"], past["item"])
    test = lines[(lines["month"] == month) & lines["user"].isin(past["user"]) & lines["item"].isin(new)]
    return against_profile(
        run.fit(graph_of(past, items=catalogue)), past, test, catalogue.set_index("item")["name"], new
    )


def new_articles(run: Run) -> Scores:
    """citeulike-a with a fifth of the articles new, known by their tags alone."""
    log, tags = (adjacency(run.data / "citeulike-a" / name, keyed=False) for name in ("users.dat", "item-tag.dat"))
    log, tags = (frame[frame.groupby("user").cumcount() > 0] for frame in (log, tags))  # A line begins with its length.
    fifths = np.array_split(np.random.default_rng(0).permutation(log["item"].unique().astype(object)), 5)
    if run.validation:
        log, tags = log[~log["item"].isin(fifths[0])], tags[~tags["user"].isin(fifths[0])]
    new = np.intersect1d(fifths[run.validation], tags["user"])
    train = log[~log["item"].isin(fifths[run.validation])]
    test = log[log["item"].isin(new) & log["user"].isin(train["user"])]
    test = test[test["user"].isin(run.sample(test["user"].unique())[: 1500 if run.validation else None])]
    texts = (
        ("t" + tags["item"]).groupby(tags["user"]).agg(" ".join).reindex(np.union1d(log["item"], new), fill_value="")
    )
    return against_profile(run.fit(graph_of(train, HAS_TAG=tags)), train, test, texts, new)


def views_and_carts(run: Run) -> Scores:
    """RetailRocket: the new purchases of the last fifth of the time, for visitors who were seen before."""
    log = pd.read_csv(run.data / "retailrocket" / "events.csv", dtype={"user": str, "item": str})
    log = log.rename(columns={"timestamp": "time"})
    bought = log["event"] == log["event"].value_counts().idxmin()
    cut, end = log["time"][bought].quantile([0.64, 0.8] if run.validation else [0.8, 1])
    past, before = log[log["time"] < cut], log[bought & (log["time"] < cut)]
    test = log[bought & log["time"].between(cut, end) & log["user"].isin(past["user"])]
    test = test.merge(before[["user", "item"]].drop_duplicates(), how="left_anti")
    kinds = {"VIEW": past[past["event"] == "view"], "CART": past[past["event"] == "addtocart"]}
    recent = kinds["VIEW"].sort_values("time", ascending=False).drop_duplicates(["user", "item"])
    recent = recent.merge(before[["user", "item"]].drop_duplicates(), how="left_anti")
    lists = {
        "NDCG@10": run.fit(graph_of(before, **kinds)).recommend(test["user"].unique()),
        "without views and carts": run.fit(graph_of(before)).recommend(test["user"].unique()),
        "own recent views": recent.assign(rank=recent.groupby("user").cumcount() + 1),
    }
    return {name: scored(found[["user", "item", "rank"]], test, 10)["ndcg"] for name, found in lists.items()}


def interactions_and_trust(graph: hg.HeteroGraph) -> hg.HeteroGraph:
    """The graph without its properties and other edges."""
    nodes = {label: replace(nodes, table=nodes.table.select(["id"])) for label, nodes in graph.nodes.items()}
    events = {name: events for name, events in graph.events.items() if name in ("RATED", "TRUSTS")}
    return replace(graph, nodes=nodes, events=events)


def per_user(folder: str, run: Run) -> Scores:
    """From interactions and trust alone, trained on the 8 of a per-user 8:1:1: the mean of five splits."""
    graph = interactions_and_trust(hg.read(run.data / folder))
    if run.validation:
        graph = hg.splits.per_user(graph, 0.1, unused=0.1).train
    shares = {"test_size": 0.15} if run.validation else {"test_size": 0.1, "unused": 0.1}
    row = hg.evaluate(run.model, graph, split="per-user", folds=5, **shares)
    return {"Recall@10": row["recall"].item(), "NDCG@10": row["ndcg"].item()}


PROTOCOLS: dict[str, Callable[[Run], Scores]] = {
    **{name: partial(fixed_split, name) for name in ("gowalla", "yelp2018", "douban-book", "yelp-social")},
    **{name: partial(next_item, name) for name in ("beauty", "sports", "ml-1m-sequences")},
    "diginetica": sessions,
    "shop": shop,
    "shop-launches": shop_launches,
    "new-articles": new_articles,
    "views-and-carts": views_and_carts,
    "lastfm": partial(per_user, "hetrec2011-lastfm-2k"),
    "ml-100k": partial(per_user, "ml-100k"),
    "filmtrust": partial(per_user, "filmtrust"),
}


def lines(run: Run, names: list[str]) -> Iterator[str]:
    for name in names:
        start = time.process_time()
        with hg.quiet():
            scores = PROTOCOLS[name](run)
        figures = "  ".join(f"{key} {value:.4f}" for key, value in scores.items())
        yield f"{name:16} {figures}  ({time.process_time() - start:.0f} CPU s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PROTOCOLS)}; by default all")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--model", default="path-blend")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_intermixed_args()
    model = hg.make_model(options.model, options.seed, dict(setting.split("=") for setting in options.set))
    for line in lines(Run(options.data, model, options.validation), options.names or list(PROTOCOLS)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
