"""Times hetgraph beside its peers, and writes the tables and the plot of docs/performance.md, and the README's figures.

    python -m benchmarks DATA [SECTION ...]

DATA is a folder of the public datasets, named as in `harness.FOLDERS`. Run it on a machine that is otherwise idle.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import hetgraph as hg
from benchmarks import commands, kernels, large_log, models, neo4j_peers, records, serving, shapes
from benchmarks.harness import Bench, Row, versus
from docs import generate

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"


def neo4j(bench: Bench) -> Iterator[Row]:
    """Loading, reading and PathSim on one server."""
    return (versus(**row) for row in neo4j_peers.run(bench.data))


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (
        models.accuracy,
        models.against_myfm,
        models.ranking,
        records.records,
        records.shops,
        records.against_als,
        records.against_sasrec,
        kernels.relations,
        kernels.top_items,
        models.fitting,
        neo4j,
        commands.commands,
        commands.commands_on_neo4j,
        commands.unchanged_neo4j,
        commands.calls,
        commands.cold_start,
        shapes.shapes,
        large_log.large_log,
        serving.serving,
        serving.serving_soak,
    )
}


def markdown(rows: list[Row]) -> str:
    """A table, with times and ratios to three digits and errors to four decimals."""

    def text(column: str, value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "**no**"
        if isinstance(value, float):
            return (
                f"{value:.1f}×"
                if column == "ratio"
                else f"{float(f'{value:.3g}'):g}"
                if "(s)" in column
                else f"{value:.4f}"
            )
        return "" if value is None else str(value)

    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([text(column, row.get(column)) for column in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(page: str) -> None:
    """Draw every ratio that the page gives."""
    found = pd.DataFrame(
        re.findall(r"(?m)^\| ([^|]+) \| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+)× ", page), columns=["work", "peer", "ratio"]
    )
    figure = Figure(figsize=(9, 0.6 + 0.24 * len(found)), layout="constrained")
    axes = figure.subplots()
    labels = found["work"].str.replace("`", "") + "  vs  " + found["peer"]
    bars = axes.barh(labels, found["ratio"].astype(float) - 1, left=1, color="#2b6cb0")
    axes.bar_label(bars, found["ratio"] + "×", padding=3, fontsize=8)
    axes.set(xscale="log", xlabel="times as fast as the peer", ylim=(len(found) - 0.4, -0.6))
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "images" / "speed.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--peers", type=Path, default=ROOT / "build" / "peers", help="the peers' virtual environment")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section: {', '.join(unknown)}")
    bench = Bench(options.data.resolve(), options.peers)
    for name in options.sections or SECTIONS:
        with hg.quiet():
            table = markdown(list(SECTIONS[name](bench)))
        print(table, flush=True)
        before, marker, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
        PAGE.write_text(before + marker + table + rest[rest.index("<!-- end -->") :])
    plot(PAGE.read_text())
    generate.main()


main()
