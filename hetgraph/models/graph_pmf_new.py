"""Users and items that a fitted graph-pmf has never seen, placed without refitting."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.ids import as_ids
from hetgraph.graph.schema import HAS_TAG, ITEM, TAG, TAGGED, TRUSTS
from hetgraph.models.graph_pmf_inputs import SIDES, beyond, edge_features
from hetgraph.models.recommending import wanted_items
from hetgraph.numeric.matrices import with_data
from hetgraph.numeric.ranking import rank_scores
from hetgraph.relations.ratings import rating_scale

if TYPE_CHECKING:
    from hetgraph.models.graph_pmf import GraphPMF

LIKED_PER_TAG = 5


class NewNode:
    """A new user or item, from `GraphPMF.new_user` or `new_item`. The model itself is not changed."""

    def __init__(self, model: "GraphPMF", side: int, ratings: Any, links: Mapping[str, Any]) -> None:
        self._model, self._scorer, self._side = model, (scorer := model.scorer), side
        graph, factors = scorer.graph, scorer.factors
        self._rated = rated = _ratings(graph, SIDES[1 - side], ratings)
        links = {name: ids for name, ids in links.items() if ids is not None and len(as_ids(ids))}
        if side == 0 and TAGGED in links and TAGGED not in graph.edges:
            rated = _with_liked(graph, rated, links.pop(TAGGED), scorer.crowds[0])
        rows = self._link_rows(links)
        sources = []
        for source in scorer.sources[side]:
            row = rows.get(source.hops[0]) if source.hops else None
            if row is None:
                sources.append(sparse.csr_array((1, source.matrix.shape[1])))
            else:
                first = edge_features(row)
                sources.append(beyond(first, source.hops[1].matrix(graph)) if len(source.hops) > 1 else first)
        self._placed = placed = factors.fold_in(side, rated, sources)
        vector, other = placed.vectors(side), factors.placed[1 - side]
        fitted = factors.vectors[1 - side][rated.indices] @ vector[0]
        errors = rated.data - scorer.scale.expected(fitted, np.sqrt(placed.noise * other.noise[rated.indices]))
        near: list[sparse.csr_array | None] = [None] * len(scorer.terms)
        for at, term in enumerate(scorer.terms):
            for hop, row in rows.items():
                if term.is_edge and term.name == hop.edge_type:
                    degree = np.diff(scorer.neighbours[at].weights.indptr)[row.indices] + 1
                    near[at] = with_data(row, ((row.nnz + 1) * (degree + 1.0)).astype(np.float32) ** -0.5)
        residuals = with_data(rated, errors / scorer.state["spread"])
        gain = scorer.corrections.gains(side, placed.noise, placed.doubt)
        self._scores = scorer.rows(side, vector, gain, near, residuals)[0].astype(np.float64)

    def predict(self, ids: Any) -> np.ndarray:
        """A new user's rating of each of these items, or each of these users' rating of a new item."""
        return self._ratings(self._model.rows(SIDES[1 - self._side], ids))

    def predict_frame(self, ids: Any) -> pd.DataFrame:
        """``item`` or ``user``, ``prediction``, and the 90% interval from ``low`` to ``high``."""
        label, placed = SIDES[1 - self._side], self._placed
        rows, other = self._model.rows(label, ids := as_ids(ids)), self._scorer.factors.placed[1 - self._side]
        deviations = np.sqrt(placed.noise * other.noise[rows] + placed.doubt + other.doubt[rows])
        low, high = self._scorer.bounds(self._scores[rows], deviations, ratings := self._ratings(rows))
        return pd.DataFrame({label.lower(): ids.to_pandas(), "prediction": ratings, "low": low, "high": high})

    def recommend(self, k: int = 10, *, candidates: Any = None, tag: str | None = None) -> pd.DataFrame:
        """The best k items that a new user has not rated, or the k users who would rate a new item highest."""
        if k < 1:
            raise HetgraphError(f"k must be at least 1, not {k}.")
        graph, label = self._scorer.graph, SIDES[1 - self._side]
        nodes, scores = graph.nodes[label], self._scores[:-1]
        if label == ITEM:
            allowed = wanted_items(graph, candidates, tag)
        elif candidates is not None or tag is not None:
            raise HetgraphError("Candidates and tags choose among items, and a new item is recommended to users.")
        else:
            allowed, scores = np.ones(len(nodes), bool), self._ratings(np.arange(len(nodes)))
        seen = with_data(self._rated, np.ones(self._rated.nnz))
        rows = rank_scores(scores[None].copy(), min(k, len(nodes)), seen, allowed)[0][0]
        rows = rows[rows >= 0]
        named = {label.lower(): nodes.id_of(rows), "name": nodes.name_of(rows)}
        return pd.DataFrame({**named, "rank": np.arange(len(rows)) + 1, "score": self._ratings(rows)})

    def _ratings(self, rows: np.ndarray) -> np.ndarray:
        scorer, scores = self._scorer, self._scores[rows]
        if self._side == 1:
            return scorer.ratings(rows, scores)
        return scorer.scale.expected(scores, scorer.deviations(self._placed.noise, self._placed.doubt))

    def _link_rows(self, links: Mapping[str, Any]) -> dict[Any, sparse.csr_array]:
        """The node's row in each first hop that it has edges along. An edge within one label leads from the node."""
        graph, rows = self._scorer.graph, {}
        hops = {
            source.hops[0].edge_type: source.hops[0] for source in self._scorer.sources[self._side][::-1] if source.hops
        }
        for name, ids in links.items():
            if name in (TRUSTS, TAGGED, HAS_TAG) and name not in graph.edge_types:
                note(f"The model was fitted without {name} edges, so these are left out: {listing(as_ids(ids))}.")
                continue
            if name not in hops:
                raise unknown(f"edge type for a new {SIDES[self._side].lower()}:", name, sorted(hops))
            found = np.unique(_find(graph, hops[name].end, ids))
            rows[hops[name]] = _one_row(graph, hops[name].end, found[found >= 0], 1.0)
        return rows


