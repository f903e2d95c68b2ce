"""How much work is allowed, and running it in blocks on threads.

Blocks are cut by the size of the work and never by the number of threads, so results do not depend on the machine.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np

from hetgraph.base.context import holding
from hetgraph.base.spelling import either

T = TypeVar("T")
R = TypeVar("R")

MAX_WORK = 1e11

allowed_work = ContextVar("allowed_work", default=MAX_WORK)
_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use this many threads inside the block. No result depends on it.

    Parameters
    ----------
    count : int
        Outside such a block there is one for each core, or ``NUMBA_NUM_THREADS``.

    Examples
    --------
    >>> with hg.threads(1):
    ...     peers = hg.pathsim(hg.read("sample"), "U-I-U")
    """
    with holding(_threads, count):
        yield


@contextmanager
def work_limit(edges: float) -> Iterator[None]:
    """Inside the block, refuse only those relations that would follow more than this many edges.

    Parameters
    ----------
    edges : float
        The work is estimated from degrees, before any of it is done. Outside such a block the limit is 1e11.

    Examples
    --------
    >>> with hg.work_limit(1e12):
    ...     peers = hg.pathsim(hg.read("sample"), "U-I-U")
    """
    with holding(allowed_work, edges):
        yield


def work_limit_option() -> str:
    """How the reader of a message raises the limit."""
    return either(python="hetgraph.work_limit", shell="--max-work")


def blocks(work: np.ndarray, size: float) -> list[slice]:
    """Cut rows into consecutive blocks of about `size` work each."""
    if not len(work):
        return []
    starts = np.flatnonzero(np.diff((np.cumsum(work) - work) // size, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(work)])]


def thread_map(function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """Yield ``function(task)`` in order. A call from within a task stays on that task's thread."""
    if _threads.get() <= 1 or len(tasks) < 2:
        return map(function, tasks)
    context = copy_context()
    context.run(_threads.set, 1)
    return _pool(_threads.get(), os.getpid()).map(lambda task: context.copy().run(function, task), tasks)


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """The results of two jobs that run at once, each on one thread."""
    jobs: list[Callable[[], Any]] = [first, second]
    one, other = thread_map(lambda job: job(), jobs)
    return one, other


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so it gets a pool of its own."""
    return ThreadPoolExecutor(count, "hetgraph")
