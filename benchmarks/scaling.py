"""Scaling of a study with rows, features and permutations, and the overhead of Dask. Needs two idle cores.

python -m benchmarks.scaling
"""

import tracemalloc
from dataclasses import replace
from functools import partial

from distributed import Client, LocalCluster, get_task_stream

from netsieve import study
from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.execution.study_runner import StudyRun
from netsieve.experiment.execution.work_item_runner import WorkItemRunner
from netsieve.running.dask_cluster import open_cluster_workers

from . import tables
from .timing import describe_host, time_once

BASE_SIZES = {"rows": 400, "features": 100, "permutations": 4}


def _measure_cost(rows: int, features: int, permutations: int) -> tuple[float, float]:
    """Return a study's seconds on one core and its peak allocation in MB."""
    options = {"select": "auto,lda", "folds": 2, "permutations": permutations, "jobs": 1}
    run = partial(study, tables.simulate_table(rows, features), **tables.DESIGN, **options)
    seconds = time_once(run)
    tracemalloc.start()
    run()
    peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, peak_megabytes


def report_growth() -> None:
    print("| more | 1x | 10x | 100x |\n" + "|---" * 4 + "|")
    _measure_cost(40, 10, 0)  # loads the kernels
    for name, size in BASE_SIZES.items():
        costs = [_measure_cost(**BASE_SIZES | {name: factor * size}) for factor in (1, 10, 100)]
        cells = (f"{seconds:.1f} s, {peak_megabytes:.0f} MB" for seconds, peak_megabytes in costs)
        print(
            f"| {name} | {' | '.join(cells)} |",
            flush=True,
        )


def _run_study(plan, permutation_count, workers, on_item) -> None:
    study_run = StudyRun(plan, permutation_count, workers, on_item=on_item)
    study_run.run_permutation_test(study_run.collect_observed_outcomes())


def report_dask_overhead() -> None:
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for permutations in 3, 199:  # the first run loads the kernels
            prepared = prepare_study(
                tables.simulate_table(200, 100), **tables.DESIGN, select="auto", permutations=permutations
            )
            plan, seconds = replace(prepared.plan, specs=prepared.plan.arms), []

            def record_task(task, usage, is_reused, seconds=seconds):
                seconds.append(usage.seconds)

            pool = open_cluster_workers(WorkItemRunner(plan), cluster.scheduler_address)
            with Client(cluster) as client, get_task_stream(client) as tasks, pool as workers:
                wall_seconds = time_once(partial(_run_study, plan, permutations, workers, record_task))
    spans = (span for task in tasks.data for span in task["startstops"] if span["action"] == "compute")
    busy_seconds = sum(span["stop"] - span["start"] for span in spans)
    print(
        f"\nOf {wall_seconds:.0f} s, two Dask workers have work for {busy_seconds / (2 * wall_seconds):.1%},"
        f" and its CPU time is {sum(seconds) / (2 * wall_seconds):.1%}."
        f" A permutation takes {sum(seconds) / (1 + permutations):.2f} s."
    )


def main() -> None:
    print(f"{describe_host()}\n")
    report_growth()
    report_dask_overhead()


if __name__ == "__main__":
    main()
