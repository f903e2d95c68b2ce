"""Adds tables of each kind to a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.graph import GraphBuilder, HeteroGraph
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, RATED, TAG, TAGGED, TRUSTS, USER
from hetgraph.readers import roles
from hetgraph.readers.columns import Columns
from hetgraph.readers.options import Sources
from hetgraph.readers.overlap import Mention
from hetgraph.readers.rows import Rows, only
from hetgraph.readers.scales import is_implicit, swap_hint
from hetgraph.readers.table import Table, is_text, matching
from hetgraph.readers.values import Faults, read_property, split_tags

_KINDS = {RATED: roles.RATINGS, TRUSTS: roles.TRUST, TAGGED: roles.TAGS, HAS_TAG: roles.ITEM_TAGS}


def kind_of(names: tuple[str, ...]) -> roles.Kind:
    """The kind of table for an edge type with its ends, or for a node type."""
    if len(names) == 1:
        return roles.nodes_kind(*names)
    if (ends := ENDS.get(names[0], names[1:])) != names[1:]:
        raise HetgraphError(f"{names[0]} joins {ends[0]} to {ends[1]}, so it cannot join {names[1]} to {names[2]}.")
    return _KINDS.get(names[0]) or roles.edges_kind(*names)


class Loader:
    """Collects tables in a `GraphBuilder`. `earlier` are the graphs that the result will be added to."""

    def __init__(self, options: Sources, columns: Columns, earlier: Sequence[HeteroGraph] = ()) -> None:
        self.options, self.columns, self.earlier = options, columns, earlier
        self.builder = GraphBuilder()
        self.mentions: list[Mention] = []
        self._first_ratings: str | None = None
        self._tagged: list[pa.Table] = []

    def add(self, names: tuple[str, ...], table: Table) -> None:
        """Add a table of an edge type, given with its ends, or of a node type, finding its columns."""
        rows = self.columns.assign(table, kind_of(names))
        standard = {RATED: self.ratings, TRUSTS: self.trust, TAGGED: self.tags, HAS_TAG: self.item_tags}
        if len(names) == 1:
            self.nodes(rows, *names)
        elif names[0] in standard:
            standard[names[0]](rows)
        else:
            self.edges(rows, *names)

    def ratings(self, rows: Rows, implicit: bool | None = None) -> None:
        """Add RATED edges. Unless `implicit` says what they are, their values and the options do."""
        options, name = self.options, rows.table.name
        earlier = next((graph for graph in self.earlier if RATED in graph.edges), None)
        scale = options.bounds() or (earlier.scale if earlier and not options.implicit else None)

        def check(ratings: np.ndarray) -> Faults:
            ratings = np.where(ratings == options.unrated, np.nan, ratings)
            if scale:
                return [
                    ((ratings < scale[0]) | (ratings > scale[1]), f"is outside the scale {scale[0]:g}-{scale[1]:g}")
                ]
            return [(ratings < 0, "is a count below 0")] if options.implicit else []

        rows, values = rows.read(options, check)
        if "rating" in values and options.unrated is not None:
            rows, values = _without(rows, values, options.unrated, "are not rated")
        if implicit is None:
            implicit = is_implicit(rows, values.get("rating"), options, earlier)
        implicit = options.implicit or (implicit and not options.scale)
        if "rating" in values and implicit:
            if values["rating"].min() < 0:
                raise HetgraphError(f"{rows.where(int(values['rating'].argmin()))}: a count below 0.")
            rows, values = _without(rows, values, 0, "have a count of 0")
        if "rating" in values and (hint := swap_hint(rows, values["rating"])):
            note(f"{name}:{hint}")
        if self._first_ratings and implicit != self.builder.implicit:
            raise HetgraphError(f"Of {self._first_ratings} and {name}, one holds counts and the other ratings.")
        self._first_ratings, self.builder.implicit, self.builder.scale = name, implicit, None if implicit else scale
        self._add(rows, (RATED, USER, ITEM), values["user"], values["item"], values.get("rating"), values.get("time"))

    def trust(self, rows: Rows) -> None:
        """Add TRUSTS edges, in both directions if the table lists friends."""
        for title, column in rows.others().items() if "weight" not in rows else ():
            if matching(column.cast(pa.large_string()), r"(?i)^(-\d|distrust|block|foe)").any():
                raise HetgraphError(
                    f"The column {title!r} of {rows.table.name} seems to mark distrust. Make it a weight that is "
                    f"negative for distrust and give --columns 'weight={title}', or remove it."
                )
        rows, values = rows.read(self.options)
        if roles.squeezed(rows.title("target")) == "friends":  # A cell may list several.
            at, friends = split_tags(values["target"], "friends")
            values = {role: column.take(at) for role, column in values.items()} | {"target": friends}
        ends, rest = (values["source"], values["target"]), {key: values.get(key) for key in ("weight", "time")}
        self._add(rows, (TRUSTS, USER, USER), *ends, **rest)
        if "weight" in values and (count := int((values["weight"] <= 0).sum())):
            note(f"{rows.table.name}: weights of 0 or less ({count:,} of them) never count as trust.")
        if roles.squeezed(rows.title("target")) in roles.FRIENDS:
            one_way = pc.invert(pc.is_in(_keys(*ends[::-1]), _keys(*ends))).to_numpy(zero_copy_only=False)
            if one_way.any():
                note(f"{rows.table.name}: friendship goes both ways, so reverse links were added ({one_way.sum():,}).")
                back = only(values, one_way)
                self._add(rows, (TRUSTS, USER, USER), back["target"], back["source"], *map(back.get, rest))

    def tags(self, rows: Rows, not_before: float = -np.inf) -> None:
        """Add TAGGED edges. A time before `not_before` is taken as unknown."""
        rows, values = rows.read(self.options)
        at, tags = split_tags(values["tag"], rows.title("tag"), bars=False)
        users, items, tags = values["user"].take(at), values["item"].take(at), self._tag_ids(tags)
        time = np.where(values["time"] < not_before, np.nan, values["time"])[at] if "time" in values else None
        self.builder.add_edges(TAGGED, USER, TAG, users, tags, item=items, time=time)
        self.mentions.append((rows.table.name, {USER: users, ITEM: items}))
        self._tagged.append(pa.table({"item": items, "tag": tags}))

    def item_tags(self, rows: Rows) -> None:
        """Add HAS_TAG edges, unless they only count the users' tags: those are counted anew in each training fold."""
        rows, values = rows.read(self.options)
        at, tags = split_tags(values["tag"], rows.title("tag"))
        given = {"item": values["item"].take(at), "tag": self._tag_ids(tags)}
        if "weight" in values:
            given["weight"] = values["weight"][at]
            if (repeats := self._repeat_tagged(given)).any():
                note(f"Left out {repeats.sum():,} rows of {rows.table.name} that only count the users' tags.")
                given = only(given, ~repeats)
        self._add(rows, (HAS_TAG, ITEM, TAG), given["item"], given["tag"], given.get("weight"))

    def edges(self, rows: Rows, edge_type: str, source: str, target: str) -> None:
        """Add edges of any other type."""
        rows, values = rows.read(self.options)
        self._add(rows, (edge_type, source, target), *map(values.get, ("source", "target", "weight", "time")))

    def nodes(self, rows: Rows, label: str) -> pa.Array:
        """Add nodes with their names, tags and other properties, and return their ids."""
        rows, values = rows.read(self.options, loose=("name", "tag"))
        ids = values["id"]
        properties = {
            f"{title}_" if title in ("id", "name") else title.removesuffix(":token").removesuffix(":float"): column
            for title, column in rows.others().items()
        }
        properties = {title: read_property(column) for title, column in properties.items()}
        if "tag" in rows:
            at, tags = split_tags(rows["tag"], rows.title("tag") or ("tags" if is_text(rows["tag"]) else ""))
            pairs = pa.table({"item": ids.take(at), "tag": self._tag_ids(tags)}).group_by(["item", "tag"]).aggregate([])
            self.builder.add_edges(HAS_TAG, ITEM, TAG, pairs["item"], pairs["tag"])
        self.builder.add_nodes(label, ids, properties | ({"name": rows["name"]} if "name" in rows else {}))
        self.mentions.append((rows.table.name, {label: ids}))
        return ids

    def _add(
        self, rows: Rows, names: tuple[str, str, str], sources: Any, targets: Any, weight: Any = None, time: Any = None
    ) -> None:
        self.builder.add_edges(*names, sources, targets, weight=weight, time=time)
        same = names[1] == names[2]
        ids = {names[1]: pa.concat_arrays([sources, targets])} if same else {names[1]: sources, names[2]: targets}
        if not self.mentions or self.mentions[-1][0] != rows.table.name:
            self.mentions.append((rows.table.name, ids))

    def _tag_ids(self, tags: pa.Array) -> pa.Array:
        """A tag given by the name of a known tag is that tag. A new one that is not a number is its own name."""
        new = pc.unique(tags)
        for known in (graph.nodes[TAG] for graph in self.earlier if TAG in graph.nodes):
            new = new.filter(pc.invert(pc.is_in(new, known.ids)))
            if "name" in known.table.column_names and not pc.all(pc.ascii_is_decimal(new)).as_py():
                ids = known.ids.take(pc.index_in(new, known.table["name"].combine_chunks()))
                tags = pc.coalesce(ids.take(pc.index_in(tags, new)), tags)
                new = new.filter(ids.is_null())
        named = new.filter(pc.invert(pc.ascii_is_decimal(new)))
        self.builder.add_nodes(TAG, named, {"name": named})
        return tags

    def _repeat_tagged(self, given: dict[str, Any]) -> np.ndarray:
        """Which rows repeat TAGGED, if nearly all weights are the number of users who put that tag on that item."""
        tagged = [_keys(table["item"].combine_chunks(), table["tag"].combine_chunks()) for table in self._tagged]
        for graph in (graph for graph in self.earlier if TAGGED in graph.edges and not tagged):
            edges = graph.edges[TAGGED]
            tagged.append(_keys(graph.nodes[ITEM].ids.take(edges.item), graph.nodes[TAG].ids.take(edges.columns)))
        if tagged:
            pairs, counts = pc.value_counts(pa.concat_arrays(tagged)).flatten()
            counts = counts.take(pc.index_in(_keys(given["item"], given["tag"]), pairs)).fill_null(0).to_numpy()
            if counts.max(initial=0) > 1 and np.mean(counts == given["weight"]) > 0.9:
                return counts > 0
        return np.zeros(len(given["weight"]), bool)


def _keys(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(first, second, pa.scalar("\0", pa.large_string()))


def _without(rows: Rows, values: dict[str, Any], rating: float, reason: str) -> tuple[Rows, dict[str, Any]]:
    kept = values["rating"] != rating
    if kept.all():
        return rows, values
    if not kept.any():
        raise HetgraphError(f"All rows of {rows.table.name} {reason}.")
    note(f"Left out the rows of {rows.table.name} that {reason}: {(~kept).sum():,} of {len(kept):,}.")
    return rows.take(kept), only(values, kept)
