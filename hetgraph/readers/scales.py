"""Decides whether a column holds ratings or counts, and refuses one that could be misread."""

import numpy as np
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import RATED
from hetgraph.readers.options import Sources
from hetgraph.readers.roles import COUNTS, squeezed
from hetgraph.readers.rows import Rows
from hetgraph.readers.values import read_numbers


def is_implicit(rows: Rows, ratings: np.ndarray | None, options: Sources, earlier: HeteroGraph | None) -> bool:
    """Whether the rows are counts or clicks. `earlier` is a graph whose ratings these will join."""
    name = rows.table.name
    if options.implicit:
        return True
    if ratings is None:
        _check_no_rating_is_missed(rows, options)
        note(f"{name} has no rating column, so each row counts as one click (implicit data).")
        return True
    if options.scale or (earlier and earlier.scale):
        return False
    if squeezed(rows.title("rating")) in COUNTS:
        note(f"The column {rows.title('rating')!r} of {name} is read as counts. If it holds ratings, give --scale.")
        return True
    low, high = ratings.min(), ratings.max()
    if earlier and not earlier.implicit:
        known = earlier.edges[RATED].weight
        if known.min() <= low and high <= known.max():
            return False
        ratings = np.append(ratings, known)
    elif low == high == 1:
        note(f"Every rating in {name} is 1, so each row counts as one click (implicit data).")
        return True
    if _look_like_counts(ratings):
        if earlier and earlier.implicit:
            return True
        raise HetgraphError(
            f"The ratings of {name} look like counts: half are {np.median(ratings):g} or less, and the largest is "
            f"{high:g} ({rows.where(int(ratings[: len(rows.table)].argmax()))}). Give --implicit for counts, or "
            f"--scale for ratings, like --scale 1-5.{swap_hint(rows, ratings)}"
        )
    above = ratings[ratings > low]
    if low in (0, -1) and len(above) and above.min() >= 1 and 3 <= above.max() <= 10:
        top = 5 if above.max() <= 5 else 10
        raise HetgraphError(
            f"{rows.where(int(ratings.argmin()))}: a rating of {low:g} below a scale that starts at 1 often means "
            f"'not rated' ({len(ratings) - len(above):,} in all). Give --unrated {low:g} to leave them out, "
            f"or --scale={low:g}-{top} if they are ratings."
        )
    return False


def swap_hint(rows: Rows, ratings: np.ndarray) -> str:
    """A sentence, if a column of ids looks more like stars than the ratings do."""
    if len(levels := np.unique(ratings[:5000])) > 10:
        for role in "item", "user":
            distinct = read_numbers(pc.unique(rows[role]))[0] if len(pc.unique(rows[role][:5000])) <= 10 else levels
            if 2 < len(distinct) <= 10 and distinct.min() >= 0 and distinct.max() <= 10 < levels.max():
                return f" The {role} and rating columns look swapped: --columns says which is which."
    return ""


def _look_like_counts(values: np.ndarray) -> bool:
    """Ratings stay within 100 and fill their scale. Counts pile up at the bottom and trail off."""
    low, middle, high = np.percentile(values, [0, 50, 100])
    if high > 10:
        return bool(high > 100 or middle - low < (high - low) / 4)
    return bool(len(values) >= 50 and low == 1 and high > 2 and np.mean(values == 1) > 0.5)


def _check_no_rating_is_missed(rows: Rows, options: Sources) -> None:
    name = rows.table.name
    for title, column in rows.others().items() if "rating" not in rows.left_out else ():
        is_id = squeezed(title).endswith(("id", "index", "unnamed0"))
        if not is_id and np.isfinite(read_numbers(column[:100])[0]).mean() > 0.5:
            raise HetgraphError(
                f"{name} has no column with a usual name for ratings, and {title!r} holds numbers. "
                f"Give --columns 'rating={title}', or --implicit to count each row as one click."
            )
    if options.scale or options.unrated is not None:
        raise HetgraphError(
            f"{name} has no rating column for --scale or --unrated. Name it with --columns rating=NAME."
        )
