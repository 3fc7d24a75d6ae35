"""Runs the checks that `study` and `inspect` share, within the requested number of cores."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from ..common.parameter_validation import validate_range
from ..common.run_context import resolve_thread_count
from ..experiment.preflight import Preflight, run_preflight
from ..tables.core.table import Table
from ..tables.readers.dispatch import TableSource

RUN_OPTIONS = ("jobs", "cluster", "out", "overwrite")  # they affect no check and no result


def resolve_core_count(jobs: int | None) -> int:
    if jobs not in (None, -1):
        validate_range("--jobs", jobs, 1, 4096, integer=True)
    return resolve_thread_count(jobs)


def select_run_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in RUN_OPTIONS if options.get(name)}


def check_table(table: TableSource | Table, options: Mapping[str, Any]) -> Preflight:
    """Read and check `table` for a study with the keywords `options`."""
    core_count = resolve_core_count(jobs := options.get("jobs"))
    with threadpool_limits(1), pd.option_context("mode.max_threads", core_count) if jobs else nullcontext():
        return run_preflight(table, {name: value for name, value in options.items() if name not in RUN_OPTIONS})


def format_resolved_command(preflight: Preflight, options: Mapping[str, Any], is_call: bool = False) -> str:
    """Return the study's command, or with `is_call` its Python call, with the recommended resolutions applied."""
    run_options = select_run_options(options)
    if is_call:
        return preflight.settings.format_python_call("table", **run_options)
    return preflight.settings.format_command(preflight.files or ["TABLE"], **run_options)
