"""Follows a query's paths, picks its candidates, and sums each path at each candidate.

The work for one query depends on the edges that it follows, and not on the size of the graph. Nothing here allocates.
"""

from typing import NamedTuple

import numpy as np

from hetgraph.models.path_blend.plan import CHANNELS
from hetgraph.models.path_blend.rows import Rows
from hetgraph.models.path_blend.selection import key_of, threshold
from hetgraph.runtime.compiled import row_kernel
from hetgraph.runtime.simd import element, filled, load, prefetch, root, store, total

START, HOP, GATE, PUSH, PULL, CORE, FACTORS = range(7)
RATINGS, COUNTS, WEIGHTS = range(3)
BAND = 16
"""Eigenvectors are read this many at a time."""

STEP = np.dtype(
    [
        ("kind", "i8"),
        ("source", "i8"),  # The step before or, for a start, the origin.
        ("table", "i8"),  # The first row of a sparse table, the number of a dense one, or a gate's other step.
        ("base", "i8"),  # Where its nodes are kept.
        ("keep", "i8"),
        ("norm", "i8"),
        ("others", "i8"),
        ("reading", "i8"),  # RATINGS, COUNTS or WEIGHTS.
        ("column", "i8"),
        ("inputs", "i8"),
        ("proposes", "i8"),
    ]
)
# Each step has these rows of a number for each channel.
SQUARED, MIXTURE, RANKS, DECAY, RATE, REPEATS, POPULAR = range(7)
LIKED, DISLIKED, STRENGTH, ROOT, ONE, CHOSEN, POWER = range(7, 14)
SETTINGS = POWER + 4

_ROW, _BAND = (0,) * CHANNELS, (0,) * BAND
_ONE = (0,)
_AHEAD, _FETCHED = 4, 128
"""Most rows are not in the cache. So this many turns before one is read, this many of its entries are fetched."""
_TINY = np.float32(1e-30)
OWNED, BARRED = 1, 2


class Program(NamedTuple):
    """A plan laid out on a graph."""

    steps: np.ndarray
    channels: np.ndarray
    tables: Rows
    """All sparse tables, one below the other."""
    totals: np.ndarray
    """For each row of those, the sum of its entries and of their squares."""
    core: np.ndarray
    """Each item's place in the dense tables, or -1."""
    dense: np.ndarray
    dense_steps: np.ndarray
    vectors: np.ndarray
    """A row of bytes for each item, flat."""
    vector_steps: np.ndarray
    """For each item, what its bytes are multiplied by where a path enters and where it leaves."""
    traits: np.ndarray
    users: np.ndarray
    """How many each item has."""
    prior: np.ndarray
    """What popularity adds to each item in the mixture."""
    popular: np.ndarray
    """The items by falling `prior`."""
    scale: np.ndarray
    """The lowest rating, the range of ratings, and the share of it below which one is a dislike."""
    shortlist: int


class Batch(NamedTuple):
    """The edges that leave some users. Row ``origin * queries + query`` has one origin's events, oldest first."""

    users: np.ndarray
    indptr: np.ndarray
    nodes: np.ndarray
    values: np.ndarray
    ages: np.ndarray
    """In days."""
    moments: np.ndarray
    """Equal for events that happened together."""
    traits: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory. `slots`, `places`, `marks` and `mixed` are all 0 between queries."""

    nodes: np.ndarray
    values: np.ndarray
    """The nodes that each step came to, and their channels. Row 0 stays 0."""
    sizes: np.ndarray
    masses: np.ndarray
    """For each step that proposes, each channel's sum over all items."""
    slots: np.ndarray
    """Each node's row in `values`."""
    places: np.ndarray
    """1 more than each item's place among the candidates."""
    marks: np.ndarray
    mixed: np.ndarray
    found: np.ndarray
    keys: np.ndarray
    amounts: np.ndarray
    projection: np.ndarray


@row_kernel
def _fetch_ahead(tables: Rows, table: int, nodes: np.ndarray, at: int, stop: int) -> None:
    """Fetch the row of a table that a loop over ``nodes[:stop]`` will soon come to, and the bounds of a later one."""
    if at + 3 * _AHEAD < stop:
        prefetch(tables.indptr, table + nodes[at + 3 * _AHEAD], _ONE)
    if at + _AHEAD < stop:
        row = table + nodes[at + _AHEAD]
        start = np.int64(tables.indptr[row])
        for edge in range(start, min(np.int64(tables.indptr[row + 1]), start + _FETCHED), 16):
            prefetch(tables.indices, edge, _ONE)
            prefetch(tables.data, edge, _ONE)


