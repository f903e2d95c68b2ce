"""A row of float32 as one SIMD value inside a kernel.

Numba's loops over 16 numbers spend more time on checks than on arithmetic. A `Vector` is an LLVM vector instead,
which becomes whatever registers the machine has. It supports ``+ - * /`` with its own kind and with numbers. Kernels
learn the width from the length of a tuple, so each width is compiled once. Bounds are checked only under
``NUMBA_BOUNDSCHECK=1``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16 if "+avx512f" in codegen.get_host_cpu_features() else 8
"""The float32 numbers in one register."""

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_RELAXED = ("contract", "nsz")
_CACHE_LINE = 64

# Callers do not pass the first argument, so the decorated functions must not keep their signatures.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line, so that loading a row touches as few lines as it can."""
    spare = np.zeros(rows * width + _CACHE_LINE // 4, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // 4
    return spare[start : start + rows * width].reshape(rows, width)


class Vector(types.Type):
    """The Numba type of `count` float32 numbers."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Vector({count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.count))


def _repeat(builder: Any, number: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, count), None)
    one = builder.insert_element(empty, number, _INDEX(0))
    return builder.shuffle_vector(one, empty, ir.Constant(ir.VectorType(_INDEX, count), None))


def _widen(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, Vector):
        return value
    return _repeat(builder, context.cast(builder, value, kind, types.float32), count)


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """Where a row of a contiguous matrix starts, or an element of a flat array."""
    array, index = signature.args[:2]
    fields = context.make_array(array)(context, builder, values[0])
    offset = context.cast(builder, values[1], index, types.intp)
    if array.ndim == 2:
        offset = builder.mul(offset, offset.type(count))
    if context.enable_boundscheck:
        for end in offset, builder.add(offset, offset.type(count - 1)):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [offset]), ir.VectorType(_FLOAT, count).as_pointer())


def _holds_rows(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """Row `index` of a matrix, or the run that starts there in a flat array. `width` is a tuple of that length.

    The array holds float32, or int8, which is converted.
    """
    of_bytes = array.dtype == types.int8 and array.layout == "C"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, width.count)
        if not of_bytes:
            return builder.load(address, align=4)
        address = builder.bitcast(address, ir.VectorType(ir.IntType(8), width.count).as_pointer())
        return builder.sitofp(builder.load(address, align=1), ir.VectorType(_FLOAT, width.count))

    return (Vector(width.count)(array, index, width), build) if of_bytes or _holds_rows(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, row: Any) -> Any:
    """Write what `load` reads."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, row.count), align=4)

    return (types.void(array, index, row), build) if _holds_rows(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """Bring what `load` would read into the cache, while other work goes on. A flat array may hold any type."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = builder.bitcast(_address(context, builder, signature, values, width.count), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, every_level, as_data = _INDEX(0), _INDEX(3), _INDEX(1)
        for offset in range(0, array.dtype.bitwidth // 8 * width.count, _CACHE_LINE):
            builder.call(fetch, [builder.gep(row, [_INDEX(offset)]), for_reading, every_level, as_data])

    return (types.void(array, index, width), build) if array.layout == "C" else None


@intrinsic
def filled(typing: Any, number: Any, width: Any) -> Any:
    """A vector of one number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], number, width.count)

    return Vector(width.count)(number, width), build


@intrinsic
def element(typing: Any, row: Any, index: Any) -> Any:
    """``row[index]``."""
    return types.float32(row, index), lambda context, builder, signature, values: builder.extract_element(*values)


@intrinsic
def spliced(typing: Any, head: Any, index: Any, tail: Any) -> Any:
    """The elements of `head` before `index`, then those of `tail`. One of the two may be a number."""
    kind = head if isinstance(head, Vector) else tail

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = ir.Constant(ir.VectorType(_INDEX, kind.count), list(range(kind.count)))
        cut = _repeat(builder, context.cast(builder, values[1], index, types.int32), kind.count)
        first = _widen(context, builder, values[0], head, kind.count)
        second = _widen(context, builder, values[2], tail, kind.count)
        return builder.select(builder.icmp_signed("<", places, cut), first, second)

    return kind(head, index, tail), build


@intrinsic
def total(typing: Any, row: Any) -> Any:
    """The sum of the elements."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(_FLOAT, [_FLOAT, values[0].type])
        add = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{row.count}f32")
        return builder.call(add, [_FLOAT(-0.0), values[0]], fastmath=("reassoc",))

    return types.float32(row), build


@intrinsic
def rank_distinct(typing: Any, keys: Any, count: Any, ranks: Any, width: Any) -> Any:
    """For each of the first `width` int32 `keys`, write to `ranks` how many of the first `count` are lower."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.VectorType(_INDEX, width.count)
        source, target = (context.make_array(keys)(context, builder, values[at]).data for at in (0, 2))
        all_keys = builder.load(builder.bitcast(source, kind.as_pointer()), align=4)
        sums = cgutils.alloca_once_value(builder, ir.Constant(kind, None))
        with cgutils.for_range(builder, context.cast(builder, values[1], count, types.intp)) as loop:
            key = _repeat(builder, builder.load(builder.gep(source, [loop.index])), width.count)
            higher = builder.zext(builder.icmp_signed(">", all_keys, key), kind)
            builder.store(builder.add(builder.load(sums), higher), sums)
        builder.store(builder.load(sums), builder.bitcast(target, kind.as_pointer()), align=4)

    suits = all(array.dtype == types.int32 and array.layout == "C" for array in (keys, ranks))
    return (types.void(keys, count, ranks, width), build) if suits else None


def _elementwise(function: str, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape, name = ir.FunctionType(values[0].type, [values[0].type]), f"llvm.{function}.v{row.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return row(row), build


@intrinsic
def root(typing: Any, row: Any) -> Any:
    """The square root of each element."""
    return _elementwise("sqrt", row)


@intrinsic
def magnitude(typing: Any, row: Any) -> Any:
    """The absolute value of each element."""
    return _elementwise("fabs", row)


def _arithmetic(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result(typing: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.count
        both = [_widen(context, builder, *pair, count) for pair in zip(values, signature.args, strict=True)]
        return getattr(builder, instruction)(*both, flags=_RELAXED)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _instruction)
    _arithmetic(getattr(operator, f"i{_name}"), _instruction)
