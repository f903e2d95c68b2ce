"""Finds a table's header, and which of its columns plays which role."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError, listing
from hetgraph.base.progress import note
from hetgraph.readers.roles import Kind, Role, squeezed
from hetgraph.readers.rows import Rows
from hetgraph.readers.table import Table, filled
from hetgraph.readers.times import looks_like_time

_TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass
class _Choice:
    """One entry of ``--columns``: ``[table.]role=column``."""

    table: str
    role: str
    column: str
    used: bool = False


class Columns:
    """Gives the columns of tables their roles, by ``--columns``, by their names or by their order."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._choices: list[_Choice] = []
        self._seen: list[str] = []
        for entry in (part for text in entries for part in re.split(r",(?=\s*[\w.-]+\s*=)", text)):
            if not (match := re.fullmatch(r"\s*(?:([\w-]+)\.)?(\w+)\s*=(.*)", entry)):
                raise HetgraphError(f"--columns takes role=column, like user=Customer,item=SKU, not {entry!r}.")
            self._choices.append(_Choice(squeezed(match[1] or ""), match[2].casefold(), match[3].strip()))

    def assign(self, table: Table, kind: Kind) -> Rows:
        """The rows below the header, with their columns by role."""
        if table.header is None:
            table = self._split_header(table, kind)
        header = table.header or []
        if not len(table):
            raise HetgraphError(f"{table.name} has no rows of data.")
        places = self._chosen(header, kind)
        roles = [role.name for role in kind.roles]
        self._seen.append(f"{table.name} has the roles {listing(roles)} and {_described(table)}")
        if any(header):
            places = _by_name(table, kind, places)
        elif not places.keys() >= set(roles[: kind.required]):
            places = _by_order(table, kind, places)
        for role in roles[: kind.required]:
            if places.get(role) is None:
                raise HetgraphError(
                    f"Cannot tell which column of {table.name} holds the {role}. It has {_described(table)}. "
                    f"Name it with --columns {role}=NAME, or by its number."
                )
        found = {role: place for role, place in places.items() if place is not None}
        return Rows(table, found, tuple(places.keys() - found.keys()))

    def check_used(self) -> None:
        """Refuse an entry of ``--columns`` that fitted no table."""
        for choice in self._choices:
            if not choice.used:
                tables = "; ".join(self._seen) or "a public dataset's columns are fixed"
                raise HetgraphError(f"--columns {choice.role}={choice.column} fits no table: {tables}.")

    def _for(self, role: Role, kind: Kind) -> list[_Choice]:
        fitting = [choice for choice in self._choices if choice.role in (role.name, *role.aliases)]
        return sorted((c for c in fitting if c.table in ("", squeezed(kind.name))), key=lambda c: not c.table)

    def _chosen(self, header: list[str], kind: Kind) -> dict[str, int | None]:
        """What ``--columns`` says. A name holds for every table that has it, and a number for the first table."""
        places: dict[str, int | None] = {}
        for role in kind.roles:
            for choice in self._for(role, kind):
                named = [at for at, title in enumerate(header) if title and squeezed(title) == squeezed(choice.column)]
                local = bool(choice.table) or not self._seen
                if named and choice.column:
                    places[role.name] = next((at for at in named if header[at] == choice.column), named[0])
                elif local and choice.column.isdecimal() and 0 < int(choice.column) <= len(header):
                    places[role.name] = int(choice.column) - 1
                elif not choice.column:
                    places[role.name] = None
                else:
                    continue
                choice.used = True
                break
        taken = [place for place in places.values() if place is not None]
        if len(set(taken)) < len(taken):
            raise HetgraphError(f"--columns gives one column of the {kind.name} table two roles.")
        return places

    def _split_header(self, table: Table, kind: Kind) -> Table:
        """Take off the header and what stands above it. Without a header, the columns' names are empty."""
        top = table.top(200)
        given = {squeezed(choice.column) for role in kind.roles for choice in self._for(role, kind)}
        start, headed = _find_header(top, kind, {title for title in given if title and not title.isdecimal()})
        if start:
            note(f"Skipped what stands above {table.unit} {table.lines[start]} of {table.name}.")
        header = top[start] if headed else [""] * len(table.columns)
        table = table.take(slice(start + headed, None))
        if headed:
            table = _without_total(_without_repeats_of(header, table), header)
        elif top and not _has_number(top[start]):
            note(
                f"{table.name} seems to have no header, so its first row is data: {listing(filter(None, top[start]))}."
            )
        used = [at for at, column in enumerate(table.columns) if header[at] or column.null_count < len(column)]
        width = max(used, default=-1) + 1
        return replace(table, columns=table.columns[:width], header=header[:width])


