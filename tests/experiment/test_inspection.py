"""One round of questions: every problem at once, and a command that resolves them all."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest

from netsieve import inspect, study
from netsieve.api.study_workflow import prepare_study
from netsieve.common.diagnostics import merge_options, select_errors
from netsieve.tables.core.column_lookup import compress_names, expand_to_names
from tests.helpers import make_classification_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
FAST_FLAGS = ["--select", "none", "--permutations", 0, "--repeats", 1, "--folds", 2]
MESSY_CODES = ["missing_ids", "text_among_numbers", "infinite_values", "missing_value_codes", "target_leakage"]


@pytest.fixture
def messy_table():
    table = make_classification_table(30, 2, one_label=True).astype({"x1": object, "x2": object})
    table.loc[[4, 9], ["x1", "x2"]] = "haemolysed"
    table.loc[7, "x3"] = np.inf
    table.loc[[11, 20, 33], "x4"] = -999
    table.loc[58, "person"] = None
    return table.assign(ward=table["label"].map({0: "day", 1: "acute"}))


def test_study_raises_once_with_every_problem(messy_table):
    with pytest.raises(ValueError, match="There are 5 problems") as raised:
        study(messy_table, target="label", group="person")
    diagnostics = pickle.loads(pickle.dumps(raised.value)).diagnostics
    assert [diagnostic.code for diagnostic in diagnostics] == MESSY_CODES
    assert [diagnostic.columns for diagnostic in diagnostics] == [["person"], ["x1", "x2"], ["x3"], ["x4"], ["ward"]]
    assert diagnostics == select_errors(inspect(messy_table, target="label", group="person").diagnostics)


def test_command_in_error_runs_and_keeps_every_measurement(messy_table, netsieve, tmp_path):
    messy_table.to_csv("my table.csv", index=False)
    error = netsieve("study", "my table.csv", "--target", "label", *FAST_FLAGS, "--out", "first try").err
    assert netsieve(*shlex.split(error.splitlines()[-1])[1:]).code == 0
    data = json.loads((tmp_path / "first try" / "results.json").read_text())["data"]
    assert (data["rows"], data["features"], data["left_out"]) == (59, 6, {"ward": "--drop"})


def test_every_resolution_settles_its_diagnostic(messy_table):
    options = {"target": "label", "group": "person"}
    for diagnostic in select_errors(inspect(messy_table, **options).diagnostics):
        for resolution in diagnostic.resolutions:
            remaining = inspect(messy_table, **merge_options(options, resolution)).diagnostics
            assert diagnostic.code not in [other.code for other in remaining], resolution


def test_inspection_describes_rows_and_columns_of_its_study(messy_table, capsys):
    inspection = inspect(messy_table, seed=3)
    prepared = prepare_study(messy_table, **inspection.options)
    features = [column for column in inspection.columns if column.role == "feature"]
    assert (inspection.is_ready, inspection.row_count, prepared.settings.seed) == (True, len(prepared.table.lines), 3)
    assert [column.name for column in features] == prepared.table.features
    assert [column.missing_count for column in features] == np.isnan(prepared.table.values).sum(axis=0).tolist()
    assert capsys.readouterr() == ("", "")


def test_json_output_equals_python_inspection(messy_table, netsieve):
    messy_table.to_csv("a.csv", index=False)
    printed = json.loads(netsieve("inspect", "a.csv", "--json").out, parse_constant=pytest.fail)
    assert printed == inspect("a.csv").to_dict()
    assert printed["command"] == netsieve("inspect", "a.csv").out.splitlines()[-1]


def test_inspect_lists_candidates_and_does_not_guess():
    table = make_classification_table(16, 4, features=2, effect=0).rename(columns={"label": "arm_b"})
    table = table.assign(hand=["l", "r", "r", "r"] * 16, code=table.pop("person"), x0=np.sin(np.arange(64)))
    inspection = inspect(table)
    assert {error.code: error.columns for error in select_errors(inspection.diagnostics)} == {
        "unknown_target": ["arm_b", "hand"],
        "unknown_group": ["code"],
    }
    assert (inspection.options, inspection.is_ready) == ({"target": None, "group": ""}, False)
    with pytest.raises(ValueError, match="Name the participant column"):
        study(table, **inspection.options | {"target": "arm_b"})


def test_inspect_does_not_take_similar_rows_for_a_participant():
    table = make_classification_table(16, 6, features=60)
    table = table.assign(cage=table.pop("person"))
    assert inspect(table).options["group"] == ""
    assert inspect(table, group=None).options["group"] == "cage"


def test_explicit_none_declares_independent_rows():
    table = make_classification_table(30, 1, one_label=True)
    assert (inspect(table).options["group"], inspect(table, group=None).options["group"]) == ("person", None)


def test_problem_without_resolution_does_not_hide_others(messy_table):
    inspection = inspect(messy_table.assign(label="same"), target="label")
    codes = {error.code for error in select_errors(inspection.diagnostics)}
    assert {"invalid_input", "text_among_numbers"} <= codes and not inspection.is_ready


@pytest.mark.parametrize("arguments", [["absent.csv"], ["a.csv", "--target", "lable"], ["a.csv", "--where", "label=7"]])
def test_inspect_command_exits_2_on_mistake(arguments, netsieve):
    make_classification_table().to_csv("a.csv", index=False)
    result = netsieve("inspect", *arguments)
    assert (result.code, result.out, result.err[:6]) == (2, "", "Error:")


def test_inspect_returns_unreadable_file_as_diagnostic(tmp_path):
    (error,) = inspect(tmp_path / "absent.csv").diagnostics
    assert (error.severity, error.message[:16]) == ("error", "There is no file")


@pytest.mark.parametrize("word", ["clotted", "clotted {}"])
def test_command_stays_short_with_thousands_of_affected_columns(word):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(24, 3000)).round(3).astype(object)
    for index in np.flatnonzero(rng.random(3000) < 0.3):
        cells[rng.integers(24), index] = word.format(index)
    table = pd.DataFrame(cells).add_prefix("gene").assign(label=[0, 1] * 12, sample=["clotted", "clear", "dark"] * 8)
    inspection = inspect(table, target="label", group=None)
    assert len(inspection.command) < 120
    assert [column.role for column in inspection.columns].count("feature") == 3001
    assert inspection.columns[-1].missing_count == 0


@pytest.mark.parametrize("seed", range(40))
def test_compressed_patterns_select_exactly_the_requested_names(seed):
    rng = np.random.default_rng(seed)
    parts = ["a", "B", "b", "_", ".", "..", ",", "*", "[1]", " x", "1", "2"]
    names = list(dict.fromkeys("".join(rng.choice(parts, rng.integers(1, 4))) + "z" for _ in range(60)))
    is_requested = np.repeat(rng.random(len(names)) < 0.5, rng.integers(1, 6))[: len(names)]
    requested = np.array(names)[is_requested].tolist()
    assert expand_to_names(compress_names(requested, names), names) == requested


def test_unique_id_in_first_column_is_no_sign_of_transposition(tmp_path):
    make_classification_table(30, 1, one_label=True).rename(columns={"label": "AS"}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert inspect(tmp_path / "a.csv").options == {"target": None, "group": "person"}


def test_allowed_group_assigns_unique_ids_to_rows_with_missing_id():
    table = make_classification_table(20, 2, one_label=True)
    table.loc[20:, "person"] = None
    with pytest.raises(ValueError, match=r"Fill them in.*--allow person"):
        prepare_study(table, target="label", group="person")
    assert prepare_study(table, target="label", group="person", allow="person").data_summary.groups == 30


def test_matrix_with_annotations_joins_sample_sheet_in_another_order(tmp_path):
    table = make_classification_table(30, 1, features=40, one_label=True)
    matrix = table.set_index("person").drop(columns="label").T.rename_axis("protein")
    matrix.insert(0, "peptide count", np.arange(40) % 7)
    matrix.to_csv(tmp_path / "matrix.tsv", sep="\t")
    table[["person", "label"]][::-1].to_csv(tmp_path / "samples.csv", index=False)
    files = [tmp_path / "matrix.tsv", tmp_path / "samples.csv"]
    inspection = inspect(files, target="label", group="person")
    assert [error.code for error in select_errors(inspection.diagnostics)] == ["transposed_layout", "unmatched_rows"]
    joined = prepare_study(files, **inspection.options).table
    np.testing.assert_array_equal(np.column_stack([joined.labels.codes, joined.values]), table.drop(columns="person"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("comment_count", [52, 200])
def test_header_follows_long_block_of_comments(comment_count, suffix, tmp_path):
    table, path = make_classification_table(), tmp_path / f"a.{suffix}"
    rows = pd.DataFrame(
        [*([f"# note {n}"] + [None] * 7 for n in range(comment_count)), list(table), *table.to_numpy().tolist()]
    )
    getattr(rows, {"csv": "to_csv", "xlsx": "to_excel"}[suffix])(path, index=False, header=False)
    inspection = inspect(path)
    assert (inspection.row_count, [column.name for column in inspection.columns]) == (64, list(table))
