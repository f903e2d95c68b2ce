"""What a fitted path-blend follows, as data. It is saved with the weights, so no later default can change its meaning.

A `Path` starts from some of the user's edges, goes through `Table`s, and ends at items. It carries up to eight
*channels* at the price of one: different weightings of the user's history, or powers of a similarity. Each channel's
sum at an item is an input of the network.
"""

from typing import Literal

from hetgraph.base.settings import Settings
from hetgraph.features import Block
from hetgraph.graph import Hop
from hetgraph.graph.schema import ITEM, RATED, USER

CHANNELS = 8


class Leg(Settings):
    """One hop along an edge type, a built relation, or from nodes to the terms of a block of features."""

    name: str
    start: str
    end: str
    forward: bool = True
    source: Literal["edges", "relation", "feature"] = "edges"

    def reversed(self) -> "Leg":
        """The same hop, taken back."""
        return self.replace(start=self.end, end=self.start, forward=not self.forward)

    @property
    def hop(self) -> Hop:
        """The same, as meta-paths and explanations take it."""
        return Hop(self.name, self.forward, self.start, self.end)


OWN = Leg(name=RATED, start=USER, end=ITEM)


class Weighting(Settings):
    """How much each of a user's edges counts in one channel."""

    base: Literal["liked", "chosen", "disliked", "strength", "root", "one"] = "liked"
    """`liked` is an edge's strength, and `chosen` is 1, but both are 0 for a dislike. `root` is the strength's."""
    decay: float = 1
    """The factor for each later moment at which the user did something. With 0 only the last counts."""
    days: float = 0
    """The age at which an event counts half. With 0 it does not fade."""
    repeats: bool = False
    """Whether every event of an edge counts, or only the latest."""
    popular: float = 0
    """An item is multiplied by this power of 1 more than its number of users."""


class Table(Settings):
    """The recipe of a sparse matrix. Its steps apply in the order of the fields."""

    kind: Literal["edges", "together", "baskets", "follows", "terms follow", "identity", "stored"] = "edges"
    leg: Leg = OWN
    """The edges. For `together`, a kind of event that counts besides RATED. For `stored`, the array and its ends."""
    decay: float = 1
    window: int = 0
    """`follows` counts this many later events, or earlier ones if it is negative, fading by `decay`.

    For `together` and `baskets`, `decay` is the power of a list's length by which its entries are divided.
    """
    shrink: float = 0
    """Added to the denominator of a cosine."""
    nearest: int = 0
    """The largest counts or cosines that a row keeps."""
    unweighted: bool = False
    rows: float = 0
    columns: float = 0
    """Entries are divided by these powers of the degrees of their row and their column."""
    idf: bool = False
    norm: Literal[0, 1, 2] = 0
    transposed: bool = False
    popular: float = 0
    """Entries are multiplied by this power of the popularity of the item that they lead to."""
    keep: int = 0
    """The entries that a hub keeps."""
    final: Literal[0, 1] = 0
    """The norm of the rows in the end."""


class Step(Settings):
    """One move of a path.

    `start` takes the user's edges along `leg`, `hop` multiplies by `table`, and `gate` by the outcome of other steps.
    Then the `keep` strongest nodes are kept, the channels normalised, and raised to `powers`.

    The other kinds end a path. `push` goes through a table of nodes by items, and `pull` through one of items by
    nodes, which is cheaper for hubs. `core` goes through a dense table among popular items, and `factors` projects on
    eigenvectors, with a channel for each of `ranks`.
    """

    kind: Literal["start", "hop", "gate", "push", "pull", "core", "factors"]
    leg: Leg = OWN
    weightings: tuple[Weighting, ...] = ()
    table: Table | None = None
    squared: tuple[int, ...] = ()
    """The channels that take the squares of the table's entries."""
    gate: tuple["Step", ...] = ()
    others: bool = False
    """The nodes are users, and the asking user is left out."""
    keep: int = 0
    norm: Literal[0, 1, 2] = 0
    powers: tuple[Literal[1, 2, 3, 4], ...] = ()
    array: str = ""
    ranks: tuple[int, ...] = ()


