"""Timing functions, and measurements of the host's compute and memory limits."""

import os
import platform
import time
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from netsieve.kernels.vector import LANES, REGISTERS, Matrix, Vector, define_intrinsic, load, sum_lanes


def use_one_core() -> None:
    """Pin this process before any peer starts its threads, so that all are timed per core."""
    if not hasattr(os, "sched_setaffinity"):
        raise SystemExit("Per-core timings need Linux, to pin the process to a core.")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    threadpool_limits(1)


def time_once(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def measure_best_time(run: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum seconds of `repeats` runs, after one warm-up run."""
    run()
    return min(time_once(run) for _ in range(repeats))


def describe_host() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {LANES} float32 lanes"


_CHAIN_COUNT = REGISTERS - 4


@define_intrinsic(Vector, Vector, numba.int64)
def _multiply_add_chains(emit, x, count):
    sums = [emit.create_accumulator() for _ in range(_CHAIN_COUNT)]
    for chain, accumulator in enumerate(sums):  # distinct starts, or LLVM merges the chains
        emit.builder.store(x.type([float(chain)] * LANES), accumulator)
    with emit.emit_loop(0, count):
        for accumulator in sums:
            emit.add_product(accumulator, x, x)
    for accumulator in sums[1:]:
        emit.add_product(sums[0], emit.builder.load(accumulator), x)
    return emit.builder.load(sums[0])


@numba.njit
def _multiply_add(x, count):
    return sum_lanes(_multiply_add_chains(x, count))


@numba.njit
def _read_buffer(address, size, pass_count):
    data = Matrix(address, LANES)
    a = b = c = d = load(data, 0, 0)
    for _ in range(pass_count):
        for i in range(0, size, 4 * LANES):
            a, b, c, d = a + load(data, 0, i), b + load(data, 1, i), c + load(data, 2, i), d + load(data, 3, i)
    return sum_lanes(a + b + c + d)


def measure_peak_flops() -> float:
    """Return the FLOP/s of fused multiply-adds that use only registers."""
    count = 10**7
    return 2 * LANES * _CHAIN_COUNT * count / measure_best_time(lambda: _multiply_add(1e-3, count), 5)


def measure_read_seconds(float_count: int) -> float:
    """Return the seconds to read `float_count` float32 values once, from whichever cache holds them."""
    data = np.ones(float_count + 8 * LANES + 16, np.float32)
    pass_count = max(2, 10**8 // float_count)
    return measure_best_time(lambda: _read_buffer(data.ctypes.data + 63 & -64, float_count, pass_count)) / pass_count


def estimate_roofline_seconds(flops: int, float_count: int, peak_flops: float) -> float:
    """Return the longer of the time for `flops` at `peak_flops` and the time to read `float_count` values once."""
    return max(flops / peak_flops, measure_read_seconds(float_count))
