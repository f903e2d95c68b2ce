"""The table of `evaluate`, laid out for reading."""

import pandas as pd

from hetgraph.base.display import html_table
from hetgraph.evaluation.trial import COLD


def metric_titles(k: int) -> dict[str, str]:
    """The heading of each metric, in the order in which they are shown."""
    ranking = {"precision": "precision", "recall": "recall", "ndcg": "NDCG", "coverage": "coverage"}
    return {
        "rmse": "RMSE",
        "mae": "MAE",
        **{name: f"{title}@{k}" for name, title in ranking.items()},
        "interval_coverage": "in 90% interval",
        "prediction_coverage": "with neighbours",
    }


def accuracy_tables(results: pd.DataFrame, k: int) -> dict[str, pd.DataFrame]:
    """By title, a table for all users and one for cold users. RMSE and NDCG show their spread over folds."""
    tables = {}
    for prefix, title in ("", "All users"), ("cold_", f"Cold users (fewer than {COLD} training ratings)"):
        table = results[["model"]].copy()
        for name, heading in metric_titles(k).items():
            if prefix + name in results:
                table[heading] = results[prefix + name]
                if name in ("rmse", "ndcg") and f"{prefix}{name}_sd" in results:
                    table.insert(table.shape[1], "±", results[f"{prefix}{name}_sd"].round(4), allow_duplicates=True)
        if table.shape[1] > 1:
            tables[title] = (
                table if prefix else table.assign(**{"fit (s)": results["fit_seconds"].map("{:.2f}".format)})
            )
    return tables


def accuracy_html(results: pd.DataFrame, k: int) -> str:
    """`accuracy_tables` for Jupyter."""
    return "".join(html_table(title, table) for title, table in accuracy_tables(results, k).items())
