"""One call for each picture. Each returns a Matplotlib figure that shows itself in Jupyter and has ``savefig``."""

from hetgraph.report.explanation_plot import explanation
from hetgraph.report.graph_plots import degrees, neighbourhood, schema
from hetgraph.report.relation_plots import similarity, subnet_overlap
from hetgraph.report.result_plots import comparison, importance, learning_curve

__all__ = [
    "comparison",
    "degrees",
    "explanation",
    "importance",
    "learning_curve",
    "neighbourhood",
    "schema",
    "similarity",
    "subnet_overlap",
]
