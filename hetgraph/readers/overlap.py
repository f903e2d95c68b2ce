"""Points out tables whose ids do not fit those of the others."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, USER
from hetgraph.readers.table import matching

Mention = tuple[str, dict[str, pa.Array]]
"""A table's name, and the ids in it by node type."""

_PREFIXES = {USER: r"(?i)^(u|usr|user|cust|customer)[-_ ]?\d|@", ITEM: r"(?i)^(i|item|movie|product|sku|tt)[-_ ]?\d"}


def check_overlap(mentions: Sequence[Mention], earlier: Sequence[HeteroGraph]) -> None:
    """Compare each table's users and items with those of the tables before it and of the `earlier` graphs."""
    known = {label: [graph.nodes[label].ids for graph in earlier if label in graph.nodes] for label in (USER, ITEM)}
    for name, columns in mentions:
        ids = {label: pc.unique(columns[label]) for label in known if label in columns and len(columns[label])}
        if len(ids) == 2 and all(matching(ids[a][:100], _PREFIXES[b]).all() for a, b in ((USER, ITEM), (ITEM, USER))):
            note(f"The user and item columns of {name} look swapped: its first user is {ids[USER][0].as_py()!r}.")
        else:
            _compare(name, ids, known)
        for label, distinct in ids.items():
            _check_spelling(name, label, distinct)
            known[label].append(distinct)


def _check_spelling(name: str, label: str, distinct: pa.Array) -> None:
    if pc.ascii_is_decimal(distinct).false_count:
        folded = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(distinct, "NFKD")), ". ").to_pandas()
        if len(repeats := folded[folded.duplicated()]):
            first, second = distinct.to_pandas()[folded == repeats.iloc[0]][:2]
            note(f"{name} has nearly equal {label.lower()} ids, like {first!r} and {second!r}. They stay apart.")


def _compare(name: str, ids: dict[str, pa.Array], known: dict[str, list[pa.Array]]) -> None:
    def share(column: pa.Array, label: str) -> float:
        return pc.is_in(column, pa.concat_arrays(known[label])).true_count / len(column) if known[label] else 0

    other = {USER: ITEM, ITEM: USER}
    straight = {label: share(column, label) for label, column in ids.items()}
    crossed = {label: share(column, other[label]) for label, column in ids.items()}
    if ids and sum(crossed.values()) > sum(straight.values()) + 0.4 and min(crossed.values()) > 0.5:
        label = min(straight, key=lambda label: straight[label])
        note(
            f"The {label.lower()}s of {name} match the {other[label].lower()}s of the other data better than its "
            f"{label.lower()}s. User and item columns look swapped in one of them: --columns says which is which."
        )
        return
    for label, column in ids.items():
        if known[label] and not straight[label]:
            note(
                f"{name} shares no {label.lower()} id with the ratings and other data: it has ids like "
                f"{column[0].as_py()!r}, and they have ids like {known[label][0][0].as_py()!r}."
            )