def _find_header(top: list[list[str]], kind: Kind, given: set[str]) -> tuple[int, bool]:
    """The row at which the table starts, and whether that is a header. `given` are the names in ``--columns``."""
    if not top:
        return 0, False
    known = given.union(*(role.titles for role in kind.roles))
    if sum(cell in ("user1", "user2") for row in top for cell in row) > 2:  # Ids, since they recur.
        known -= {"user1", "user2"}
    names = [[squeezed(cell) for cell in row] for row in top[:_TITLE_ROWS]]
    scores = [0 if at and _has_number(top[at]) else len(known.intersection(row)) for at, row in enumerate(names)]
    if max(scores) >= 2:
        return int(np.argmax(scores)), True
    usual = min(2, int(np.median([sum(map(bool, row)) for row in top])))
    start = next(at for at, row in enumerate(top) if sum(map(bool, row)) >= usual or _has_number(row))
    first = [squeezed(cell) for cell in top[start]]
    # One usual name may be chance, as in a row about a product called "Book". Words above numbers are a header.
    named = first[0] in known or any(name in given or (name in known and name.endswith("id")) for name in first)
    return start, not _has_number(top[start]) and (named or (usual > 1 and _has_number_column(top[start + 1 :])))


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _has_number_column(rows: list[list[str]]) -> bool:
    return any(np.mean([_has_number([cell]) for cell in cells]) > 0.9 for cells in zip(*rows, strict=True))


def _without_repeats_of(header: list[str], table: Table) -> Table:
    """Drop the further headers of files that were joined end to end."""
    same = np.ones(len(table), bool)
    for title, column in zip(header, table.columns, strict=True):
        if title and same.any():
            same &= pc.equal(pc.utf8_ltrim(column, "\ufeff"), title).fill_null(False).to_numpy(zero_copy_only=False)
    return table.take(~same) if same.any() else table


def _without_total(table: Table, header: list[str]) -> Table:
    last = table.take(slice(-1, None)).top(1)
    cells = [cell for title, cell in zip(header, last[0], strict=True) if title] if last else []
    if "" in cells and squeezed(cells[0]) in ("total", "totals", "grandtotal", "sum"):
        note(f"Skipped the totals in {table.unit} {table.lines[-1]:,} of {table.name}.")
        return table.take(slice(-1))
    return table


def _described(table: Table) -> str:
    header = table.header or []
    if any(header):
        return f"the columns {listing((repr(title) for title in header if title), 20)}"
    return f"no header and {len(header)} column{'s' * (len(header) != 1)}"


def _by_name(table: Table, kind: Kind, chosen: dict[str, int | None]) -> dict[str, int | None]:
    header, places = table.header or [], dict(chosen)
    titles = [squeezed(title) for title in header]
    for role in kind.roles:
        free = [at for at, title in enumerate(titles) if title in role.titles and at not in places.values()]
        if free and role.name not in places:
            places[role.name] = best = min(free, key=lambda at: role.titles.index(titles[at]))
            if sum(titles[at] == titles[best] for at in free) > 1 and role.name != "source":
                raise HetgraphError(
                    f"{table.name} has several columns called {header[best]!r}. "
                    f"Choose one by its number, like --columns {role.name}={best + 1}."
                )
    spare = [at for at, title in enumerate(header) if title and at not in places.values()]
    missing = [role.name for role in kind.roles[: kind.required] if role.name not in places]
    if kind.in_order:
        places |= dict(zip(missing, spare, strict=False))
    elif missing == ["id"] and not spare and "name" in places:  # Items that go by their names.
        places["id"] = places["name"]
    if (missing and kind.in_order) or (spare and not missing and kind.roles[0].name != "id"):
        meaning = ", ".join(f"{role} = {header[at]}" for role, at in places.items() if at is not None)
        ignored = listing(header[at] for at in spare if at not in places.values())
        note(f"Columns of {table.name}: {meaning}{f'; not used: {ignored}' if ignored else ''}.")
    return places


def _by_order(table: Table, kind: Kind, chosen: dict[str, int | None]) -> dict[str, int | None]:
    places = dict(chosen)
    free = [at for at in range(len(table.columns)) if at not in places.values()]
    roles = [role.name for role in kind.roles if role.name not in places]
    required = [role.name for role in kind.roles[: kind.required] if role.name not in places]
    if "time" in roles:
        roles.remove("time")
        if len(free) > len(required) and looks_like_time(table.columns[free[-1]]):
            places["time"] = free.pop()
    if len(free) > len(roles) and len(kind.roles) > kind.required:
        line = table.lines[filled(table.columns[free[-1]]).argmax()]
        example = ",".join(f"{kind.name}.{role}={at + 1}" for role, at in zip(roles, free, strict=False))
        raise HetgraphError(
            f"{table.name} has no header, and {table.unit} {line:,} has {len(table.columns)} fields. "
            f"Add a header, or say which columns to read, like --columns {example}."
        )
    return places | dict(zip(roles, free, strict=False))
