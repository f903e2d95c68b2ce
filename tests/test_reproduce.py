import pytest

import hetgraph as hg
from benchmarks.reproduce import tag_markov
from benchmarks.reproduce.__main__ import main, with_block
from benchmarks.reproduce.lab import LASTFM, Lab
from benchmarks.reproduce.showing import verdict


def test_a_block_is_replaced_and_the_prose_stays():
    page = "Before\n<!-- a all -->\nold\n<!-- end -->\nBetween\n<!-- b all -->\nother\n<!-- end -->\n"
    assert with_block(page, "a all", r"new \1") == page.replace("old", "\nnew \\1\n")
    with pytest.raises(hg.HetgraphError, match="one place"):
        with_block(page, "c all", "new")


@pytest.mark.parametrize(
    ("interval", "metric", "word"),
    [
        ((-0.02, -0.03, -0.01), "rmse", "holds"),
        ((-0.02, -0.03, -0.01), "ndcg", "the reverse"),
        ((-0.02, -0.05, 0.01), "rmse", "not shown"),
        ((-0.0002, -0.0003, -0.0001), "rmse", "no effect"),
    ],
)
def test_verdicts(interval, metric, word):
    assert word in verdict(*interval, metric)


def test_a_second_run_measures_nothing(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(Lab, "graph", lambda lab, dataset: sample)
    first = tag_markov.reproduce(Lab(tmp_path, tmp_path, tmp_path))
    ndcg = hg.evaluate("popularity", sample, split="time")["ndcg"][0]
    assert f"/ {ndcg:.3f} /" in first["all"]
    monkeypatch.setattr(hg, "experiment", lambda *given, **options: pytest.fail("measured again"))
    assert tag_markov.reproduce(Lab(tmp_path, tmp_path, tmp_path)) == first


def test_missing_data_is_named_before_any_work(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path), "--paper", "tag-markov"])
    assert LASTFM in capsys.readouterr().err
