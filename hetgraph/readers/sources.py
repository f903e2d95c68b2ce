"""A dataset's folder, or `sample`, to a graph."""

from pathlib import Path
from typing import Any

import pandas as pd

from hetgraph.base.errors import HetgraphError
from hetgraph.graph import GraphBuilder, HeteroGraph
from hetgraph.readers.synthetic import sample_network


def read(source: str | Path) -> HeteroGraph:
    """Read `sample` or a dataset's folder."""
    if source == "sample":
        return sample_network()
    folder, b = Path(source), GraphBuilder()

    def table(name: str, sep: str = "\t", skip: int = 0, **options: Any) -> pd.DataFrame:
        options = {"encoding": "latin-1", "quoting": 3, "keep_default_na": False} | options
        return pd.read_csv(folder / name, sep=sep, header=None, skiprows=skip, **options)

    def rated(t: pd.DataFrame) -> None:
        b.add_edges("RATED", "User", "Item", t[0], t[1], weight=t.get(2), time=t.get(3))

    def trust(t: pd.DataFrame) -> None:
        b.add_edges("TRUSTS", "User", "User", t[0], t[1])

    def has(name: str) -> bool:
        return (folder / name).exists()

    if has("user_artists.dat"):
        b.implicit, b.dataset = True, "lastfm"
        rated(table("user_artists.dat", skip=1))
        trust(table("user_friends.dat", skip=1))
        t = table("user_taggedartists.dat", skip=1)
        time = (pd.to_datetime({"year": t[5], "month": t[4], "day": t[3]}) - pd.Timestamp(0)).dt.total_seconds()
        b.add_edges("TAGGED", "User", "Tag", t[0], t[2], item=t[1], time=time.where(time > 1e9))
        for label, t in ("Item", table("artists.dat", skip=1, encoding="utf-8")), ("Tag", table("tags.dat", skip=1)):
            b.add_nodes(label, t[0], {"name": t[1]})
    elif has("ratings_data.txt") or has("ratings.txt"):
        b.dataset, suffix = ("epinions", "_data") if has("ratings_data.txt") else ("filmtrust", "")
        rated(table(f"ratings{suffix}.txt", r"\s+"))
        trust(table(f"trust{suffix}.txt", r"\s+"))
    elif has("u.data"):
        b.dataset = "ml-100k"
        rated(table("u.data"))
        t = table("u.item", "|")
        b.add_nodes("Item", t[0], {"name": t[1]})
        rows, columns = t.iloc[:, 6:].to_numpy().nonzero()
        b.add_edges("HAS_TAG", "Item", "Tag", t[0][rows], table("u.genre", "|")[0][columns + 1])
        t = table("u.user", "|")
        b.add_edges("HAS_AGE", "User", "Age", t[0], t[1] // 10 * 10)
        b.add_edges("HAS_GENDER", "User", "Gender", t[0], t[2])
        b.add_edges("HAS_OCCUPATION", "User", "Occupation", t[0], t[3])
    elif has("ratings.csv"):
        b.dataset = "ml-latest-small"
        rated(table("ratings.csv", ",", 1))
        t = table("tags.csv", ",", 1, quoting=0, encoding="utf-8")
        b.add_edges("TAGGED", "User", "Tag", t[0], t[2], item=t[1], time=t[3])
        t = table("movies.csv", ",", 1, quoting=0, encoding="utf-8")
        b.add_nodes("Item", t[0], {"name": t[1]})
        genres = t[2][t[2] != "(no genres listed)"].str.split("|").explode()
        b.add_edges("HAS_TAG", "Item", "Tag", t[0][genres.index], genres)
    elif has("user_business.dat"):
        b.dataset = "yelp"
        rated(table("user_business.dat"))
        trust(table("user_user.dat"))
        for name, start, end, file in (
            ("IN_CATEGORY", "Item", "Category", "business_category.dat"),
            ("IN_CITY", "Item", "City", "business_city.dat"),
            ("HAS_COMPLIMENT", "User", "Compliment", "user_compliment.dat"),
        ):
            t = table(file)
            b.add_edges(name, start, end, t[0], t[1])
    elif has("pairs.tsv"):
        b.implicit = True
        rated(table("pairs.tsv"))
    else:
        raise HetgraphError(f"{source} is not a dataset that hetgraph knows.")
    return b.build()
