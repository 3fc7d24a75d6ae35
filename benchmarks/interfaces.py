"""Seconds on one core for each feature, through the estimators, `study` and the command.

python -m benchmarks.interfaces [ROWSxFEATURES ...] [--only NAME ...]

Each study has two folds, one repeat and two permutations, so that the large tables take minutes.
"""

import shlex
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from netsieve import evaluate, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.demo import simulate

from . import tables
from .command import run_netsieve
from .timing import describe_host, time_once, use_one_core

SHORT_STUDY_OPTIONS = {"folds": 2, "repeats": 1, "permutations": 2}


class Workload(NamedTuple):
    options: dict
    transform_table: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table
    has_estimator: bool = True


def build_workloads(n_features: int) -> dict[str, Workload]:
    halves = [f"x{block[0]}..x{block[-1]}" for block in tables.split_feature_blocks(n_features, 2)]
    covariate_options = {"select": "auto", "covariates": "age,sex", "positive": 1, "by": "age"}
    return {
        "auto": Workload({"select": "auto"}),
        "continuous": Workload({"select": "auto", "task": "continuous"}, tables.make_label_continuous),
        "covariates": Workload(covariate_options, tables.add_covariates, has_estimator=False),
        "ablate": Workload({"select": "auto", "ablate": halves}, has_estimator=False),
        "lda": Workload({"select": "lda"}),
        "ga": Workload({"select": "ga", "population": 2, "generations": 1}),
        "brute": Workload({"select": "brute", "together": halves, "brute_drop": 1, "brute_runs": 1}),
        **{name: Workload({"select": "none", "model": name}) for name in ("ffnn", "casper", "cascor")},
        **{name: Workload({"model": name}, has_estimator=False) for name in ("logistic", "svm", "forest")},
    }


def time_workload(name: str, workload: Workload, table: pd.DataFrame, directory: Path) -> Iterator[tuple[str, float]]:
    table = workload.transform_table(table)
    table.to_csv(path := directory / f"{name}.csv", index=False)
    options = tables.DESIGN | SHORT_STUDY_OPTIONS | workload.options
    prepared = prepare_study(path, **options)
    if workload.has_estimator:
        arm = prepared.plan.arms[0]
        X, y, groups = tables.to_arrays(table)
        if arm.selector == "none":
            yield "`fit`", time_once(partial(arm.procedure.estimator.set_params(random_state=0).fit, X, y))
        else:
            yield "`fit`", time_once(partial(arm.procedure.set_params(random_state=0).fit, X, y, groups))
    yield "`study`", time_once(partial(study, path, **options))
    arguments = shlex.split(prepared.settings.format_command([str(path)]))[1:]
    yield "command", run_netsieve(*arguments, "--out", name, "--overwrite", directory=directory).seconds


def time_saved_model(cohort: pd.DataFrame, directory: Path) -> Iterator[tuple[str, float]]:
    cohort.to_csv(path := directory / "cohort.csv", index=False)
    model = load_model(directory / "auto")
    yield "predict | Python", time_once(partial(model.predict, path))
    yield "predict | command", run_netsieve("predict", "auto", path, directory=directory).seconds
    yield "evaluate | Python", time_once(partial(evaluate, model, path, group="person"))
    arguments = "evaluate", "auto", path, "--group", "person", "--out", "evaluation", "--overwrite"
    yield "evaluate | command", run_netsieve(*arguments, directory=directory).seconds
    yield "inspect | command", run_netsieve("inspect", path, directory=directory).seconds
    yield "report | command", run_netsieve("report", "auto", directory=directory).seconds


def time_table(rows: int, n_features: int, workload_names: list[str], directory: Path) -> Iterator[tuple[str, float]]:
    table = tables.simulate_table(rows, n_features)
    for name, workload in build_workloads(n_features).items():
        if name in workload_names:
            yield from (
                (f"{name} | {interface}", seconds)
                for interface, seconds in time_workload(name, workload, table, directory)
            )
    if "auto" in workload_names:
        # `evaluate` raises on participants or rows that the model was trained on.
        cohort = tables.simulate_table(rows, n_features, seed=1)
        yield from time_saved_model(cohort.assign(person="new-" + cohort["person"]), directory)


def main() -> None:
    parser = tables.make_size_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=list(build_workloads(2)))
    options = parser.parse_args()
    use_one_core()
    warnings.simplefilter("ignore")
    # Load the kernels before timing.
    study(
        simulate(),
        target="condition",
        group="participant",
        select="auto",
        model="default,cascor",
        **SHORT_STUDY_OPTIONS,
    )
    print(describe_host())
    columns = {}
    with tempfile.TemporaryDirectory() as directory:
        for rows, n_features in options.sizes:
            column = columns[f"{rows:,} x {n_features:,}"] = {}
            for job, seconds in time_table(rows, n_features, options.only, Path(directory)):
                column[job] = f"{seconds:.0f}" if seconds >= 10 else f"{seconds:.2g}"
                print(f"{rows} x {n_features}: {job}: {column[job]}", file=sys.stderr, flush=True)
    tables.print_table("feature | interface", columns)


if __name__ == "__main__":
    main()