@row_kernel
def walk(program: Program, batch: Batch, query: int, scratch: Scratch) -> bool:
    """Take all steps but the last of each path. Tell whether any edge leaves the user."""
    leaves = False
    for number in range(len(program.steps)):
        step = program.steps[number]
        if step.kind == START:
            size = _start(program, number, batch, query, scratch)
        elif step.kind == HOP:
            size = _hop(program, number, scratch)
        elif step.kind == GATE:
            size = _gate(program, number, scratch)
        else:
            continue
        scratch.sizes[number] = _finish(program, number, size, batch.users[query] if step.others else -1, scratch)
        leaves |= scratch.sizes[number] > 0
    return leaves


@row_kernel
def _start(program: Program, number: int, batch: Batch, query: int, scratch: Scratch) -> int:
    """Weigh the user's events, newest first, and merge those of one edge."""
    step, channels, at_channels = program.steps[number], program.channels, number * SETTINGS
    nodes, values, slots, amounts = scratch.nodes, scratch.values, scratch.slots, scratch.amounts
    row = step.source * len(batch.users) + query
    decay, rate = load(channels, at_channels + DECAY, _ROW), load(channels, at_channels + RATE, _ROW)
    repeats = load(channels, at_channels + REPEATS, _ROW)
    running, moment, size = filled(1, _ROW), -1, 0
    for event in range(batch.indptr[row + 1] - 1, batch.indptr[row] - 1, -1):
        node, value = batch.nodes[event], batch.values[event]
        fresh = slots[node] == 0
        if fresh:
            slots[node], nodes[step.base + size], amounts[size] = step.base + size, node, 0
            store(values, step.base + size, filled(0, _ROW))
            size += 1
        slot = slots[node]
        if fresh or step.reading != RATINGS:
            amounts[slot - step.base] += value
        if value <= 0 and step.reading != RATINGS:  # A return only nets.
            continue
        if moment >= 0 and batch.moments[event] != moment:
            running = running * decay
        moment = batch.moments[event]
        slowed = rate * batch.ages[event] + 1
        weight = running / (slowed * slowed)
        before = load(values, slot, _ROW)
        store(values, slot, before + (weight * repeats if total(before) > 0 else weight))

    largest = _TINY
    for at in range(size):
        largest = max(largest, amounts[at])
    for at in range(size):
        slots[nodes[step.base + at]] = 0
        amount, disliked = amounts[at], False
        if step.reading == RATINGS:
            place = min(max((amount - program.scale[0]) / program.scale[1], 0), 1)
            strength, disliked = 0.2 + 0.8 * place, place < program.scale[2]
        elif step.reading == COUNTS:
            strength = np.sqrt(np.sqrt(max(amount / largest, 1e-3))) if amount > 0 else 0.0
        else:
            strength = max(amount, 0)
        base = load(channels, at_channels + STRENGTH, _ROW) * strength + load(
            channels, at_channels + ROOT, _ROW
        ) * np.sqrt(strength)
        base += load(channels, at_channels + ONE, _ROW) * np.float32(strength > 0)
        base += (
            load(channels, at_channels + DISLIKED, _ROW)
            if disliked
            else load(channels, at_channels + LIKED, _ROW) * strength
        )
        base += load(channels, at_channels + CHOSEN, _ROW) * np.float32(strength > 0 and not disliked)
        store(values, step.base + at, load(values, step.base + at, _ROW) * base)
    for which in range(CHANNELS):
        power = channels[at_channels + POPULAR, which]
        for at in range(step.base, step.base + size if power else 0):
            values[at, which] *= (1 + program.users[nodes[at]]) ** power
    return size


