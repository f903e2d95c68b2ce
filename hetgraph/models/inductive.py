"""Models that can serve a user whom they were not fitted on."""

from typing import Any

import pandas as pd

from hetgraph.models.base import Model


class InductiveModel(Model):
    """A subclass implements `new_user`."""

    def new_user(self, ratings: Any = None, friends: Any = None, tags: Any = None) -> Any:
        """A user placed without refitting, with a method ``recommend``."""
        raise NotImplementedError

    def recommend_new(
        self,
        ratings: Any = None,
        friends: Any = None,
        tags: Any = None,
        k: int = 10,
        *,
        candidates: Any = None,
        tag: str | None = None,
    ) -> pd.DataFrame:
        """The best k items for a `new_user`."""
        return self.new_user(ratings, friends, tags).recommend(k, candidates=candidates, tag=tag)
