"""Which column of a table plays which role: by the user's word, by its name and values, or by its place."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError, listing
from hetgraph.base.spelling import option
from hetgraph.graph.schema import ENDS
from hetgraph.readers import shapes
from hetgraph.readers.headers import split_header
from hetgraph.readers.logs import holds_events
from hetgraph.readers.roles import COUNTS, ITEM_TAGS, ITEMS, RATINGS, TAGS, VAGUE_RATINGS, Kind, Role, squeezed
from hetgraph.readers.rows import Rows
from hetgraph.readers.table import Empty, Table, concatenated, filled, is_list, matching, sample
from hetgraph.readers.times import RECENT_STAMP, holds_dates, holds_times
from hetgraph.readers.values import read_numbers

Places = dict[str, int | None]
"""The column of each role, or None where the user wants none."""

_CODE_ENDINGS = ("id", "no", "number", "code", "key", "isbn", "ean", "phone")
_REST = "2-"


@dataclass
class _Choice:
    """One entry of the option `columns`: ``[table.]role=column``."""

    table: str
    role: str
    column: str
    used: bool = False
    needed: bool = False
    """Some table has this column, and no usual name for the role."""


class Columns:
    """Gives the columns of tables their roles. `entries` are those of the option `columns`."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._choices: list[_Choice] = []
        self._tables: list[str] = []
        self._first_kind: Kind | None = None
        for entry in dict.fromkeys(part for text in entries for part in re.split(r",(?=\s*[\w.-]+\s*=)", text)):
            if not (match := re.fullmatch(r"\s*(?:([\w-]+)\.)?(\w+)\s*=(.*)", entry)):
                example = option("columns", "user=Customer,item=SKU")
                raise HetgraphError(f"Columns are named as role=column, like {example}, not {entry!r}.")
            self._choices.append(_Choice(squeezed(match[1] or ""), match[2].casefold(), match[3].strip()))

    def shape(self, kind: Kind) -> shapes.Shape:
        """What the user's column numbers say that a file of this kind is."""
        self._first_kind = self._first_kind or kind
        given = [c.column for role in kind.roles for c in self._for(role, kind) if self._takes_numbers(c, kind)]
        return "lists" if _REST in given and kind.holds_pairs else "table" if any(map(str.isdecimal, given)) else None

    def table(self, name: str, parts: Sequence[Table], kind: Kind, known: Iterable[str] = ()) -> Table:
        """The parts as one table, without their headers. Call it for all tables before any is assigned.

        `known` are the titles of earlier tables' columns, which mark a header as the usual names do.
        """
        self._first_kind = self._first_kind or kind
        choices = [(role, choice) for role in kind.roles for choice in self._for(role, kind)]
        given = {squeezed(choice.column) for _, choice in choices} | set(map(squeezed, known))
        given = {title for title in given if title and not title.isdecimal()}
        table = concatenated(name, [split_header(part, kind, given) for part in parts])
        if not len(table):
            raise Empty(f"{table.name} has no rows of data.")
        titles = [squeezed(title) for title in table.header or []]
        for role, choice in choices:
            choice.needed |= squeezed(choice.column) in titles and not set(titles) & set(role.titles)
        self._tables.append(f"{table.name} has the roles {listing(r.name for r in kind.roles)} and {_described(table)}")
        return table

    def assign(self, table: Table, kind: Kind, remembered: Mapping[str, Any] | None = None) -> Rows:
        """The rows with their columns by role. `remembered` has the ``columns`` and ``chosen`` of an earlier table."""
        header = table.header or []
        places, rivals, words = self._chosen(table, kind)
        remembered = remembered or {}
        words = remembered.get("chosen", {}) | words
        for name, title in remembered.get("columns", {}).items():
            if name not in places and (not title or header.index(title) not in places.values()):
                places[name] = header.index(title) if title else None
        required = kind.roles[: kind.required]
        unsaid = any(role.name not in places for role in required)
        if unsaid and len(kind.types) == 3 and kind.types[0] not in ENDS:
            shapes.check_not_triples(table, kind)
        width = None
        if any(header):
            places = _by_name(table, kind, places, rivals)
        elif unsaid:
            places, width = _by_order(table, kind, places)
        elif kind.holds_pairs and (second := places[required[1].name]) is not None:
            shapes.check_not_wide(table, kind, 8 if shapes.holds_whole_numbers(table.columns[second]) else 4)
        for role in required:
            if places.get(role.name) is None:
                raise self._missing(table, kind, role, places)
        found = {role.name: place for role in kind.roles if (place := places.get(role.name)) is not None}
        return Rows(table, found, words, rivals, width)

    def check_used(self) -> None:
        """Refuse an entry that fitted no table."""
        for choice in self._choices:
            if not choice.used:
                tables = "; ".join(self._tables) or "a public dataset's columns are fixed"
                raise HetgraphError(f"{option('columns', f'{choice.role}={choice.column}')} fits no table: {tables}.")

    def _for(self, role: Role, kind: Kind) -> list[_Choice]:
        fitting = [choice for choice in self._choices if choice.role in (role.name, *role.aliases)]
        tables = ("", squeezed(kind.name))
        return sorted((choice for choice in fitting if choice.table in tables), key=lambda choice: not choice.table)

    def _takes_numbers(self, choice: _Choice, kind: Kind) -> bool:
        return bool(choice.table) or kind == self._first_kind

    def _chosen(self, table: Table, kind: Kind) -> tuple[Places, dict[str, list[int]], dict[str, str]]:
        """What the user says, the columns that she may have meant for another table only, and her words for roles."""
        header = table.header or []
        places: Places = {}
        rivals: dict[str, list[int]] = {}
        words = {}
        for role in kind.roles:
            fitting = [(c, at) for c in self._for(role, kind) if (at := self._place(c, table, kind)) != -1]
            if not fitting:
                continue
            choice, place = fitting[0]
            if others := [c for c, at in fitting if c.table == choice.table and at != place and c.role == choice.role]:
                raise HetgraphError(
                    f"Two columns of {table.name} are named as its {role.name}: {choice.column!r} and "
                    f"{others[0].column!r}. Keep one, or say which table each is for, as in {kind.name}.{role.name}=..."
                )
            choice.used = True
            has_own = any(squeezed(title) in role.titles for title in header)
            if role.label and place is not None and not choice.table and choice.needed and has_own:
                rivals[role.name] = [place]
            else:
                places[role.name], words[role.name] = place, choice.role
        taken = [place for place in places.values() if place is not None]
        if len(set(taken)) < len(taken):
            raise HetgraphError(f"One column of {table.name} is given two roles.")
        return places, rivals, words

    def _place(self, choice: _Choice, table: Table, kind: Kind) -> int | None:
        """The column that an entry names, or -1. A name holds for every table, and a number for the first."""
        header = table.header or []
        if not choice.column:
            return None
        named = [at for at, title in enumerate(header) if title and squeezed(title) == squeezed(choice.column)]
        if named:
            return next((at for at in named if header[at] == choice.column), named[0])
        number = choice.column.removesuffix("-") if is_list(table.columns[-1]) else choice.column
        if self._takes_numbers(choice, kind) and number.isdecimal() and 0 < int(number) <= len(header):
            return int(number) - 1
        if inner := [title for title in header if title.startswith(f"{choice.column}.")]:
            raise HetgraphError(f"{choice.column!r} of {table.name} is a nested object. Name one of {listing(inner)}.")
        return -1

    def _missing(self, table: Table, kind: Kind, role: Role, places: Places) -> HetgraphError:
        header = table.header or []
        if any(header) and not any(place for place in places.values()):  # No column but the first has a role.
            shapes.check_not_wide(table, kind, 2 if 0 in places.values() else 3)
        prefix = f"{kind.name}." if len(self._tables) > 1 else ""
        advice = option("columns", f"{prefix}{role.name}={'NAME' if any(header) else 'NUMBER'}")
        start = f"Cannot tell which column of {table.name} holds the {role.name}. It has {_described(table)}."
        if role.name == "user" and (order := places.get("order")) is not None:
            each = option("columns", f"{prefix}user={header[order]}")
            return HetgraphError(
                f"{start} If one does, give {advice}. Otherwise join the orders' customers to it, or give {each} to "
                "take each order for a visitor."
            )
        names_items = any(squeezed(title) in ITEMS.roles[1].titles for title in header) or "item" in places
        if role.name == "user" and names_items:
            return HetgraphError(f"{start} If one does, give {advice}. {_without_users(table, kind, places)}.")
        return HetgraphError(f"{start} Name it with {advice}.")


