"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from hetgraph.base.progress import note

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile on first call, keep the machine code on disk, and release the GIL while it runs."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function))


def row_kernel(function: F) -> F:
    """A `kernel` that only kernels call, and that allocates nothing, so it need not count references to arrays."""
    return kernel(function, _nrt=False)


def vector_kernel(function: F) -> F:
    """A `kernel` that may reorder sums and fuse multiplications, so that its loops use SIMD."""
    return kernel(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not yet in the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("hetgraph."):
            self.said = True
            note("Compiling kernels for this machine. They are kept, so later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
