"""Migrates a path-blend of format 1, whose weights belong to paths that were fixed in code.

Those paths are laid out here once more, as stored tables and a plan, so that the model gives the scores that it gave.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import HAS_TAG, ITEM, TRUSTS, USER
from hetgraph.models.path_blend.fit import State
from hetgraph.models.path_blend.kernels import BAND
from hetgraph.models.path_blend.network import Network
from hetgraph.models.path_blend.plan import OWN, Leg, Path, Plan, Step, Table, Trait, Weighting
from hetgraph.models.path_blend.rows import in_degrees
from hetgraph.models.path_blend.solved import Quantised, Solved
from hetgraph.models.path_blend.tables import Tables
from hetgraph.numeric.matrices import degrees, kept, normalised, with_data
from hetgraph.relations.ratings import rating_scale

WIDEST, LONGEST, ATTRIBUTES, DAMPING = 1000, 150, 12, 10
EVERYWHERE = OWN, OWN.reversed(), OWN


def migrated(graph: HeteroGraph, arrays: Mapping[str, Any], hops: list[list], neighbours: int) -> State:
    """The state of format 1 in today's form. `hops` are the edge types and relations that it followed."""
    stored = {name.removeprefix("relation/"): matrix for name, matrix in arrays.items() if name.startswith("relation/")}
    legs = [
        Leg(name=name, forward=forward, start=start, end=end, source="relation" if name in stored else "edges")
        for name, forward, start, end in hops
    ]
    plan = Plan(
        paths=(),
        item_traits=(Trait(kind="popularity"), Trait(kind="liked")),
        user_traits=(Trait(kind="edges"), Trait(kind="edges", leg=Leg(name=TRUSTS, start=USER, end=USER))),
        scale=None if graph.implicit else rating_scale(graph),
        popular_slope=float(arrays["blender/slope"][0]),
        pathless="item",
    )
    tables = Tables(graph, plan, stored)
    core, count = arrays["core"], tables.size(ITEM)
    dense = {"EASE": Quantised(arrays["ease"], arrays["ease steps"])}
    vectors, root = arrays["vectors"].astype(np.float32), np.sqrt(tables.popularity[core] + DAMPING, dtype=np.float32)
    for name, rank in ("spectral", vectors.shape[1]), ("spectral, a quarter", vectors.shape[1] // 4):
        weights = (vectors[:, :rank] / root[:, None]) @ (vectors[:, :rank] * root[:, None]).T
        np.fill_diagonal(weights, 0)
        dense[name] = Quantised.of(weights)
    nothing = np.zeros(count, np.float32)
    solved = Solved(core, dense, Quantised(np.zeros((count, BAND), np.int8), nothing), nothing)

    plan = plan.replace(paths=[*_Layout(tables, stored, legs).paths(list(dense), neighbours)])
    weights, paths = arrays["blender/weights"], plan.path_inputs
    weights = np.vstack([weights[:paths], np.zeros_like(weights[:paths]), weights[paths:]])
    rectified = np.arange(weights.shape[1]) > 0
    network = Network(arrays["scales"], 1, weights, arrays["blender/biases"], arrays["blender/outputs"], rectified)
    return State(plan, solved, network, stored)


class _Layout:
    """The paths of format 1. Their matrices are added to `stored`."""

    def __init__(self, tables: Tables, stored: dict[str, sparse.csr_array], legs: list[Leg]) -> None:
        self.tables, self.stored, self.legs = tables, stored, legs
        self.liked = tables.interactions.astype(np.float64)
        self.popularity = _holders(self.liked)
        self.lists = _capped(self.liked, LONGEST, self.popularity)
        self.to_items = Step(kind="push", table=self._table(self.lists, USER, ITEM))

    def paths(self, dense: list[str], neighbours: int) -> Iterator[Path]:
        for name in dense:
            start = _start(base="strength" if name == "EASE" else "root")
            yield _path(name.partition(",")[0], "items", EVERYWHERE, start, Step(kind="core", array=name))

        liked, activity = self.liked, degrees(self.liked)
        telling = np.minimum(activity, 30.0) ** 2
        walk = normalised(_capped(_scaled(liked.sign(), 1 / activity.clip(1), None).T.tocsr(), WIDEST, telling))
        nearest = Step(kind="hop", table=self._table(walk, ITEM, USER), others=True, keep=neighbours)
        theirs = Step(kind="push", table=self._table(self.lists.sign(), USER, ITEM))
        yield _path("random walk", "people", EVERYWHERE, _start(base="one", norm=1), nearest, theirs)

        rarity = self.popularity**-0.25
        alike = _capped(normalised(_scaled(liked, None, rarity), 2).T.tocsr(), WIDEST, telling)
        nearest = nearest.replace(table=self._table(alike, ITEM, USER), powers=(2,))
        yield _path("similar users", "people", EVERYWHERE, *self._weighed(OWN, rarity), nearest, self.to_items)
        yield from map(self._along, self.legs)

    def _along(self, leg: Leg) -> Path:
        matrix, name, popularity = self.tables.edges(leg), leg.name, self.popularity
        holders = _holders(matrix)

        def push(table: sparse.csr_array, start: str = leg.end) -> Step:
            return Step(kind="push", table=self._table(table, start, ITEM))

        if leg.start == ITEM and leg.end == ITEM:
            linked = normalised(_capped(matrix, LONGEST, popularity), 2)
            return _path(name, "legs", (OWN, leg), _start(), _strongest(LONGEST), push(linked))
        if leg.start == ITEM:
            traits = normalised(_scaled(_capped(matrix, 50), None, np.log1p(len(popularity) / holders)), 2)
            shared = Step(kind="hop", table=self._table(traits, ITEM, leg.end), keep=ATTRIBUTES)
            carriers = push(_capped(traits.T.tocsr(), WIDEST, popularity))
            return _path(name, "legs", (OWN, leg, leg.reversed()), _start(norm=1), shared, carriers)
        if leg.end == USER:
            nearest = _strongest(100 if name == TRUSTS else 50)
            return _path(name, "people", (leg, OWN), *self._weighed(leg, holders**-0.5), nearest, self.to_items)
        if leg.end == ITEM:
            itself = Step(kind="push", table=Table(kind="identity"))
            return _path(name, "direct", (leg,), _start(leg), _strongest(LONGEST), itself)
        if onward := [other for other in self.legs if (other.start, other.end) == (ITEM, leg.end)]:
            last = min(onward, key=lambda other: other.name != HAS_TAG)
            carriers = push(_capped(normalised(self.tables.edges(last), 2).T.tocsr(), WIDEST, popularity))
            steps = *self._weighed(leg, holders**-0.25), _strongest(ATTRIBUTES), carriers
            return _path(name, "legs", (leg, last.reversed()), *steps)
        members = _capped(_capped(matrix, ATTRIBUTES, 1 / holders).T.tocsr(), WIDEST)
        shares = _scaled(_capped(members @ self.lists, LONGEST), 1 / (5 + holders.clip(max=WIDEST)), None)
        return _path(
            name, "legs", (leg, leg.reversed(), OWN), _start(leg, norm=1), _strongest(ATTRIBUTES), push(shares)
        )

    def _weighed(self, leg: Leg, factors: np.ndarray) -> tuple[Step, Step]:
        """The user's edges, each times a factor for its far end, with length 1."""
        table = self._table(sparse.diags_array(factors, format="csr"), leg.end, leg.end)
        return _start(leg, norm=0), Step(kind="hop", table=table, norm=2)

    def _table(self, matrix: sparse.csr_array, start: str, end: str) -> Table:
        name = f"format 1/{len(self.stored)}"
        self.stored[name] = matrix.sorted_indices().astype(np.float32)
        return Table(kind="stored", leg=Leg(name=name, start=start, end=end))


def _path(name: str, reason: str, legs: tuple[Leg, ...], *steps: Step) -> Path:
    return Path(name=name, reason=reason, legs=legs, steps=steps, inputs=1)


def _start(leg: Leg = OWN, base: str = "strength", norm: int = 2) -> Step:
    return Step(kind="start", leg=leg, weightings=(Weighting(base=base),), norm=norm)


def _strongest(keep: int) -> Step:
    return Step(kind="hop", keep=keep)


def _scaled(matrix: sparse.csr_array, rows: np.ndarray | None, columns: np.ndarray | None) -> sparse.csr_array:
    """Each entry times a factor for its row and one for its column. In float32, `_capped` would see other ties."""
    data = matrix.data if columns is None else matrix.data * columns[matrix.indices]
    return with_data(matrix, data if rows is None else data * np.repeat(rows, degrees(matrix)))


def _holders(matrix: sparse.csr_array) -> np.ndarray:
    return in_degrees(matrix).clip(1).astype(np.float64)


def _capped(matrix: sparse.csr_array, most: int, priority: np.ndarray | None = None) -> sparse.csr_array:
    """At most `most` entries of each row. Of equal ones the first stay, which the stored weights rely on."""
    keep = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(degrees(matrix) > most):
        span = slice(*matrix.indptr[row : row + 2])
        worth = matrix.data[span] * (1 if priority is None else priority[matrix.indices[span]])
        keep[span][np.argsort(-worth, kind="stable")[most:]] = False
    return kept(matrix, keep)
