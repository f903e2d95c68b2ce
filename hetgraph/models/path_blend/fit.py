"""Fits path-blend: plans its paths, searches for more, learns the blend on folds, and solves on the whole graph."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import sparse

from hetgraph.base.settings import Settings
from hetgraph.features import fit_blocks
from hetgraph.graph import HeteroGraph, splits
from hetgraph.graph.schema import ENDS, ITEM, RATED, USER
from hetgraph.models.path_blend import examples, network, paths, schema
from hetgraph.models.path_blend.folds import FEWEST_QUERIES, Fold, folds
from hetgraph.models.path_blend.index import Index
from hetgraph.models.path_blend.network import Network
from hetgraph.models.path_blend.network_kernels import PADDING, Examples
from hetgraph.models.path_blend.plan import OWN, Leg, Path, Plan
from hetgraph.models.path_blend.schema import Legs
from hetgraph.models.path_blend.search import helpful_paths
from hetgraph.models.path_blend.solved import Solved, solve
from hetgraph.models.path_blend.tables import Tables, moments
from hetgraph.relations.catalog import Relations
from hetgraph.relations.ratings import rating_scale

KINDS, PLAIN, FEATURES, FOUND = 4, 12, 4, 5
"""The most kinds of event, plain paths and blocks of features that are used untested, and the most paths found."""
DISLIKE = 0.2
POPULAR_DAYS = 0, 2, 7, 30, 200
PILOT = 1500
"""The queries on which the mixture that proposes candidates is weighed."""


class PathBlendSettings(Settings):
    """The settings of `PathBlend`."""

    core: int = Field(2048, ge=1, le=20_000, description="The most popular items, which the regressions cover.")
    rank: int | None = Field(
        None, ge=1, le=2048, description="Eigenvectors. By default 32 to 512, by the graph's size."
    )
    neighbours: int = Field(200, ge=1, le=10_000, description="Similar users whose items count.")
    shortlist: int = Field(256, ge=1, le=100_000, description="New items that the paths propose for each user.")
    units: int = Field(62, ge=0, le=256, description="Hidden units of the network. With 0 the blend is linear.")
    steps: int = Field(6000, ge=0, description="The most training steps of the network.")
    validation: float = Field(0.15, gt=0, lt=1, description="The share of a user's items that a fold hides.")
    examples: int = Field(16_000, ge=1, description="The users that it learns from, over all folds.")


@dataclass(frozen=True)
class State:
    """All that a fitted path-blend's scores depend on, besides the graph."""

    plan: Plan
    solved: Solved
    network: Network
    stored: dict[str, sparse.csr_array]
    """The matrices that the plan names and the graph does not give."""


def fitted(
    graph: HeteroGraph, relations: Relations, settings: PathBlendSettings, seed: int
) -> tuple[State, np.ndarray]:
    """The state, and what each path added to the scores of held-out items."""
    random = np.random.default_rng(seed)
    rank = settings.rank or _usual_rank(*graph.matrix(RATED).shape)
    built = _relation_legs(graph, relations)
    plan, untested = _first_plan(graph, built, settings, rank)
    parts = folds(Tables(graph, plan, {}), settings.validation, settings.examples, random)
    if sum(np.count_nonzero(np.diff(fold.answers.indptr)) for fold in parts) < min(FEWEST_QUERIES, settings.examples):
        parts = []

    samples, near = [], None
    for number, fold in enumerate(parts):
        part = fold.query.graph
        tables = Tables(part, plan, _matrices(relations.replay(part), built))
        solved = solve(tables, plan, settings.core, rank, seed)
        index = Index.of(tables, plan, solved)
        if number == 0:
            near, index = solved, examples.with_mixture(index, fold, PILOT)
            most = 2 * FOUND if len(graph.edge_types) > PLAIN else FOUND
            if found := helpful_paths(index, solved, fold, untested, most, random):
                index = examples.with_mixture(Index.of(tables, _extended(index.plan, found, rank), solved), fold, PILOT)
            plan = index.plan
        samples += examples.sampled(index, fold, [seed, number])
        del index, tables, solved

    used = {leg.name for path in plan.paths for leg in path.legs}
    plan = plan.replace(blocks=[block for block in plan.blocks if block.name in used])
    blend, shares = _blend(plan, examples.joined(samples) if samples else None, _users(parts), settings, seed)
    stored = _matrices(relations, built)
    solved = solve(Tables(graph, plan, stored), plan, settings.core, rank, seed, near)
    return State(plan, solved, blend, stored), shares


