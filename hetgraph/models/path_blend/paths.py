"""The paths and traits that path-blend uses on any graph, and the steps that follow a meta-path."""

from collections.abc import Iterator

from hetgraph.graph.schema import USER
from hetgraph.models.path_blend.kernels import BAND
from hetgraph.models.path_blend.plan import CHANNELS, OWN, Leg, Path, Plan, Step, Table, Trait, Weighting
from hetgraph.models.path_blend.solved import EASE, NEXT

ALL, LAST = Weighting(), Weighting(decay=0)
CHOSEN, RARE, COMMON = Weighting(base="chosen"), Weighting(popular=-0.5), Weighting(popular=0.5)
LAST_FEW, LAST_TEN, LATELY = Weighting(decay=0.6), Weighting(decay=0.9), Weighting(days=30, repeats=True)

LONGEST = 200
"""The items of a user's history, and of a neighbour's, that a path follows."""
WIDEST = 500
"""The edges of a hub that a path follows."""

TOGETHER = Table(kind="together", decay=0.15, shrink=10.0, nearest=60)
LIKED = Table(keep=LONGEST, rows=0.25)
USERS_OF = Table(columns=0.25, norm=2, transposed=True, keep=WIDEST)
ITSELF = Step(kind="push", table=Table(kind="identity"))
EVERYWHERE = (OWN, OWN.reversed(), OWN)
WORDS = {
    "similar items": "items that go with yours",
    "random walk": "items of people who chose what you chose",
    "similar users": "items of the people most like you",
    "spectral": "broad patterns of taste",
    EASE: "how popular items depend on each other",
    "dislikes": "items that go with those you rated low",
    "bought together": "items that are chosen together",
    "what follows": "what people choose next",
    "repeats": "what you chose before",
}
"""The inputs that every graph may have, in words."""


def start(*weightings: Weighting, leg: Leg = OWN, keep: int = LONGEST, norm: int = 2) -> Step:
    """The first step of a path."""
    return Step(kind="start", leg=leg, weightings=weightings, keep=keep, norm=norm)


def profiles(plan: Plan) -> tuple[Weighting, ...]:
    """The usual ways to weigh a history."""
    return (ALL, LAST, LAST_FEW, LAST_TEN) if plan.dated else (ALL,)


def _path(
    name: str, reason: str, *steps: Step, channels: int = 0, legs: tuple[Leg, ...] = EVERYWHERE, proposes: bool = True
) -> Path:
    channels = channels or len(steps[0].weightings)
    mixture = (0.1,) * channels if proposes and steps[-1].kind == "push" else ()
    return Path(name=name, reason=reason, legs=legs, steps=steps, inputs=channels, mixture=mixture)


def alike_users(plan: Plan) -> tuple[Step, Step]:
    """From the user's items to all who share any.

    The channels are the cosine to the powers 1, 2 and 4, and its form with squared entries to the powers 1 and 2. With
    times, three more start from the latest items.
    """
    recent = (LAST_FEW, LAST_FEW, LAST) if plan.dated else ()
    users = Step(kind="hop", table=USERS_OF, squared=(3, 4), others=True, powers=(1, 2, 4, 1, 2, 1, 3, 1))
    return start(*[ALL] * 5, *recent, keep=100), users


