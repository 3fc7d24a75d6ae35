"""A SIMD vector type for Numba, and the emitter through which it and `matrix_products` generate LLVM IR.

Numba's vectoriser cannot vectorise `exp` and does not keep a tile of sums in registers, so the kernels use explicit
SIMD: a `Vector` is one or more registers of float32, with ordinary arithmetic. LLVM lowers it to AVX-512, AVX2 or NEON.
Matrices are raw addresses, because Numba counts references to arrays at every call.
"""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .compilation import inlined

type Lanes = Any  # a `Vector` inside compiled code, for which Python has no type
type Index = ir.Value | int

_IS_X86 = binding.get_process_triple().startswith("x86_64")
_FEATURES = (vars(config)["CPU_FEATURES"] or binding.get_host_cpu_features().flatten()).split(",")
_HOST_LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4

# Any width runs on any host, which lets the tests cover all three.
LANES = int(os.environ.get("NETSIEVE_LANES", _HOST_LANES))
REGISTERS = 16 if _IS_X86 and LANES < 16 else 32
FLOAT_BYTES = 4
_WIDE_LANES = 4 * LANES

_FLOAT, _INT32, _INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class Matrix(NamedTuple):
    """A non-owning view of row-major float32 values."""

    address: int
    stride: int


class _SizedType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"netsieve.{type(self).__name__}{lanes}")


class Vector(_SizedType):
    """A SIMD vector of float32 values."""


class Span(_SizedType):
    """A column index whose type also gives the number of columns to load."""


register_model(Vector)(lambda manager, type_: models.PrimitiveModel(manager, type_, ir.VectorType(_FLOAT, type_.lanes)))
register_model(Span)(lambda manager, type_: models.PrimitiveModel(manager, type_, _INDEX))


