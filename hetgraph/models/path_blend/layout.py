"""Lays a plan out on a graph, in the flat arrays that the kernels read. It follows from the present graph."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hetgraph.graph.schema import ITEM
from hetgraph.models.path_blend import kernels
from hetgraph.models.path_blend.kernels import SETTINGS, Program
from hetgraph.models.path_blend.plan import CHANNELS, OWN, Leg, Plan, Step
from hetgraph.models.path_blend.rows import row_totals
from hetgraph.models.path_blend.solved import Solved
from hetgraph.models.path_blend.tables import Tables
from hetgraph.models.path_blend.traits import item_traits, popular_now

Steps = tuple[Step, ...]
KINDS = "start", "hop", "gate", "push", "pull", "core", "factors"
BASES = {
    "liked": kernels.LIKED,
    "disliked": kernels.DISLIKED,
    "strength": kernels.STRENGTH,
    "root": kernels.ROOT,
    "one": kernels.ONE,
    "chosen": kernels.CHOSEN,
}


@dataclass(frozen=True)
class Layout:
    """All that takes a pass over the graph."""

    program: Program
    links: list[sparse.csr_array]
    """Every user's edges, for each of the plan's origins that is not read event by event."""
    popularity: np.ndarray
    """What is popular now."""
    fallback: np.ndarray
    """Each item's score without paths."""
    usual_traits: np.ndarray
    """The mean traits of the items that were chosen."""
    now: np.ndarray
    capacity: int
    """The most nodes that all steps can come to."""
    widest: int
    """The most that one can."""


class Numbering:
    """Numbers the steps of a plan. Paths that begin alike share those steps, and their last steps come after all."""

    def __init__(self, plan: Plan) -> None:
        self.numbers: dict[Steps, int] = {}
        for path in plan.paths:
            self._add(path.steps[:-1])
        self.sequences = [*self.numbers, *(path.steps for path in plan.paths)]
        self.ends = len(self.numbers) + np.arange(len(plan.paths))
        self.origins = list(dict.fromkeys([OWN, *(steps[0].leg for steps in self.sequences)]))
        """The legs by which paths leave the user."""
        self.eventful = [leg for leg in self.origins if leg == OWN or leg in plan.kinds]

    def _add(self, steps: Steps) -> None:
        if steps and steps not in self.numbers:
            self._add(steps[:-1])
            self._add(steps[-1].gate)
            self.numbers[steps] = len(self.numbers)


