"""Runs the command in a subprocess, and measures the time and memory of its processes."""

import math
import os
import re
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_ESTIMATE_PATTERN = re.compile(r"about (\d+) (s|min|h) left")
_SECONDS_PER_UNIT = {"s": 1, "min": 60, "h": 3600}


class CommandUsage(NamedTuple):
    seconds: float
    busy_cores: float  # mean over the run
    peak_megabytes: float  # RSS summed over all processes; shared pages count once per process
    estimate_ratio: float  # first runtime estimate / actual remaining time; NaN if none was printed


def _get_child_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_netsieve(*arguments: object, directory: Path, python: str = sys.executable, **environment: str) -> CommandUsage:
    started, cpu_before = time.perf_counter(), _get_child_cpu_seconds()
    peak_bytes, estimated_seconds, estimated_at = 0, math.nan, started
    log_path = directory / "log.txt"
    with log_path.open("w") as stderr:
        command = [python, "-m", "netsieve", *map(str, arguments)]
        process = psutil.Popen(
            command, cwd=directory, stdout=subprocess.DEVNULL, stderr=stderr, env=os.environ | environment
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in [process, *process.children()]))
            if math.isnan(estimated_seconds) and (match := _ESTIMATE_PATTERN.search(log_path.read_text())):
                estimated_seconds, estimated_at = int(match[1]) * _SECONDS_PER_UNIT[match[2]], time.perf_counter()
            time.sleep(0.1)
    ended = time.perf_counter()
    if process.returncode:
        raise SystemExit(log_path.read_text())
    seconds = ended - started
    return CommandUsage(
        seconds,
        (_get_child_cpu_seconds() - cpu_before) / seconds,
        peak_bytes / 1e6,
        estimated_seconds / (ended - estimated_at),
    )
