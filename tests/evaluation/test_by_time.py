"""Evaluation on a log gives the figure that its user would get."""

import json

import numpy as np
import pandas as pd
import pytest

import hetgraph as hg
from hetgraph.graph.times import as_seconds

ORDERS = """user,item,date
u1,milk,2024-01-01
u1,tea,2024-01-02
u2,milk,2024-01-03
u2,jam,2024-01-04
u3,tea,2024-01-05
u3,jam,2024-01-06
u1,milk,2024-06-01
u2,milk,2024-06-02
"""


def ndcg_by_hand(lists, truth, k=10):
    scores = []
    for user, items in truth.groupby("user")["item"].agg(set).items():
        ranks = lists.loc[(lists["user"] == user) & lists["item"].isin(items), "rank"]
        scores.append(sum(1 / np.log2(ranks + 1)) / sum(1 / np.log2(np.arange(min(k, len(items))) + 2)))
    return np.mean(scores)


def shop_log(seed=0, size=3000):
    """Synthetic purchases in which customers buy again, and both they and the items in fashion change."""
    random = np.random.default_rng(seed)
    day = np.sort(random.integers(0, 200, size))
    user = random.integers(0, 40 + day // 4)
    item = np.where(
        random.random(size) < 0.4, user * 3 + random.integers(0, 3, size), 300 + day // 3 + random.integers(0, 12, size)
    )
    date = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"user": user.astype(str), "item": item.astype(str), "date": date})


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("model", ["popularity", "recent-popularity", "history", "path-blend"])
def test_the_figure_is_that_of_lists_made_from_the_past_alone(model, repeats):
    log, at, until = shop_log(), "2024-06-01", "2024-07-01"
    past, future = log[log["date"] < at], log[(log["date"] >= at) & (log["date"] < until)]
    had = future.set_index(["user", "item"]).index.isin(past.set_index(["user", "item"]).index)
    fitted = hg.make_model(model).fit(hg.from_frames(past))
    lists = {allowed: fitted.recommend(future["user"].unique(), repeats=allowed) for allowed in (False, True)}
    truth, returning = future if repeats else future[~had], future["user"].isin(past["user"])

    (row,) = hg.evaluate(model, hg.from_frames(log), split="time", at=at, until=until, repeats=repeats).to_dict(
        "records"
    )
    expected = {
        "ndcg": ndcg_by_hand(lists[repeats], truth),
        "new_ndcg": ndcg_by_hand(lists[False], future[~had]),
        "repeat_ndcg": ndcg_by_hand(lists[True], future[had]),
        "returning_ndcg": ndcg_by_hand(lists[repeats], truth[returning[truth.index]]),
        "first_time_ndcg": ndcg_by_hand(lists[repeats], truth[~returning[truth.index]]),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_the_baselines_are_ahead_where_they_should_be():
    models = ["popularity", "recent-popularity", "history"]
    table = hg.evaluate(models, hg.from_frames(shop_log()), split="time", test_size=0.05).set_index("model")
    assert table.loc["recent-popularity", "new_ndcg"] > 2 * table.loc["popularity", "new_ndcg"]
    assert table.loc["history", "repeat_ndcg"] > table.loc["recent-popularity", "repeat_ndcg"]


def test_the_interval_is_that_of_a_mean_over_users():
    done = hg.experiment("recent-popularity", hg.from_frames(shop_log()), split="time")
    by_user, row = done.trials["recent-popularity"][0].terms["ndcg"], done.table().iloc[0]
    assert [row["ndcg_low"], row["ndcg_high"]] == pytest.approx(
        by_user.mean() + 1.96 * by_user.sem() * np.array([-1, 1])
    )


def test_rolling_windows_each_train_on_all_that_came_before():
    graph = hg.from_frames(shop_log())
    done = hg.experiment("popularity", graph, split="time", at="2024-05-01", until="2024-05-31", folds=3)
    borders = [as_seconds(f"2024-05-{day:02}") for day in (1, 11, 21, 31)]
    for split, opens, closes in zip(done.splits, borders, borders[1:], strict=False):
        assert split.known == graph.before(opens)
        assert opens <= split.test.time.min() <= split.test.time.max() < closes
    assert done.folds()["fold"].tolist() == [1, 2, 3]


def test_the_last_order_is_held_out_whole():
    builder = hg.GraphBuilder(implicit=True)
    lines = [("u", "a", 1, "1"), ("u", "b", 5, "2"), ("u", "a", 6, "2"), ("once", "a", 3, "3"), ("once", "b", 4, "3")]
    users, items, times, orders = zip(*lines, strict=True)
    builder.add_edges("RATED", "User", "Item", users, items, time=times, order=orders)
    builder.add_edges("RATED", "User", "Item", ["u"], ["c"], weight=[-1], time=[9])
    split = hg.splits.last(builder.build())
    assert split.known.event_frame("RATED")["order"].tolist() == ["3", "3", "1"]
    assert (split.test.columns.tolist(), split.repeated.tolist()) == ([0, 1], [True, False])


def test_an_old_purchase_that_recurs_stays_in_training(cli, tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    cli("load", "orders.csv")
    words = "evaluate", "history", "--split", "time", "--test-size", 0.25, "--json"
    assert "ndcg" not in json.loads(cli(*words, "--output", "res").stdout)[0]
    assert pd.read_csv("res/splits.csv").values.tolist() == [[1, "repeat", "u1", "milk"], [1, "repeat", "u2", "milk"]]
    assert json.loads(cli(*words, "--repeats").stdout)[0]["recall"] == 1


def test_a_dated_test_file_leaves_earlier_purchases_in_training():
    log = shop_log()
    past, future = (hg.from_frames(rows) for _, rows in log.groupby(log["date"] >= "2024-06-01"))
    assert hg.splits.given_test(past, future).known == hg.splits.given_test(past.updated(future), future).known == past


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "time", "at": "01/06/2024"}, "not a time"),
        ({"split": "time", "at": "2030-01-01"}, "nothing to test on.*2024-01-01 to 2024-07-18"),
        ({"split": "time", "at": "2020-01-01"}, "nothing to train on"),
        ({"at": "2024-06-01"}, "split='time'"),
        ({"split": "last", "folds": 2}, "takes no 'folds'"),
    ],
)
def test_wrong_times(options, message):
    with pytest.raises(hg.HetgraphError, match=message):
        hg.evaluate("popularity", hg.from_frames(shop_log()), **options)


