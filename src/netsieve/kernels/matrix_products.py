"""Matrix products for very small matrices, through generated register tiles.

The Python loops in a tile run at compile time: they unroll it, so that all its accumulators stay in registers. A tile
exists for every height, so no work is spent on padding units.

A band is a few rows of a product. It writes `out[:rows, :columns]`, or adds to it if `add`, and sums over `depth`.
"""

from collections.abc import Callable

from llvmlite.ir import Value
from numba import types

from .compilation import compiled, inlined
from .vector import LANES, MATRIX_TYPE, REGISTERS, Emitter, Matrix, define_intrinsic, get_submatrix

_MAX_PRODUCT_HEIGHT = 6
_MAX_DOT_HEIGHT = 3 if REGISTERS == 16 else 6
_SIZE = types.int64
_band_intrinsic = define_intrinsic(
    types.none, MATRIX_TYPE, MATRIX_TYPE, _SIZE, MATRIX_TYPE, _SIZE, _SIZE, _SIZE, types.boolean
)


@_band_intrinsic
def _emit_product_band(
    emit: Emitter,
    out: Value,
    left: Value,
    left_step: Value,
    right: Value,
    rows: Value,
    depth: Value,
    columns: Value,
    add: Value,
) -> None:
    """Emit a band of left @ right. `left_step` is the stride of `left` along `depth`, so it may be transposed."""
    for height in emit.iter_cases(rows, range(1, _MAX_PRODUCT_HEIGHT + 1)):
        max_vectors = min(4, (REGISTERS - 1) // (height + 1))  # registers: sums, a row of `right`, a factor
        widths = [LANES * n_vectors for n_vectors in sorted({max_vectors, 2, 1}, reverse=True)]
        for width, start in emit.iter_strips(columns, widths):
            offsets = [emit.add_offset(start, lane) for lane in range(0, width, LANES)]
            sums = [[emit.create_accumulator() for _ in offsets] for _ in range(height)]
            with emit.emit_loop(0, depth) as k:
                vectors = [emit.load(right, k, column) for column in offsets]
                for row, row_sums in enumerate(sums):
                    factor = emit.splat(emit.get(left, row, emit.add_offset(0, k, left_step)))
                    for accumulator, vector in zip(row_sums, vectors, strict=True):
                        emit.add_product(accumulator, factor, vector)
            cells = [
                (row, column, emit.builder.load(accumulator))
                for row, row_sums in enumerate(sums)
                for column, accumulator in zip(offsets, row_sums, strict=True)
            ]
            emit.store_cells(out, cells, add)


def _make_dot_band(prefetching: bool) -> Callable:
    """Return a band kernel of left @ right.T. If `prefetching`, it prefetches `ahead` floats past each `right` load."""

    @_band_intrinsic
    def emit_band(
        emit: Emitter,
        out: Value,
        left: Value,
        ahead: Value,
        right: Value,
        rows: Value,
        depth: Value,
        columns: Value,
        add: Value,
    ) -> None:
        for height in emit.iter_cases(rows, range(1, _MAX_DOT_HEIGHT + 1)):
            for width, start in emit.iter_strips(columns, [4, 3, 2, 1]):
                sums = [[emit.create_accumulator() for _ in range(width)] for _ in range(height)]
                with emit.emit_loop(0, depth, LANES) as k:
                    vectors = [emit.load(left, row, k) for row in range(height)]
                    for column in range(width):
                        other = emit.load(right, emit.add_offset(start, column), k)
                        if prefetching:
                            emit.prefetch(right, emit.add_offset(start, column), emit.add_offset(k, ahead))
                        for row_sums, vector in zip(sums, vectors, strict=True):
                            emit.add_product(row_sums[column], vector, other)
                totals = [emit.sum_four([*map(emit.builder.load, row_sums)]) for row_sums in sums]
                emit.store_cells(out, [(row, start, total) for row, total in enumerate(totals)], add)

    return emit_band


def _make_banded_kernel(band: Callable, max_height: int) -> Callable:
    """Return a product kernel for any row count, from a `band` of up to `max_height` rows, which receives `step`."""

    @compiled
    def run(out: Matrix, left: Matrix, step: int, right: Matrix, rows: int, depth: int, width: int, add: bool) -> None:
        row = 0
        while row < rows:
            remaining = rows - row
            # Two medium bands are faster than a full one and a very short one.
            height = remaining if remaining <= max_height else min(max_height, (remaining + 1) >> 1)
            band(get_submatrix(out, row, 0), get_submatrix(left, row, 0), step, right, height, depth, width, add)
            row += height

    return run


_multiply = _make_banded_kernel(_emit_product_band, _MAX_PRODUCT_HEIGHT)
_multiply_transposed = _make_banded_kernel(_make_dot_band(prefetching=False), _MAX_DOT_HEIGHT)
_multiply_prefetching = _make_banded_kernel(_make_dot_band(prefetching=True), _MAX_DOT_HEIGHT)


@inlined
def multiply_ab(out: Matrix, a: Matrix, b: Matrix, rows: int, depth: int, columns: int, add: bool) -> None:
    """Compute out[:rows, :columns] (+)= a @ b. `columns` is a multiple of LANES."""
    _multiply(out, a, 1, b, rows, depth, columns, add)


@inlined
def multiply_atb(out: Matrix, a: Matrix, b: Matrix, rows: int, depth: int, columns: int, add: bool) -> None:
    """Compute out[:rows, :columns] (+)= a.T @ b. `columns` is a multiple of LANES."""
    _multiply(out, Matrix(a.address, 1), a.stride, b, rows, depth, columns, add)


@inlined
def multiply_abt(out: Matrix, a: Matrix, b: Matrix, rows: int, depth: int, columns: int, add: bool) -> None:
    """Compute out[:rows, :columns] (+)= a @ b.T.

    `depth` is a multiple of LANES. `columns` is zero-padded to a multiple of 4.
    """
    _multiply_transposed(out, a, 0, b, rows, depth, columns, add)


@inlined
def multiply_abt_prefetching(out: Matrix, a: Matrix, b: Matrix, rows: int, depth: int, columns: int, add: bool) -> None:
    """Compute the same as `multiply_abt`, and prefetch the `columns` rows that follow `b`."""
    _multiply_prefetching(out, a, columns * b.stride, b, rows, depth, columns, add)