def lay_out(tables: Tables, plan: Plan, solved: Solved) -> Layout:
    """Build the plan's tables and traits on the graph of `tables`."""
    numbering, count = Numbering(plan), tables.size(ITEM)
    recipes = list(dict.fromkeys(steps[-1].table for steps in numbering.sequences if steps[-1].table))
    rows = tables.stacked(recipes)
    first_rows = dict(zip(recipes, np.cumsum([0, *(tables[recipe].shape[0] for recipe in recipes)]), strict=False))
    totals = np.empty((len(rows.indptr) - 1, 2), np.float32)
    row_totals(rows, totals)

    steps, widths = np.zeros(len(numbering.sequences), kernels.STEP), np.zeros(len(numbering.sequences), np.int64)
    for number, (*before, step) in enumerate(numbering.sequences):
        record = steps[number]
        record["kind"], record["keep"] = KINDS.index(step.kind), step.keep or 2**31
        record["norm"], record["others"] = step.norm, step.others
        if step.kind == "start":
            record["source"], record["reading"] = numbering.origins.index(step.leg), _reading(step.leg, plan)
            widths[number] = tables.size(step.leg.end)
            continue
        record["source"] = source = numbering.numbers[tuple(before)]
        if step.table:
            record["table"] = first_rows[step.table]
        elif step.kind == "core":
            record["table"] = list(solved.dense).index(step.array)
        else:
            record["table"] = numbering.numbers.get(step.gate, -1)
        if step.kind in ("hop", "gate"):
            widths[number] = tables[step.table].shape[1] if step.table else widths[source]
    # A step's nodes lie together, with one spare row. Row 0 belongs to none.
    steps["base"] = np.cumsum(widths + 1) - widths
    for number, path in zip(numbering.ends, plan.paths, strict=True):
        steps[number]["inputs"], steps[number]["proposes"] = path.inputs, bool(path.mixture)

    core, size = np.full(count, -1, np.int32), len(solved.core)
    core[solved.core[solved.core >= 0]] = np.flatnonzero(solved.core >= 0)
    vectors, dense, unset = solved.vectors, solved.dense.values(), np.empty(0)
    low, high = plan.scale or (0, 1)
    program = Program(
        steps=steps,
        tables=rows,
        totals=totals,
        core=core,
        dense=np.array([table.codes for table in dense], np.int8).reshape(len(dense), size, size),
        dense_steps=np.array([table.steps for table in dense], np.float32).reshape(len(dense), size),
        vectors=vectors.codes.ravel(),
        vector_steps=np.column_stack([vectors.steps, vectors.steps * solved.leaving]),
        traits=item_traits(tables, plan, solved),
        users=tables.popularity.astype(np.float32),
        scale=np.array([low, high - low, plan.dislike] if high > low else [low - 1, 1, 0], np.float64),
        shortlist=plan.shortlist,
        channels=unset,
        prior=unset,
        popular=unset,
    )
    shares = (tables.popularity + 1e-9) / (tables.popularity.sum() + 1e-9 * max(count, 1))
    layout = Layout(
        program=program,
        links=[tables.edges(leg).astype(np.float32) for leg in numbering.origins if leg not in numbering.eventful],
        usual_traits=np.einsum("i,ij->j", shares, program.traits),
        now=np.array([tables.now if plan.dated else np.nan]),
        capacity=int((widths + 1).sum()) + 1,
        widest=int(max(widths.max(initial=0), count)),
        popularity=unset,
        fallback=unset,
    )
    return weighed(layout, tables, plan)


def weighed(layout: Layout, tables: Tables, plan: Plan) -> Layout:
    """The layout with the plan's weights for the mixture that proposes candidates, and for what is popular now."""
    numbering = Numbering(plan)
    channels = np.array([_channels(steps[-1]) for steps in numbering.sequences])
    for number, path in zip(numbering.ends, plan.paths, strict=True):
        channels[number, kernels.MIXTURE, : len(path.mixture)] = path.mixture
    popularity = popular_now(tables, plan)
    prior = (popularity + 0.5) * plan.popular_weight / (popularity.sum() + 0.5 * len(popularity))
    program = layout.program._replace(
        channels=channels.reshape(-1, CHANNELS),
        prior=prior.astype(np.float32),
        popular=np.argsort(-prior, kind="stable").astype(np.uint32),
    )
    return replace(layout, program=program, popularity=popularity, fallback=plan.popular_slope * np.log1p(popularity))


def _reading(leg: Leg, plan: Plan) -> int:
    if leg == OWN:
        return kernels.RATINGS if plan.scale else kernels.COUNTS
    return kernels.COUNTS if leg in plan.kinds else kernels.WEIGHTS


def _channels(step: Step) -> np.ndarray:
    """A step's settings for each channel."""
    settings = np.zeros((SETTINGS, CHANNELS), np.float32)
    settings[kernels.SQUARED, list(step.squared)] = 1
    settings[kernels.RANKS, : len(step.ranks)] = step.ranks
    powers = np.array(step.powers + (1,) * (CHANNELS - len(step.powers)))
    settings[kernels.POWER + powers - 1, np.arange(CHANNELS)] = 1
    for channel, weighting in enumerate(step.weightings):
        # 1 / (1 + rate * age)² is a half at the age of `days`.
        settings[kernels.RATE, channel] = (2**0.5 - 1) / weighting.days if weighting.days else 0
        settings[kernels.DECAY, channel], settings[kernels.REPEATS, channel] = weighting.decay, weighting.repeats
        settings[kernels.POPULAR, channel], settings[BASES[weighting.base], channel] = weighting.popular, 1
    return settings
