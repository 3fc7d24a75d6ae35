"""--where, in every command."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from netsieve import evaluate, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.tables.core.read_options import RowFilter
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.core.value_labels import attach_value_labels
from netsieve.tables.readers.dataframe import read_dataframe
from netsieve.tables.reshaping.row_conditions import filter_rows
from tests.helpers import FAST_OPTIONS, make_classification_table

CELLS = {
    "arm": ["Drug", "placebo", "drug", "low, then high", None, "placebo"],
    "age": ["17", "40.0", "89+", "65", "999", None],
    "age>65": [0, 0, 1, 0, 0, 1],
    "seen": ["2021-03-01", "2021-03-17 09:30", "2020-12-31", "2022-01-01", None, "2021-03-18"],
    "subject": ["1.1", "1.10", "2.1", "2.2", "3.1", "3.2"],
    "patient": ["P01", "p-1", "P02", "P02", "P03", "P03"],
    "dose": [0, 0.5, 5, 2.5, 0, 5],
    "sex": [1, 2, 2, 1, 1, 2],
}


@pytest.fixture
def table():
    table = read_dataframe(pd.DataFrame(CELLS))
    return table.replace_columns([attach_value_labels(table.get_column("sex"), {1: "female", 2: "male"})])


@pytest.mark.parametrize(
    ("conditions", "expected_rows"),
    [
        (["arm=drug"], [1, 3]),
        (["ARM == DRUG, placebo"], [1, 2, 3, 6]),
        (["arm=low, then high"], [4]),
        (["arm=placebo,low, then high,drug"], [1, 2, 3, 4, 6]),
        (["dose=2,5"], [4]),
        (["dose=0, 5"], [1, 3, 5, 6]),
        (["arm!=placebo"], [1, 3, 4]),
        (["arm=NA"], [5]),
        (["arm!=NA"], [1, 2, 3, 4, 6]),
        (["age=40"], [2]),
        (["age>=65"], [3, 4]),
        (["age>17", "age<=65"], [2, 4]),
        (["age>65=1"], [3, 6]),
        (["seen<=2021-03-17"], [1, 2, 3]),
        (["seen>2021-03-17 09:00"], [2, 4, 6]),
        (["age=NA"], [5, 6]),
        (["age!=999"], [1, 2, 3, 4]),
        (["subject!=1.1"], [2, 3, 4, 5, 6]),
        (["patient=P01"], [1, 2]),
        (["sex=female"], [1, 4, 5]),
        (["sex=2"], [2, 3, 6]),
    ],
)
def test_filter_rows_keeps_matching_rows(table, conditions, expected_rows):
    assert filter_rows(table, RowFilter(conditions, ("999",)))[0].lines.tolist() == expected_rows


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["arm=drug,sham"], "names 'sham', which no row has. Column 'arm' has the values .*placebo"),
        (["arm!=sham"], "names 'sham'"),
        (["age<5"], "keeps no rows. Column 'age' has the values 17, 40"),
        (["sex=male", "age<20"], "keeps none of the rows .* the values 40, 89"),
        (["dose=0,5"], "is ambiguous; write 0.5"),
        (["arm>2"], "needs numbers"),
        (["age>__import__('os').getpid()"], "needs numbers"),
        (["seen>17/3/2021"], "written as 2021-03-17"),
        (["arms=drug"], "Did you mean 'arm'"),
        (["arm"], "takes COL=A,B"),
    ],
)
def test_filter_rows_raises_with_cause(table, conditions, message):
    with pytest.raises(TableError, match=message):
        filter_rows(table, RowFilter(conditions, ("999",)))


@pytest.fixture
def visits():
    return make_classification_table(30, 3, one_label=True).assign(visit=["first", "second", "third"] * 30)


def test_filtered_study_equals_study_of_edited_table(visits, tmp_path, skip_slow_steps):
    edited = study(visits[visits["visit"] == "first"], **FAST_OPTIONS)
    filtered = study(visits, **FAST_OPTIONS, where="visit=first", out=tmp_path)
    assert (filtered.data.sha256, filtered.headline.score) == (edited.data.sha256, edited.headline.score)
    assert filtered.data.row_notes == ["kept 30 of 90 rows, where visit=first"]
    assert filtered.predictions_table()["row"].tolist() == list(range(1, 91, 3))


def test_label_of_last_visit_reaches_baseline_without_its_measurements(visits):
    is_last = visits["visit"] == "third"
    sparse = visits.assign(label=visits["label"].where(is_last), discharge=visits["x0"].where(is_last))
    table = prepare_study(sparse, **FAST_OPTIONS, where="visit=first").table
    assert (table.labels.codes.tolist(), table.excluded["discharge"]) == (visits["label"][::3].tolist(), "empty")


def test_condition_selects_measures_before_pivot_and_rows_after_it(visits):
    long_table = visits.melt(["person", "label", "visit"])
    table = prepare_study(long_table, **FAST_OPTIONS, pivot="variable,value", where=["variable!=x5", "x4>0"]).table
    assert ("x5" in table.features, len(table.lines)) == (False, (visits["x4"] > 0).sum())


@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
def test_predict_and_evaluate_filter_rows(visits, netsieve, skip_slow_steps):
    study(visits.drop(columns="visit"), **FAST_OPTIONS, out="study")
    cohort = visits.assign(person="new " + visits["person"], x0=visits["x0"] + 0.1)
    cohort.to_csv("b.csv", index=False)
    expected = load_model("study").predict(cohort)[1::3].tolist()
    result = netsieve("predict", "study", "b.csv", "--where", "visit=second")
    assert pd.read_csv(io.StringIO(result.out))["prediction"].tolist() == expected and "kept 30 of 90" in result.err
    assert load_model("study").predict(cohort, where="visit=second").tolist() == expected
    evaluation = evaluate("study", cohort, group="person", where="visit=second")
    assert evaluation.score == pytest.approx(np.mean(expected == cohort["label"][1::3]))
    assert "kept 30 of 90 rows, where visit=second" in evaluation.notes


def test_stored_results_hide_name_in_condition(visits, tmp_path, skip_slow_steps):
    named = visits.assign(surname=np.where(visits["person"] == "p3", "Okafor", "Smith"))
    study(named, **FAST_OPTIONS, where="surname!=Okafor", out=tmp_path)
    stored = (tmp_path / "results.json").read_text()
    assert "Okafor" not in stored and json.loads(stored)["data"]["rows"] == 87


def test_comparison_asks_about_possible_missing_value_code(visits):
    doses = visits.assign(dose=np.where(visits.index % 4, 50 + visits.index // 2, 0))
    with pytest.raises(ValueError, match="0 in dose"):
        prepare_study(doses, **FAST_OPTIONS, where="dose<75")
    assert (
        len(prepare_study(doses, **FAST_OPTIONS, where="dose<75", allow="dose").table.lines)
        == (doses["dose"] < 75).sum()
    )


def test_declared_codes_apply_before_fill_and_pivot(visits):
    coded = visits.assign(
        label=visits["label"].where(visits["visit"] == "third", 7), age=np.repeat(np.arange(60, 90), 3)
    )
    options = FAST_OPTIONS | {"where": ["visit!=third", "age>=80"], "missing": ["label=7", "age=89"]}
    assert len(prepare_study(coded, **options).table.lines) == 18
    long_table = coded.assign(label=visits["label"]).melt(["person", "label", "visit", "age"])
    assert len(prepare_study(long_table, **options, pivot="variable,value").table.lines) == 18


def test_filtered_column_with_several_spellings_is_constant(visits):
    visits.loc[3, "visit"] = "First"
    assert prepare_study(visits, **FAST_OPTIONS, where="visit=first").table.excluded == {"visit": "constant"}


def test_model_recalls_conditions_of_its_study(visits, tmp_path, skip_slow_steps):
    study(visits, **FAST_OPTIONS, where="visit=first", out=tmp_path)
    assert load_model(tmp_path).describe_assumptions()[0] == "The model learned only from rows where visit=first."


def test_detected_code_is_missing_in_a_condition(visits):
    coded = visits.assign(rating=np.where(visits.index % 10, visits.index % 5 + 1, 99))
    assert len(prepare_study(coded, **FAST_OPTIONS, where="rating!=NA").table.lines) == 81


def test_limit_words_apply_to_conditions_before_pivot_and_in_predict(visits, tmp_path, skip_slow_steps):
    censored = visits.assign(x0=visits["x0"].abs().astype(object).mask(visits.index < 9, "ND"))
    options = FAST_OPTIONS | {"below_limit": "ND"}
    long_table = censored.melt(["person", "label", "visit"])
    pivoted = prepare_study(long_table, **options, pivot="variable,value", where="value<100").table
    assert pivoted.values[:9, pivoted.features.index("x0")].tolist() == [0] * 9
    study(censored, **options, out=tmp_path)
    assert len(load_model(tmp_path).predict(censored, where="x0<=0")) == 9