def own_paths(plan: Plan, rank: int, neighbours: int, has_baskets: bool) -> Iterator[Path]:
    """The paths that run through interactions alone."""
    usual = (*profiles(plan), LATELY) if plan.dated else profiles(plan)
    # Some weightings come again, for the squared cosines.
    plain, again = ((*usual, RARE), (ALL, LAST)) if plan.dated else ((ALL, RARE, COMMON),) * 2
    doubled, squared = start(*plain, *again), tuple(range(len(plain), len(plain) + len(again)))
    onward = Step(kind="push", table=TOGETHER.replace(norm=1), squared=squared)
    back = onward.replace(table=TOGETHER.replace(norm=1, transposed=True, keep=WIDEST))
    yield _path("similar items", "items", doubled, onward)
    yield _path("similar items", "items", doubled, back)
    yield _path("similar items", "items", doubled, onward.replace(kind="hop", keep=50), onward)

    everyone = Step(kind="pull", table=Table(rows=0.25, transposed=True, keep=WIDEST))
    yield _path("similar users", "people", *alike_users(plan), everyone)
    evenly = Table(unweighted=True, rows=1, transposed=True, keep=WIDEST, final=1)
    likeliest = Step(kind="hop", table=evenly, others=True, keep=neighbours, powers=(1, 2))
    theirs = Step(kind="push", table=Table(unweighted=True, keep=LONGEST))
    yield _path("random walk", "people", start(CHOSEN, CHOSEN, norm=1), likeliest, theirs)

    ranks = _ranks(rank)
    for weighting in (ALL, LAST_FEW) if plan.dated else (ALL,):
        yield _path(
            "spectral", "items", start(weighting, keep=0), Step(kind="factors", ranks=ranks), channels=len(ranks)
        )
    yield _path(EASE, "items", start(*usual, keep=0), Step(kind="core", array=EASE))

    if plan.dislike:
        dislikes = start(Weighting(base="disliked"), norm=0), Step(kind="push", table=onward.table)
        yield _path("dislikes", "disliked", *dislikes, proposes=False).replace(against=True)
    if has_baskets:
        baskets = Step(kind="push", table=TOGETHER.replace(kind="baskets"))
        yield _path("bought together", "basket", start(*usual[:3] if plan.dated else usual), baskets)
    if plan.dated:
        yield from _ordered_paths()
    if plan.repeats:
        counts = [Weighting(base="one", days=days, repeats=True) for days in (0, 2, 10, 45)]
        last_orders, last_time = Weighting(base="one", decay=0.6, repeats=True), Weighting(base="one", days=20)
        own = start(ALL, *counts, LAST, last_orders, last_time, keep=0, norm=0)
        yield _path("repeats", "direct", own, ITSELF, legs=(OWN,), proposes=False)


