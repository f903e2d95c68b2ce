"""Spreads independent tasks over a Dask cluster when one is in use, and over threads otherwise."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from hetgraph.base.context import holding
from hetgraph.base.errors import HetgraphError, require
from hetgraph.base.progress import note, progress, quiet
from hetgraph.runtime.parallel import allowed_work, thread_map, threads, work_limit

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

POLL_SECONDS = 1.0
WORKER_WAIT_SECONDS = 10.0
"""How long a cluster that has lost all of its workers is given to bring one back."""
MOST_RESTARTS = 3
"""How often in a row the workers may all be lost without finishing a task."""

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def cluster(scheduler: Any) -> Iterator[None]:
    """Inside the block, run relation rows, folds, tuning trials and batch recommendation on Dask.

    The results are those of one machine. If a worker dies, its tasks run again on the others, or on one that replaces
    it. If none is left, this machine finishes the work.

    Parameters
    ----------
    scheduler : distributed.Client, str or None
        A client, a scheduler's address, or None for this machine.

    Examples
    --------
    >>> with hg.cluster(None):
    ...     peers = hg.pathsim(hg.read("sample"), "U-I-U")
    """
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                client = require("distributed", "dask").Client(scheduler, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                if isinstance(error, HetgraphError):
                    raise
                raise HetgraphError(f"No Dask scheduler answers at {scheduler}.") from error
            scheduler = stack.enter_context(client)
        if scheduler is not None and not scheduler.nthreads():
            raise HetgraphError("The Dask scheduler has no workers.")
        stack.enter_context(holding(_client, scheduler))
        yield


def spread(function: Callable[[S, T], R], shared: S, tasks: Sequence[T], description: str) -> list[R]:
    """``[function(shared, task) for task in tasks]``, with a progress bar. Each worker receives `shared` once."""
    return list(spreading(function, shared, tasks, description))


def spreading(function: Callable[[S, T], R], shared: S, tasks: Sequence[T], description: str) -> Iterator[R]:
    """`spread`, which yields each result as soon as it is its turn."""
    client = _client.get()
    with progress(description, len(tasks)) as advance:
        if client is not None and len(tasks) > 1:
            finished = _on_dask(client, function, shared, tasks)
        else:
            finished = thread_map(partial(function, shared), tasks)
        for result in finished:
            yield result
            advance(1)


class _Parcel:
    """Keeps Dask from looking inside a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _on_dask(client: Any, function: Callable[[S, T], R], shared: S, tasks: Sequence[T]) -> Iterator[R]:
    """The results in order. Dask cannot restore what it was sent once all who held it are dead, so send it again."""
    done, restarts = 0, 0
    while done < len(tasks) and restarts < MOST_RESTARTS and _has_workers(client):
        restarts += 1
        for result in _until_lost(client, function, shared, tasks[done:]):
            done, restarts = done + 1, 0
            yield result
    if done < len(tasks):
        note("The Dask cluster has lost its workers, so this machine finishes the work.")
        yield from thread_map(partial(function, shared), tasks[done:])


def _has_workers(client: Any) -> bool:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except OSError:  # No worker came in time, or the scheduler is gone too.
        return False
    return True


def _until_lost(client: Any, function: Callable[[S, T], R], shared: S, tasks: Sequence[T]) -> Iterator[R]:
    """The first results, up to where no worker is left that can go on."""
    distributed = require("distributed", "dask")
    # Every worker holds a copy, so that tasks can run again elsewhere when one dies.
    parcel = client.scatter(_Parcel((function, shared, allowed_work.get())), broadcast=True, hash=False)
    pending = deque(client.map(_run, [_Parcel(task) for task in tasks], parcel=parcel, pure=False))
    try:
        while pending:
            try:
                result = pending[0].result(timeout=POLL_SECONDS)
            except TimeoutError:
                if pending[0].status == "error":  # The task itself raised it.
                    raise
                if parcel.status != "finished":
                    return
            else:
                pending.popleft()
                yield result
    except CancelledError:
        return
    except distributed.KilledWorker as error:
        raise HetgraphError("One task has killed several Dask workers in turn. They may lack the memory.") from error
    finally:
        client.cancel([parcel, *pending])


def _run(task: _Parcel, parcel: _Parcel) -> Any:
    function, shared, limit = parcel.value
    with threads(1), quiet(), work_limit(limit):
        return function(shared, task.value)
