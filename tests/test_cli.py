import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from netsieve.cli import app
from netsieve.demo import PLANTED_EFFECTS
from tests.helpers import make_classification_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
GROUPED = "--target label --group person"


@pytest.fixture
def input_files(tmp_path):
    frame = make_classification_table()
    for name, table in {
        "a": frame,
        "one_class": frame.assign(label=1),
        "two_people": frame[:16],
        "infinite": frame.assign(x2=frame["x2"].where(frame.index != 5, np.inf)),
        "other": frame[["person", "label"]].assign(z=frame["x0"])[::-1],
        "nameless": frame.assign(person=frame["person"].where(frame.index != 2)),
        "between": make_classification_table(one_label=True),
        "leaky": frame.assign(copy=frame["label"], wave=[1, 2] * 32),
        "wide": make_classification_table(features=500),
    }.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"infinit.csv {GROUPED}", "no file infinit.csv. Did you mean infinite.csv?"),
        (f". {GROUPED}", "is a directory"),
        ("a.csv --target lable --group person", "Did you mean 'label'?"),
        ("a.csv --target label", "by person: --group person"),
        ("a.csv --target x0 --group person --select lda", "lda separates classes"),
        ("a.csv --target x0 --group person --preset li2020", "is for classes"),
        ("a.csv --target x0 --group person --task classes", "a few classes"),
        ("a.csv --target person --no-groups --task continuous", "needs numbers"),
        ("a.csv --target label --group label", "different columns"),
        (f"a.csv {GROUPED} --no-groups", "not both"),
        (f"one_class.csv {GROUPED}", "only one class"),
        (f"two_people.csv {GROUPED}", "Too few groups"),
        (f"infinite.csv {GROUPED}", "'x2': 'inf' in row 7"),
        (f"nameless.csv {GROUPED}", "none in row 4"),
        (f"a.csv other.csv {GROUPED}", "disagree on column 'person'"),
        (f"leaky.csv {GROUPED}", ": --drop copy"),
        (f"leaky.csv {GROUPED} --drop copy --fold-column wave", "splits a group"),
        (f"between.csv {GROUPED} --scale-within-group", "erase the signal"),
        (f"between.csv {GROUPED} --shuffle rows", "each group has one label"),
        (f"between.csv {GROUPED} --shuffle blocks", "vary within groups"),
        (f"wide.csv {GROUPED} --select brute", "124,750 subsets"),
        ("a.csv --target label --no-groups --group-pattern (.)", "needs --group"),
        *(
            (f"a.csv {GROUPED} {flags}", message)
            for flags, message in {
                "--drop x*": "No feature is left",
                "--drop x0..x9": "no column 'x9'",
                "--select ga,lasso": "one of auto, none, lda, ga, brute",
                "--model cnn": "one of ffnn, casper, cascor",
                "--preset luo": "luo2020, li2020",
                "--hidden 0": "from 1 to 1000",
                "--hidden 9-3": "such as 5, 1-19",
                "--folds 1": "whole number from 2",
                "--folds 9": "Use 2 to 8",
                "--folds 3 --fold-column x0": "not both",
                "--permutations -1": "from 0 to",
                "--seed -1": "from 0 to",
                "--jobs 0": "from 1 to",
                "--population 1": "from 2 to",
                "--selection-pressure 2.5": "from 1 to 2",
                "--selection-pressure 1.2 --ga li": "needs --ga luo",
                "--select none --generations 3": "include ga",
                "--select lda --max-features 3": "auto or ga or brute",
                "--keep x0..x3 --max-features 2": "4 features are to be kept",
                "--together x* --max-features 2": "stays together",
                "--keep label": "not a feature",
                "--select brute --brute-size 7": "from 1 to 6",
                "--shuffle groups": "each have one label",
                "--sheet one": "for workbooks",
            }.items()
        ),
    ],
)
def test_study_exits_2_on_invalid_input_and_creates_no_directory(arguments, message, netsieve, input_files, tmp_path):
    result = netsieve("study", *arguments.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not list(tmp_path.glob("netsieve-*"))


def test_help_imports_neither_numba_nor_sklearn():
    command = [sys.executable, "-X", "importtime", "-m", "netsieve", "study", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in result.stderr
    assert not any(name in result.stderr for name in ("numba", "sklearn"))


def test_study_prints_plan_and_resumes_from_default_directory(netsieve, input_files, tmp_path):
    arguments = f"study a.csv {GROUPED} --select ga,none --generations 2 --folds 3 --permutations".split()
    first, second = netsieve(*arguments, 0), netsieve(*arguments, 1, "--jobs", 1)
    assert all(
        text in first.err for text in ("64 rows, 6 features, 8 groups", "3 stratified folds by participant", "left")
    )
    assert first.out.startswith("Yes. On participants that it had not seen")
    assert "(optimistic)" in first.out
    assert "Resuming from the work saved" in second.err
    (output_directory,) = tmp_path.glob("netsieve-a-*")
    assert {"results.json", "predictions.csv", "features.csv", "model.json", "report.html"} <= {
        p.name for p in output_directory.iterdir()
    }


def test_demo_reports_simulated_data_and_finds_planted_features(netsieve, tmp_path, monkeypatch):
    from netsieve.experiment.planning import presets, settings

    monkeypatch.setattr(settings, "DEFAULT", presets.Preset(select=("auto",)))
    result = netsieve("demo", "--permutations", 0)
    assert "simulated" in result.out
    top_features = json.loads((tmp_path / "netsieve-demo" / "results.json").read_text())["features"]["leading"]
    assert set(top_features[:4]) == set(PLANTED_EFFECTS)


def test_inspect_ends_with_runnable_command(netsieve, tmp_path):
    frame = make_classification_table().assign(
        person=lambda f: f["person"] + "_" + f.index.astype(str), copy=lambda f: f["label"] + 1
    )
    frame.to_csv(tmp_path / "my data.csv", index=False, sep=";", decimal=",")
    result = netsieve("inspect", "my data.csv")
    assert all(text in result.out for text in ("semicolons", "decimal commas", "target leakage"))
    assert netsieve(*shlex.split(result.out.splitlines()[-1])[1:], "--select", "lda", "--permutations", 0).code == 0


def test_column_names_are_escaped_in_terminal_and_csv_output(netsieve, tmp_path):
    names = {"x0": "[bold red]a[/] :smile:", "x1": "\x1b[2Jb", "x2": "=1+1", "x3": "@SUM(A1)"}
    make_classification_table(planted=4).rename(columns=names).to_csv(tmp_path / "a.csv", index=False)
    study = f"study a.csv {GROUPED} --select auto --permutations 0 --folds 3 --out out --keep \x1b[2Jb"
    for result in netsieve("inspect", "a.csv"), netsieve(*study.split(" "), "--keep", names["x0"]):
        assert names["x0"] in result.out
        assert "\\x1b[2Jb" in result.out
        assert "\x1b" not in result.out + result.err
    assert "\x1b" not in netsieve("study", "a.csv", "--target", "zzz", "--no-groups").err
    assert all(f"\n'{names[name]}," in (tmp_path / "out" / "features.csv").read_text() for name in ("x2", "x3"))


@pytest.mark.parametrize(
    "arguments",
    [
        "study a.csv --group person --target x0 --target label",
        "study a.csv --group person --target label --seed=1 --seed 2",
        "inspect a.csv --group person --group x1",
        "predict model a.csv --out a --out b",
        "evaluate model a.csv --no-groups --positive 0 --positive 1",
        "demo --task classes --task continuous",
    ],
)
def test_single_value_option_exits_2_on_two_values(arguments, netsieve):
    result = netsieve(*arguments.split())
    assert result.code == 2
    assert f"{arguments.split()[-2]} takes one value, but was given" in result.err


def test_single_value_option_accepts_repeated_identical_value(netsieve):
    make_classification_table().to_csv("a.csv", index=False)
    assert (
        netsieve("inspect", "a.csv", "--target", "label", "--target", "label", "--drop", "x0", "--drop", "x1").code == 0
    )


@pytest.mark.parametrize("command", [[], ["demo"], ["inspect"], ["study"], ["predict"], ["evaluate"], ["report"]])
def test_help_shows_no_python_types(command):
    help_text = CliRunner().invoke(app, [*command, "--help"]).output
    assert "--help" in help_text
    assert not re.search(r"<\w|[{}]", help_text)