@row_kernel
def _hop(program: Program, number: int, scratch: Scratch) -> int:
    step, nodes, values, slots = program.steps[number], scratch.nodes, scratch.values, scratch.slots
    indptr, indices, data = program.tables
    first, size = program.steps[step.source].base, scratch.sizes[step.source]
    if step.table < 0:
        for at in range(size):
            nodes[step.base + at] = nodes[first + at]
            store(values, step.base + at, load(values, first + at, _ROW))
        return size
    squares, free = load(program.channels, number * SETTINGS + SQUARED, _ROW), np.uint32(step.base)
    for at in range(first, first + size):
        _fetch_ahead(program.tables, step.table, nodes, at, first + size)
        squared = load(values, at, _ROW) * squares
        plain = load(values, at, _ROW) - squared
        row = step.table + nodes[at]
        for edge in range(indptr[row], indptr[row + 1]):
            # Without a branch: the next free row is always made ready, and taken only by a node that is new.
            node, weight = indices[edge], data[edge]
            fresh = slots[node] == 0
            slot = free if fresh else slots[node]
            slots[node], nodes[free] = slot, node
            store(values, free, filled(0, _ROW))
            store(values, slot, load(values, slot, _ROW) + (plain + squared * weight) * weight)
            free = np.uint32(free + np.uint32(fresh))
    for at in range(step.base, np.int64(free)):
        slots[nodes[at]] = 0
    return np.int64(free) - step.base


@row_kernel
def _set_slots(program: Program, number: int, scratch: Scratch, used: bool) -> None:
    first = np.uint64(program.steps[number].base)
    for at in range(first, first + np.uint64(scratch.sizes[number])):
        scratch.slots[scratch.nodes[at]] = at if used else np.uint64(0)


@row_kernel
def _gate(program: Program, number: int, scratch: Scratch) -> int:
    step, nodes, values = program.steps[number], scratch.nodes, scratch.values
    first, size = program.steps[step.source].base, scratch.sizes[step.source]
    _set_slots(program, step.table, scratch, size > 0)
    for at in range(size):
        node = nodes[step.base + at] = nodes[first + at]
        store(values, step.base + at, load(values, first + at, _ROW) * values[scratch.slots[node], 0])
    _set_slots(program, step.table, scratch, size < 0)
    return size


@row_kernel
def _finish(program: Program, number: int, size: int, skip: int, scratch: Scratch) -> int:
    """Keep the strongest nodes, by their shares of all channels. Then normalise each, and raise it to its power."""
    step, nodes, values, keys = program.steps[number], scratch.nodes, scratch.values, scratch.keys
    first, sums = np.uint64(step.base), filled(_TINY, _ROW)
    for at in range(np.uint64(size)):
        if nodes[first + at] == skip:
            store(values, first + at, filled(0, _ROW))
        sums += load(values, first + at, _ROW)
    shares = 1 / sums
    for at in range(np.uint64(size)):
        keys[at] = key_of(total(load(values, first + at, _ROW) * shares), nodes[first + at])
    bound = max(threshold(keys, size, step.keep), 1 << 32)  # No key of 0 reaches that.

    free, sums, squares = first, filled(_TINY, _ROW), filled(_TINY, _ROW)
    for at in range(np.uint64(size)):
        row, stays = load(values, first + at, _ROW), keys[at] >= bound
        nodes[free] = nodes[first + at]
        store(values, free, row)
        row = row * np.float32(stays)
        sums += row
        squares += row * row
        free += np.uint64(stays)

    factor = filled(1, _ROW) / (sums if step.norm == 1 else root(squares) if step.norm == 2 else filled(1, _ROW))
    powers = number * SETTINGS + POWER
    once, twice = load(program.channels, powers, _ROW), load(program.channels, powers + 1, _ROW)
    thrice, fourfold = load(program.channels, powers + 2, _ROW), load(program.channels, powers + 3, _ROW)
    for at in range(first, free):
        row = load(values, at, _ROW) * factor
        store(values, at, row * (once + row * (twice + row * (thrice + row * fourfold))))
    return np.int64(free - first)


