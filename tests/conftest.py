import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from netsieve.cli import main

SHARED = Path(__file__).parents[2] / "shared" / "data"


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def netsieve(capsys, monkeypatch, tmp_path):
    """Return a function that runs the CLI in this process, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*args):
        monkeypatch.setattr(sys, "argv", ["netsieve", *map(str, args)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command


@pytest.fixture
def shared():
    if not SHARED.exists():
        pytest.skip("the third-party data directory ../shared/data does not exist")
    return SHARED


@pytest.fixture
def skip_slow_steps(monkeypatch):
    """Disable figure rendering and the random forest baseline, which are slow and irrelevant to most tests."""
    from netsieve.experiment.planning import arms, plan

    monkeypatch.setattr("netsieve.api.report_output.build_report_files", lambda *_: {"report.html": b""})
    monkeypatch.setattr("netsieve.api.study_workflow._MIN_ITEMS_FOR_EARLY_RENDERING", float("inf"))
    monkeypatch.setattr(plan, "make_baselines", lambda *args: arms.make_baselines(*args)[:1])


@pytest.fixture
def force_processes(monkeypatch):
    """Run permuted work items in worker processes regardless of timings. Return the list of dispatched batches."""
    from netsieve.running import local_pool

    dispatched_batches = []

    def dispatch_to_process(self, items, batch):
        dispatched_batches.append(items)
        return self.processes.submit(local_pool._run_in_process, items).result()

    monkeypatch.setattr(local_pool, "should_use_processes", lambda *_: True)
    monkeypatch.setattr(local_pool, "_TIMING_SAMPLE_COUNT", 1)
    # Dispatch as soon as the executor exists, and block until its processes have started.
    monkeypatch.setattr(local_pool._LocalPool, "_has_processes", lambda pool: pool.processes is not None)
    monkeypatch.setattr(local_pool._LocalPool, "_dispatch_items", dispatch_to_process)
    return dispatched_batches


@pytest.fixture
def text(tmp_path):
    def write_file(content, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.fixture
def add_work_item_hook(monkeypatch):
    """Return a function that installs `hook(item, context)`, to be called before every work item runs."""
    from netsieve.experiment.execution.work_item_runner import WorkItemRunner

    def install_hook(hook, run=WorkItemRunner.run):
        monkeypatch.setattr(WorkItemRunner, "run", lambda self, *args: [hook(*args), run(self, *args)][1])

    return install_hook
