"""Outputs never replace or delete a file that netsieve did not write, and shareable ones identify no participant."""

import base64
import errno
import json
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from netsieve import Evaluation, Results, evaluate, study
from netsieve.common import output_directory
from netsieve.common.output_directory import MANIFEST_NAME, Owner, lock_output_directory
from tests.helpers import FIXTURES, make_classification_table, make_patient_table

OPTIONS = {"target": "label", "group": "person", "select": "none", "permutations": 0, "repeats": 1, "folds": 2}
OWNER = Owner("key", "this analysis")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")


def write_outputs(path, contents, owner=OWNER, overwrite=False):
    with lock_output_directory(path, overwrite, contents) as output:
        output.write_outputs(contents, owner, ["a.csv", "b.csv"])


def read_visible_files(path):
    return {file.name: file.read_text() for file in path.glob("[!.]*")}


@pytest.mark.parametrize("contents", [{"a.csv": "new"}, {"b.csv": "new"}], ids=["replaced", "deleted"])
def test_edited_file_needs_overwrite(contents, tmp_path):
    write_outputs(tmp_path, {"a.csv": "old"})
    (tmp_path / "a.csv").write_text("old, with notes")
    with pytest.raises(ValueError, match=r"a\.csv has been edited"):
        write_outputs(tmp_path, contents)
    assert read_visible_files(tmp_path) == {"a.csv": "old, with notes"}
    write_outputs(tmp_path, contents, overwrite=True)
    assert read_visible_files(tmp_path) == contents


@pytest.mark.parametrize("overwrite", [False, True])
def test_unrecorded_file_is_never_deleted(overwrite, tmp_path):
    write_outputs(tmp_path, {"a.csv": "old"})
    (tmp_path / "b.csv").write_text("mine")
    write_outputs(tmp_path, {"a.csv": "new"}, overwrite=overwrite)
    assert read_visible_files(tmp_path) == {"a.csv": "new", "b.csv": "mine"}
    with pytest.raises(ValueError, match="no record of writing it"):
        write_outputs(tmp_path, {"b.csv": "new"})


def test_file_of_another_analysis_needs_overwrite(tmp_path):
    write_outputs(tmp_path, {"a.csv": "old"})
    with pytest.raises(ValueError, match="something other than the second"):
        write_outputs(tmp_path, {"a.csv": "new"}, Owner("other", "the second"))


def test_empty_file_counts_as_absent(tmp_path):
    (tmp_path / "a.csv").touch()
    write_outputs(tmp_path, {"a.csv": "new"})
    assert read_visible_files(tmp_path) == {"a.csv": "new"}


@pytest.mark.parametrize("completed_renames", [0, 1])
def test_interrupted_write_can_be_rerun(completed_renames, tmp_path, monkeypatch):
    write_outputs(tmp_path, {"a.csv": "old", "b.csv": "old"})
    renames, replace = iter(range(completed_renames)), Path.replace

    def replace_until_interrupted(source, target):
        if next(renames, None) is None:
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_until_interrupted)
        write_outputs(tmp_path, {"a.csv": "second", "b.csv": "second"})
    write_outputs(tmp_path, {"a.csv": "third", "b.csv": "third"})
    assert read_visible_files(tmp_path) == {"a.csv": "third", "b.csv": "third"}


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_replaced_file_keeps_its_mode(mode, tmp_path):
    write_outputs(tmp_path, {"a.csv": "old"})
    (tmp_path / "a.csv").chmod(mode)
    write_outputs(tmp_path, {"a.csv": "new"})
    assert stat.S_IMODE((tmp_path / "a.csv").stat().st_mode) == mode


def test_damaged_manifest_needs_overwrite(tmp_path):
    (tmp_path / MANIFEST_NAME).write_text("not a database" * 100)
    with pytest.raises(ValueError, match=r"is damaged\. Add --overwrite"):
        write_outputs(tmp_path, {"a.csv": "new"})
    write_outputs(tmp_path, {"a.csv": "new"}, overwrite=True)
    write_outputs(tmp_path, {"a.csv": "newer"})


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    study(make_classification_table(), **OPTIONS, out=path)
    return path


@pytest.fixture
def cohort_path(tmp_path):
    make_classification_table(seed=1).assign(person=lambda table: "new-" + table["person"]).to_csv(
        tmp_path / "new.csv", index=False
    )
    return tmp_path / "new.csv"


def test_every_command_acquires_the_same_lock(study_directory, cohort_path, netsieve, tmp_path, monkeypatch):
    monkeypatch.setattr(output_directory, "_LOCK_TIMEOUT_SECONDS", 0)
    commands = [
        ("study", cohort_path, "--target", "label", "--group", "person", "--out", "out"),
        ("evaluate", study_directory, cohort_path, "--group", "person", "--out", "out"),
        ("predict", study_directory, cohort_path, "--out", "out/new.csv"),
    ]
    with lock_output_directory(tmp_path / "out", overwrite=False):
        assert ["Another netsieve" in netsieve(*args, "--overwrite").err for args in commands] == [True] * 3


