"""RecTools' SASRec with a softmax over all items, made small enough for two cores.

This runs in its own environment and does not import hetgraph.
"""

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

SETTINGS = {"n_factors": 64, "n_heads": 2, "session_max_len": 12, "dropout_rate": 0.5, "lr": 0.002}
EPOCHS = 25


def next_items(users, items, times, fitted, tagged, tags, k):
    """Fit on the events that `fitted` marks, and list k new items for each user after all events.

    Item `tagged[i]` has the attribute `tags[i]`. The answer is the lists' users, items and ranks.
    """
    seed_everything(0)
    dates = pd.to_datetime(times, unit="s")
    log = pd.DataFrame({Columns.User: users, Columns.Item: items, Columns.Datetime: dates, Columns.Weight: 1})
    features = pd.DataFrame({"id": tagged, "feature": "attribute", "value": tags})
    features = features[features["id"].isin(items[fitted])]
    train = Dataset.construct(log[fitted], item_features_df=features, cat_item_features=["attribute"])
    model = SASRecModel(**SETTINGS, get_trainer_func=_trainer).fit(train)
    lists = model.recommend(np.unique(users), Dataset.construct(log), k, True, on_unsupported_targets="ignore")
    return [lists[column].to_numpy() for column in (Columns.User, Columns.Item, Columns.Rank)]


def _trainer():
    return Trainer(max_epochs=EPOCHS, logger=False, enable_checkpointing=False, enable_progress_bar=False)
