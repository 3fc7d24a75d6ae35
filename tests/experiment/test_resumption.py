"""Resuming a study after signals and I/O errors, with real subprocesses and a local Dask cluster."""

import errno
import logging
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from netsieve import Results, study
from netsieve.api.study_workflow import prepare_study
from netsieve.common import checkpoints
from netsieve.common.run_context import RunContext
from netsieve.common.version import get_versions
from netsieve.experiment.execution.work_item_runner import WorkItemResult, WorkItemRunner
from netsieve.learners.network_learner import NetworkLearner
from netsieve.running.journal import Journal
from netsieve.running.protocols import UNPERMUTED, WorkItem
from tests.helpers import dump_without_timings, make_classification_table, make_regression_table

OPTIONS = {"target": "label", "group": "person", "select": "ga", "generations": 3, "folds": 3, "permutations": 12}
COVARIATE_OPTIONS = OPTIONS | {"select": "auto", "generations": None, "covariates": "x4", "ablate": "x0", "repeats": 2}


def build_cli_args(options):
    flags = [arg for name, value in options.items() if value is not None for arg in (f"--{name}", str(value))]
    return ["study", "a.csv", "--out", "out", *flags]


COMMAND = [sys.executable, "-m", "netsieve", *build_cli_args(OPTIONS)]


@pytest.fixture(scope="module")
def uninterrupted_dump():
    return dump_without_timings(study(make_classification_table(), **OPTIONS))


def assert_same_study(results, uninterrupted_dump):
    for field in "arms", "baselines", "verdict", "networks_trained", "epochs_trained":
        assert dump_without_timings(results)[field] == uninterrupted_dump[field]


# Runs the CLI, but the Nth journal write (N is argv[1]) prints "stalled" and blocks, with other work items in flight.
STALLING_SCRIPT = """if True:
    import sys, time
    from netsieve import cli
    from netsieve.running.journal import Journal

    remaining_writes, record_results = [int(sys.argv.pop(1))], Journal.record_results

    def record_or_stall(self, completed):
        remaining_writes[0] -= 1
        if not remaining_writes[0]:
            print("stalled", file=sys.stderr, flush=True)
            time.sleep(600)
        record_results(self, completed)

    Journal.record_results = record_or_stall
    cli.main()
"""


