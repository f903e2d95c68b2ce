"""What all benchmarks share: the peers' environment, clocks, and the datasets."""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numba

import hetgraph as hg
from benchmarks.peers.exchange import pack, unpack

PEERS = Path(__file__).parent / "peers"
THREADS = numba.config.NUMBA_NUM_THREADS
FOLDERS = {
    "FilmTrust": "filmtrust",
    "ML-100K": "ml-100k",
    "ml-latest-small": "ml-latest-small",
    "Epinions": "epinions",
    "Yelp": "hin-yelp",
    "Last.fm": "hetrec2011-lastfm-2k",
    "ML-1M": "ml-1m-pairs",
}
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": str(THREADS), "NUMBA_NUM_THREADS": str(THREADS)}

Row = dict[str, Any]


@dataclass
class Bench:
    """Where the public datasets and the peers' environment are."""

    data: Path
    peers: Path
    requirements: str = "requirements.txt"

    def graph(self, name: str) -> hg.HeteroGraph:
        """A dataset."""
        return hg.read(self.data / FOLDERS[name])

    @cached_property
    def python(self) -> Path:
        """The peers' interpreter, with the peers installed."""
        python = self.peers / "bin" / "python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", self.peers], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", PEERS / self.requirements], check=True)
        return python

    def peer(self, module: str, function: str, *arguments: Any) -> tuple[Any, float]:
        """A peer's answer and seconds."""
        with tempfile.TemporaryDirectory() as scratch:
            call = Path(scratch) / "call.json"
            call.write_text(json.dumps([module, function, pack(arguments, call.parent)]))
            process([self.python, PEERS / "exchange.py", call])
            return tuple(unpack(json.loads(call.read_text())))


def best(work: Callable[[], Any], repeats: int = 5) -> tuple[Any, float]:
    """The answer of a first, untimed call, and the best time of some more."""
    return work(), min(timeit.repeat(work, number=1, repeat=repeats))


def process(command: list[Any], **environment: str) -> tuple[str, float, float]:
    """Run a program, and give its output, its seconds and its peak memory in GB."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as notes:
        # Started from a small process, since a child's peak counts its parent's memory at the fork.
        watch = (
            "import os,sys,subprocess as s; r=os.wait4(s.Popen(sys.argv[1:]).pid,0); print('\\n',r[1],r[2].ru_maxrss)"
        )
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-S", "-c", watch, *map(str, command)],
            stdout=output,
            stderr=notes,
            env=ENVIRONMENT | environment,
            check=True,
        )
        seconds = time.perf_counter() - start
        output.seek(0)
        text, status, peak = output.read().rsplit(" ", 2)
        if int(status):
            notes.seek(0)
            raise RuntimeError(f"{command} failed:\n{notes.read()}")
    return text, seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9


def hetgraph(*words: Any, **environment: str) -> tuple[str, float, float]:
    """`process` for a hetgraph command."""
    return process([sys.executable, "-m", "hetgraph", *words], **environment)


def versus(work: str, peer: str, peer_seconds: float, seconds: float, **more: Any) -> Row:
    """A row of a comparison."""
    return {
        "work": work,
        "peer": peer,
        "peer (s)": peer_seconds,
        "hetgraph (s)": seconds,
        "ratio": peer_seconds / seconds,
        **more,
    }
