"""Bit operations that Numba lacks. LLVM lowers them to the widest instructions that the CPU has.

A vector is WORDS 64-bit words that are handled as one value. It has one bit for each object of a block.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WORDS = 16
BLOCK = 64 * WORDS

_WORD = ir.IntType(64)
_LLVM_VECTOR = ir.VectorType(_WORD, WORDS)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("binsim_vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM_VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _LLVM_VECTOR.as_pointer())


def _load(_: Any, words: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _VECTOR(words, types.int64), emit


def _store(_: Any, words: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(words, types.int64, _VECTOR), emit


def _prefetch(_: Any, words: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        number, byte = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = builder.bitcast(_address(context, builder, signature, values), byte)
        for line in range(0, 8 * WORDS, 64):
            # The three numbers say: to be read, into every level of cache, as data.
            builder.call(prefetch, [builder.gep(start, [_WORD(line)]), number(0), number(3), number(1)])

    return types.void(words, types.int64), emit


def _repeated(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), values[0], _WORD(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WORDS), None))

    return _VECTOR(types.int64), emit


def _add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y, z = values
        # The carry and the sum share no step, so that each can become one instruction with three inputs.
        carry = builder.or_(builder.and_(builder.or_(x, y), z), builder.and_(x, y))
        return context.make_tuple(builder, signature.return_type, [carry, builder.xor(builder.xor(x, y), z)])

    return types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR, _VECTOR), emit


def _any_set(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        nonzero = builder.icmp_unsigned("!=", values[0], ir.Constant(_LLVM_VECTOR, None))
        return builder.icmp_unsigned("!=", builder.bitcast(nonzero, ir.IntType(WORDS)), ir.IntType(WORDS)(0))

    return types.boolean(_VECTOR), emit


def _ones_in(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


def _lowest_one(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, values: builder.cttz(values[0], ir.IntType(1)(0))


def _bit_length(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(_WORD(64), builder.ctlz(values[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


# `load` and `store` move a vector from and to an array of words, at an offset.
load: Callable[[Any, Any], Any] = intrinsic(_load)
store: Callable[[Any, Any, Any], None] = intrinsic(_store)
# This starts to bring such a vector into the cache. The offset may lie past the array's end.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
# This makes a vector in which every word is the given one.
repeated: Callable[[Any], Any] = intrinsic(_repeated)
# This adds three vectors, each bit on its own, and gives the carries and the sums.
add: Callable[[Any, Any, Any], tuple[Any, Any]] = intrinsic(_add)
any_set: Callable[[Any], bool] = intrinsic(_any_set)
# These take a single word. They give its number of ones, the position of its lowest one, and its length in bits.
ones_in: Callable[[Any], int] = intrinsic(_ones_in)
lowest_one: Callable[[Any], int] = intrinsic(_lowest_one)
bit_length: Callable[[Any], int] = intrinsic(_bit_length)
