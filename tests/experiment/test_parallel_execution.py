"""Parallel execution of a study on local cores, and its runtime estimate."""

import os
import re
import time
import warnings
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import Barrier
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info

from netsieve import study
from netsieve.api.study_workflow import prepare_study
from netsieve.common import run_context
from netsieve.experiment.execution.runtime_estimation import estimate_runtime
from netsieve.report.figure_registry import FIGURES
from netsieve.report.page import build_report_files
from netsieve.report.parallel_rendering import open_renderer
from netsieve.running import local_pool
from netsieve.running.protocols import UNPERMUTED, ResourceUsage, WorkerPool, WorkItem
from netsieve.running.remaining_time import RuntimeEstimator
from netsieve.running.result_stream import ResultStream
from tests.helpers import dump_without_timings, make_classification_table

DESIGN = {"target": "label", "group": "person"}
SEARCH_OPTIONS = {**DESIGN, "select": "ga,auto", "generations": 2, "folds": 2, "permutations": 0}


@pytest.mark.parametrize(("cores", "task_count"), [(1, 1), (4, 3), (16, 6), (5, 5)])
def test_local_pool_divides_cores_evenly_among_remaining_tasks(cores, task_count):
    all_started, core_counts = Barrier(task_count), []

    class CoreCountRecorder:
        def is_timing_sample(self, task):
            return task.is_permuted

        def run(self, task, context):
            all_started.wait(30)
            core_counts.append(context.get_core_count())
            all_started.wait(30)
            return ResourceUsage()

    with local_pool.open_local_workers(CoreCountRecorder(), cores, None, 0) as local:
        wait([local.submit([WorkItem(0, UNPERMUTED, 0, fold)]) for fold in range(task_count)])
    assert (sum(core_counts), len(core_counts)) == (cores, task_count)
    assert max(core_counts) - min(core_counts) <= 1


@pytest.mark.usefixtures("skip_slow_steps")
def test_search_uses_idle_cores_without_changing_results(monkeypatch):
    serial = study(make_classification_table(), **SEARCH_OPTIONS, jobs=1)
    pools, start_pool = [], run_context.ThreadPoolExecutor
    monkeypatch.setattr(run_context, "ThreadPoolExecutor", lambda threads: pools.append(threads) or start_pool(threads))
    assert dump_without_timings(study(make_classification_table(), **SEARCH_OPTIONS, jobs=16)) == dump_without_timings(
        serial
    )
    assert pools


@pytest.mark.usefixtures("skip_slow_steps")
def test_single_job_starts_no_extra_workers_and_limits_blas_threads(monkeypatch, add_work_item_hook):
    limits = set()
    add_work_item_hook(lambda *_: limits.update(library["num_threads"] for library in threadpool_info()))
    monkeypatch.setattr(run_context, "ThreadPoolExecutor", None)
    monkeypatch.setattr(local_pool, "loky", None)
    monkeypatch.setattr(local_pool, "should_use_processes", lambda *_: True)
    monkeypatch.setattr(local_pool, "_TIMING_SAMPLE_COUNT", 1)
    study(make_classification_table(), **SEARCH_OPTIONS | {"permutations": 2}, jobs=1)
    assert limits == {1}
    with pytest.raises(AttributeError, match="ProcessPoolExecutor"):  # control: jobs=2 does start a process pool
        study(
            make_classification_table(),
            target="label",
            group="person",
            select="none",
            repeats=1,
            permutations=2,
            jobs=2,
        )


@pytest.mark.usefixtures("skip_slow_steps")
def test_permutations_do_not_wait_for_process_startup(monkeypatch):
    submitted = []

    class NeverStartingExecutor:
        def __init__(self, *args, **options):
            pass

        def submit(self, function, tasks):
            submitted.append(tasks)
            assert not tasks
            return Future()

        def shutdown(self, kill_workers):
            pass

    monkeypatch.setattr(local_pool, "loky", SimpleNamespace(ProcessPoolExecutor=NeverStartingExecutor))
    monkeypatch.setattr(local_pool, "should_use_processes", lambda *_: True)
    assert study(make_classification_table(), **DESIGN, select="none", folds=3, permutations=9, jobs=2).test.done == 9
    assert submitted == [[]]


@pytest.mark.usefixtures("skip_slow_steps")
def test_study_restores_warning_filters_modified_by_library(add_work_item_hook):
    before = warnings.filters.copy()
    add_work_item_hook(lambda *_: warnings.simplefilter("once", UnicodeWarning))
    study(make_classification_table(), **DESIGN, select="lda", folds=2, permutations=0, jobs=2)
    assert warnings.filters == before


@pytest.mark.usefixtures("skip_slow_steps")
def test_coarse_clock_does_not_put_all_permutations_in_one_batch(monkeypatch):
    batch_sizes, submit = [], local_pool._LocalPool.submit
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)
    monkeypatch.setattr(
        local_pool._LocalPool, "submit", lambda self, tasks: batch_sizes.append(len(tasks)) or submit(self, tasks)
    )
    study(make_classification_table(), **DESIGN, select="none", model="casper", hidden=1, permutations=40)
    assert max(batch_sizes) < sum(batch_sizes) / 2


