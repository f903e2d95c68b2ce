import warnings
from collections import Counter
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.patches import PathPatch
from matplotlib.text import Text

import hetgraph as hg
from hetgraph import plot
from hetgraph.report import canvas
from hetgraph.report.lettering import fitted
from tests.graphs import edge_graph

RESULTS = pd.DataFrame(
    {"model": ["a", "b", "c"], "rmse": [0.9, 0.8, None], "rmse_sd": [0.01, 0.02, None], "ndcg": [0.1, None, 0.3]}
)


def texts(figure):
    """All that the figure says, after drawing it without a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure.savefig(BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_schema_names_and_counts_every_type_and_no_labels_collide():
    builder = hg.GraphBuilder()
    for name, source, target, count in [
        ("RATED", "User", "Item", 1200),
        ("WISHED", "User", "Item", 5),
        ("SENT_TO", "Item", "User", 6),
        ("TRUSTS", "User", "User", 7),
        ("LIVES_IN", "User", "City", 8),
        ("MADE_BY", "Item", "Maker", 9),
    ]:
        builder.add_edges(name, source, target, range(count), range(1, count + 1))
    figure = plot.schema(builder.build())
    assert {"RATED\n1,200", "WISHED\n5", "SENT_TO\n6", "TRUSTS\n7", "City", "Maker"} <= set(texts(figure))
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert all(box.count_overlaps(boxes) == 1 and figure.bbox.contains(*box.max) for box in boxes)


def test_degrees_count_the_nodes_with_at_least_so_many_neighbours():
    graph = edge_graph(RATED=[("a", 1), ("a", 2), ("a", 3), ("b", 1), ("c", 1), ("c", 2)], TRUSTS=[("a", "b", -1)])
    figure = plot.degrees(graph)
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines] == [[[1, 3], [2, 2], [3, 1]]] * 2
    assert "TRUSTS" in texts(figure)


def test_neighbourhood_shows_the_strongest_each_way_and_no_distrust():
    graph = edge_graph(
        RATED=[("a", "low", 1), ("a", "high", 5), ("a", "middle", 3)],
        TRUSTS=[("a", "friend"), ("a", "foe", -1), ("fan", "a")],
    )
    assert set(texts(plot.neighbourhood(graph, "a", k=2))) >= {"RATED  2 of 3", "TRUSTS, incoming  1 of 1"}
    named = {text for text in texts(plot.neighbourhood(graph, "a", k=2)) if text.startswith(("user", "item"))}
    assert named == {"user a", "item high", "item middle", "user friend", "user fan"}


@pytest.mark.parametrize("path", ["I-U-I", "U-I"])
def test_each_cell_of_the_heat_map_holds_the_score_of_its_labels(path):
    random = np.random.default_rng(0)
    graph = edge_graph(RATED=random.integers(9, size=(30, 2)).tolist())
    relation = hg.pathsim(graph, path, measure="walk")
    scores = relation.to_frame().set_index(["source", "target"])["score"]
    axes = plot.similarity(relation, count=6).axes[0]
    rows, columns = ([label.split()[1] for label in labels(axis)] for axis in (axes.yaxis, axes.xaxis))
    expected = [[scores.get((row, column), 0) for column in columns] for row in rows]
    assert np.count_nonzero(expected) > 6
    np.testing.assert_allclose(axes.collections[0].get_array().filled(0), expected)


def test_subnet_overlap_counts_each_combination(sample):
    social = hg.build_relation(sample, "social", subnets="trust,co-rating,trust-chains")
    expected = Counter(map(tuple, social.to_frame()["subnets"])).most_common()
    axes = plot.subnet_overlap(sample, [social]).axes[0]
    assert [bar.get_width() for bar in axes.patches] == [count for _, count in expected]
    names = dict(zip(axes.get_xticks(), labels(axes.xaxis), strict=True))
    assert [tuple(names[x] for x in line.get_xdata()) for line in axes.lines[1::2]] == [key for key, _ in expected]


def test_learning_curve_has_a_line_for_each_recorded_error(sample):
    model = hg.PMF(epochs=4, validation=0.1).fit(sample)
    figure = plot.learning_curve({"_mine": model})
    assert [line.get_ydata().tolist() for line in figure.axes[0].lines] == list(model.facts["curve"].values())
    assert "_mine, validation RMSE" in texts(figure)


def test_comparison_marks_the_lowest_error_and_the_highest_ndcg():
    rmse, ndcg = plot.comparison(RESULTS).axes
    assert (labels(rmse.yaxis), labels(ndcg.yaxis)) == (["a", "b"], ["a", "c"])
    best = [text.get_text() for axes in (rmse, ndcg) for text in axes.texts if text.get_weight() == "bold"]
    assert best == ["0.8000", "0.3000"]


def test_importance_falls_and_sums_a_long_tail(sample):
    model = hg.Popularity().fit(sample)
    model.facts["importance"] = {f"input {number}": number / 210 for number in range(1, 21)}
    axes = plot.importance(model).axes[0]
    assert labels(axes.yaxis) == [f"input {number}" for number in range(20, 9, -1)] + ["9 others"]
    assert sum(bar.get_width() for bar in axes.patches) == pytest.approx(1)


def test_explanation_draws_the_strongest_reason_through_nodes_of_its_own(ranker, sample):
    item = ranker.recommend("1", 1)["item"][0]
    found = ranker.explain("1", item)
    reason = max((one for one in found.reasons if not one.baseline), key=lambda one: abs(one.contribution))
    figure = plot.explanation(ranker, "1", item, reasons=1)
    said = " ".join(texts(figure)).replace("\n", " ")
    assert reason.text in said and f"{reason.contribution:+.2f}" in said
    assert f"come to {found.score - reason.contribution:+.2f}" in said
    linked = {
        sample.nodes[label].name_of(sample.nodes[label].index([node]))[0]
        for link in reason.links
        for label, node in zip(sample.edge_types[link.edge_type], link[1:], strict=True)
    }
    drawn = {text.get_text() for text in figure.axes[0].texts if text.get_color() == "white"}
    assert drawn and drawn <= linked


def test_context_is_dashed_and_has_no_contribution():
    graph = edge_graph(RATED=[("a", "x", 2), ("b", "y", 5), ("c", "y", 4)], TRUSTS=[("a", "b")])
    figure = plot.explanation(hg.Baseline().fit(graph), "a", "y")
    assert {"context", "user b"} <= set(texts(figure))
    assert [patch.get_linestyle() for patch in figure.axes[0].findobj(PathPatch)] == ["--", "--"]


def test_awkward_names_stay_text_and_no_setting_changes(awkward):
    before = repr(matplotlib.rcParams.copy())
    model = hg.PMF(epochs=2).fit(awkward)
    model.facts["importance"] = dict.fromkeys(awkward.nodes["Tag"].name_of(range(8)), 1 / 8)
    name = r"Ke$ha & A$AP $\frac{$"
    for figure in [
        plot.neighbourhood(awkward, "2", "User", k=20),
        plot.similarity(hg.pathsim(awkward, "I-U-I")),
        plot.importance({name: model}),
        plot.learning_curve({name: model}),
        plot.comparison(RESULTS.assign(model=name)),
        plot.explanation(model, "2", "6"),
    ]:
        said = texts(figure)
        assert any("Ke$ha & A$AP" in text for text in said) and max(map(len, said)) < 160
    assert "$x^$<b>\n2" in texts(plot.schema(awkward))
    assert "_$y^$<i>" in texts(plot.degrees(awkward))
    assert repr(matplotlib.rcParams.copy()) == before


def test_a_name_that_no_font_has_gives_way_to_the_id():
    builder = hg.GraphBuilder()
    builder.add_nodes("Item", ["7", "8"], {"name": ["\U0003fff0\U0003fff1", "Björk \U0003fff0"]})
    builder.add_edges("RATED", "User", "Item", ["a", "a"], ["7", "8"])
    assert {"item 7", "Björk □"} <= set(texts(plot.neighbourhood(builder.build(), "a")))


@settings(max_examples=25)
@given(st.text(st.sampled_from("$\\^_{} \n") | st.characters(), max_size=80), st.integers(2, 20), st.integers(1, 3))
def test_any_text_fits_and_can_be_drawn(text, width, lines):
    rows = fitted(text, width, lines).split("\n")
    assert len(rows) <= lines and max(map(len, rows)) <= width
    figure, axes = canvas.sheet(2, 1)
    canvas.write(axes, (1, 0.5), "\n".join(rows))
    texts(figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda graph: plot.schema(hg.HeteroGraph({}, {})), "no edges"),
        (lambda graph: plot.neighbourhood(graph, "1", "Usr"), "Did you mean 'User'"),
        (lambda graph: plot.neighbourhood(graph, "nobody at all"), "No node has"),
        (lambda graph: plot.similarity(hg.pathsim(graph, "I-T-I"), count=300), "2 to 100 nodes"),
        (lambda graph: plot.learning_curve(hg.PMF()), "has not been fitted"),
        (lambda graph: plot.importance(hg.Popularity().fit(graph)), "does not weigh"),
        (lambda graph: plot.importance("path-blend"), "fitted models"),
        (lambda graph: plot.comparison(RESULTS, "rsme"), "Did you mean 'rmse'"),
    ],
)
def test_what_cannot_be_drawn_is_named(sample, draw, message):
    with pytest.raises(hg.HetgraphError, match=message):
        draw(sample)
