"""Runs a function over blocks of work on threads.

Blocks are cut by the size of the work and never by the number of threads, so results do not depend on the machine.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba
import numpy as np

T = TypeVar("T")
R = TypeVar("R")

_threads = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use this many threads inside the block. The default is one per core, or ``NUMBA_NUM_THREADS``."""
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


def blocks(work: np.ndarray, size: float) -> list[slice]:
    """Cut rows into consecutive blocks of about `size` work each."""
    if not len(work):
        return []
    starts = np.flatnonzero(np.diff((np.cumsum(work) - work) // size, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(work)])]


def thread_map(function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """Yield ``function(task)`` in order. A call from within a task stays on that task's thread."""
    if _threads.get() == 1 or len(tasks) < 2:
        return map(function, tasks)
    return _pool(_threads.get()).map(function, tasks)


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "hetgraph", initializer=lambda: _threads.set(1))