def _without_users(table: Table, kind: Kind, places: Places) -> str:
    """What to do with a table that names items and no users."""
    titles = {squeezed(title) for title in table.header or []}
    item, tag, weight = (set(role.titles) for role in ITEM_TAGS.roles)
    if kind == TAGS or (titles & tag and titles <= item | tag | weight):
        return f"If none does, these are the items' own tags: give {option('item_tags', table.name)} instead"
    export = (
        "this is one person's export, which is not read as it is: add a column called user that has the person's id "
        "in every row"
    )
    if kind == RATINGS and places.keys() <= {"item", "name"}:
        return f"If it describes items, give {option('items', table.name)} instead. Otherwise {export}"
    return f"If none does, {export}"


def _described(table: Table) -> str:
    header = table.header or []
    if any(header):
        return f"the columns {listing((repr(title) for title in header if title), 20)}"
    return f"no header and {len(header)} column{'s' * (len(header) != 1)}"


def _by_name(table: Table, kind: Kind, chosen: Places, rivals: dict[str, list[int]]) -> Places:
    """Give each role the column with its likeliest name whose values fit. Other ids that fit are added to `rivals`."""
    header, places = table.header or [], dict(chosen)
    titles = [squeezed(title) for title in header]

    def free() -> list[int]:
        return [at for at, title in enumerate(header) if title and at not in places.values()]

    # Whether a table is a log of orders or events decides what its other columns can be.
    for role in sorted(kind.roles, key=lambda role: role.name in ("rating", "name") and kind is RATINGS):
        if role.name in places:
            continue
        usual = _usual_titles(role, kind, places, titles)
        named = sorted((at for at in free() if titles[at] in usual), key=lambda at: usual.index(titles[at]))
        fitting = _fitting(role, kind, table, named, free())
        if not fitting:
            places |= {role.name: rivals[role.name][0]} if role.name in rivals else {}
            continue
        places[role.name] = best = fitting[0]
        if sum(titles[at] == titles[best] for at in named) > 1 and role.name != "source":
            raise HetgraphError(
                f"{table.name} has several columns called {header[best]!r}. "
                f"Choose one by its number, like {option('columns', f'{kind.name}.{role.name}={best + 1}')}."
            )
        if role.label:
            rivals[role.name] = [*fitting, *rivals.get(role.name, [])]
    missing = [role.name for role in kind.roles[: kind.required] if role.name not in places]
    named_first = places.get("name") == next(at for at, title in enumerate(header) if title)
    if missing == ["id"] and "name" in places and (named_first if kind.in_order else not free()):
        places["id"] = places["name"]  # Nodes that go by their names.
    elif kind.in_order:
        other_ids = {at for columns in rivals.values() for at in columns}
        spare = [at for at in _leading(table, kind, places) if at in free() and at not in other_ids]
        places |= dict(zip(missing, spare, strict=False))
    return places