class Emitter:
    """A generator of vector instructions. A `matrix` argument is the LLVM value of a `Matrix`."""

    zero = ir.VectorType(_FLOAT, LANES)(None)

    def __init__(self, builder: ir.IRBuilder, lanes: int) -> None:
        self.builder = builder
        self.vector = ir.VectorType(_FLOAT, lanes)

    def to_index(self, value: Index) -> ir.Value:
        return _INDEX(value) if isinstance(value, int) else value

    def add_offset(self, start: Index, count: Index, step: Index = 1) -> ir.Value:
        return self.builder.add(self.to_index(start), self.builder.mul(self.to_index(count), self.to_index(step)))

    def get_pointer(self, matrix: ir.Value, row: Index, column: Index, element: ir.Type) -> ir.Value:
        address, stride = cgutils.unpack_tuple(self.builder, matrix, 2)
        start = self.builder.inttoptr(address, _FLOAT.as_pointer())
        pointer = self.builder.gep(start, [self.add_offset(column, row, stride)])
        return self.builder.bitcast(pointer, element.as_pointer())

    def load(self, matrix: ir.Value, row: Index, column: Index, element: ir.Type | None = None) -> ir.Value:
        return self.builder.load(self.get_pointer(matrix, row, column, element or self.vector), align=FLOAT_BYTES)

    def get(self, matrix: ir.Value, row: Index, column: Index) -> ir.Value:
        return self.load(matrix, row, column, _FLOAT)

    def store(self, matrix: ir.Value, row: Index, column: Index, value: ir.Value) -> None:
        self.builder.store(value, self.get_pointer(matrix, row, column, value.type), align=FLOAT_BYTES)

    def prefetch(self, matrix: ir.Value, row: Index, column: Index) -> None:
        """Prefetch a cache line. It is only a hint, so any address is safe."""
        read_access, l2_locality, data_cache = map(_INT32, (0, 2, 1))
        line = self.get_pointer(matrix, row, column, ir.IntType(8))
        self.call_function("llvm.prefetch.p0", ir.VoidType(), line, read_access, l2_locality, data_cache)

    def shuffle_lanes(self, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))

    def splat(self, scalar: ir.Value) -> ir.Value:
        first = self.builder.insert_element(self.zero, scalar, _INT32(0))
        return self.shuffle_lanes(first, first, [0] * self.vector.count)

    def emit_arithmetic(self, name: str, first: ir.Value, second: ir.Value) -> ir.Value:
        return getattr(self.builder, name)(first, second, flags=["contract"])  # lets a * b + c fuse

    def call_function(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        function_type = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, function_type, name), args)

    def call_math(self, name: str, *args: ir.Value) -> ir.Value:
        return self.call_function(f"llvm.{name}.v{args[0].type.count}f32", args[0].type, *args)

    def select_if(
        self, comparison: str, left: ir.Value, right: ir.Value, if_true: ir.Value, if_false: ir.Value
    ) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(comparison, left, right), if_true, if_false)

    def sum_four(self, vectors: Sequence[ir.Value]) -> ir.Value:
        """Return the sums of up to four `vectors` in one vector, which is far cheaper than four reductions."""

        def add_shuffled(first: ir.Value, second: ir.Value, *patterns: list[int]) -> ir.Value:
            shuffles = ([quad + i for quad in range(0, LANES, 4) for i in pattern] for pattern in patterns)
            return self.builder.fadd(*(self.shuffle_lanes(first, second, lanes) for lanes in shuffles))

        a, b, c, d = [*vectors, *[self.zero] * (4 - len(vectors))]
        interleave = [0, LANES, 1, LANES + 1], [2, LANES + 2, 3, LANES + 3]
        pair_up = [0, 1, LANES, LANES + 1], [2, 3, LANES + 2, LANES + 3]
        sums = add_shuffled(add_shuffled(a, b, *interleave), add_shuffled(c, d, *interleave), *pair_up)
        while (half := sums.type.count // 2) >= 4:
            low, high = (self.shuffle_lanes(sums, sums, range(start, start + half)) for start in (0, half))
            sums = self.builder.fadd(low, high)
        return sums

    def create_accumulator(self) -> ir.Value:
        return cgutils.alloca_once_value(self.builder, self.zero)

    def add_product(self, accumulator: ir.Value, first: ir.Value, second: ir.Value) -> None:
        self.builder.store(self.call_math("fmuladd", first, second, self.builder.load(accumulator)), accumulator)

    def store_cells(self, matrix: ir.Value, cells: Sequence[tuple[Index, Index, ir.Value]], add: ir.Value) -> None:
        """Store each (row, column, value), or add it to what is there if `add` holds at run time."""
        with self.builder.if_else(add) as branches:
            for adding, branch in zip((True, False), branches, strict=True):
                with branch:
                    for row, column, value in cells:
                        old = self.load(matrix, row, column, value.type)
                        self.store(matrix, row, column, self.builder.fadd(old, value) if adding else value)

    @contextmanager
    def emit_loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[ir.Value]:
        with cgutils.for_range_slice(self.builder, *map(self.to_index, (start, stop, step))) as (index, _):
            yield index

    def iter_cases(self, value: ir.Value, options: Sequence[int]) -> Iterator[int]:
        """Yield each option, with the builder inside the branch where `value` equals it."""
        for option in options:
            with self.builder.if_then(self.builder.icmp_signed("==", value, _INDEX(option))):
                yield option

    def iter_strips(self, count: Index, widths: Sequence[int]) -> Iterator[tuple[int, ir.Value]]:
        """Yield (width, start) inside loops that cover `count` with the widest strips that still fit."""
        covered = _INDEX(0)
        for width in widths:
            stop = self.builder.sub(count, self.builder.urem(self.builder.sub(count, covered), _INDEX(width)))
            with self.emit_loop(covered, stop, width) as start:
                yield width, start
            covered = stop


def _get_lane_count(value_types: Sequence[Any]) -> int:
    return next((value_type.lanes for value_type in value_types if isinstance(value_type, _SizedType)), LANES)


def _make_lowering(emit: Callable, parameters: Sequence[Any]) -> Callable:
    """Return Numba's code generator for `emit`. Scalars are broadcast where `parameters` expects a `Vector`."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, args: Sequence[Any]) -> Any:
        emitter = Emitter(builder, _get_lane_count(signature.args))

        def convert_argument(value: Any, actual: Any, expected: Any) -> Any:
            if isinstance(actual, _SizedType):
                return value
            if expected is Vector:
                return emitter.splat(context.cast(builder, value, actual, types.float32))
            return context.cast(builder, value, actual, expected)

        # Not strict, since a span is optional.
        result = emit(emitter, *map(convert_argument, args, signature.args, parameters, strict=False))
        return context.get_dummy_value() if result is None else result

    return generate_code


def define_intrinsic(result: Any, *parameters: Any) -> Callable[[Callable], Any]:
    """Turn `emit(emitter, *values)` into a function that compiled code can call. `Vector` takes its arguments' size."""

    def define_function(emit: Callable) -> Any:
        lower = _make_lowering(emit, parameters)

        def infer_signature(typing_context: Any, *args: Any) -> Any:
            returns = Vector(_get_lane_count(args)) if result is Vector else result

            def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, packed: Sequence[Any]) -> Any:
                return lower(context, builder, returns(*args), cgutils.unpack_tuple(builder, packed[0], len(args)))

            return returns(types.StarArgTuple.from_types(args)), generate_code

        return intrinsic(infer_signature)

    return define_function


def _define_operator(function: Callable, name: str) -> None:
    """Lower Python's operator `function` to the LLVM instruction `name`, where either operand is a vector."""

    def infer_result_type(left: types.Type, right: types.Type) -> Vector | None:
        return next((operand for operand in (left, right) if isinstance(operand, Vector)), None)

    type_callable(function)(lambda context: infer_result_type)
    generate_code = _make_lowering(lambda emitter, *args: emitter.emit_arithmetic(name, *args), (Vector, Vector))
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(generate_code)


