"""The inputs that describe an item alone. All that come from its events are 0 for an item without any."""

import numpy as np

from hetgraph.graph.schema import ITEM
from hetgraph.models.path_blend.plan import OWN, Plan, Trait
from hetgraph.models.path_blend.solved import Solved
from hetgraph.models.path_blend.tables import DAY, Tables, moments
from hetgraph.numeric.matrices import degrees
from hetgraph.runtime.parallel import thread_map


def popular_now(tables: Tables, plan: Plan) -> np.ndarray:
    """Each item's popularity at the plan's half-lives, mixed, on the scale of a number of users."""
    mixed = np.zeros(tables.size(ITEM))
    for days, share in zip(plan.popular_days, plan.popular_shares, strict=True):
        counts = tables.faded_counts(OWN, days)
        mixed += counts * (share * tables.popularity.sum() / (counts.sum() or 1))
    return mixed


def item_traits(tables: Tables, plan: Plan, solved: Solved) -> np.ndarray:
    """Items by traits."""
    traits = np.empty((tables.size(ITEM), len(plan.item_traits)), np.float32)

    def fill(column: int) -> None:
        trait = plan.item_traits[column]
        traits[:, column] = _spectrum(tables, solved) if trait.kind == "spectrum" else _item_trait(tables, trait)

    list(thread_map(fill, range(traits.shape[1])))
    return traits


def _spectrum(tables: Tables, solved: Solved) -> np.ndarray:
    """The length of an item's row of the eigenvectors is how much of it they cover."""
    codes, steps = solved.vectors.codes, solved.vectors.steps
    return 4 * np.sqrt(np.sqrt(np.einsum("ij,ij->i", codes, codes, dtype="f4") * (tables.popularity + 2)) * steps)


def _item_trait(tables: Tables, trait: Trait) -> np.ndarray:
    chosen, users, count = tables.interactions, tables.popularity, tables.size(ITEM)
    match trait.kind:
        case "popularity":
            return np.log1p(tables.faded_counts(trait.leg, trait.days)) / 1.5
        case "rarity":
            return np.where(users > 0, 4 / (users + 1), 0)
        case "liked":
            excess = chosen.data - (chosen.data.mean() if chosen.nnz else 0)
            return 10 * np.bincount(chosen.indices, excess, count) / (users + 3)
        case "audience":  # How active its users are.
            activity = np.repeat(np.log1p(degrees(chosen)), degrees(chosen))
            return np.bincount(chosen.indices, activity - (activity.mean() if chosen.nnz else 0), count) / (users + 1)
        case "hub":  # How near it is to the items that count it among their nearest.
            assert trait.table
            near = tables[trait.table]
            return np.log1p(near.T @ np.ones(count, np.float32))
        case "crowding":  # How near its own nearest items are.
            assert trait.table
            return np.log1p(tables[trait.table].sum(axis=1))
        case "age":
            ages = np.zeros(count)
            np.fmax.at(ages, tables.choices.nodes, (tables.now - tables.choices.times) / DAY)
            return np.log1p(ages) / 2
        case "repeated":
            return 2 * np.log((np.bincount(tables.choices.nodes, minlength=count) + 3).clip(users + 3) / (users + 3))
        case "early":  # Whether users choose it early or late in their history.
            events = tables.choices
            moment = moments(events)
            place = np.log1p(moment - moment[events.indptr[events.rows]])
            return np.bincount(events.nodes, place - (place.mean() if len(place) else 0), count) / (users + 2)
        case "number":
            weights = tables.edges(trait.leg)
            quantile = np.linspace(-1, 1, weights.shape[1])
            return (weights @ quantile) / (weights.sum(axis=1) + 1e-9)
        case "described":  # How many attributes it has.
            return np.log1p(degrees(tables.edges(trait.leg))) / 1.5
    raise ValueError(f"unknown trait {trait.kind!r}")