def test_run_judges_lists_by_time_against_the_best_baseline(tmp_path):
    done = hg.Workspace(tmp_path).run(hg.from_frames(shop_log()), model="diffusion")
    assert done.accuracy["model"].tolist() == ["popularity", "recent-popularity", "history", "diffusion"]
    assert set(done.accuracy["split"]) == {"time"}
    against = {gain["title"]: gain["against"] for gain in done.verdict.gains(10)}
    assert (against["NDCG@10, new items"], against["NDCG@10, repeat items"]) == ("recent-popularity", "history")
    assert done.verdict.since in done.report.read_text()


def test_a_test_file_is_read_as_the_workspace_s_files_were(cli, tmp_path):
    for name, rows in ("past.csv", "ann,tea\nbob,tea\nbob,jam\n"), ("next.csv", "ann,jam\n"):
        (tmp_path / name).write_text("who,what\n" + rows)
    cli("load", "past.csv", "--columns", "user=who,item=what")
    assert json.loads(cli("evaluate", "popularity", "--test", "next.csv", "--json").stdout)[0]["ndcg"] == 1


def test_on_a_real_shop_the_figure_is_that_of_a_workspace_with_only_the_past(data, tmp_path):
    lines = pd.read_csv(data / "online-retail" / "online_retail.csv.gz", dtype={"CustomerID": str, "StockCode": str})
    lines = lines[lines["InvoiceDate"].between("2011-10-15", "2011-12")]
    past, workspace = lines[lines["InvoiceDate"] < "2011-11"], hg.Workspace(tmp_path)
    workspace.load(hg.from_frames(past))
    workspace.train("path-blend")
    before, november = (
        rows.groupby(["CustomerID", "StockCode"])["Quantity"].sum() for rows in (past, lines.drop(past.index))
    )
    new = november[november > 0].index.difference(before[before > 0].index).to_frame(False, ["user", "item"])
    by_hand = ndcg_by_hand(workspace.recommend(new["user"].unique()), new)
    table = hg.evaluate("path-blend", hg.from_frames(lines), split="time", at="2011-11-01", until="2011-12-01")
    assert table["ndcg"].item() == pytest.approx(by_hand)
