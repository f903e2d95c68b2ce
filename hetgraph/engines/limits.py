"""Refuses a meta-path whose work, estimated from degrees, is out of all proportion."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from scipy import sparse

from hetgraph.base.errors import HetgraphError
from hetgraph.graph import HeteroGraph, MetaPath
from hetgraph.numeric.matrices import degrees
from hetgraph.numeric.walks import row_work

MAX_WORK = 1e11

_limit = ContextVar("limit", default=MAX_WORK)


@contextmanager
def work_limit(steps: float) -> Iterator[None]:
    """Inside the block, allow meta-paths that follow up to this many edges."""
    token = _limit.set(steps)
    try:
        yield
    finally:
        _limit.reset(token)


def check_work(graph: HeteroGraph, path: MetaPath, hops: Sequence[sparse.csr_array] | None = None) -> None:
    """Raise if computing the path for all nodes would pass the limit. `hops` are its matrices, if not the graph's."""
    if len(graph.nodes[path.start]) * sum(graph.matrix(hop.edge_type).nnz for hop in path.hops) <= _limit.get():
        return
    hops = hops or [hop.matrix(graph) for hop in path.hops]
    if (work := row_work(hops).sum()) <= _limit.get():
        return
    hubs = []
    for hop, entering, leaving in zip(path.hops, hops, hops[1:], strict=False):
        crossings = np.bincount(entering.indices, minlength=entering.shape[1]) * degrees(leaving).astype(float)
        hubs.append((crossings.max(), hop.end, crossings.argmax(), degrees(leaving)[crossings.argmax()]))
    culprit = ""
    if hubs:
        _, label, row, degree = max(hubs)
        culprit = f" Its largest hub is the {label} {graph.nodes[label].name_of([row])[0]!r}, with {degree:,} edges."
    raise HetgraphError(
        f"{path} would follow about {work:.1e} edges, past the limit of {_limit.get():.1e}.{culprit} "
        "Remove the hub, shorten the path, or raise the limit with --max-work (in Python, hetgraph.work_limit)."
    )