@row_kernel
def propose(program: Program, scratch: Scratch, items: np.ndarray, chances: np.ndarray) -> int:
    """Write the items not yet owned that a mixture of the paths makes likeliest, and return their number.

    Each channel of a path is scaled to add up to 1 over all items, so it is the chance that a walk ends there.
    """
    nodes, values, mixed, found, keys = scratch.nodes, scratch.values, scratch.mixed, scratch.found, scratch.keys
    indptr, indices, data = program.tables
    size = np.uint64(0)
    for number in range(len(program.steps)):
        step = program.steps[number]
        if not step.proposes:
            continue
        first = program.steps[step.source].base
        last = first + scratch.sizes[step.source]
        squares, mass = load(program.channels, number * SETTINGS + SQUARED, _ROW), filled(1e-20, _ROW)
        for at in range(first, last):
            row = step.table + nodes[at]
            mass += load(values, at, _ROW) * ((1 - squares) * program.totals[row, 0] + squares * program.totals[row, 1])
        store(scratch.masses, number, mass)
        shares = load(program.channels, number * SETTINGS + MIXTURE, _ROW) / mass
        for at in range(first, last if total(shares) > 0 else first):
            _fetch_ahead(program.tables, step.table, nodes, at, last)
            weights = load(values, at, _ROW) * shares
            plain, squared = total(weights * (1 - squares)), total(weights * squares)
            row = step.table + nodes[at]
            for edge in range(indptr[row], indptr[row + 1]):
                item, weight = indices[edge], data[edge]
                before = mixed[item]
                mixed[item] = before + (plain + squared * weight) * weight + _TINY
                found[size] = item
                size += np.uint64(before == 0)

    wanted = program.shortlist
    for item in program.popular:
        if wanted == 0:
            break
        wanted -= not scratch.marks[item] & OWNED
        found[size] = item
        size += np.uint64(mixed[item] == 0)

    count = np.uint64(0)
    for at in range(size):
        item = found[at]
        found[count], keys[count] = item, key_of(mixed[item] + program.prior[item], item)
        count += np.uint64(not scratch.marks[item] & OWNED)
        mixed[item] = 0
    bound, chosen = threshold(keys, np.int64(count), program.shortlist), 0
    for at in range(count):
        if keys[at] >= bound and chosen < program.shortlist:
            items[chosen], chances[chosen] = found[at], np.int32(keys[at] >> 32).view(np.float32)
            chosen += 1
    return chosen


@row_kernel
def measure(
    program: Program, traits: np.ndarray, scratch: Scratch, items: np.ndarray, sums: np.ndarray, inputs: np.ndarray
) -> None:
    """Write a row of `inputs` for each of `items`, whose `places` are set. `traits` are the user's."""
    count, column = np.uint64(len(items)), np.uint64(0)
    for number in range(len(program.steps)):
        step = program.steps[number]
        if not step.inputs:
            continue
        for at in range(count):
            store(sums, at, filled(0, _ROW))
        if scratch.sizes[step.source] == 0:
            pass
        elif step.kind == PUSH:
            _push(program, number, scratch, sums)
        elif step.kind == PULL:
            _pull(program, number, scratch, items, sums)
        elif step.kind == CORE:
            _core(program, number, scratch, items, sums)
        else:
            _factors(program, number, scratch, items, sums)
        for which in range(np.uint64(step.inputs)):
            for at in range(count):
                inputs[at, column] = sums[at, which]
            column += np.uint64(1)
    for which in range(np.uint64(program.traits.shape[1])):
        for at in range(count):
            inputs[at, column] = program.traits[items[at], which]
        column += np.uint64(1)
    for trait in traits:
        for at in range(count):
            inputs[at, column] = trait
        column += np.uint64(1)


@row_kernel
def _push(program: Program, number: int, scratch: Scratch, sums: np.ndarray) -> None:
    step, places, hits = program.steps[number], scratch.places, scratch.keys
    indptr, indices, data = program.tables
    squares, first = load(program.channels, number * SETTINGS + SQUARED, _ROW), program.steps[step.source].base
    for at in range(first, first + scratch.sizes[step.source]):
        squared = load(scratch.values, at, _ROW) * squares
        plain = load(scratch.values, at, _ROW) - squared
        row, count = step.table + scratch.nodes[at], np.uint64(0)
        # Few edges lead to a candidate. Listing those first saves a branch that cannot be predicted.
        for edge in range(indptr[row], indptr[row + 1]):
            hits[count] = edge
            count += np.uint64(places[indices[edge]] > 0)
        for hit in range(count):
            edge = np.uint64(hits[hit])
            place, weight = places[indices[edge]] - 1, data[edge]
            store(sums, place, load(sums, place, _ROW) + (plain + squared * weight) * weight)