@contextmanager
def start_stalled_study(directory, write_count, options=OPTIONS):
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores SIGINT
    streams = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    command = [sys.executable, "-c", STALLING_SCRIPT, str(write_count), *build_cli_args(options)]
    with subprocess.Popen(command, cwd=directory, preexec_fn=restore_sigint, **streams) as process:
        try:
            assert "stalled\n" in iter(process.stderr.readline, "")
            yield process
        finally:
            process.kill()
    assert not (directory / "out" / "results.json").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_study_resumes_after_sigint_and_sigkill(tmp_path, uninterrupted_dump):
    make_classification_table().to_csv(tmp_path / "a.csv", index=False)
    with start_stalled_study(tmp_path, 2) as process:
        with pytest.raises(ValueError, match="Another netsieve"):
            study(tmp_path / "a.csv", **OPTIONS, out=tmp_path / "out", overwrite=True)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "same command" in process.stderr.read()) == (130, True)
    for write_count in 1, 4, 7:  # 10 items are unpermuted, so the last kill happens during the permutations
        with start_stalled_study(tmp_path, write_count):
            pass
    result = subprocess.run([*COMMAND, "--jobs", "1"], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "Resuming" in result.stderr
    assert_same_study(Results.load(tmp_path / "out" / "results.json"), uninterrupted_dump)


@pytest.fixture
def executed_items(add_work_item_hook):
    items = []
    add_work_item_hook(lambda item, context: items.append(item))
    return items


@pytest.mark.usefixtures("skip_slow_steps")
def test_extra_permutations_reuse_completed_work_but_other_changes_do_not(tmp_path, executed_items):
    options = {"target": "label", "group": "person", "select": "lda", "out": tmp_path}
    study(make_classification_table(), **options, permutations=3)
    executed_items.clear()
    assert study(make_classification_table(), **options, permutations=5).test.done == 5
    assert {item.permutation for item in executed_items} == {4, 5}
    (tmp_path / "notes.txt").write_text("mine")
    for table, change in (make_classification_table(), {"seed": 1}), (make_classification_table(seed=1), {"seed": 1}):
        with pytest.raises(ValueError, match="--overwrite"):
            study(table, **options, permutations=0, **change)
        executed_items.clear()
        study(table, **options, permutations=0, **change, overwrite=True)
        assert WorkItem(0, UNPERMUTED, 0, 0) in executed_items
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_genetic_search_resumes_from_last_checkpoint(tmp_path, monkeypatch):
    experiment, item = (
        WorkItemRunner(prepare_study(make_classification_table(), **OPTIONS).plan),
        WorkItem(0, UNPERMUTED, 0, 0),
    )
    journal, calls = Journal(tmp_path / "journal", WorkItemResult), []
    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN_SAVES", -1)
    uninterrupted = experiment.run(item, RunContext())

    def interrupt_third_call(*args, original=NetworkLearner.cross_predict):
        calls.append(args)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return original(*args)

    monkeypatch.setattr(NetworkLearner, "cross_predict", interrupt_third_call)
    with pytest.raises(KeyboardInterrupt):
        experiment.run(item, RunContext(checkpoints=journal.load_checkpoints(item)))
    resumed = experiment.run(item, RunContext(checkpoints=journal.load_checkpoints(item)))
    assert len(calls) == 4  # three generations, one of them twice
    timing_fields = {"seconds", "kernel_seconds"}
    assert resumed.model_dump_json(exclude=timing_fields) == uninterrupted.model_dump_json(exclude=timing_fields)


@pytest.mark.usefixtures("skip_slow_steps")
class TestOutputDirectory:
    def run_study(self, directory, table=None, **options):
        return study(
            make_classification_table() if table is None else table,
            target="label",
            group="person",
            select="lda",
            out=directory,
            **{"permutations": 0, **options},
        )

    def test_unwritable_directory_raises_before_any_work_item_runs(self, tmp_path, executed_items):
        (tmp_path / "file").write_text("")
        with pytest.raises(ValueError, match="Cannot write"):
            self.run_study(tmp_path / "file" / "out")
        assert not executed_items

    def test_study_preserves_unrecorded_files_and_inputs(self, tmp_path):
        make_classification_table().to_csv(tmp_path / "features.csv", index=False)
        with pytest.raises(ValueError, match="--overwrite"):
            self.run_study(tmp_path)
        with pytest.raises(ValueError, match="is an input"):
            self.run_study(tmp_path, tmp_path / "features.csv", overwrite=True)
        assert [path.name for path in tmp_path.iterdir()] == ["features.csv"]

    def test_full_disk_preserves_earlier_results(self, tmp_path, monkeypatch):
        self.run_study(tmp_path)
        before, sync = (tmp_path / "results.json").read_bytes(), os.fsync

        def fail_on_nonempty_file(descriptor):
            if os.fstat(descriptor).st_size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        monkeypatch.setattr(os, "fsync", fail_on_nonempty_file)
        with pytest.raises(ValueError, match="No space left"):
            self.run_study(tmp_path, permutations=2)
        assert (tmp_path / "results.json").read_bytes() == before
        assert not list(tmp_path.glob("*partial*"))

    def test_full_journal_raises_and_study_resumes_later(self, tmp_path, monkeypatch):
        def connect_with_page_limit(*args, connect=sqlite3.connect, **options):
            (database := connect(*args, **options)).execute("PRAGMA max_page_count = 8")
            return database

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", connect_with_page_limit)
            with pytest.raises(ValueError, match="disk is full"):
                self.run_study(tmp_path)
        assert dump_without_timings(self.run_study(tmp_path)) == dump_without_timings(self.run_study(None))

    def test_corrupt_journal_requires_overwrite(self, tmp_path):
        (tmp_path / ".progress.sqlite").write_text("not a database" * 100)
        with pytest.raises(ValueError, match=r"damaged.*--overwrite"):
            self.run_study(tmp_path)
        assert self.run_study(tmp_path, overwrite=True).headline.accuracy > 0.7

    def test_overwrite_recovers_from_corruption_of_any_journal_page(self, tmp_path):
        expected, journal = dump_without_timings(self.run_study(tmp_path, folds=2)), tmp_path / ".progress.sqlite"
        intact_bytes = journal.read_bytes()
        for start in range(0, len(intact_bytes), 4096):
            journal.write_bytes(intact_bytes[:start] + bytes(4096) + intact_bytes[start + 4096 :])
            assert dump_without_timings(self.run_study(tmp_path, folds=2, overwrite=True)) == expected

    @pytest.mark.parametrize("name", ["predictions.csv", "features.csv"])
    def test_study_preserves_edited_output_tables(self, name, tmp_path):
        self.run_study(tmp_path, folds=2)
        pd.read_csv(tmp_path / name).assign(notes="mine").to_csv(tmp_path / name, index=False)
        with pytest.raises(ValueError, match=f"{name} has been edited"):
            self.run_study(tmp_path, folds=2, permutations=1)
        assert "mine" in (tmp_path / name).read_text()

    def test_study_reruns_after_journal_is_deleted(self, tmp_path):
        expected = dump_without_timings(self.run_study(tmp_path))
        (tmp_path / ".progress.sqlite").unlink()
        with pytest.raises(ValueError, match="--overwrite"):
            self.run_study(tmp_path, seed=1)
        assert dump_without_timings(self.run_study(tmp_path)) == expected

    @pytest.mark.parametrize("has_journal", [True, False])
    def test_reducing_permutations_requires_overwrite(self, has_journal, tmp_path):
        self.run_study(tmp_path, permutations=5, folds=2)
        if not has_journal:
            (tmp_path / ".progress.sqlite").unlink()
        for permutation_count in 0, 4:
            with pytest.raises(ValueError, match=r"--permutations 5.*--overwrite"):
                self.run_study(tmp_path, permutations=permutation_count, folds=2)
        assert Results.load(tmp_path).test.done == 5
        assert self.run_study(tmp_path, folds=2, overwrite=True).test is None

    def test_overwrite_keeps_old_study_until_new_study_completes(self, tmp_path, monkeypatch, executed_items):
        def raise_memory_error(*args):
            raise MemoryError

        self.run_study(tmp_path)
        with monkeypatch.context() as patch, pytest.raises(MemoryError):
            patch.setattr(WorkItemRunner, "warm_up", raise_memory_error)
            self.run_study(tmp_path, seed=1, overwrite=True)
        executed_items.clear()
        self.run_study(tmp_path)
        before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
        assert not executed_items  # the journal's completed work items were kept too
        with monkeypatch.context() as patch, pytest.raises(MemoryError):
            patch.setattr(WorkItemRunner, "run", raise_memory_error)
            self.run_study(tmp_path, seed=1, overwrite=True)
        assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before
        assert self.run_study(tmp_path, seed=1, overwrite=True).settings["seed"] == 1


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


class TestDaskCluster:
    @pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
    def test_killed_regression_study_with_covariates_and_ablation_resumes_on_cluster(
        self, cluster, tmp_path, monkeypatch
    ):
        monkeypatch.setattr("netsieve.api.report_output.build_report_files", lambda *_: {})
        make_regression_table().to_csv(path := tmp_path / "a.csv", index=False)
        with start_stalled_study(tmp_path, 3, COVARIATE_OPTIONS):
            pass
        resumed = study(path, **COVARIATE_OPTIONS, cluster=cluster.scheduler_address, out=tmp_path / "out")
        assert resumed.ablation and resumed.gain_over_covariates and resumed.test.done
        assert dump_without_timings(resumed) == dump_without_timings(study(path, **COVARIATE_OPTIONS))

    def test_results_match_local_results_when_worker_is_killed(
        self, cluster, uninterrupted_dump, tmp_path, monkeypatch
    ):
        pids_to_kill, record_results = [next(iter(cluster.workers.values())).pid], Journal.record_results

        def record_and_kill(self, completed):
            record_results(self, completed)
            if pids_to_kill and completed[0][0].is_permuted:
                os.kill(pids_to_kill.pop(), signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

        monkeypatch.setattr(Journal, "record_results", record_and_kill)
        monkeypatch.setattr("netsieve.api.report_output.build_report_files", lambda *_: {})
        assert_same_study(
            study(make_classification_table(), **OPTIONS, cluster=cluster.scheduler_address, out=tmp_path),
            uninterrupted_dump,
        )
        assert not pids_to_kill

    def test_study_raises_on_version_mismatch(self, cluster, monkeypatch):
        monkeypatch.setattr("netsieve.common.version.__version__", "0.0.0")
        with pytest.raises(ValueError, match=r"another version: netsieve .* \(here 0.0.0\)"):
            study(make_classification_table(), **OPTIONS, cluster=cluster.scheduler_address)

    def test_study_raises_when_scheduler_lacks_netsieve(self, cluster, monkeypatch):
        def raise_import_error(*_):
            raise ModuleNotFoundError("No module named 'netsieve'")

        monkeypatch.setattr("distributed.Client.run_on_scheduler", raise_import_error)
        with pytest.raises(ValueError, match="The scheduler lacks netsieve"):
            study(make_classification_table(), **OPTIONS, cluster=cluster.scheduler_address)

    def test_study_tolerates_worker_exit_during_version_check(self, cluster, uninterrupted_dump, tmp_path, monkeypatch):
        pid_to_kill = next(iter(cluster.workers.values())).pid

        def get_versions_or_exit():
            return os._exit(1) if os.getpid() == pid_to_kill else get_versions()

        monkeypatch.setattr("netsieve.running.dask_cluster._prepare_worker", get_versions_or_exit)
        assert_same_study(
            study(make_classification_table(), **OPTIONS, cluster=cluster.scheduler_address, out=tmp_path),
            uninterrupted_dump,
        )

    def test_custom_estimator_with_covariates_matches_local_results(self, cluster):
        model = make_pipeline(FunctionTransformer(lambda X: -X), LogisticRegression())
        options = {"target": "label", "group": "person", "model": model, "covariates": "x2", "permutations": 3}
        cluster_results = study(make_classification_table(), **options, cluster=cluster.scheduler_address)
        assert dump_without_timings(cluster_results) == dump_without_timings(
            study(make_classification_table(), **options, jobs=1)
        )

    def test_study_raises_on_unreachable_scheduler(self, monkeypatch, caplog):
        pytest.importorskip("distributed")
        caplog.set_level(logging.INFO, "distributed")
        monkeypatch.setattr("netsieve.running.dask_cluster._CONNECT_SECONDS", 0.3)
        with socket.socket() as reserved:  # bound but not listening, so no other process can accept on this port
            reserved.bind(("127.0.0.1", 0))
            with pytest.raises(ValueError, match="No Dask scheduler answers"):
                study(make_classification_table(), **OPTIONS, cluster=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
        assert logging.getLogger("distributed").level == logging.INFO