def _usual_rank(users: int, items: int) -> int:
    """More eigenvectors of a small graph would be noise, and more of a large one would take gigabytes."""
    return int(np.clip(min(users // 12, items // 12, 30_000_000 // items), 32, 512))


def _relation_legs(graph: HeteroGraph, relations: Relations) -> list[Leg]:
    ends = {name: relations.recipe(name).ends(graph) for name in relations.unusual()}
    legs = [Leg(name=name, start=start, end=end, source="relation") for name, (start, end) in ends.items()]
    return [leg for leg in legs if schema.plain_path(leg, ())]


def _matrices(relations: Relations, legs: list[Leg]) -> dict[str, sparse.csr_array]:
    return {leg.name: relations[leg.name].matrix.astype(np.float32) for leg in legs if leg.name in relations.recipes}


def _first_plan(graph: HeteroGraph, built: list[Leg], settings: PathBlendSettings, rank: int) -> tuple[Plan, list[Leg]]:
    """The plan before anything is learnt, and the legs that the search may take."""
    legs = schema.edge_legs(graph)
    blocks = [*fit_blocks(graph, ITEM), *fit_blocks(graph, USER)]
    kinds = [leg for leg in legs if (leg.start, leg.end) == (USER, ITEM)]
    scale = None if graph.implicit else rating_scale(graph)
    ratings, dated = graph.edges[RATED].weight, splits.is_dated(graph)
    disliked = scale is not None and (ratings < scale[0] + DISLIKE * (scale[1] - scale[0])).any()
    plan = Plan(
        paths=(),
        item_traits=(),
        user_traits=(),
        blocks=blocks,
        kinds=kinds if len(kinds) <= KINDS else (),
        dated=dated,
        scale=scale,
        dislike=DISLIKE * disliked,
        shortlist=settings.shortlist,
        popular_days=POPULAR_DAYS if dated else (0,),
        popular_shares=(0.25, 0, 0.25, 0.5, 0) if dated else (1,),
    )
    tables = Tables(graph, plan, {})
    events = tables.choices
    plan = plan.replace(repeats=bool(dated and len(events.nodes) > 1.005 * tables.edges(OWN).nnz))
    baskets = (events.orders >= 0).any() or (dated and len(events.nodes) > 1.5 * moments(events).max(initial=0))
    own = [*paths.own_paths(plan, rank, settings.neighbours, bool(baskets))]
    own += [path for leg in plan.kinds for path in paths.kind_paths(plan, leg, schema.is_against(leg))]

    plain = [path for leg in legs if leg not in plan.kinds and (path := schema.plain_path(leg, legs))]
    features = [schema.feature_leg(block) for block in blocks]
    of_items = [leg for leg in features if leg.start == ITEM][:FEATURES]
    untested = [leg for leg in features if leg not in of_items]
    if len(plain) > PLAIN:
        plain = [path for path in plain if all(leg.name in ENDS for leg in path)]
    plain += [path for leg in of_items + built if (path := schema.plain_path(leg, legs))]
    plan = _extended(plan.replace(paths=own), plain, rank)
    return plan, legs + untested + [leg.reversed() for leg in untested]


def _extended(plan: Plan, routes: list[Legs], rank: int) -> Plan:
    """The plan with the paths along more routes, and the traits that go with them."""
    more: list[Path] = []
    for legs in routes:
        side = {leg.name: None for leg in legs if leg.name != RATED}
        plain = schema.plain_path(legs[legs[0] == OWN], legs) == legs
        name = next(iter(side)) if plain else schema.meta_path(legs) or " / ".join(leg.name for leg in legs)
        more += paths.meta_paths(plan, name, legs, rank)
    plan = plan.replace(paths=[*plan.paths, *more])
    of_items, of_users = paths.traits(plan)
    return plan.replace(item_traits=of_items, user_traits=of_users)


def _users(parts: list[Fold]) -> int:
    """How many different users the folds ask about."""
    return len({user for fold in parts for user in fold.query.users.tolist()})


def _blend(
    plan: Plan, learnt: Examples | None, users: int, settings: PathBlendSettings, seed: int
) -> tuple[Network, np.ndarray]:
    count = plan.path_inputs
    guess, against = np.zeros(count), np.zeros(count, bool)
    for path, columns in zip(plan.paths, plan.columns(), strict=True):
        guess[columns], against[columns] = (-0.5 if path.against else 0.15) / path.inputs, path.against
    traits = np.eye(1, plan.width - count)[0] * 0.3  # The first is the item's popularity.
    weights = np.concatenate([guess / 2, guess, traits])
    scales, shares = np.full(count, 5.0), guess
    roots = 2 if plan.dated else 1  # Sums that fade with time spread over more orders of magnitude.
    if learnt is not None and len(learnt.targets):
        inputs = learnt.inputs[:-PADDING].reshape(-1, plan.width)
        some = abs(inputs[:: len(inputs) // 100_000 + 1, :count])
        found = np.count_nonzero(some, axis=0)
        # A channel that reached nothing is switched off, since nothing can be learnt about it.
        scales = np.where(against & (found == 0), 5, found / (some.sum(axis=0, dtype=np.float64) + 1e-20))
        masks = np.concatenate([against, against, traits < 0])
        blend = network.trained(
            network.linear(scales, weights, roots), learnt, masks, settings.units, settings.steps, users, seed
        )
        answers = np.flatnonzero(learnt.targets)
        answers = answers[:: len(answers) // 5000 + 1]
        best = learnt.best[np.searchsorted(learnt.indptr, answers, "right") - 1]
        shares = blend.path_shares(blend.features(inputs[answers], best)).mean(axis=0)
    else:
        blend = network.linear(scales, weights, roots)
    return blend, np.array([shares[columns].sum() for columns in plan.columns()])
