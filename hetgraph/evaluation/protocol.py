"""How data is held out, and what is measured on it."""

from typing import Literal

from pydantic import Field

from hetgraph.base.errors import HetgraphError
from hetgraph.base.settings import Settings
from hetgraph.graph import HeteroGraph, splits


class Protocol(Settings):
    """The options of `evaluate`."""

    split: Literal["k-fold", "hold-out", "per-user", "time"] = "k-fold"
    folds: int | None = Field(None, ge=1, description="Folds (5), or repeats of a random hold-out (1).")
    test_size: float = Field(0.2, gt=0, lt=1, description="The share held out, except by k-fold.")
    unused: float = Field(0.0, ge=0, lt=1, description="A further share that per-user sets aside, as in 8:1:1.")
    k: int = Field(10, ge=1, description="The length of the ranked lists.")
    ranking: bool | None = Field(None, description="Whether rating models are ranked too. By default, if it is cheap.")
    ranked_users: int | None = Field(None, ge=1, description="Rank for a random sample of this many users.")
    seed: int = Field(0, ge=0)

    def splits(self, graph: HeteroGraph) -> list[splits.Split]:
        """The splits of a graph."""
        if self.unused and self.split != "per-user":
            raise HetgraphError("Only the per-user split sets a share aside.")
        if self.split == "k-fold":
            if "test_size" in self.model_fields_set:
                raise HetgraphError("A test size needs the split hold-out, per-user or time; k-fold takes folds.")
            return splits.k_fold(graph, self.folds or 5, self.seed)
        if self.split == "time":
            if (self.folds or 1) > 1:
                raise HetgraphError("A split by time has one fold.")
            return [splits.by_time(graph, self.test_size)]
        seeds = range(self.seed, self.seed + (self.folds or 1))
        if self.split == "hold-out":
            return [splits.hold_out(graph, self.test_size, seed) for seed in seeds]
        return [splits.per_user(graph, self.test_size, seed, self.unused) for seed in seeds]