class Path(Settings):
    """Steps from a user to items."""

    name: str
    """What it counts towards in ``importance``."""
    reason: Literal["items", "after", "basket", "people", "direct", "legs", "terms follow", "circle", "disliked"]
    """How it is put in words."""
    legs: tuple[Leg, ...]
    """The edges that it walks."""
    steps: tuple[Step, ...]
    inputs: int
    """The channels that the network sees. A path with none only proposes candidates."""
    mixture: tuple[float, ...] = ()
    """Each channel's weight in the choice of candidates."""
    against: bool = False
    """It can only lower a score."""

    @property
    def by_content(self) -> bool:
        """Whether it reaches items by what they are, and so also those that nobody has chosen."""
        return self.reason in ("legs", "terms follow") and self.legs[-1].start != USER


class Trait(Settings):
    """An input that describes the item alone (see `traits`), or the user alone (see `index`)."""

    kind: str
    leg: Leg = OWN
    days: float = 0
    table: Table | None = None


class Plan(Settings):
    """All inputs of the network, in order: each path's channels, then the item's traits, then the user's."""

    paths: tuple[Path, ...]
    item_traits: tuple[Trait, ...]
    user_traits: tuple[Trait, ...]
    blocks: tuple[Block, ...] = ()
    kinds: tuple[Leg, ...] = ()
    """The edge types from users to items that are read event by event, as RATED is."""
    dated: bool = False
    repeats: bool = False
    """Whether users choose items again."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest rating, or None for counts."""
    dislike: float = 0
    """A rating that lies below this share of the scale is a dislike."""
    shortlist: int = 0
    """The unseen items that the mixture of paths proposes. With 0 every item is scored."""
    popular_days: tuple[float, ...] = (0,)
    popular_shares: tuple[float, ...] = (1,)
    """What is popular now: a mixture of counts that fade at these half-lives."""
    popular_weight: float = 0.05
    """Its weight in the choice of candidates."""
    popular_slope: float = 1
    """Without paths an item scores this times ``log(1 + popularity)``."""
    pathless: Literal["user", "item"] = "user"
    """Whether that score serves only a user whom no path leaves, or any item that none reaches."""

    @property
    def path_inputs(self) -> int:
        """The number of inputs that come from paths."""
        return sum(path.inputs for path in self.paths)

    @property
    def width(self) -> int:
        """The number of all inputs."""
        return self.path_inputs + len(self.item_traits) + len(self.user_traits)

    def columns(self) -> list[slice]:
        """Where each path's channels stand among the inputs."""
        spans, start = [], 0
        for path in self.paths:
            spans.append(slice(start, start + path.inputs))
            start += path.inputs
        return spans

    @property
    def has_content(self) -> bool:
        """Whether any path reaches items that nobody has chosen."""
        return any(path.by_content for path in self.paths)

    def needs_events(self) -> list[bool]:
        """Which inputs are 0 for an item without events."""
        of_paths = [not path.by_content for path in self.paths for _ in range(path.inputs)]
        of_items = [trait.kind not in ("number", "described") for trait in self.item_traits]
        return of_paths + of_items + [False] * len(self.user_traits)

    @property
    def has_links(self) -> bool:
        """Whether any path leaves users by something other than their events."""
        return any(path.legs[0] not in (OWN, *self.kinds) for path in self.paths)

    def needs_history(self) -> list[bool]:
        """Which inputs are 0 for a user without events."""
        eventful = OWN, *self.kinds
        of_paths = [
            path.legs[0] in eventful or any(step.gate for step in path.steps)
            for path in self.paths
            for _ in range(path.inputs)
        ]
        return of_paths + [False] * len(self.item_traits) + [trait.leg in eventful for trait in self.user_traits]
