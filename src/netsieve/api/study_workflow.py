"""The `study` workflow: read the table, run the experiment, and write the output directory."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import demo
from ..common.diagnostics import DiagnosedError, format_diagnostics, select_errors
from ..common.errors import StudyError, emit_warning
from ..common.parameter_validation import validate_choice
from ..experiment.execution.runtime_estimation import count_process_items
from ..experiment.execution.study_runner import StudyRun
from ..experiment.execution.work_item_runner import WorkItemRunner
from ..experiment.results_builder import ResultsBuilder
from ..experiment.study import Study
from ..report.parallel_rendering import open_renderer
from ..running.dask_cluster import open_cluster_workers
from ..running.local_pool import open_local_workers
from ..saved.training_record import TrainingRecord
from ..tables.core.table import Table
from ..tables.readers.dataframe import read_dataframe
from ..tables.readers.dispatch import TableSource
from ..tables.roles.role_diagnostics import is_recommended, require_role
from ..terminal.console_reporter import ConsoleReporter
from ..terminal.progress import print_overview
from .engine_warm_up import warm_up_kernels
from .notebook_display import Results
from .progress_tracking import build_overview, track_progress
from .report_output import write_report
from .study_directory import open_study_directory
from .table_checks import check_table, format_resolved_command, resolve_core_count

_MIN_ITEMS_FOR_EARLY_RENDERING = 100  # fewer work items finish before a rendering process can start


def study(
    table: TableSource,
    *,
    target: str,
    group: str | None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    verbose: bool = False,
    **options: Any,
) -> Results:
    """Run a study with nested, participant-wise cross-validation, as `netsieve study` does.

    Parameters
    ----------
    table : DataFrame, path or list of paths
        The data, with one row for each observation.
    target : str
        The column to predict.
    group : str or None
        The column that identifies the participant. None declares that the rows are independent.
    out : path, optional
        The output directory for the report, results and model; an interrupted study resumes there. None writes nothing.
    overwrite, jobs, cluster, **options
        The command's options, with underscores: select="ga,none", permutations=0, max_features=5, ...
        `model` also takes any scikit-learn estimator or pipeline, or a list of those and names.
    verbose : bool
        Show how the table was read, and progress, on stderr.

    Raises
    ------
    ValueError
        If the study cannot start. Its `diagnostics` has every problem, as `inspect` gives them.

    Examples
    --------
    >>> from netsieve.demo import simulate
    >>> results = study(simulate(), target="condition", group="participant", permutations=0, select="auto")
    >>> results.headline.score > 0.7
    True
    """
    run_options = {"out": out, "overwrite": overwrite, "jobs": jobs, "cluster": cluster}
    prepared = prepare_study(table, target=target, group=group, **options, **run_options)
    for warning in prepared.design.warnings:
        emit_warning(warning)
    output_path = None if out is None else Path(out)
    return execute_study(prepared, output_path, overwrite, jobs, cluster, ConsoleReporter(verbose))


def prepare_study(table: TableSource | Table, **options: Any) -> Study:
    """Read `table` and plan its study, without fitting. Raise once, with every problem that the checks find."""
    preflight = check_table(table, options)
    errors = select_errors(map(require_role, preflight.diagnostics))
    if preflight.study and not errors:
        return preflight.study
    message = format_diagnostics(errors)
    if any(map(is_recommended, errors)):
        condition = "" if preflight.study else ", once the other problems are solved"
        choices = "the first choice" + (" for each" if len(errors) > 1 else "")
        message += (
            "\n\nThis takes"
            f" {choices}{condition}:\n{format_resolved_command(preflight, options, is_call=not preflight.files)}"
        )
    raise DiagnosedError(message, errors)


def prepare_demo(output_directory: Path, task: str | None, **options: Any) -> Study:
    """Plan a study of the simulated table for `task`, or for `demo.DEFAULT_TASK` if it is None."""
    task = task or demo.DEFAULT_TASK
    validate_choice("--task", task, tuple(demo.TARGET_COLUMNS))
    table = replace(read_dataframe(demo.simulate(task=task), demo.FILE_NAME), notes=[demo.SIMULATION_NOTE])
    prepared = prepare_study(table, target=demo.TARGET_COLUMNS[task], group=demo.GROUP_COLUMN, **options)
    return replace(prepared, files=[str(output_directory / demo.FILE_NAME)], simulated=True)


def get_default_directory(prepared: Study) -> Path:
    """Return a directory name made from the first input file's name and the study's cache key."""
    return Path(f"netsieve-{Path(prepared.files[0]).stem[:60]}-{prepared.cache_key[:8]}")


def execute_study(
    prepared: Study,
    output_path: Path | None,
    overwrite: bool,
    jobs: int | None,
    cluster: str | None,
    reporter: ConsoleReporter,
    before_report: Callable[[Results], None] = lambda results: None,
) -> Results:
    """Run the `prepared` study, and write its files unless `output_path` is None.

    `before_report` is called with the results after the data files are written and before the report is rendered.
    """
    if jobs is not None and cluster:
        raise StudyError("Give --jobs or --cluster, not both.")
    plan, n_permutations = prepared.plan, prepared.permutation_count
    experiment = WorkItemRunner(plan)
    core_count = resolve_core_count(jobs)
    n_process_items = count_process_items(plan, n_permutations)
    is_long_study = n_process_items >= _MIN_ITEMS_FOR_EARLY_RENDERING
    renders_early = bool(output_path) and not cluster and core_count > 1 and is_long_study
    with ExitStack() as stack:
        directory = stack.enter_context(open_study_directory(output_path, prepared, overwrite)) if output_path else None
        journal = directory.journal if directory else None
        renderer = stack.enter_context(open_renderer(renders_early))
        print_overview(reporter, build_overview(prepared))
        workers = stack.enter_context(open_cluster_workers(experiment, cluster)) if cluster else None
        if not warm_up_kernels(experiment, reporter, core_count):
            n_process_items = 0  # each worker process would have to recompile the kernels
        workers = workers or stack.enter_context(open_local_workers(experiment, core_count, journal, n_process_items))
        if journal:
            journal.begin_study(prepared.cache_key)

        with track_progress(reporter, prepared, workers.get_thread_count) as on_item:
            study_run = StudyRun(plan, n_permutations, workers, journal, on_item)
            builder = ResultsBuilder(prepared, study_run.collect_observed_outcomes())
            if renders_early:
                interim_results = builder.build_results(None, study_run.totals, Results)
                workers.run_in_background(partial(renderer.render_in_worker, interim_results.redact_identifiers()))
            null_distribution = study_run.run_permutation_test(builder.outcomes)
        results = builder.build_results(null_distribution, study_run.totals, Results)
        if directory:
            model = builder.build_model()
            directory.write_data(results, model, TrainingRecord.from_study(model, prepared.table) if model else None)
            before_report(results)
            write_report(results.redact_identifiers(), directory.output, directory.owner, renderer)
    return results