def _ranks(rank: int) -> tuple[int, ...]:
    """16, 32, 64 and so on, and at last `rank` in whole bands."""
    whole = -(-rank // BAND) * BAND
    return (*(BAND << power for power in range(CHANNELS - 1) if BAND << power < whole), whole)


def _ordered_paths() -> Iterator[Path]:
    recent = start(LAST, LAST_FEW, LAST_TEN, ALL, keep=100, norm=1)
    near = Table(kind="follows", decay=0.4, window=4, shrink=3.0, nearest=100)
    far = near.replace(decay=0.9, window=30)
    for table in near, far, near.replace(window=-4), far.replace(window=-30):
        yield _path("what follows", "after" if table.window > 0 else "items", recent, Step(kind="push", table=table))
    yield _path("what follows", "after", recent, Step(kind="hop", table=near, keep=50), Step(kind="push", table=near))
    yield _path("what follows", "after", recent, Step(kind="core", array=NEXT))


def kind_paths(plan: Plan, leg: Leg, against: bool) -> Iterator[Path]:
    """The paths that leave by another kind of event, such as a view."""
    weightings = (ALL, LAST_FEW, Weighting(days=1, repeats=True), LATELY) if plan.dated else (ALL,)
    itself = start(*weightings, leg=leg, keep=0, norm=0), ITSELF
    yield _path(leg.name, "direct", *itself, legs=(leg,), proposes=not against).replace(against=against)
    together = Step(kind="push", table=TOGETHER.replace(leg=leg))
    yield _path(
        leg.name, "items", start(*weightings, leg=leg), together, legs=(leg, leg.reversed(), leg), proposes=not against
    ).replace(against=against)


def meta_paths(plan: Plan, name: str, legs: tuple[Leg, ...], rank: int) -> Iterator[Path]:
    """The paths along some legs. The first is the plainest, and is the one that the search tests."""
    weightings = profiles(plan) if legs[0] == OWN else (ALL,)
    if len(legs) == 1:
        yield _path(name, "direct", start(*weightings, leg=legs[0], keep=0, norm=0), ITSELF, legs=legs)
        return
    steps = [start(*weightings, leg=legs[0], norm=1 if legs[0] == OWN else 2)]
    for leg in legs[1:-1]:
        table = Table(leg=leg, rows=0.5, keep=WIDEST) if leg.end == USER else _unit_rows(leg).replace(keep=LONGEST)
        steps.append(Step(kind="hop", table=table, others=leg.end == USER, keep=LONGEST, norm=2))
    if legs[-1].start == USER:
        yield from _from_people(plan, name, legs, steps, rank)
    else:
        yield from _from_attributes(plan, name, legs, steps)


def _unit_rows(leg: Leg) -> Table:
    """A leg's rows with length 1, in which rare nodes count more. Features are weighted so already."""
    return Table(leg=leg, idf=leg.source != "feature", norm=2)


def _from_people(plan: Plan, name: str, legs: tuple[Leg, ...], steps: list[Step], rank: int) -> Iterator[Path]:
    theirs = Step(kind="push", table=LIKED.replace(leg=legs[-1]))
    yield _path(name, "people" if legs[-1] == OWN else "legs", *steps, theirs, legs=legs)
    if len(legs) == 2 and legs[-1] == OWN:
        # Friends once more, weighted by how alike they are, and the projection of their items.
        yield _path(name, "people", *steps, Step(kind="gate", gate=alike_users(plan)), theirs, legs=legs)
        items = Step(kind="hop", table=LIKED, keep=LONGEST, norm=2)
        yield _path(name, "circle", *steps, items, Step(kind="factors", ranks=_ranks(rank)[-1:]), legs=legs)


def _from_attributes(plan: Plan, name: str, legs: tuple[Leg, ...], steps: list[Step]) -> Iterator[Path]:
    of_item = _unit_rows(legs[-1].reversed())
    cosine = Step(kind="pull", table=of_item.replace(keep=LONGEST))
    yield _path(name, "legs", *steps, cosine, legs=legs)

    # Only a path that pushes can propose candidates, and it must be narrow to be cheap.
    strongest = Step(kind="hop", keep=20, powers=(2,) * len(steps[0].weightings))
    holders = Step(kind="push", table=of_item.replace(transposed=True, popular=0.25, keep=LONGEST))
    yield _path(name, "legs", *steps, strongest, holders, legs=legs)

    if plan.dated and legs == (OWN, legs[1], legs[1].reversed()):
        follows = Table(kind="terms follow", leg=legs[1], decay=0.5, window=4, nearest=50, norm=1)
        yield _path(name, "terms follow", *steps, Step(kind="hop", table=follows, keep=100, norm=2), cosine, legs=legs)


def traits(plan: Plan) -> tuple[list[Trait], list[Trait]]:
    """Those of items, and those of users."""
    of_items = [Trait(kind=kind) for kind in ("popularity", "rarity", "liked", "audience", "spectrum")]
    of_items += [Trait(kind=kind, table=TOGETHER) for kind in ("hub", "crowding")]
    of_users = [Trait(kind="edges"), Trait(kind="mainstream")]
    if plan.dated:
        of_items += [Trait(kind="popularity", days=days) for days in plan.popular_days if days]
        of_items += [Trait(kind="age"), Trait(kind="early")]
        of_users += [Trait(kind="pause"), Trait(kind="paused"), Trait(kind="moments")]
    if plan.repeats:
        of_items.append(Trait(kind="repeated"))
    for leg in plan.kinds:
        of_items += [Trait(kind="popularity", leg=leg, days=days) for days in ((0, 7) if plan.dated else (0,))]
    starts = dict.fromkeys(path.legs[0] for path in plan.paths if path.legs[0] != OWN)
    of_users += [Trait(kind="edges", leg=leg) for leg in {leg.name: leg for leg in starts}.values()]
    numbers = {block.name for block in plan.blocks if block.kind == "number"}
    for leg in dict.fromkeys(path.legs[-1].reversed() for path in plan.paths if path.by_content):
        of_items.append(Trait(kind="number" if leg.name in numbers else "described", leg=leg))
    return of_items, of_users
