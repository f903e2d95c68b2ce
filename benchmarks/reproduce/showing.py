"""Results as Markdown tables and as plots."""

import math
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.reproduce.lab import PRESETS, Results
from hetgraph.report.canvas import FAINT, colour, legend, name_axes

HIGHER_IS_BETTER = ("ndcg", "recall", "precision")
NEGLIGIBLE = 0.001
LEAST_RANGE = 0.01
"""The least that a y axis spans, so that noise does not look like an effect."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def cell(results: Results, preset: str, label: str, *metrics: str) -> str:
    """Such as "0.912 / 0.718", or nothing for what was not measured."""
    row = results[preset]["metrics"].get(label, {})
    return " / ".join(f"{row[metric]:.3f}" for metric in metrics if not math.isnan(row.get(metric, math.nan)))


def verdict(difference: float, low: float, high: float, metric: str) -> str:
    """Whether a claim of an improvement holds, by the paired 95% interval."""
    better, worse = (low > 0, high < 0) if metric in HIGHER_IS_BETTER else (high < 0, low > 0)
    word = "holds" if better else "**the reverse**" if worse else "**not shown**"
    word = word if abs(difference) >= NEGLIGIBLE else "**no effect**"
    return f"{word}: {difference:+.4f} ± {(high - low) / 2:.4f}".replace("-", "−")


def claims(rows: Iterable[tuple[str, str, Results, tuple[str, str], str]]) -> str:
    """A table from rows of a claim, its data, the results, the label that should beat another, and the metric."""
    return table(
        ["Claim", "Data", *PRESETS.values()],
        (
            [
                claim,
                data,
                *(verdict(*results[preset]["differences"]["|".join(pair)][metric], metric) for preset in PRESETS),
            ]
            for claim, data, results, pair, metric in rows
        ),
    )


def curves(
    axes: Axes, values: Sequence[float], lines: Mapping[str, Sequence[float]], *titles: str, named: bool = False
) -> None:
    """A line for each name, over evenly spaced `values`. `titles` are those of the panel, of x and of y."""
    drawn = [axes.plot(line, "o-", color=colour(at), markersize=3.5)[0] for at, line in enumerate(lines.values())]
    axes.set_xticks(range(len(values)), [f"{value:g}".replace("0.", ".") for value in values])
    low, high = axes.get_ylim()
    margin = max(0, LEAST_RANGE - (high - low)) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y", color=FAINT)
    name_axes(axes, *titles)
    if named:
        legend(axes, drawn, list(lines), loc="upper center", ncols=3, handlelength=0.8, columnspacing=0.8)
        axes.set_ylim(top=high + margin + (high - low + 2 * margin) / 6)


def picture(figure: Figure, docs: Path, name: str, description: str) -> str:
    """Save a small PNG, and give the Markdown that shows it."""
    (docs / "images").mkdir(exist_ok=True)
    figure.savefig(buffer := BytesIO(), format="png", dpi=90)
    small = Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(docs / "images" / f"reproduction-{name}.png", optimize=True)
    return f"![{description}](images/reproduction-{name}.png)"