def test_evaluate_can_be_rerun_after_a_full_disk(study_directory, cohort_path, tmp_path, monkeypatch):
    def fail_once_figures_exist(descriptor):
        if (tmp_path / "out" / "figures").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(ValueError, match="No space left"):
        patch.setattr(os, "fsync", fail_once_figures_exist)
        evaluate(study_directory, cohort_path, group="person", out=tmp_path / "out")
    evaluate(study_directory, cohort_path, group="person", out=tmp_path / "out")
    assert Evaluation.load(tmp_path / "out").answer == "Yes"


@pytest.mark.parametrize("name", ["report.html", "figures/scores.svg", "model.json", "results.json"])
def test_study_and_report_keep_any_edited_output(name, study_directory, netsieve, tmp_path):
    path = shutil.copytree(study_directory, tmp_path / "copy") / name
    path.write_text(edited := path.read_text("utf-8") + "\n", "utf-8")
    with pytest.raises(ValueError, match="has been edited"):
        study(make_classification_table(), **OPTIONS, out=tmp_path / "copy")
    assert netsieve("report", "copy").code == (0 if name.endswith(".json") else 2)
    assert path.read_text("utf-8") == edited


@pytest.mark.usefixtures("skip_slow_steps")
def test_directory_without_manifest_raises_and_overwrite_removes_stale_files(netsieve, tmp_path):
    old = shutil.copytree(FIXTURES.with_name("format-2") / "clinic", tmp_path / "old")
    (old / "report.html").write_text("an earlier report")
    assert "releases up to 0.3.0 kept none" in netsieve("report", old).err
    with pytest.raises(ValueError, match=r"releases up to 0\.3\.0 kept none.*--overwrite"):
        study(make_classification_table(), **OPTIONS, out=old)
    study(make_classification_table(), **OPTIONS, model="svm", out=old, overwrite=True)
    assert ((old / "model.json").exists(), (old / "table.csv").exists()) == (False, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_predict_reports_a_full_standard_output(study_directory, cohort_path):
    command = [sys.executable, "-m", "netsieve", "predict", study_directory, cohort_path]
    with Path("/dev/full").open("w") as full_device:
        process = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True, check=False)
    assert process.returncode == 2
    assert process.stderr.endswith("Cannot write to standard output: No space left on device.\n")


def read_shared_text(path):
    """Return the text of the shareable files in `path`, including the downloads embedded in report.html."""
    texts = [
        file.read_text("utf-8")
        for name in ("results.json", "evaluation.json", "report.html")
        for file in path.glob(name)
    ]
    downloads = re.findall(r"data:(?:text/csv|image/svg)[^,]*,([^\"]+)", texts[-1])
    texts[-1] = re.sub(r"base64,[^\"]+", "", texts[-1])
    return "\n".join([*texts, *(base64.b64decode(download).decode() for download in downloads)])


def make_identifying_table(rows, seed=0):
    table = make_patient_table(24, rows, seed=seed).drop(columns="score")
    letters = pd.Series(table.index // rows).map(lambda index: chr(97 + seed) + chr(97 + index))
    return table.assign(
        name="Zoë Quux" + letters,
        email="quux" + letters + "1@example.org",
        address=(table.index // rows).astype(str) + " Quux" + letters + " Street",
        recording=[f"/home/quux/{seed}/{row}.wav" for row in table.index],
    )


@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (1, {"group": None}),
        (2, {"group": "person", "allow": "address", "model": make_pipeline(LogisticRegression(), memory="quux/cache")}),
        (2, {"group": "name"}),
        (2, {"group": "email"}),
    ],
)
def test_shared_files_contain_no_name_address_or_directory(rows, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / "quux's data" / name for name in ("first.csv", "second.csv")]
    paths[0].parent.mkdir()
    for seed, path in enumerate(paths):
        table = make_identifying_table(rows, seed)
        table.loc[0, "name"] = table["name"][0].upper()  # triggers a note about inconsistent spellings
        table.to_csv(path, index=False, encoding="cp1252")
    study(paths[0], **OPTIONS | options, out="study")
    evaluate("study", paths[1], group=options["group"], out="evaluation")
    for name in "study", "evaluation":
        assert re.findall(r".{0,40}quux.{0,20}", read_shared_text(tmp_path / name), re.IGNORECASE) == []
        assert "quux" in (tmp_path / name / "predictions.csv").read_text("utf-8").lower()
    assert "first.csv" in Results.load("study").command


def test_shared_files_keep_id_codes(study_directory):
    results = Results.load(study_directory)
    assert list(results.headline.group_scores) == [f"p{number}" for number in range(8)]
    assert results.predictions_table()["person"].tolist() == make_classification_table()["person"].tolist()


def test_load_raises_on_truncated_stored_lists(study_directory, cohort_path, tmp_path):
    results = json.loads((study_directory / "results.json").read_text("utf-8"))
    evaluation = json.loads(evaluate(study_directory, cohort_path, group="person").model_dump_json())
    results["class_shares"].pop()
    evaluation["rows"]["predictions"]["prediction"].pop()
    for document_type, content, message in (
        (Results, results, "class_shares"),
        (Evaluation, evaluation, "prediction has 63"),
    ):
        (tmp_path / document_type.file_name).write_text(json.dumps(content))
        with pytest.raises(ValueError, match=message):
            document_type.load(tmp_path)
