"""Bit operations that Numba lacks. LLVM lowers them to the widest instructions that the CPU has.

A `lanes` value has one bit for each object of a block.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WORDS = 16
BLOCK = 64 * WORDS

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("binsim_lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _load(_: Any, words: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _LANES(words, types.int64), emit


def _store(_: Any, words: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(words, types.int64, _LANES), emit


def _spread(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), values[0], _WORD(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WORDS), None))

    return _LANES(types.int64), emit


def _add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y, z = values
        # With no step shared between them, each can become one three-input instruction.
        carry = builder.or_(builder.and_(builder.or_(x, y), z), builder.and_(x, y))
        return context.make_tuple(builder, signature.return_type, [carry, builder.xor(builder.xor(x, y), z)])

    return types.UniTuple(_LANES, 2)(_LANES, _LANES, _LANES), emit


def _any_set(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        nonzero = builder.icmp_unsigned("!=", values[0], ir.Constant(_VECTOR, None))
        return builder.icmp_unsigned("!=", builder.bitcast(nonzero, ir.IntType(WORDS)), ir.IntType(WORDS)(0))

    return types.boolean(_LANES), emit


def _ones_in(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


def _lowest_one(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, values: builder.cttz(values[0], ir.IntType(1)(0))


load: Callable[[Any, Any], Any] = intrinsic(_load)
store: Callable[[Any, Any, Any], None] = intrinsic(_store)
spread: Callable[[Any], Any] = intrinsic(_spread)  # one word, repeated
add: Callable[[Any, Any, Any], tuple[Any, Any]] = intrinsic(_add)  # in each lane: the carry and the sum
any_set: Callable[[Any], bool] = intrinsic(_any_set)
ones_in: Callable[[Any], int] = intrinsic(_ones_in)
lowest_one: Callable[[Any], int] = intrinsic(_lowest_one)
