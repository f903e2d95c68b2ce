"""Rerun the experiments of the four papers, and write their tables and plots into reproduction.md."""

import argparse
import re
import time
from pathlib import Path

import hetgraph as hg
from benchmarks.reproduce import entropy_knn, ic_us_pmf, mfrs, tag_markov
from benchmarks.reproduce.lab import Lab
from hetgraph.base.progress import note

ROOT = Path(__file__).parents[2]
PAPERS = {"ic-us-pmf": ic_us_pmf, "mfrs": mfrs, "entropy-knn": entropy_knn, "tag-markov": tag_markov}


def with_block(page: str, name: str, text: str) -> str:
    """The page with `text` between the comments ``<!-- name -->`` and ``<!-- end -->``."""
    pattern = rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)"
    page, found = re.subn(pattern, lambda match: f"{match[1]}\n{text}\n\n{match[2]}", page, flags=re.DOTALL)
    if found != 1:
        raise hg.HetgraphError(f"The page must have one place marked <!-- {name} -->, and has {found}.")
    return page


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders hetrec2011-lastfm-2k, ml-100k, epinions and filmtrust")
    parser.add_argument("--paper", action="append", choices=PAPERS, help="only this paper; may be repeated")
    parser.add_argument("--fresh", action="store_true", help="measure again what an earlier run has kept")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of reproduction.md")
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "reproduce", help="where results are kept")
    options = parser.parse_args(arguments)
    papers = {name: PAPERS[name] for name in options.paper or PAPERS}
    page, lab = options.docs / "reproduction.md", Lab(options.data, options.results, options.docs, options.fresh)
    needed = {page, *(options.data / name for paper in papers.values() for name in paper.DATASETS)}
    if missing := sorted(str(path) for path in needed if not path.exists()):
        parser.error(f"not found: {', '.join(missing)}")
    for name, paper in papers.items():
        start = time.process_time()
        for block, text in paper.reproduce(lab).items():
            page.write_text(with_block(page.read_text("utf-8"), f"{name} {block}", text), "utf-8")
        note(f"{name}: written to {page}, after {time.process_time() - start:.0f} s of CPU.")


if __name__ == "__main__":
    main()
