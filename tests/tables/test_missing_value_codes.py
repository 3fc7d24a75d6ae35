"""Labelled values and codes for missing values."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from netsieve.tables.core.table_errors import TableError
from tests.helpers import make_classification_table

from .test_readers import load_study_table

RNG = np.random.default_rng(0)
RATING, AGE, PAIN = RNG.integers(1, 6, 96), RNG.integers(20, 80, 96), RNG.integers(0, 11, 96)
CODE_ROW_INDICES = [3, 40, 77]


def make_table(**columns):
    return make_classification_table(12, features=1, planted=1, effect=1).assign(**columns)


def insert_code(values, code):
    values = np.array(values, float)
    values[CODE_ROW_INDICES] = code
    return values


@pytest.fixture(params=["sav", "dta"])
def write_labelled_file(request, tmp_path):
    def write_file(table, labels, **options):
        path = tmp_path / f"a.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(table, str(path), variable_value_labels=labels, **options)
        return path

    return write_file


@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        (RATING, {1: "never", 5: "always"}, RATING),
        (RATING, {1: "never", 2: "rarely", 4: "often", 5: "always"}, RATING),
        (PAIN, {0: "None"}, PAIN),
        (RATING, {1: "Never skips meals", 5: "5 or more missing"}, RATING),
        (RATING, {1: "Improved", 5: "Declined"}, RATING),
        (np.minimum(AGE, 75), {75: "75 or older"}, np.minimum(AGE, 75)),
        (insert_code(AGE, 999), {999: "n.z."}, insert_code(AGE, np.nan)),
        (insert_code(RATING, 6), {1: "never", 6: "Don't know"}, insert_code(RATING, np.nan)),
    ],
)
def test_partly_labelled_measurement_stays_numeric(values, labels, expected, write_labelled_file):
    table = load_study_table(write_labelled_file(make_table(q=values), {"q": labels}))
    assert table.categories == {}
    np.testing.assert_array_equal(table.values[:, 1], expected)


def test_value_labels_are_never_missing_values_and_may_repeat(write_labelled_file):
    labels = {"label": {0: "NA", 1: "None"}, "q": {1: "?", 2: "mild", 3: "mild", 4: "n/a", 5: "."}}
    table = load_study_table(write_labelled_file(make_table(q=RATING), labels))
    assert (table.labels.names, len(table.lines)) == (["NA", "None"], 96)
    assert table.categories == {"q": [".", "?", "mild (2)", "mild (3)", "n/a"]}
    assert not np.isnan(table.values).any()


def test_arff_and_dataframe_keep_declared_category_named_na(tmp_path):
    table = make_table().assign(label=lambda f: f["label"].map({0: "PA", 1: "NA"}))
    header = "@relation a\n@attribute person string\n@attribute label {PA,NA}\n@attribute x0 real\n@data\n"
    (tmp_path / "a.arff").write_text(header + table.to_csv(header=False, index=False) + "p0,?,1.5\n")
    for source in tmp_path / "a.arff", table.astype({"label": "category"}):
        assert (load_study_table(source).labels.names, len(load_study_table(source).lines)) == (["NA", "PA"], 96)


@pytest.mark.parametrize(
    ("level", "values", "labelled_codes", "are_categories"),
    [
        ("nominal", RATING, [], True),
        ("nominal", RATING, [1, 2, 3, 4], True),
        ("nominal", RATING, [1, 5], False),
        ("nominal", AGE, [], False),
        ("ordinal", RATING, [1, 2, 3, 4, 5], False),
        ("scale", RATING, [1, 2, 3, 4, 5], False),
        ("unknown", RATING, [1, 2, 3, 4, 5], True),
    ],
)
def test_spss_measure_level_determines_column_type(level, values, labelled_codes, are_categories, tmp_path):
    labels = {"label": {0: "well", 1: "ill"}} | (
        {"q": {code: f"l{code}" for code in labelled_codes}} if labelled_codes else {}
    )
    measures = {"q": level, "label": "scale"}
    pyreadstat.write_sav(
        make_table(q=values), str(tmp_path / "a.sav"), variable_value_labels=labels, variable_measure=measures
    )
    table = load_study_table(tmp_path / "a.sav")
    assert (table.features, "q" in table.categories, table.labels.names) == (
        ["x0", "q"],
        are_categories,
        ["ill", "well"],
    )


def test_labelled_file_concatenates_with_unlabelled_codes(write_labelled_file, tmp_path):
    table = make_table(q=RATING % 2)
    table[48:].to_csv(tmp_path / "b.csv", index=False)
    study_table = load_study_table(
        [write_labelled_file(table[:48], {"q": {0: "female", 1: "male"}}), tmp_path / "b.csv"]
    )
    assert (study_table.categories, study_table.values[:, 1].tolist()) == (
        {"q": ["female", "male"]},
        table["q"].tolist(),
    )


@pytest.mark.parametrize("values", [RATING, PAIN, RATING % 2])
@pytest.mark.parametrize("code", [99, -9, -99, 88, 998, [999, 998, 997], [-8, 77, 9999], [-66, -99, 9_999_999]])
def test_code_far_outside_short_scale_is_masked_and_reported(values, code):
    table = load_study_table(make_table(q=insert_code(values, code)))
    np.testing.assert_array_equal(table.values[:, 1], insert_code(values, np.nan))
    assert table.notes[0].endswith("in q (3)")
    np.testing.assert_array_equal(
        load_study_table(make_table(q=insert_code(values, code)), allow=["q"]).values[CODE_ROW_INDICES, 1], code
    )


@pytest.mark.parametrize(
    ("values", "code"),
    [(AGE, 999), (AGE, -9), (AGE, -1), (AGE / 3, 99), (AGE / 100, -1), (AGE / 10 - 5, -999), (RATING, 9), (RATING, -1)],
)
def test_ambiguous_code_raises_unless_declared_or_allowed(values, code):
    table = make_table(q=insert_code(values, code))
    with pytest.raises(TableError, match=f"{code} in q.\n.*: --missing {code}\n.*--allow q"):
        load_study_table(table)
    np.testing.assert_array_equal(
        load_study_table(table, missing=[str(code)]).values[:, 1], insert_code(values, np.nan)
    )
    np.testing.assert_array_equal(load_study_table(table, allow=["q"]).values[:, 1], insert_code(values, code))


@pytest.mark.parametrize(
    "values",
    [
        insert_code(AGE, 99),
        insert_code(PAIN + 88, 99),
        insert_code(PAIN - 5, -7),
        RATING + 4,
        np.append(98.4 + np.arange(95) % 4 / 10, 99),
    ],
)
def test_in_range_value_equal_to_common_code_is_kept(values):
    np.testing.assert_array_equal(load_study_table(make_table(q=values)).values[:, 1], values)


def test_suggested_missing_flag_names_column_when_code_is_valid_elsewhere():
    table = make_table(bmi=insert_code(AGE / 3, 99), pulse=insert_code(AGE + 40, 99))
    with pytest.raises(TableError, match=": --missing bmi=99\n"):
        load_study_table(table)
    study_table = load_study_table(table, missing=["bmi=99"])
    assert np.isnan(study_table.values).sum(axis=0).tolist() == [0, 3, 0]


def test_declared_codes_accept_text_and_do_not_mask_ids():
    table = make_table(
        person=np.repeat(np.arange(90, 102), 8), q=pd.Series(AGE, dtype=object).mask(AGE > 75, "Refused")
    )
    study_table = load_study_table(table, missing=["refused", "99,98"])
    assert (len(study_table.groups.names), np.isnan(study_table.values[:, 1]).sum()) == (12, (AGE > 75).sum())


def test_missing_value_code_in_target_is_not_a_class():
    table = load_study_table(make_table().assign(label=lambda f: insert_code(f["label"], 99)))
    assert (table.labels.names, len(table.lines)) == (["0", "1"], 93)
    with pytest.raises(TableError, match="9 in label"):
        load_study_table(make_table().assign(label=lambda f: insert_code(f["label"], 9)))


def test_minus_nine_is_masked_on_zero_centered_scale():
    np.testing.assert_array_equal(
        load_study_table(make_table(q=insert_code(AGE % 7 - 3, -9))).values[:, 1], insert_code(AGE % 7 - 3, np.nan)
    )


@pytest.mark.parametrize(("values", "code"), [(AGE, 1000), (AGE, -3), (RATING, -3), (RATING, 100), (AGE + 100, 0)])
def test_repeated_distant_value_is_questioned_whatever_its_spelling(values, code):
    with pytest.raises(TableError, match=f"{code} in q"):
        load_study_table(make_table(q=insert_code(np.resize(values, 96), code)), group=None, allow=["person"])


@pytest.mark.parametrize(
    "values",
    [
        np.resize([0, 1, 3, 10, 100], 96),
        insert_code(AGE * 4, 600),
        insert_code(AGE % 3, 12),
        np.append([-7, -7, -4, -4], AGE[4:] - 20),
    ],
    ids=["doses", "rounded tail", "category code", "negative tail"],
)
def test_repeated_real_value_is_kept(values):
    np.testing.assert_array_equal(load_study_table(make_table(q=values)).values[:, 1], values)


def test_extreme_value_raises_even_in_most_rows():
    with pytest.raises(TableError, match="1000000 in q"):
        load_study_table(make_table(q=np.where(np.arange(96) % 4, 1_000_000, AGE)))
