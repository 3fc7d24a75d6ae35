"""Role assignment, column exclusion and target leakage checks."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from netsieve.common.shell_quoting import format_options
from netsieve.tables.core.column_lookup import expand_patterns
from netsieve.tables.core.column_name_patterns import is_location_name, is_stimulus_name
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.heuristics.role_inference import suggest_targets
from netsieve.tables.leakage.classification_leakage import compute_leave_one_out_score
from netsieve.tables.leakage.duplicate_rows import encode_duplicate_rows
from netsieve.tables.readers.dispatch import read_table
from netsieve.tables.roles.assignment import assign_roles
from netsieve.tables.roles.schema import Roles
from tests.helpers import make_classification_table, make_regression_table

from .test_readers import check_table, load_study_table


def format_first_resolutions(diagnostics):
    return " ".join(format_options(diagnostic.resolutions[0].options) for diagnostic in diagnostics).replace('"', "'")


def test_assign_roles_excludes_and_lists_unusable_columns():
    frame = make_classification_table().assign(
        number=range(1, 65),
        file=[f"{i}.wav" for i in range(64)],
        day=[f"{1 + i % 9}/2/2020" for i in range(64)],
        fixed=3,
        blank=np.nan,
        name=lambda f: f["person"] + "!",
    )
    expected = {
        "number": "row ID",
        "file": "row ID",
        "day": "date",
        "fixed": "constant",
        "blank": "empty",
        "name": "names the group",
    }
    assert load_study_table(frame).excluded == expected
    assert "number" in load_study_table(frame, allow=["number"]).features


def test_assign_roles_encodes_text_and_declared_columns_as_categories():
    table = load_study_table(
        make_classification_table().assign(site=["a", "b", "c", None] * 16, code=[10, 9] * 32), categorical=["code"]
    )
    assert table.categories == {"site": ["a", "b", "c"], "code": ["9", "10"]}
    np.testing.assert_array_equal(table.values[:4, -2:].T, [[0, 1, 2, np.nan], [1, 0, 1, 0]])


def test_assign_roles_reports_unlabelled_rows_and_groups_duplicates_without_merging_groups():
    frame = make_classification_table()
    frame.iloc[[20, 40], 1:] = frame.iloc[[3, 3], 1:]
    frame.loc[63, "label"] = np.nan
    table = load_study_table(frame.drop(columns="person"), group=None)
    assert (len(set(table.groups.codes)), len(set(table.groups.codes[[3, 20, 40]]))) == (61, 1)
    assert table.notes == ["1 row with no label left out (64)", "2 duplicate rows (21, 41); duplicates share a fold"]
    assert len(load_study_table(frame).groups.names) == 8


@pytest.mark.parametrize(
    ("labels", "expected", "expected_note"),
    [
        (["Control"] * 20 + ["control"] * 12 + ["ill"] * 32, ["Control", "ill"], "taken as one"),
        (["hid", "hId", "had", "had"] * 16, ["hId", "had", "hid"], "does not look like a typo"),
        (
            pd.Categorical(["Yes", "yes", "no", "no"] * 16, ["Yes", "yes", "no", "unused"]),
            ["Yes", "no", "yes"],
            "declares",
        ),
    ],
)
def test_labels_that_differ_in_case_are_merged_only_if_typos(labels, expected, expected_note):
    table = load_study_table(make_classification_table().assign(label=labels))
    assert table.labels.names == expected
    assert expected_note in table.notes[-1]


def test_group_pattern_extracts_group_from_id():
    frame = make_classification_table().assign(person=lambda f: f["person"] + "_" + f.index.astype(str))
    assert load_study_table(frame, group_pattern="(.+)_").groups.names == [f"p{i}" for i in range(8)]
    for pattern, message in ("p.", "brackets"), ("(", "not a regular"), ("(p[0-6])", "'p7_56' in row 57"):
        with pytest.raises(TableError, match=message):
            load_study_table(frame, group_pattern=pattern)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("gsr_*", [0, 1]),
        ("GSR_B", [1]),
        ("gsr_b..a*", [1, 2, 3]),
        ("a*", [3]),
        ("x[1]", [2]),
        ("ab,gsr_a", [0, 4]),
        ("p..q", [5]),
    ],
)
def test_expand_patterns_prefers_exact_name_to_glob_or_range(pattern, expected):
    assert expand_patterns([pattern], ["gsr_a", "gsr_b", "x[1]", "a*", "ab", "p..q"]) == expected


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        (lambda y: {"the diagnosis": y.map(dict(enumerate("abcd")))}, "--drop 'the diagnosis'"),
        (lambda y: {"code": 3 * y}, "--drop code"),
        (lambda y: {"a": (y // 2).map({0: "u", 1: "v"}), "b": (y % 2).map({0: "s", 1: "t"})}, "--drop a --drop b"),
        (
            lambda y: {"a": 1 * (y == 1), "n": y.index % 2, "b": 1 * (y == 2), "c": 1 * (y == 3)},
            "--drop a --drop b --drop c",
        ),
    ],
)
def test_target_leaks_raise_with_exact_flags(columns, flags):
    frame = make_classification_table(rows=16, classes=4)
    frame = frame.assign(**(added := columns(frame["label"])))
    assert format_first_resolutions(check_table(frame)) == flags
    assert check_table(frame, allow=list(added)) == []


def test_target_leakage_is_detected_in_missing_values_and_stimuli():
    frame = make_classification_table().assign(died=lambda f: f["x3"].where(f["label"] == 1))
    frame["video"] = frame["label"].astype(str) + "v" + frame.groupby(["person", "label"]).cumcount().astype(str)
    assert format_first_resolutions(check_table(frame)) == "--drop died --stimulus video"


def test_real_effects_and_participant_ages_are_not_target_leakage():
    frame = make_classification_table(n_people=12, one_label=True, effect=50).assign(
        age=lambda f: 20 + f["person"].str[1:].astype(int) * 3
    )
    assert check_table(frame) == []
    for load in datasets.load_iris, datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits:
        assert (
            check_table(load(as_frame=True).frame.rename(columns={"target": "label"}), group=None, task="classes") == []
        )


@pytest.mark.parametrize("seed", range(10))
def test_leave_one_out_score_matches_reference_loop(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=60)
    codes, hits = np.where(rng.random(60) < 0.6, labels, rng.integers(9, size=60)), []
    for row in range(60):
        votes = np.bincount(np.delete(labels, row)[np.delete(codes, row) == codes[row]], minlength=3) / np.bincount(
            labels
        )
        hits.append(votes[labels[row]] > np.delete(votes, labels[row]).max())
    assert compute_leave_one_out_score(codes, labels) == pytest.approx(pd.Series(hits).groupby(labels).mean().mean())


@pytest.mark.parametrize(
    ("files", "sheets", "roles", "shape", "expected_leaks"),
    [
        ("depression/*.xlsx", (), Roles("depr_label", "column_1"), (192, 85, 12), ""),
        ("depression/*.csv", (), Roles("depr_label", "column_1"), (192, 85, 12), ""),
        ("parkinsons.data", (), Roles("status", "name", "(.+)_"), (195, 22, 32), ""),
        ("Replicated*", (), Roles("Status", "ID", drop=["Recording"]), (240, 45, 80), ""),
        ("LSVT*", (), Roles("Binary class 1=acceptable, 2=unacceptable", "Subject_index"), (126, 312, 14), ""),
        ("Data_Cortex*", (), Roles("class", "MouseID", "(.+)_"), (1080, 80, 72), "Genotype Treatment Behavior"),
        ("clean1.data", (), Roles("column_169", "column_1"), (476, 166, 92), ""),
        ("CTG.xls", ("Raw Data",), Roles("NSP", "FileName"), (2126, 35, 352), "CLASS A B C D E AD DE LD FS SUSP"),
        ("Anger.xlsx", (), Roles("Label", "column_1"), (400, 7, 20), "Video"),
        ("vowel.arff", (), Roles("Class", "Speaker Number", drop=["Train or Test"]), (990, 11, 15), ""),
        ("ionosphere.arff", (), Roles("class", None), (351, 33, 0), ""),
        ("sonar.all-data", (), Roles("column_61", None), (208, 60, 0), ""),
        ("Colon.arff", (), Roles("column_2001", None), (62, 2000, 0), ""),
        ("nhefs.dta", (), Roles("death", None), (1629, 64, 0), "yrdth modth dadth"),
    ],
)
def test_raw_datasets_have_expected_shape_and_target_leaks(files, sheets, roles, shape, expected_leaks, shared):
    assignment = assign_roles(read_table(sorted((shared / "raw").glob(files)), ReadOptions(sheets)), roles)
    table = assignment.study_table
    assert (*table.values.shape, len(table.groups.names)) == shape
    assert [name for leak in assignment.diagnostics for name in leak.columns] == expected_leaks.split()


def test_clean_datasets_have_no_leaks_or_missing_value_codes(shared):
    paths = list((shared / "clean").glob("*.csv"))
    assert len(paths) >= 10
    for path in paths:
        assert check_table(path, group="group", task="classes") == []
        table = load_study_table(path, group="group", task="classes")
        assert set(table.excluded.values()) <= {"constant"}
        assert not any("codes read as missing values" in note for note in table.notes)


@pytest.mark.parametrize(("levels", "columns", "are_duplicates"), [(10**6, 2, True), (2, 40, True), (2, 4, False)])
def test_encode_duplicate_rows_ignores_rows_equal_by_chance(levels, columns, are_duplicates):
    values = np.tile(np.random.default_rng(0).integers(levels, size=(50, columns)), (2, 1)).astype(float)
    codes = encode_duplicate_rows(values, (values[:, 0] % 2).astype(int))
    assert codes.tolist() == ([*range(50)] * 2 if are_duplicates else [*range(100)])


def test_sparse_free_text_column_is_neither_feature_nor_target():
    frame = make_classification_table().rename(columns={"label": "Group"}).assign(site=["a", "b"] * 32, notes=None)
    frame.loc[[3, 20], "notes"] = "late", "tired"
    table = read_table(frame, ReadOptions())
    assert suggest_targets(table, set()).names[0] == "Group"
    assert assign_roles(table, Roles("Group", "person")).study_table.excluded == {"notes": "free text"}


@pytest.mark.parametrize(
    "discretize",
    [
        lambda score: score > 50,
        lambda score: pd.qcut(score.rank(method="first"), 2, labels=False),
        lambda score: pd.cut(score, [-1, 20, 60, 100], labels=["high", "low", "middle"]),
        lambda score: (score < 25) | (score > 75),
    ],
    ids=["threshold", "median with ties", "three classes", "both sides"],
)
@pytest.mark.parametrize("rows_per_participant", [1, 5])
def test_score_thresholded_into_label_is_target_leakage(discretize, rows_per_participant):
    frame = make_classification_table(50, rows_per_participant, effect=0)
    score = pd.Series(np.repeat(np.random.default_rng(0).integers(100, size=50), rows_per_participant))
    frame = frame.assign(label=discretize(score), score=score.mask(score.index == 7))
    assert format_first_resolutions(check_table(frame)) == "--drop score"
    assert "thresholds on score" in check_table(frame)[0].message
    assert check_table(frame, allow=["score"]) == []


def test_thresholded_per_trial_rating_is_target_leakage_with_few_participants():
    frame = make_classification_table(6, 20, effect=0).assign(label=lambda f: f["x3"] > 0)
    assert [leak.columns for leak in check_table(frame)] == [["x3"]]


def test_threshold_leakage_check_corrects_for_column_count():
    narrow, wide = (make_classification_table(22, 3, width, effect=30, planted=1, one_label=True) for width in (3, 300))
    assert (
        len(check_table(narrow)),
        len(check_table(wide)),
    ) == (1, 0)


def test_column_that_varies_only_in_missing_value_codes_is_excluded():
    table = load_study_table(make_classification_table().assign(item=["9 (Don't know)"] * 2 + ["0"] * 62))
    assert (table.excluded, "item" in table.features) == ({"item": "constant"}, False)


@pytest.mark.parametrize(("column", "scale"), [("label", 1e-300), ("x0", 1e-320)])
def test_assign_roles_raises_on_target_or_covariate_with_underflowing_variance(column, scale):
    frame = make_regression_table()
    with pytest.raises(TableError, match=f"values of '{column}' span only"):
        load_study_table(frame.assign(**{column: frame[column] * scale}), covariates=["x0"])


def test_stimulus_and_site_names_match_whole_words():
    assert not any(map(is_stimulus_name, ["pain_estimate", "context_score", "password"]))
    assert not any(map(is_location_name, ["velocity", "placebo", "ethnicity", "label"]))
    assert all(map(is_stimulus_name, ["Video", "stim_id", "stimulusFile", "item3", "IMAGEID"]))
    assert all(map(is_location_name, ["site_id", "Centre", "homeState", "SITEID", "batch2"]))
