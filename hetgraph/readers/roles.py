"""The kinds of table, the roles of their columns, and the names that those usually go by."""

import re
import unicodedata
from dataclasses import dataclass

from hetgraph.graph.schema import ITEM, TAG, USER


def squeezed(title: str) -> str:
    """A column's name without case, blanks, punctuation, a unit in brackets or RecBole's ``:type``."""
    title = re.sub(r":(token|float)(_seq)?$|(?<=\w)\s*[(\[].*[)\]]$", "", unicodedata.normalize("NFKC", title).strip())
    return re.sub(r"[\W_]", "", title.casefold())


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _ids(words: str, names: bool = True) -> tuple[str, ...]:
    forms = ("{}id", "id{}", "{}", "{}ids", "{}no", "{}number", "{}code", "{}key", "{}s", "{}name")
    return tuple(form.format(word) for form in forms[: None if names else -1] for word in words.split())


_USERS = "user customer member reviewer client visitor listener reader viewer buyer player account person uid"
_ITEMS = (
    "item movie product book artist business film song track article anime game video sku asin isbn iid "
    "album bookmark recipe restaurant venue place hotel course show app content parentasin"
)
COUNTS = _words("count counts plays playcount listencount listens clicks views visits purchases quantity qty")
FRIENDS = _ids("friend")
_RATINGS = _words(
    "rating ratings stars star starrating userrating myrating bookrating ratingvalue reviewscore score "
    f"overall rate grade vote liked like preference {' '.join(COUNTS)} weight value label"
)
_TIMES = _words(
    "timestamp datetime date time ts ratedat createdat created unixreviewtime unixtime epoch reviewtime reviewdate "
    "ratingdate daterated eventtime updatedat orderdate purchasedate timestampms when since"
)
_TAGS = (*_ids("tag genre keyword category topic label"), "categories", "class", "tagvalue")
_WEIGHTS = _words("weight tagweight trust trustvalue value strength score sign rating count relevance")
_SOURCES = (*_ids("source src from truster trustor follower fromuser sourceuser fromnode start"), "user1", "usera")
_TARGETS = (
    *_ids("target dst to trustee trusted trusteduser followee followed following touser targetuser tonode end"),
    *FRIENDS,
    *_ids("contact otheruser"),
    *("user2", "userb", "trusts", "follows"),
)
_NAMES = ("name", "title", *(word + end for word in f"{_ITEMS} tag user".split() for end in ("name", "title")))


@dataclass(frozen=True)
class Role:
    """What one column is for."""

    name: str
    titles: tuple[str, ...]
    """Its usual names, squeezed, the likeliest first."""
    aliases: tuple[str, ...] = ()
    """What else ``--columns`` may call it."""


@dataclass(frozen=True)
class Kind:
    """A kind of table. Without a header, its columns stand in the order of `roles`."""

    name: str
    roles: tuple[Role, ...]
    required: int
    """How many of the roles, from the first, must have a column."""
    in_order: bool = False
    """Columns with unknown names fill the required roles in order."""


def _label_titles(label: str, names: bool = True) -> tuple[str, ...]:
    return _TAGS if label == TAG else _ids({USER: _USERS, ITEM: _ITEMS}.get(label, squeezed(label)), names)


_USER = Role("user", _label_titles(USER))
_ITEM = Role("item", (*_label_titles(ITEM), "title", "movietitle", "booktitle"))
_TIME = Role("time", _TIMES, ("date", "timestamp"))
_TAG = Role("tag", _TAGS, ("tags", "genre", "genres"))
_WEIGHT = Role("weight", _WEIGHTS)
_TRUSTER = Role("source", _SOURCES + _USER.titles, ("user", "truster"))
_TRUSTEE = Role("target", _TARGETS + _USER.titles, ("friend", "trustee"))

RATINGS = Kind("ratings", (_USER, _ITEM, Role("rating", _RATINGS, ("count",)), _TIME), 2)
TRUST = Kind("trust", (_TRUSTER, _TRUSTEE, _WEIGHT, _TIME), 2, in_order=True)
TAGS = Kind("tags", (_USER, _ITEM, _TAG, _TIME), 3)
ITEM_TAGS = Kind("item-tags", (Role("item", (*_ITEM.titles, "id")), _TAG, _WEIGHT), 2)
PAIRS = Kind("pairs", (_USER, _ITEM), 2)
IDS = Kind("ids", (Role("item", (*_ITEM.titles, "id", "candidate", "candidates")),), 1, in_order=True)


def edges_kind(edge_type: str, source: str, target: str) -> Kind:
    """The table of any other edge type."""
    start = Role("source", _SOURCES + _label_titles(source), (source.casefold(),))
    end = Role("target", _TARGETS + _label_titles(target), (target.casefold(),) if target != source else ())
    return Kind(edge_type, (start, end, _WEIGHT, _TIME), 2, in_order=True)


def nodes_kind(label: str) -> Kind:
    """A table of nodes. That of items may list their tags."""
    own = _label_titles(label, names=False)
    ids = (*(title for title in own if title.endswith("id")), "id", *own, "nodeid", "key", "code")
    names = (*_NAMES, f"{squeezed(label)}name", *own, *(("value",) if label == TAG else ()))
    roles = Role("id", ids, (label.casefold(),)), Role("name", names, ("title",))
    return Kind("items", (*roles, _TAG), 1) if label == ITEM else Kind(label, roles, 1, in_order=True)
