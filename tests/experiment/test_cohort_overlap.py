"""`evaluate` detects overlap with the training data, and reports when a model does not generalise."""

import shutil

import numpy as np
import pandas as pd
import pytest

from netsieve import evaluate, study
from netsieve.report.results_paragraph import format_evaluation_paragraph
from tests.helpers import make_classification_table, make_patient_table

pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning"),
]
OPTIONS = {"target": "label", "select": "none", "permutations": 0, "repeats": 1, "folds": 3}


def make_table(ids, seed=0, column="person", effect=2.0):
    table = make_classification_table(len(ids), 1, one_label=True, seed=seed, effect=effect)
    return table.assign(person=ids).rename(columns={"person": column})


def format_ids(pattern, start=0, count=40):
    return [pattern.format(number) for number in range(start, start + count)]


@pytest.mark.parametrize(
    ("study_pattern", "study_options", "cohort_pattern", "options"),
    [
        ("P{:03d}", {"group": "person"}, "P{:03d}", {"group": "person"}),
        ("P{:03d}", {"group": "person"}, "P{:03d}", {"group": None}),
        ("P{:03d}", {"group": None}, "P{:03d}", {"group": None}),
        ("P{:03d}", {"group": None}, "P{:03d}", {"group": "person"}),
        ("P{:03d}", {"group": "person"}, "p-{}", {"group": "person"}),
        ("P{}_t1", {"group": "person", "group_pattern": "(.+)_"}, "P{}_t2", {"group": "person"}),
        ("P{}_t1", {"group": "person", "group_pattern": "(.+)_"}, "P{}_t2", {"group": None}),
        ("P{}", {"group": "person"}, "P{}_t2", {"group": "person", "group_pattern": "(.+)_"}),
        ("{}", {"group": "person"}, "{}", {"group": "person"}),
        ("user{}@example.org", {"group": "person"}, "user{}@example.org", {"group": None}),
    ],
)
def test_evaluate_raises_on_training_participants_unless_allowed(
    study_pattern, study_options, cohort_pattern, options, tmp_path
):
    study(make_table(format_ids(study_pattern)), **OPTIONS, **study_options, out=tmp_path)
    cohort = make_table(format_ids(cohort_pattern, start=30), seed=1)
    with pytest.raises(ValueError, match=r"(?s)has 10 participants that the model was trained on.*--allow person"):
        evaluate(tmp_path, cohort, **options)
    allowed = evaluate(tmp_path, cohort, **options, allow="person")
    assert allowed.answer == "Yes"
    assert "10 IDs in common" in format_evaluation_paragraph(allowed)
    assert evaluate(tmp_path, make_table(format_ids(cohort_pattern, start=40), seed=1), **options).answer == "Yes"


@pytest.mark.parametrize("group", ["subject", None])
def test_evaluate_detects_training_participants_under_different_column_name(group, tmp_path):
    study(make_table(format_ids("P{}")), **OPTIONS, group="person", out=tmp_path)
    with pytest.raises(ValueError, match="'subject' has 10 participants"):
        evaluate(tmp_path, make_table(format_ids("P{}", 30), seed=1, column="subject"), group=group)


@pytest.mark.parametrize(("column", "group"), [("No", None), ("id", None), ("group", "group"), ("rownames", None)])
def test_evaluate_does_not_treat_row_numbers_as_ids(column, group, tmp_path):
    study(make_table(range(1, 41), column=column), **OPTIONS, group=group, out=tmp_path)
    evaluation = evaluate(tmp_path, make_table(range(1, 61), seed=1, column=column).drop([0, 7, 8]), group=group)
    assert evaluation.answer == "Yes"
    assert "no IDs to compare" in format_evaluation_paragraph(evaluation)


def test_evaluate_treats_numbers_in_group_column_as_ids(tmp_path):
    study(make_table(range(1, 41), column="id"), **OPTIONS, group="id", out=tmp_path)
    with pytest.raises(ValueError, match="40 participants that the model was trained on"):
        evaluate(tmp_path, make_table(range(1, 41), seed=1, column="id"), group="id")
    prefixed = evaluate(tmp_path, make_table(format_ids("P{:03d}"), seed=1, column="id"), group="id")
    assert "bare numbers in one table" in format_evaluation_paragraph(prefixed)


@pytest.mark.parametrize("decimals", [4, 0])
def test_evaluate_detects_training_rows_without_ids(decimals, tmp_path):
    training, independent = (
        make_classification_table(80, 1, 12, one_label=True, seed=seed).drop(columns="person").round(decimals)
        for seed in (0, 1)
    )
    study(training, **OPTIONS, group=None, out=tmp_path)
    evaluation = evaluate(tmp_path, pd.concat([independent, training[:10]]), group=None)
    assert (evaluation.answer, "10 equal rows" in evaluation.warnings[0]) == ("Cannot tell", True)
    assert "nother cohort" not in evaluation.verdict + format_evaluation_paragraph(evaluation)
    assert "no independent cohort" in format_evaluation_paragraph(evaluation)
    assert evaluate(tmp_path, independent, group=None).answer == "Yes"