for _python, _llvm in {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _python), _llvm)

MATRIX_TYPE = types.NamedUniTuple(types.int64, 2, Matrix)
_CELL = (MATRIX_TYPE, types.int64, types.int64)

load = define_intrinsic(Vector, *_CELL)(Emitter.load)
store = define_intrinsic(types.none, *_CELL, Vector)(Emitter.store)
get = define_intrinsic(types.float32, *_CELL)(Emitter.get)
put = define_intrinsic(types.none, *_CELL, types.float32)(Emitter.store)
splat = define_intrinsic(Vector, Vector, Span)(lambda emitter, x, span=None: x)
sqrt = define_intrinsic(Vector, Vector)(lambda emitter, x: emitter.call_math("sqrt", x))
absolute = define_intrinsic(Vector, Vector)(lambda emitter, x: emitter.call_math("fabs", x))
# (left, right, if_true, if_false), lane by lane
if_less = define_intrinsic(Vector, *[Vector] * 4)(lambda emitter, *args: emitter.select_if("<", *args))
if_equal = define_intrinsic(Vector, *[Vector] * 4)(lambda emitter, *args: emitter.select_if("==", *args))
# A NaN in the first argument passes through.
maximum = define_intrinsic(Vector, Vector, Vector)(lambda emitter, x, low: emitter.select_if("<", x, low, low, x))
minimum = define_intrinsic(Vector, Vector, Vector)(lambda emitter, x, high: emitter.select_if(">", x, high, high, x))


def map_columns(body: Callable) -> Any:
    """Turn `body(i, *args)` into `run(width, *args)`, which calls it with spans `i` that cover `width` columns.

    Wide spans give the processor several independent dependency chains to overlap, which one long formula does not.
    """
    body = inlined(body)
    wide, single = (define_intrinsic(Span(lanes), types.int64)(lambda emitter, i: i) for lanes in (_WIDE_LANES, LANES))

    @inlined
    def run(width: int, *args: Any) -> None:
        for i in range(width // _WIDE_LANES):
            body(wide(i * _WIDE_LANES), *args)
        for i in range(width // _WIDE_LANES * _WIDE_LANES, width, LANES):
            body(single(i), *args)

    return run


@define_intrinsic(types.float32, Vector)
def sum_lanes(emitter: Emitter, x: ir.Value) -> ir.Value:
    return emitter.builder.extract_element(emitter.sum_four([x]), _INT32(0))


@define_intrinsic(MATRIX_TYPE, *_CELL)
def get_submatrix(emitter: Emitter, parent: ir.Value, row: ir.Value, column: ir.Value) -> ir.Value:
    """Return the view of `parent` that starts at (row, column)."""
    address = emitter.builder.ptrtoint(emitter.get_pointer(parent, row, column, _FLOAT), _INDEX)
    return emitter.builder.insert_value(parent, address, 0)


def _define_bit_operation(name: str, operand: int) -> Any:
    def emit(emitter: Emitter, x: ir.Value) -> ir.Value:
        int32s = ir.VectorType(_INT32, x.type.count)
        bits = getattr(emitter.builder, name)(emitter.builder.bitcast(x, int32s), int32s([operand] * int32s.count))
        return emitter.builder.bitcast(bits, x.type)

    return define_intrinsic(Vector, Vector)(emit)


# Operations on the float32 bit layout, for `exp` and `log`.
shift_to_exponent = _define_bit_operation("shl", 23)
shift_from_exponent = _define_bit_operation("lshr", 23)
mask_exponent = _define_bit_operation("and_", 0x7F800000)
set_exponent_23 = _define_bit_operation("or_", 0x4B000000)


@define_intrinsic(types.boolean, types.int64)
def is_flag_set(emitter: Emitter, address: ir.Value) -> ir.Value:
    """Return whether the one-byte flag at `address` is set. Another thread may set it."""
    byte = ir.IntType(8)
    flag = emitter.builder.load_atomic(emitter.builder.inttoptr(address, byte.as_pointer()), "monotonic", 1)
    return emitter.builder.icmp_unsigned("!=", flag, byte(0))


FLUSH_DENORMALS = 0x9FC0  # x86's default mode, with flush-to-zero and denormals-are-zero


@define_intrinsic(types.int32, types.int32)
def swap_float_mode(emitter: Emitter, mode: ir.Value) -> ir.Value:
    """Set this thread's floating-point mode and return the old one. Only x86 is slow on denormals."""
    if not _IS_X86:
        return mode
    old, new = (cgutils.alloca_once_value(emitter.builder, mode) for _ in range(2))
    for name, slot in ("stmxcsr", old), ("ldmxcsr", new):
        emitter.call_function(f"llvm.x86.sse.{name}", ir.VoidType(), emitter.builder.bitcast(slot, cgutils.voidptr_t))
    return emitter.builder.load(old)