@pytest.mark.usefixtures("skip_slow_steps")
def test_early_stop_cancels_running_permutations(tmp_path, monkeypatch, add_work_item_hook):
    contexts, cancel_flags = [], []
    add_work_item_hook(lambda task, context: contexts.append(context))
    monkeypatch.setattr(
        "netsieve.api.report_output.build_report_files",
        lambda *_: cancel_flags.append(contexts[-1].cancel_flag[0]) or {},
    )
    assert (
        study(make_classification_table(effect=0), **DESIGN, select="lda", hidden=5, folds=2, out=tmp_path).test.done
        < 99
    )
    assert cancel_flags == [1]


def test_figures_prerendered_in_worker_process_match_local_rendering(tmp_path, monkeypatch):
    prerendered = []

    def run_job_synchronously(job):
        job()
        prerendered.extend(job.func.__self__.rendered)

    monkeypatch.setattr(
        local_pool, "WorkerPool", lambda *fields: replace(WorkerPool(*fields), run_in_background=run_job_synchronously)
    )
    results = study(
        make_classification_table(), **DESIGN, generations=2, folds=4, permutations=25, jobs=2, out=tmp_path
    )
    assert set(FIGURES) - set(prerendered) == {"shuffles"}
    for name, content in build_report_files(results).items():
        assert (tmp_path / name).read_bytes() == content, name


def test_figures_are_rendered_locally_if_worker_process_crashes():
    results = study(make_classification_table(), **DESIGN, select="lda", folds=2, permutations=0)
    with open_renderer(with_second_process=True) as renderer:
        renderer.process.submit(os._exit, 1)
        renderer.render_in_worker(results)
        assert build_report_files(results, renderer) == build_report_files(results)


@pytest.mark.usefixtures("skip_slow_steps")
def test_verdict_is_printed_before_figures_are_rendered(netsieve, monkeypatch, capsys):
    printed = []
    monkeypatch.setattr(
        "netsieve.api.report_output.build_report_files", lambda *_: printed.append(capsys.readouterr().out) or {}
    )
    make_classification_table().to_csv("table.csv", index=False)
    netsieve("study", "table.csv", "--target", "label", "--group", "person", "--select", "lda", "--permutations", 0)
    assert "the model with linear discriminants scored" in printed[0]


def test_runtime_estimator_uses_separate_cost_per_task_type():
    observed = [WorkItem(0, UNPERMUTED, 0, 0), WorkItem(0, UNPERMUTED, 0, 1), WorkItem(1, UNPERMUTED, 0, 0)]
    permuted = [WorkItem(0, 1, 0, 0)]
    estimator = RuntimeEstimator(observed, permuted, 11, {0: ResourceUsage(seconds=5, kernel_seconds=5)})
    assert (estimator.has_all_estimates, estimator.estimate_core_seconds()) == (False, 13 * 5)
    for task, seconds in (observed[0], 8), (observed[2], 1), (permuted[0], 2):
        estimator.record_usage(task, ResourceUsage(seconds=seconds, kernel_seconds=0.9 * seconds))
    assert (estimator.has_all_estimates, estimator.estimate_core_seconds()) == (True, 8 + 10 * 2)
    assert estimator.estimate_wall_seconds(n_cores=2) == pytest.approx(28 / 2 + 2.8 / 2)


@pytest.mark.parametrize("select", ["auto", "ga", "brute"])
def test_estimate_runtime_predicts_search_cost_proportional_to_permutations(select):
    prepared = prepare_study(make_classification_table(), **DESIGN, select=select, folds=4, permutations=10)
    estimator = estimate_runtime(prepared.plan, 10)
    assert estimator.estimate_core_seconds() > 0
    assert estimator.estimate_core_seconds(permuted=True) == pytest.approx(
        40 / 21 * estimator.estimate_core_seconds(permuted=False)
    )


@pytest.mark.usefixtures("skip_slow_steps")
def test_long_study_prints_runtime_estimate_and_speedup_options_before_running(monkeypatch, capsys, add_work_item_hook):
    def raise_interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(
        "netsieve.experiment.execution.runtime_estimation._estimate_search_seconds", lambda procedure, data: 60.0
    )
    add_work_item_hook(raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        study(make_classification_table(), **DESIGN, select="ga", jobs=2, verbose=True)
    expected_pattern = r"about 7 h on 2 cores.*--permutations 19.*--folds 5.*--generations.*--cluster"
    assert re.search(expected_pattern, stderr := capsys.readouterr().err)
    assert "without ga" not in stderr  # ga is the headline selector, so dropping it is not suggested


@pytest.mark.parametrize("task_count", [1000, 100_000])
def test_result_stream_bounds_buffered_results_behind_slow_task(task_count):
    slow_future, submitted = Future(), []

    def submit_batch(tasks):
        submitted.extend(tasks)
        if tasks[0].permutation == 1:
            return slow_future
        (future := Future()).set_result([ResourceUsage() for _ in tasks])
        return future

    class ReleaseOnIdleStream(ResultStream):
        def _collect_batch(self):
            if self.completed_futures.empty():
                slow_future.set_result([ResourceUsage()])
            super()._collect_batch()

    tasks = (WorkItem(0, permutation, 0, 0) for permutation in range(1, task_count))
    first, _ = next(
        iter(ReleaseOnIdleStream(tasks, WorkerPool(submit_batch, lambda: 2, lambda: 0.0), None, None, max_ahead=10))
    )
    assert first.permutation == 1
    assert 20 <= len(submitted) <= 25
