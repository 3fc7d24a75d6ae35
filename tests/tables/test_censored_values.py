"""Values beyond a detection limit, top-coded values, and numbers with a unit."""

import numpy as np
import pandas as pd
import pytest

from netsieve import inspect, load_model, study
from netsieve.api.study_workflow import prepare_study
from tests.helpers import FAST_OPTIONS, make_classification_table

from .test_readers import load_study_table

LEVELS = np.random.default_rng(0).uniform(0.5, 9, 60).round(2)


def make_table(values=LEVELS, cells=()):
    table = make_classification_table(60, 1, features=2, one_label=True)
    return table.assign(crp=pd.Series([*cells, *values[len(cells) :]], dtype=object))


@pytest.mark.parametrize(
    ("values", "cell", "expected"),
    [
        (LEVELS, "<0.5", 0.25),
        (LEVELS, "≤ 0,4", 0.2),
        (LEVELS, "<LOD", 0),
        (LEVELS, "BLQ", 0),
        (LEVELS, "OOR <", 0),
        (LEVELS, ">9.5", 9.55),
        (LEVELS, ">ULOQ", 9),
        (LEVELS - 5, "<LLOQ", -5),
        (LEVELS - 5, "<-4.5", -4.55),
        ((LEVELS * 9).round(), "89+", 89.5),
        ((LEVELS * 9).round(), "90-94", 92),
        ((LEVELS * 100).round(), ">1.000", 1000.5),
    ],
)
@pytest.mark.parametrize("count", [1, 50])
def test_censored_cell_becomes_number_beyond_measured_values(values, cell, expected, count):
    values = np.append(values[:-2], [values.min(), values.max()])
    table = load_study_table(make_table(values, [cell] * count))
    np.testing.assert_allclose(table.values[:, 2], [*[expected] * count, *values[count:]])
    assert not values.min() <= expected <= values.max()
    assert f"{cell} as {expected:g} in crp ({count})" in table.notes[0]


def test_named_limit_lies_beyond_numbered_ones():
    low, named_low, high, named_high = load_study_table(make_table(cells=["<0.5", "<LOD", ">20", ">ULOQ"])).values[
        :4, 2
    ]
    assert named_low < low < LEVELS.min() < LEVELS.max() < high < named_high


def test_bands_remain_categories():
    assert "crp" in load_study_table(make_table(["<18", "18-64", "65+"] * 20)).categories


def test_declared_missing_code_outranks_limit():
    assert np.isnan(load_study_table(make_table(cells=["<LOD"]), missing=["<LOD"]).values[0, 2])


@pytest.mark.parametrize(
    ("word", "expected"),
    [("not detected", ["below_limit", "missing"]), ("ND", ["missing", "below_limit"]), ("lost", ["missing", "drop"])],
)
def test_unclear_word_asks_whether_it_is_low_or_missing(word, expected):
    error = inspect(make_table(cells=[word] * 3), target="label", group="person").diagnostics[0]
    assert [name for resolution in error.resolutions[:2] for name in resolution.options] == expected


def test_censored_continuous_target_keeps_its_rows():
    table = prepare_study(make_table(cells=["<0.5"] * 5), target="crp", group="person").table
    np.testing.assert_array_equal(table.target.values, [*[0.25] * 5, *LEVELS[5:]])


def test_predict_applies_saved_cell_rules(tmp_path, skip_slow_steps):
    table = make_table(LEVELS - 2, ["<LOD", ">ULOQ", "Undetermined", "<-1.5"])
    options = FAST_OPTIONS | {"above_limit": "undetermined"}
    study(table, **options, out=tmp_path)
    model, values = load_model(tmp_path), prepare_study(table, **options).table.values[:, 2]
    expected = model.predict_proba(table.assign(crp=values))
    np.testing.assert_allclose(model.predict_proba(table), expected)
    for row in range(4):
        np.testing.assert_allclose(model.predict_proba(table[row : row + 1]), expected[row : row + 1])
    np.testing.assert_allclose(model.predict_proba(table[:1].assign(crp="BLQ")), expected[:1])


def test_predict_reads_limit_that_the_study_did_not_have(tmp_path, skip_slow_steps):
    study(make_table(), **FAST_OPTIONS, out=tmp_path)
    model, rows = load_model(tmp_path), make_table()[:3]
    expected = model.predict_proba(rows.assign(crp=[0, 0.25, 9]))
    np.testing.assert_allclose(model.predict_proba(rows.assign(crp=["<LOD", "<0.5", ">ULOQ"])), expected)


def test_numbers_with_one_unit_are_measurements_in_study_and_predict(tmp_path, skip_slow_steps):
    table = make_table([f"{value} mg/L" for value in LEVELS], ["<0.5 mg/l"])
    np.testing.assert_array_equal(load_study_table(table).values[:, 2], [0.25, *LEVELS[1:]])
    study(table, **FAST_OPTIONS, out=tmp_path)
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.predict_proba(table[1:2]), model.predict_proba(make_table()[1:2]))
    with pytest.raises(ValueError, match="'3 mg/dl' in row 1"):
        model.predict(table[:1].assign(crp="3 mg/dl"))


def test_suffix_on_some_numbers_is_not_stripped():
    with pytest.raises(ValueError, match="text among numbers"):
        load_study_table(make_table(cells=[f"{months}m" for months in range(1, 11)]))


def test_numeric_limit_code_is_no_missing_value_in_study_or_predict(tmp_path, skip_slow_steps):
    table = make_table(cells=[999] * 5)
    study(table, **FAST_OPTIONS, above_limit="crp=999", out=tmp_path)
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(make_table(cells=[9] * 5)))


@pytest.mark.parametrize("options", [{"target": "crp"}, {"where": "crp<8"}, {"by": "crp", "drop": "crp"}])
def test_declared_limit_applies_in_every_role(options):
    table = make_table(cells=["ND"] * 5 + ["lost"])
    inspection = inspect(table, **{"target": "label", "below_limit": "ND", "missing": "any-text"} | options)
    assert inspection.is_ready and not [item for item in inspection.diagnostics if item.severity == "error"]
    assert inspection.row_count == {"target": 59, "where": 5 + (LEVELS[6:] < 8).sum(), "by": 60}[next(iter(options))]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.118 g"], {"decimal": ","}, 1118),
        (["999 g"], {"missing": ["999"]}, np.nan),
        (["lost"], {"missing": ["lost"]}, np.nan),
    ],
)
def test_reading_options_apply_to_numbers_with_unit(cells, options, expected):
    table = make_table([f"{value * 10:.0f} g" for value in LEVELS], cells)
    np.testing.assert_array_equal(load_study_table(table, **options).values[:2, 2], [expected, round(LEVELS[1] * 10)])


def test_dash_among_numbers_is_reported_and_may_be_declared_low():
    assert load_study_table(make_table(cells=["-"] * 4)).notes == ["read as missing values: - in crp (4)"]
    table = prepare_study(make_table(cells=["-"] * 4), **FAST_OPTIONS, below_limit="-").table
    assert table.values[:4, 2].tolist() == [0] * 4


def test_rarely_detected_analyte_is_not_categorical():
    assert inspect(make_table(cells=["ND"] * 57), target="label").diagnostics[1].code == "text_among_numbers"