def _leading(table: Table, kind: Kind, places: Places) -> list[int]:
    """The first columns, which may take the required roles whatever their names. Dates and line numbers are passed."""
    required = [places.get(role.name) for role in kind.roles[: kind.required]]
    named = [at for at, title in enumerate(table.header or []) if title and not holds_dates(table.columns[at])]
    leading = [at for at in named if at in required or at not in places.values()]
    if len(leading) > kind.required > 1 and leading[0] not in required:
        numbers = read_numbers(sample(table.columns[leading[0]], 5000))[0]
        if len(numbers) > 2 and (np.diff(numbers) == 1).all():
            leading.pop(0)
    return leading[: kind.required]


def _usual_titles(role: Role, kind: Kind, places: Places, titles: list[str]) -> tuple[str, ...]:
    """A role's usual names, given the roles that have their columns."""
    if role.name == "rating" and (places.get("order") is not None or places.get("event") is not None):
        return tuple(title for title in role.titles if title not in VAGUE_RATINGS)
    if role.name != "name" or (place := places.get("item", places.get("id"))) is None:
        return role.titles
    stem = re.sub(f"({'|'.join(_CODE_ENDINGS)})$", "", titles[place])
    own = (f"{stem}name", f"{stem}title")  # track_name goes with track_id.
    if kind is not RATINGS:
        return own + role.titles
    # Beside a rating, a title or a description is the review's.
    rating = places.get("rating")
    return (*own[: 2 * bool(stem)], *role.titles[: None if rating is None or titles[rating] in COUNTS else 2])


def _fitting(role: Role, kind: Kind, table: Table, named: list[int], free: list[int]) -> list[int]:
    """Of the columns with a usual name for a role, those whose values fit it. Times and events need no such name."""
    columns, titles = table.columns, [squeezed(title) for title in table.header or []]
    if role.label:
        fitting = [at for at in named if not holds_dates(columns[at])]
        fitting.sort(key=lambda at: columns[at].null_count == len(table))
        if role.name != "id" and len(fitting) > 1 and _numbers_lines(table, *fitting[:2]):
            fitting.append(fitting.pop(0))
        return fitting
    if role.name == "time":
        dates = [at for at in free if holds_dates(columns[at])]
        uncoded = [at for at in free if not titles[at].endswith(_CODE_ENDINGS)]
        others = dates or [at for at in uncoded if holds_times(columns[at], RECENT_STAMP)]
        return [at for at in named if holds_times(columns[at])] or (others if len(others) == 1 else named)
    if role.name == "event":
        few = [at for at in named if len(pc.unique(sample(columns[at], 5000))) <= 50]
        return few or [at for at in free if holds_events(columns[at], titles[at])]
    if role.name == "name":
        return [at for at in named if titles[at].endswith(("name", "title")) or _holds_names(columns[at])]
    return named


