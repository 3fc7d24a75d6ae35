"""The compiled entry points, each of which trains a list of networks without the GIL."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import cascor_training, training
from .compilation import entry_point
from .memory_layout import CACHE_LINE_BYTES, BlockedSplit, allocate_buffers, gather_samples, keep_alive, round_up
from .training_config import CASCOR, CASPER, FIXED, KernelJobs, Samples, TrainingConfig, TrainingResults
from .vector import FLOAT_BYTES, FLUSH_DENORMALS, LANES, swap_float_mode

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_FINGERPRINT = f"{LANES}-{hashlib.sha256(_SOURCES).hexdigest()}"


def _build_entry_point(run_job: Callable, fingerprint: str) -> Any:
    # Numba's disk cache watches this file only, but it keys on closure variables too.
    def run_jobs(
        config: TrainingConfig,
        training: Samples,
        held_out: Samples,
        jobs: KernelJobs,
        out: TrainingResults,
        cancel_flag: int,
    ) -> str:
        """Train every job and write to `out`. A non-zero byte at the address `cancel_flag` cancels training."""
        float_mode = swap_float_mode(FLUSH_DENORMALS)
        for job in range(len(jobs.seeds)):
            selected = np.flatnonzero(jobs.masks[job])
            counts = len(selected), len(training.targets), len(held_out.targets)
            _, _, _, n_bytes = allocate_buffers(0, config, *counts)
            memory = np.zeros((n_bytes + CACHE_LINE_BYTES) // FLOAT_BYTES, np.float32)
            address = round_up(np.int64(memory.ctypes.data), CACHE_LINE_BYTES)
            network, training_blocks, held_out_blocks, _ = allocate_buffers(address, config, *counts)
            gather_samples(training_blocks, config, training, selected)
            gather_samples(held_out_blocks, config, held_out, selected)
            sources = selected if jobs.shared_start else np.arange(len(selected))
            rows = BlockedSplit(training_blocks, held_out_blocks)
            run_job(network, config, rows, sources, jobs, job, out, cancel_flag)
            keep_alive(memory)
        swap_float_mode(float_mode)
        return fingerprint

    run_jobs.__qualname__ = run_job.__module__.rpartition(".")[2]  # so that each has separate cache files
    return entry_point(run_jobs)


# Cascade-Correlation has a separate entry point, so that it is compiled only if it is used.
_backpropagation_entry_point = _build_entry_point(training.run_job, _FINGERPRINT)
ENTRY_POINTS = {
    FIXED: _backpropagation_entry_point,
    CASPER: _backpropagation_entry_point,
    CASCOR: _build_entry_point(cascor_training.run_job, _FINGERPRINT),
}