@row_kernel
def _pull(program: Program, number: int, scratch: Scratch, items: np.ndarray, sums: np.ndarray) -> None:
    step, values, slots = program.steps[number], scratch.values, scratch.slots
    indptr, indices, data = program.tables
    squares = load(program.channels, number * SETTINGS + SQUARED, _ROW)
    _set_slots(program, step.source, scratch, len(items) > 0)
    for at in range(len(items)):
        _fetch_ahead(program.tables, step.table, items, at, len(items))
        row = step.table + items[at]
        plain, squared = filled(0, _ROW), filled(0, _ROW)
        for edge in range(indptr[row], indptr[row + 1]):
            term = load(values, slots[indices[edge]], _ROW) * data[edge]
            plain += term
            squared += term * data[edge]
        store(sums, at, plain * (1 - squares) + squared * squares)
    _set_slots(program, step.source, scratch, len(items) < 0)


@row_kernel
def _core(program: Program, number: int, scratch: Scratch, items: np.ndarray, sums: np.ndarray) -> None:
    step, count = program.steps[number], np.uint64(0)
    places, columns = scratch.keys, scratch.found
    for at in range(len(items)):
        places[count], columns[count] = at, program.core[items[at]]
        count += np.uint64(program.core[items[at]] >= 0)
    first = program.steps[step.source].base
    for at in range(first, first + scratch.sizes[step.source]):
        row = program.core[scratch.nodes[at]]
        if row >= 0:
            weights = load(scratch.values, at, _ROW) * program.dense_steps[step.table, row]
            table = program.dense[step.table, row]
            for hit in range(count):
                store(sums, places[hit], load(sums, places[hit], _ROW) + weights * table[columns[hit]])


@row_kernel
def _factors(program: Program, number: int, scratch: Scratch, items: np.ndarray, sums: np.ndarray) -> None:
    """Project the first channel on the eigenvectors. Each channel of the outcome uses more of them than the last."""
    step, vectors, projection = program.steps[number], program.vectors, scratch.projection
    rank, first = len(projection), program.steps[step.source].base
    for band in range(0, rank, BAND):
        store(projection, band, filled(0, _BAND))
    for at in range(first, first + scratch.sizes[step.source]):
        item = np.int64(scratch.nodes[at])
        _fetch_vector(program, scratch.nodes[min(at + _AHEAD, first + scratch.sizes[step.source] - 1)], rank)
        weight = element(load(scratch.values, at, _ROW), 0) * program.vector_steps[item, 0]
        for band in range(0, rank, BAND):
            store(projection, band, load(projection, band, _BAND) + load(vectors, item * rank + band, _BAND) * weight)
    # Four items at a time, so that no sum waits for the one before it. The last item fills any places left.
    last = len(items) - 1
    for at in range(0, len(items), 4):
        for ahead in range(at + 4, min(at + 8, len(items))):
            _fetch_vector(program, items[ahead], rank)
        places = at, min(at + 1, last), min(at + 2, last), min(at + 3, last)
        rows = items[places[0]] * rank, items[places[1]] * rank, items[places[2]] * rank, items[places[3]] * rank
        a = b = c = d = filled(0, _BAND)
        done = 0
        for which in range(step.inputs):
            wanted = int(program.channels[number * SETTINGS + RANKS, which])
            for band in range(done, wanted, BAND):
                weights = load(projection, band, _BAND)
                a += weights * load(vectors, rows[0] + band, _BAND)
                b += weights * load(vectors, rows[1] + band, _BAND)
                c += weights * load(vectors, rows[2] + band, _BAND)
                d += weights * load(vectors, rows[3] + band, _BAND)
            done = wanted
            sums[places[0], which], sums[places[1], which] = total(a), total(b)
            sums[places[2], which], sums[places[3], which] = total(c), total(d)
    for at in range(len(items)):
        store(sums, at, load(sums, at, _ROW) * program.vector_steps[items[at], 1])


@row_kernel
def _fetch_vector(program: Program, item: int, rank: int) -> None:
    for byte in range(item * rank, (item + 1) * rank, 64):
        prefetch(program.vectors, byte, _ONE)
