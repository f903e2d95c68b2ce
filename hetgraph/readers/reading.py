"""One load: gives all tables their roles, and reads them as earlier loads read tables of the same columns."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.base.spelling import option
from hetgraph.graph import HeteroGraph
from hetgraph.readers.columns import Columns
from hetgraph.readers.folders import Input
from hetgraph.readers.joins import Assigned, by_catalogue_ids, check_overlap, joined
from hetgraph.readers.loader import Loader
from hetgraph.readers.logs import choose_targets
from hetgraph.readers.options import Sources
from hetgraph.readers.roles import ITEMS, LINKS, RATINGS, TRIPLES, Kind
from hetgraph.readers.rows import Rows
from hetgraph.readers.table import Table
from hetgraph.readers.times import shown_order
from hetgraph.runtime.parallel import both


@dataclass(frozen=True)
class Loaded:
    """What one load has read."""

    graph: HeteroGraph
    merged: dict[str, int]
    """How many repeated edges of each type were merged away."""
    remembered: dict[str, Any]
    """How it was read, as JSON for later loads: the ``target``, and for each header of its ``tables`` the options."""


class Reading:
    """Gathers a graph. `existing` is the graph that it will be added to, and `remembered` how that was read."""

    def __init__(
        self, options: Sources, existing: HeteroGraph | None = None, remembered: Mapping[str, Any] | None = None
    ) -> None:
        options.bounds()
        self.options, self.existing, self.columns = options, existing, Columns(options.columns)
        self.remembered = deepcopy(dict(remembered or {}))
        self.graph: HeteroGraph | None = None
        self.merged: Counter[str] = Counter()

    @property
    def earlier(self) -> list[HeteroGraph]:
        """What has been read so far, and what it will be added to."""
        return [graph for graph in (self.graph, self.existing) if graph is not None]

    def add_graph(self, graph: HeteroGraph, merged: Mapping[str, int]) -> None:
        """Add a graph as a later load would."""
        self.graph = graph if self.graph is None else self.graph.updated(graph, self.options.counts)
        self.merged.update(merged)

    def add_tables(self, inputs: Sequence[Input]) -> None:
        """Add tables. The second of a kind is added as a later load would, and triples come after all items."""
        known = [title for memory in self.remembered.get("tables", {}).values() for title in memory["columns"].values()]
        tables = [(each.kind, self.columns.table(each.name, each.parts, each.kind, known)) for each in inputs]
        assigned = [(kind, self.columns.assign(table, kind, self._memory(kind, table))) for kind, table in tables]
        self.columns.check_used()
        assigned = joined(assigned, self.earlier)
        for kind, rows in assigned:
            rows.show("properties" if len(kind.types) == 1 else "not used")
            self._remember(kind, rows)
            self._check_key(kind, rows)
        targets = self._targets([rows for _, rows in assigned if "event" in rows])
        for batch in _batches(by_catalogue_ids(assigned, self.earlier)):
            loader = Loader(self.options, self.earlier, targets)
            for kind, rows in batch:
                loader.options = self._options(kind, rows)
                loader.add(kind, rows)
            _, graph = both(partial(check_overlap, loader.mentions, loader.earlier), loader.builder.build)
            self.add_graph(graph, loader.builder.merged)

    def result(self) -> Loaded:
        """The graph of all that was added."""
        self.columns.check_used()
        assert self.graph is not None
        return Loaded(self.graph, dict(self.merged), self.remembered)

    def _targets(self, logs: list[Rows]) -> list[str]:
        if not logs:
            if self.options.target and not self.graph:
                raise HetgraphError(
                    f"No table has a column of events for the target. Give {option('columns', 'event=NAME')}."
                )
            return []
        stored = {name for graph in self.earlier for name in graph.events}
        self.remembered["target"] = choose_targets(logs, self.options.target, self.remembered.get("target"), stored)
        return self.remembered["target"]

    def _memory(self, kind: Kind, table: Table) -> dict[str, Any]:
        """How tables with this header were read. Without a header, nothing says that two tables are alike."""
        if not any(table.header or []):
            return {}
        key = json.dumps([kind.name, *sorted(filter(None, table.header or []))], ensure_ascii=False)
        return self.remembered.setdefault("tables", {}).setdefault(key, {})

    def _remember(self, kind: Kind, rows: Rows) -> None:
        memory, header = self._memory(kind, rows.table), rows.table.header or []
        titles = {role: title for role in rows.places if (title := rows.title(role)) and header.count(title) == 1}
        memory["columns"] = titles | {role: "" for role in rows.chosen if role not in rows}
        memory["chosen"] = dict(rows.chosen)
        if "time" in rows and (order := self.options.date_order or shown_order(rows["time"])):
            memory["date_order"] = order
        if kind is RATINGS and (self.options.implicit or self.options.scale):
            memory["implicit"] = not self.options.scale
        if kind is RATINGS and self.options.unrated:
            memory["unrated"] = self.options.unrated

    def _check_key(self, kind: Kind, rows: Rows) -> None:
        """Point out a catalogue that goes by a column which earlier ratings had, but were not keyed by."""
        title = rows.title("id") if kind == ITEMS else ""
        for key, memory in self.remembered.get("tables", {}).items() if title not in ("", "id") else ():
            table, *header = json.loads(key)
            used = memory.get("columns", {}).get("item", title)
            if table == RATINGS.name and title in header and used != title:
                note(
                    f"{rows.table.name} goes by {title!r}, but the ratings were read by {used!r}. To join them by "
                    f"{title!r}, load both afresh with {option('columns', f'item={title}')}."
                )

    def _options(self, kind: Kind, rows: Rows) -> Sources:
        """The options for one table. What its own dates show beats what was remembered."""
        memory = {
            key: value for key, value in self._memory(kind, rows.table).items() if key not in ("columns", "chosen")
        }
        if "time" in rows and (order := self.options.date_order or shown_order(rows["time"])):
            memory["date_order"] = order
        return self.options.replace(**memory)


def _batches(tables: list[Assigned]) -> list[list[Assigned]]:
    """The first table of each kind, then the second of each, and so on, and last the knowledge graph."""
    batches: dict[int, list[Assigned]] = {}
    seen: Counter[Kind] = Counter()
    for kind, rows in tables:
        batches.setdefault(len(tables) if kind in (LINKS, TRIPLES) else seen[kind], []).append((kind, rows))
        seen[kind] += 1
    return [batches[number] for number in sorted(batches)]
