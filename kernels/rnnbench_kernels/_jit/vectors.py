"""A SIMD vector type for Numba, so that kernels do not depend on what the compiler vectorises."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from rnnbench_kernels._jit.declare import intrinsic

CPU_FEATURES = numba.config.CPU_FEATURES
if CPU_FEATURES is None:
    CPU_FEATURES = binding.get_host_cpu_features().flatten()
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32
_INT = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.bits = dtype, dtype.bitwidth
        self.lanes = 8 * VECTOR_BYTES // self.bits
        self.llvm = ir.VectorType(
            ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes
        )
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


class Emitter:
    """Writes the LLVM instructions for vectors of one type."""

    def __init__(self, builder: Any, vector: Vector) -> None:
        self.builder, self.vector = builder, vector

    def call(self, name: str, *arguments: Any, suffix: str = "", result: Any = None) -> Any:
        kind = ir.FunctionType(result or self.vector.llvm, [a.type for a in arguments])
        full = f"llvm.{name}.v{self.vector.lanes}f{self.vector.bits}{suffix}"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, full), arguments
        )

    def constant(self, value: float) -> Any:
        return ir.Constant(self.vector.llvm, [float(value)] * self.vector.lanes)

    def spread(self, scalar: Any) -> Any:
        lanes = self.vector.lanes
        blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
        first = self.builder.insert_element(blank, scalar, _INT(0))
        return self.builder.shuffle_vector(
            first, blank, ir.Constant(ir.VectorType(_INT, lanes), None)
        )

    def _first(self, count: Any) -> Any:
        """A mask of the first `count` lanes."""
        lanes = ir.Constant(ir.VectorType(_INT, self.vector.lanes), list(range(self.vector.lanes)))
        return self.builder.icmp_signed("<", lanes, self.spread(self.builder.trunc(count, _INT)))

    def _address(self, pointer: Any) -> Any:
        return self.builder.bitcast(pointer, self.vector.llvm.as_pointer())

    def _fills(self, count: Any) -> Any:
        # Masked accesses are kept for the ends of rows: a load cannot be forwarded from them.
        whole = self.builder.icmp_signed(">=", count, count.type(self.vector.lanes))
        return self.builder.if_else(whole, likely=True)

    def load(self, pointer: Any, count: Any = None) -> Any:
        address = self._address(pointer)
        if count is None:
            return self.builder.load(address, align=4, typ=self.vector.llvm)
        slot = cgutils.alloca_once(self.builder, self.vector.llvm)
        with self._fills(count) as (whole, part):
            with whole:
                self.builder.store(self.load(pointer), slot)
            with part:
                operands = address, _INT(4), self._first(count), self.constant(0)
                self.builder.store(self.call("masked.load", *operands, suffix=".p0"), slot)
        return self.builder.load(slot)

    def store(self, value: Any, pointer: Any, count: Any) -> None:
        address = self._address(pointer)
        with self._fills(count) as (whole, part):
            with whole:
                self.builder.store(value, address, align=4)
            with part:
                operands = value, address, _INT(4), self._first(count)
                self.call("masked.store", *operands, suffix=".p0", result=ir.VoidType())

    def interleave(self, a: Any, b: Any, start: int) -> Any:
        """Half of each vector, from lane `start`, in alternation."""
        lanes = self.vector.lanes
        order = [start + n // 2 + lanes * (n % 2) for n in range(lanes)]
        return self.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, lanes), order))

    def prefetch(self, pointer: Any) -> None:
        address = self.builder.bitcast(pointer, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    def _clipped(self, x: Any, low: float, high: float) -> Any:
        b, k = self.builder, self.constant
        x = b.select(b.fcmp_ordered(">", x, k(high)), k(high), x)
        return b.select(b.fcmp_ordered("<", x, k(low)), k(low), x)

    def _powers(self, x: Any, less: int = 0) -> tuple[Any, Any]:
        """2**(n - less) and expm1(rest), where x is n ln(2) + rest."""
        b, k, single = self.builder, self.constant, self.vector.bits == 32
        # Adding 1.5 * 2**mantissa rounds to an integer n and leaves it in the low bits.
        mantissa, bias = (23, 127 - less) if single else (52, 1023 - less)
        shifted = self.call("fmuladd", x, k(1 / math.log(2)), k(1.5 * 2**mantissa + bias))
        n = b.fsub(shifted, k(1.5 * 2**mantissa + bias))
        rest = self.call("fmuladd", n, k(-math.log(2)), x)
        terms = 7 if single else 13  # Taylor's series is then exact to rounding on ±ln(2)/2
        series = k(1 / math.factorial(terms))
        for power in range(terms - 1, 0, -1):
            series = self.call("fmuladd", series, rest, k(1 / math.factorial(power)))
        words = ir.VectorType(ir.IntType(self.vector.bits), self.vector.lanes)
        exponent = b.shl(
            b.bitcast(shifted, words), ir.Constant(words, [mantissa] * self.vector.lanes)
        )
        return b.bitcast(exponent, self.vector.llvm), b.fmul(series, rest)

    def tanh(self, x: Any) -> Any:
        """expm1(2x) / (expm1(2x) + 2): accurate near 0, exactly ±1 far out, and NaN for NaN."""
        b, k = self.builder, self.constant
        scale, rest = self._powers(self._clipped(b.fadd(x, x), -40, 40))
        expm1 = self.call("fmuladd", rest, scale, b.fsub(scale, k(1)))
        return b.fdiv(expm1, b.fadd(expm1, k(2)))

    def exp(self, x: Any) -> Any:
        """Doubled last, so that it overflows where it should. What is nearly denormal becomes 0."""
        bias = 127 if self.vector.bits == 32 else 1023
        low, high = (1 - bias) * math.log(2), (bias + 1.25) * math.log(2)
        scale, rest = self._powers(self._clipped(x, low, high), less=1)
        half = self.call("fmuladd", rest, scale, scale)
        return self.builder.fadd(half, half)

    def flags(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.uitofp(self.builder.fcmp_ordered(comparison, a, b), self.vector.llvm)


def element(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    """The address of `array[index]`, unchecked."""
    parts = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, parts, index)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """`array[row, column:]`, as far as a vector or `count` goes; the other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out = Emitter(builder, signature.return_type)
        return out.load(element(context, builder, array, *args[:3]), args[3])

    return Vector(array.dtype)(array, types.intp, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out = Emitter(builder, value)
        out.store(args[4], element(context, builder, array, *args[:3]), args[3])

    return types.none(array, types.intp, types.intp, types.intp, value), emit


@intrinsic
def fetch(typing: Any, memory: Any, start: Any, k: Any, step: Any, count: Any) -> Any:
    """As `load` from `start + k`. If `step` is 0, the number at `start` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, zero = Emitter(builder, signature.return_type), args[1].type(0)
        slot = cgutils.alloca_once(builder, out.vector.llvm)
        first = element(context, builder, memory, args[0], zero, args[1])
        with builder.if_else(builder.icmp_signed("!=", args[3], zero)) as (along, still):
            with along:
                builder.store(out.load(builder.gep(first, [args[2]]), args[4]), slot)
            with still:
                builder.store(out.spread(builder.load(first)), slot)
        return builder.load(slot)

    return Vector(memory.dtype)(memory, *[types.intp] * 4), emit


@intrinsic
def select(typing: Any, flags: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.fcmp_ordered("!=", args[0], Emitter(builder, a).constant(0))
        return builder.select(chosen, args[1], args[2])

    return a(a, a, a), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        Emitter(builder, Vector(array.dtype)).prefetch(element(context, builder, array, *args))

    return types.none(array, types.intp, types.intp), emit


def _unary(body: Callable[[Emitter, Any], Any], scalar: bool = False) -> Any:
    @intrinsic
    def apply(typing: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return body(Emitter(builder, x), args[0])

        return (x.dtype if scalar else x)(x), emit

    return apply


def _binary(body: Callable[[Emitter, Any, Any], Any]) -> Any:
    """Either operand may be a number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            out = Emitter(builder, vector)
            operands = [
                value
                if kind == vector
                else out.spread(context.cast(builder, value, kind, vector.dtype))
                for kind, value in zip(signature.args, args)
            ]
            return body(out, *operands)

        return vector(left, right), emit

    return apply


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Emitter(builder, a).call("fmuladd", *args)

    return a(a, a, a), emit


def _sigmoid(out: Emitter, x: Any) -> Any:
    half = out.constant(0.5)
    return out.call("fmuladd", out.tanh(out.builder.fmul(x, half)), half, half)


def _total(out: Emitter, x: Any) -> Any:
    while x.type.count > 1:
        half = x.type.count // 2
        picks = (ir.VectorType(_INT, half)(list(range(n, n + half))) for n in (0, half))
        x = out.builder.fadd(*(out.builder.shuffle_vector(x, x, pick) for pick in picks))
    return out.builder.extract_element(x, _INT(0))


def _relu(out: Emitter, x: Any) -> Any:
    return out.builder.select(out.builder.fcmp_ordered("<", x, out.constant(0)), out.constant(0), x)


def _step(out: Emitter, x: Any) -> Any:
    return out.flags(">", x, out.constant(0))


tanh, sigmoid, relu, is_positive = map(_unary, (Emitter.tanh, _sigmoid, _relu, _step))
sqrt = _unary(lambda out, x: out.call("sqrt", x))
log = _unary(lambda out, x: out.call("log", x))
exp = _unary(Emitter.exp)
above = _binary(lambda out, a, b: out.flags(">", a, b))
at_least = _binary(lambda out, a, b: out.flags(">=", a, b))
equal = _binary(lambda out, a, b: out.flags("==", a, b))
total = _unary(_total, scalar=True)


def _define(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda out, a, b: getattr(out.builder, instruction)(a, b))

    @overload(symbol)
    def for_vectors(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
