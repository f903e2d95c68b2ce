"""What the report says, as plain values for its template."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetgraph.evaluation.trial import COLD
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.graph.times import as_date
from hetgraph.models import wording
from hetgraph.models.base import Model
from hetgraph.numeric.matrices import degrees
from hetgraph.relations.relation import Relation
from hetgraph.report.result_plots import largest_shares

EXAMPLES, NEAREST, FAVOURITES, BINS = 3, 3, 5, 10


def data(graph: HeteroGraph) -> dict[str, Any]:
    """Counts, how sparse the ratings are, and how their values are spread."""
    counts, activity = graph.counts(), degrees(graph.matrix(RATED))
    times = graph.events[RATED].times()
    times = times[~np.isnan(times)]
    return {
        **counts,
        "period": [as_date(time).partition(" ")[0] for time in (times.min(), times.max())] if len(times) else None,
        "density": f"{100 * activity.sum() / len(activity) / counts['nodes'][ITEM]:.2g}%",
        "median": f"{np.median(activity):,g}",
        "cold": f"{np.mean(activity < COLD):.0%}",
        "cold_below": COLD,
        "values": _histogram(graph.edges[RATED].weight, graph.implicit),
    }


def relation(graph: HeteroGraph, built: Relation) -> dict[str, Any]:
    """A relation, with the nearest neighbours of a few prominent nodes."""
    examples = []
    for row in built.prominent(EXAMPLES):
        best = built.ranked(row)[:NEAREST]
        pairs = zip(built.matrix.indices[best], built.matrix.data[best], strict=True)
        near = [(wording.name(graph, built.target.label, other), f"{score:.3g}") for other, score in pairs]
        examples.append((wording.name(graph, built.source.label, row), near))
    return {
        "name": built.name,
        "ends": (built.source.label, built.target.label),
        "edges": built.matrix.nnz,
        "description": built.description,
        "examples": examples,
        "subnets": {name: mask.mean() for name, mask in built.origins.items() if len(mask)},
    }


def importance(models: Sequence[Model]) -> list[tuple[Model, list[tuple[str, float]]]]:
    """Each model that weighs its inputs, the recommender first, with the inputs in words and their shares."""
    return [(model, list(shares.items())) for model in reversed(models) if (shares := largest_shares(model.facts))]


def people(model: Model, lists: pd.DataFrame) -> list[dict[str, Any]]:
    """Each user in the lists, with their favourite items and their recommendations."""
    graph, found = model.graph, []
    for user, rows in lists.groupby("user", sort=False):
        row = graph.nodes[USER].find(user)
        own = graph.matrix(RATED, weighted=True)[[row]]
        liked = own.indices[np.argsort(-own.data, kind="stable")[:FAVOURITES]]
        names = [wording.name(graph, ITEM, item) for item in graph.nodes[ITEM].index(rows["item"])]
        found.append(
            {
                "id": user,
                "name": wording.name(graph, USER, row),
                "count": own.nnz,
                "favourites": [wording.name(graph, ITEM, item) for item in liked],
                "rows": rows.assign(name=names).to_dict("records"),
            }
        )
    return found


def _histogram(values: np.ndarray, counts: bool) -> list[tuple[str, float]]:
    """The share of each value or, if there are many, of each range: powers of ten for counts, else even steps."""
    levels, tally = np.unique(values, return_counts=True)
    if len(levels) <= BINS + 1:
        return [(f"{level:g}", count / len(values)) for level, count in zip(levels, tally, strict=True)]
    if counts and levels[0] >= 1:
        edges = 10.0 ** np.arange(int(np.log10(levels[-1])) + 2)
        names = [f"{edge:,.0f}+" for edge in edges[:-1]]
    else:
        edges = np.linspace(levels[0], levels[-1], BINS + 1)
        names = [f"{edge:.3g}+" for edge in edges[:-1]]
    return list(zip(names, np.histogram(levels, edges, weights=tally)[0] / len(values), strict=True))