def _holds_names(column: pa.Array) -> bool:
    """Whether a column holds words, and is short enough to show."""
    cells = sample(column)
    if is_list(column) or not len(cells):
        return not is_list(column)
    return matching(cells, r"\pL").mean() > 0.5 and np.median(pc.utf8_length(cells).to_numpy()) <= 60


def _numbers_lines(table: Table, place: int, rival: int) -> bool:
    """Whether a column counts up, and is not just a short form of the other ids."""
    numbers, ids = table.columns[place][:5000], table.columns[rival][:5000]
    if is_list(numbers) or is_list(ids) or not _counts_lines(numbers):
        return False
    pairs = pa.table({"number": numbers, "id": ids}).drop_null().group_by(["number", "id"]).aggregate([])
    one_to_one = len(pc.unique(pairs["number"])) == len(pc.unique(pairs["id"])) == len(pairs)
    title, other = (squeezed((table.header or [])[at]) for at in (place, rival))
    return len(pairs) > 0 and not (one_to_one and (title.endswith("id") or other.endswith(("name", "title"))))


def _counts_lines(column: pa.Array) -> bool:
    """Whether a column numbers the lines of the file, or those of each order, by ones or by tens."""
    numbers = read_numbers(sample(column, 5000))[0]
    steps = np.diff(numbers)
    if not len(numbers) or not np.isfinite(numbers).all():
        return False
    first = numbers.min()
    in_sequence = ((steps == (10 if first == 10 else 1)) | (numbers[1:] == first)).all()
    # In a shuffled file, there are still no fewer first lines than second ones, and so on.
    values, frequencies = np.unique(numbers, return_counts=True)
    falling = np.array_equal(values, np.arange(len(values)) + 1) and (np.diff(frequencies) <= 0).all()
    return bool((in_sequence and (first in (0, 1, 10) or len(numbers) > 2)) or falling)


def _by_order(table: Table, kind: Kind, chosen: Places) -> tuple[Places, int]:
    """The roles in their usual order, and the number of fields that a line may have."""
    shapes.check_not_wide(table, kind, 4 if table.columns[0][0].is_valid else 2)  # An empty corner stands over users.
    places, columns = dict(chosen), table.columns
    # A last column that few rows reach holds their extra fields, unless it has a role that a row may lack.
    width, least = len(columns), len(kind.roles) if kind.required == 1 else kind.required
    while width > least and filled(columns[width - 1]).mean() < 0.1 and not holds_times(columns[width - 1]):
        width -= 1
    free = [at for at in range(width) if at not in places.values()]
    roles = [role.name for role in kind.roles if role.name not in places and role.by_order]
    required = [role.name for role in kind.roles[: kind.required] if role.name not in places]
    dates = [at for at in free if holds_dates(columns[at])]
    if "time" in roles:
        roles.remove("time")
        if len(dates) == 1 or (len(free) > len(required) and holds_times(columns[free[-1]])):
            places["time"] = free.pop(free.index(dates[0]) if len(dates) == 1 else -1)
    if kind is RATINGS and (events := [at for at in free[len(required) :] if holds_events(columns[at], "")]):
        places["event"] = free.pop(free.index(events[0]))
        roles = required  # A further number could be anything.
    name_is_code = kind == ITEMS and len(free) > 2 and not _holds_names(columns[free[1]])
    if name_is_code or (len(free) > len(roles) and not kind.ignores_rest):
        raise _unnamed(table, kind, width)
    places |= dict(zip(roles, free, strict=False))
    if wrong := [role for role in required if places.get(role) in dates and kind.required > 1]:
        raise HetgraphError(f"{table.name} has no header, and dates where each {wrong[0]} should be. Add a header.")
    return places, len(columns) if kind.ignores_rest else width


def _unnamed(table: Table, kind: Kind, width: int) -> HetgraphError:
    row = int(filled(table.columns[width - 1]).argmax())
    cells = table.take(slice(row, row + 1)).top(1)[0][:width]
    roles = [role.name for role in kind.roles]
    numbers = option("columns", ",".join(f"{kind.name}.{role}=NUMBER" for role in roles[: kind.required]))
    others = [*roles[kind.required :], *(["count"] if kind is RATINGS else [])]
    advice = f"number the columns to read, as in {numbers}{f', and likewise any {listing(others)}' if others else ''}."
    if kind.holds_pairs and shapes.could_be_a_list(cells[1:]):
        advice += f" But if each line has a {roles[0]} and then a list, give {shapes.lists_option(kind)}."
    return HetgraphError(
        f"{table.where(row)}: {width} fields ({listing((cell[:20] for cell in cells), 10)}), and no header says what "
        f"they are. Add one, or {advice}"
    )
