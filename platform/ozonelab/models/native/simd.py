"""What the compiled kernels need beyond numba: short vectors, raw pointers and a bit count.

The vectors are LLVM's generic ones, so they compile to whatever the processor has.
"""

import inspect
import operator
import sys
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BITS = 512
# Kernels allocate nothing, so they can do without reference counting.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(*uses: ModuleType) -> Callable[[Callable], Any]:
    """Compile a function that Python calls, and that has code from these modules compiled into it."""

    def compiled(function: Callable) -> Any:
        # numba's cache watches only the function's own file, but it goes by this name.
        source = "".join(map(inspect.getsource, (sys.modules[__name__], *uses)))
        function.__qualname__ += f"_{zlib.crc32(source.encode()):x}"
        try:
            return njit(cache=True, **_OPTIONS)(function)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return njit(**_OPTIONS)(function)

    return compiled


def inlined(function: Callable) -> Any:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return njit(**options)(function)


class Vector(types.Type):
    """Numbers side by side. Operators act on each lane, and a plain number stands for all lanes."""

    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or VECTOR_BITS // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _primitive(result: Callable[..., Any]) -> Callable[[Callable], Any]:
    """Turn `emit(context, builder, signature, *values)` into a function for kernels, of type `result(*types)`."""

    def define(emit: Callable) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            signature = result(*kinds)(*kinds)
            return signature, lambda context, builder, _, values: emit(context, builder, signature, *values)

        # numba would pack *kinds into one tuple.
        by_arity = (
            lambda c: typer(c),
            lambda c, a: typer(c, a),
            lambda c, a, b: typer(c, a, b),
            lambda c, a, b, d: typer(c, a, b, d),
        )
        return intrinsic(by_arity[result.__code__.co_argcount])

    return define


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(vector)(None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), ir.IntType(32)(0))
    return _shuffle(builder, first, blank, [0] * vector.lanes)


def _define_operator(function: Callable, on_integers: str, on_floats: str = "", relation: str = "") -> None:
    @type_callable(function)
    def _(_: Any) -> Callable:
        def typer(left: Any, right: Any) -> Vector | None:
            if not isinstance(left, Vector):
                return None
            return Vector(types.boolean, left.lanes) if relation else left

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, other = signature.args
        emit = getattr(builder, on_floats if isinstance(vector.dtype, types.Float) else on_integers)
        operands = values[0], _spread(context, builder, values[1], other, vector)
        return emit(relation, *operands) if relation else emit(*operands)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.rshift, "ashr")
_define_operator(operator.ge, "icmp_signed", "fcmp_ordered", ">=")
_define_operator(operator.gt, "icmp_signed", "fcmp_ordered", ">")


@_primitive(lambda array: types.CPointer(array.dtype))
def pointer(context: Any, builder: Any, signature: Any, array: Any) -> Any:
    """The start of a contiguous array. Indexing it skips numba's test for negative indices."""
    return context.make_array(signature.args[0])(context, builder, array).data


@_primitive(lambda start, count: start)
def advance(context: Any, builder: Any, signature: Any, start: Any, count: Any) -> Any:
    return builder.gep(start, [count])


@_primitive(lambda start, index: Vector(start.dtype))
def load(context: Any, builder: Any, signature: Any, start: Any, index: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(builder.gep(start, [index]), vector.as_pointer()), align=1)


@_primitive(lambda start, index, vector: types.none)
def store(context: Any, builder: Any, signature: Any, start: Any, index: Any, vector: Any) -> Any:
    builder.store(vector, builder.bitcast(builder.gep(start, [index]), vector.type.as_pointer()), align=1)
    return context.get_dummy_value()


@_primitive(lambda start, indices, stride: Vector(types.int64))
def gather(context: Any, builder: Any, signature: Any, start: Any, indices: Any, stride: Any) -> Any:
    """The integers `start[indices[0] * stride]`, `start[indices[1] * stride]` and so on."""
    vector = context.get_value_type(signature.return_type)(None)
    for lane in map(ir.IntType(32), range(signature.return_type.lanes)):
        value = builder.load(builder.gep(start, [builder.mul(builder.load(builder.gep(indices, [lane])), stride)]))
        vector = builder.insert_element(
            vector, context.cast(builder, value, signature.args[0].dtype, types.int64), lane
        )
    return vector


@_primitive(lambda number: Vector(types.unliteral(number)))
def splat(context: Any, builder: Any, signature: Any, number: Any) -> Any:
    return _spread(context, builder, number, signature.args[0], signature.return_type)


@_primitive(lambda mask, chosen, otherwise: chosen)
def where(context: Any, builder: Any, signature: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """A choice without a branch, between vectors or between numbers."""
    _, kind, other = signature.args
    if isinstance(kind, Vector):
        return builder.select(mask, chosen, _spread(context, builder, otherwise, other, kind))
    choice = builder.select(mask, chosen, context.cast(builder, otherwise, other, kind))
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_primitive(lambda integers: Vector(types.float64))
def to_float(context: Any, builder: Any, signature: Any, integers: Any) -> Any:
    return builder.sitofp(integers, context.get_value_type(signature.return_type))


@_primitive(lambda floats: Vector(types.int64))
def bits_of(context: Any, builder: Any, signature: Any, floats: Any) -> Any:
    return builder.bitcast(floats, context.get_value_type(signature.return_type))


@_primitive(lambda integers: integers)
def running_sum(context: Any, builder: Any, signature: Any, integers: Any) -> Any:
    for step in (1, 2, 4):
        shifted = _shuffle(builder, integers.type(None), integers, [8 - step + lane for lane in range(8)])
        integers = builder.add(integers, shifted)
    return integers


@_primitive(lambda vector: vector)
def last(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    """The last lane, in all lanes."""
    return _shuffle(builder, vector, vector, [vector.type.count - 1] * vector.type.count)


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


@_primitive(lambda integers: types.int64)
def largest(context: Any, builder: Any, signature: Any, integers: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.smax.v8i64", ir.IntType(64), integers)


@_primitive(lambda floats: floats)
def sqrt(context: Any, builder: Any, signature: Any, floats: Any) -> Any:
    return _call(builder, "llvm.sqrt.v16f32", floats.type, floats)


@_primitive(lambda word: types.int64)
def count_ones(context: Any, builder: Any, signature: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_primitive(lambda: types.none)
def keep_rolled(context: Any, builder: Any, signature: Any) -> Any:
    """Keep LLVM from unrolling the calling loop: in a short one, the extra branches cost more than they save."""
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(nothing, [], attrs=("convergent", "nounwind"))
    return context.get_dummy_value()
