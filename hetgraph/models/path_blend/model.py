"""path-blend: typed, timed paths from a user to an item, blended by a small network. The default model for ranking."""

from typing import Any, ClassVar

import numpy as np

from hetgraph import features
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, TAGGED, USER
from hetgraph.models.inductive import InductiveModel
from hetgraph.models.path_blend import schema
from hetgraph.models.path_blend.fit import PathBlendSettings, State, fitted
from hetgraph.models.path_blend.format_1 import migrated
from hetgraph.models.path_blend.paths import WORDS
from hetgraph.models.path_blend.scorer import PathBlendScorer
from hetgraph.models.path_blend.solved import serial_blas
from hetgraph.relations.catalog import Relations

LEAST_IMPORTANCE = 0.03
"""Where users' own tags matter less than this, a new user's tags stand for popular items that carry them."""


class PathBlend(InductiveModel):
    """Ranks by a learnt blend of the paths from a user to an item: through any edge type, in time, and by content.

    A mixture of random walks proposes a shortlist, and a small network scores each item from the paths' sums. Both are
    learnt on parts cut from the training data. It answers from the present graph, so new events and new items count
    without another fit.

    Attributes
    ----------
    facts : dict
        ``importance`` has each input's share of what paths added to the scores of held-out items. ``paths`` has for
        each of these inputs its ``words`` and, if it can be built as a relation, its ``metapath``.

    References
    ----------
    Steck (2019). Embarrassingly Shallow Autoencoders for Sparse Data.

    Sundararajan, Taly and Yan (2017). Axiomatic Attribution for Deep Networks.

    Examples
    --------
    >>> log = pd.DataFrame({"user": ["ann", "ann", "bob", "cy"], "item": ["tea", "jam", "tea", "oil"]})
    >>> hg.PathBlend().fit(hg.from_frames(log)).recommend("bob", k=1)["item"].tolist()
    ['jam']
    """

    task = "ranking"
    settings: PathBlendSettings
    settings_class = PathBlendSettings
    search: ClassVar = {"rank": [64, 256, 512], "neighbours": [100, 200, 400], "core": [2048, 4096]}
    state_class = State
    state_version = 2
    reads_present_graph = True

    def learn(self, graph: HeteroGraph, relations: Relations) -> None:
        with serial_blas():
            self.state, added = fitted(graph, relations, self.settings, self.seed)
        names = np.array([path.name for path in self.state.plan.paths])
        totals = {name: max(float(added[names == name].sum()), 0) for name in names.tolist()}
        whole = sum(totals.values()) or 1
        self.facts["importance"] = {
            name: totals[name] / whole for name in sorted(totals, key=lambda name: -totals[name])
        }
        self._describe(self.state)

    def build_scorer(self, graph: HeteroGraph) -> PathBlendScorer:
        return PathBlendScorer(self, graph)

    def fingerprint(self, graph: HeteroGraph) -> str:
        return super().fingerprint(graph) + (
            features.fingerprint(graph, (ITEM, USER)) if self.state.plan.blocks else ""
        )

    def reads_user_tags(self) -> bool:
        return self.facts["importance"].get(TAGGED, 0) >= LEAST_IMPORTANCE

    def migrate(self, state: Any, version: int) -> State:
        with serial_blas():
            state = migrated(self.graph, state, self.facts.pop("steps"), self.settings.neighbours)
        self._describe(state)
        return state

    def _describe(self, state: State) -> None:
        legs = {path.name: path.legs for path in reversed(state.plan.paths)}
        self.facts["paths"] = {
            name: {
                "words": WORDS.get(name) or schema.in_words(legs[name], self.graph),
                "metapath": None if name in WORDS else schema.meta_path(legs[name]),
            }
            for name in self.facts["importance"]
        }