@pytest.mark.parametrize("feature_count", [2, 4, 8])
def test_evaluate_ignores_rows_that_match_by_chance(feature_count, tmp_path):
    tables = (make_classification_table(150, 1, feature_count, one_label=True, seed=seed, effect=1) for seed in (0, 1))
    training, independent = (table.drop(columns="person").round().clip(-1, 2) for table in tables)
    study(training, **OPTIONS, group=None, out=tmp_path)
    assert not evaluate(tmp_path, independent, group=None).overlaps_study


def test_evaluate_reads_ids_from_results_json_without_training_record(tmp_path):
    study(make_table(format_ids("P{}")), **OPTIONS, group="person", out=tmp_path / "study")
    cohort = make_table(format_ids("P{}"), seed=1)
    shutil.copy(tmp_path / "study" / "model.json", tmp_path)
    assert "was not checked" in format_evaluation_paragraph(evaluate(tmp_path, cohort, group="person"))
    shutil.copy(tmp_path / "study" / "results.json", tmp_path)
    with pytest.raises(ValueError, match="40 participants that the model was trained on"):
        evaluate(tmp_path, cohort, group="person")


def test_evaluate_answers_cannot_tell_if_score_is_clearly_lower(tmp_path):
    study(make_table(format_ids("P{}", count=200), effect=3), **OPTIONS, group="person", out=tmp_path)
    cohort = make_table(format_ids("Q{}", count=400), seed=1, effect=1.8)
    cohort[["x0", "x1"]] += 0.6  # keep the midpoint of the class means as in training
    evaluation = evaluate(tmp_path, cohort, group="person")
    assert evaluation.interval[0] > 0.7
    assert evaluation.answer == "Cannot tell"
    assert all("clearly lower than" in text for text in (evaluation.verdict, format_evaluation_paragraph(evaluation)))


def test_evaluate_answers_cannot_tell_if_probabilities_are_worse_than_baseline(tmp_path):
    study(make_table(format_ids("P{}", count=200), effect=1), **OPTIONS, group="person", out=tmp_path)
    cohort = make_table(format_ids("Q{}", count=2000), seed=1, effect=1)
    cohort = cohort[(cohort["label"] == 0) | (cohort.index < 120)]
    evaluation = evaluate(tmp_path, cohort, group="person")
    assert evaluation.answer == "Cannot tell"
    assert all("worse than guessing" in text for text in (evaluation.verdict, format_evaluation_paragraph(evaluation)))
    assert evaluate(tmp_path, cohort, group="person", prevalence="1=0.06").answer == "Yes"


@pytest.mark.parametrize("values", [("f", "m"), (0, 1), (1, 2), (False, True), (0.5, 1.5)])
def test_evaluate_reports_changed_category_proportions_as_shift(values, tmp_path):
    def make_cohort(seed, proportion):
        table = make_patient_table(120, rows=1, seed=seed).drop(columns="score")
        return table.assign(sex=np.where(np.random.default_rng(seed).random(120) < proportion, *values))

    study(make_cohort(0, 0.5), **OPTIONS, group="person", out=tmp_path)
    for proportion, has_shifted in (0.5, False), (0.9, True), (1, True):
        shifts = evaluate(tmp_path, make_cohort(1, proportion), group="person").shifts_table().set_index("feature")
        assert shifts["has_shifted"].to_dict() == dict.fromkeys(shifts.index, False) | {"sex": has_shifted}
    assert shifts["description"]["sex"].startswith(f"100% are '{values[0]}', against")


def test_evaluate_ignores_unused_infinite_column_without_warning(tmp_path):
    study(make_classification_table().assign(unused=np.inf), **OPTIONS, group="person", drop="unused", out=tmp_path)
    cohort = make_table(format_ids("Q{}"), seed=1).assign(unused=np.inf, time=[np.inf, -np.inf] * 20, subject=np.inf)
    assert evaluate(tmp_path, cohort, group="person").answer == "Yes"


def make_visit_table(seed, participant_count):
    """Return five visits each, whose few coarse features are constant, so that participants match by chance."""
    rng = np.random.default_rng(seed)
    participants = pd.DataFrame(rng.integers(2, size=(participant_count, 3)), columns=["x0", "x1", "x2"])
    participants["age"] = rng.integers(20, 50, participant_count)
    participants["person"] = [f"s{seed}-{index}" for index in range(participant_count)]
    visits = participants.loc[participants.index.repeat(5)].reset_index(drop=True)
    return visits.assign(label=rng.integers(2, size=len(visits)))


@pytest.mark.usefixtures("skip_slow_steps")
def test_repeated_baseline_values_that_match_by_chance_are_no_overlap(tmp_path):
    training = make_visit_table(0, 75)
    study(training, target="label", group="person", select="none", permutations=0, repeats=1, out=tmp_path)
    for seed in range(1, 6):
        assert not evaluate(tmp_path, make_visit_table(seed, 40), group="person").overlaps_study
    renamed = training.assign(person="other" + training["person"])
    assert evaluate(tmp_path, renamed, group="person").overlaps_study