def _find(graph: HeteroGraph, label: str, keys: Any) -> np.ndarray:
    """The rows of nodes given by id or else by name. Unknown ones are -1, and are named in a note."""
    nodes = graph.nodes[label]
    rows = nodes.index(ids := as_ids(keys, f"{label} id"))
    for at in np.flatnonzero(rows < 0):
        try:
            rows[at] = nodes.find(ids[at].as_py())
        except HetgraphError as error:
            note(f"{error} It is left out.")
    return rows


def _one_row(graph: HeteroGraph, label: str, rows: np.ndarray, values: Any) -> sparse.csr_array:
    order = np.argsort(rows)
    parts = np.broadcast_to(values, rows.shape)[order], rows[order].astype(np.int32), np.array([0, len(rows)], np.int32)
    return sparse.csr_array(parts, (1, len(graph.nodes[label])))


def _ratings(graph: HeteroGraph, label: str, given: Any) -> sparse.csr_array:
    """A row of ratings from a mapping, or from a list of nodes, which count as rated at the top of the scale."""
    low, high = rating_scale(graph)
    if not isinstance(given, Mapping | pd.Series):
        given = dict.fromkeys(() if given is None else as_ids(given).to_pylist(), high)
    elif graph.implicit and len(given):
        counts = pd.Series(_numbers(given), given.keys())
        given = np.minimum(5 * (counts.rank() - 0.5) // len(counts), 4) + 1 if label == ITEM else counts * 0 + 3
    values = _numbers(given)
    if len(outside := values[(values < low) | (values > high)]):
        raise HetgraphError(f"The rating {outside[0]:g} is outside the scale, which runs from {low:g} to {high:g}.")
    rows = _find(graph, label, list(given.keys()))
    last = pd.Series(values[rows >= 0], rows[rows >= 0])
    last = last[~last.index.duplicated(keep="last")]
    return _one_row(graph, label, last.index.to_numpy(), last.to_numpy())


def _numbers(given: Any) -> np.ndarray:
    values = pd.to_numeric(pd.Series([value for _, value in given.items()], dtype=object), errors="coerce")
    if not (finite := np.isfinite(numbers := values.to_numpy(np.float64))).all():
        raise HetgraphError(f"The rating of {list(given.keys())[finite.argmin()]!r} is not a number.")
    return numbers


def _with_liked(graph: HeteroGraph, rated: sparse.csr_array, tags: Any, crowds: np.ndarray) -> sparse.csr_array:
    """Where only items have tags, a user's tags stand for top ratings of the most rated items that carry them."""
    if HAS_TAG not in graph.edge_types:
        note(f"The model was fitted without tags, so these are left out: {listing(as_ids(tags))}.")
        return rated
    rows = _find(graph, TAG, tags)
    carriers = (graph.matrix(HAS_TAG)[:, [row]].nonzero()[0] for row in rows[rows >= 0])
    liked = [items[np.argsort(-crowds[items], kind="stable")[:LIKED_PER_TAG]] for items in carriers]
    items = np.setdiff1d(np.concatenate([rated.indices, *liked]), rated.indices)
    values = np.concatenate([rated.data, np.full(len(items), rating_scale(graph)[1])])
    return _one_row(graph, ITEM, np.concatenate([rated.indices, items]), values)
