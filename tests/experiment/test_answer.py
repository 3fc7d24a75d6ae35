"""The decision rule for Yes, No and Cannot tell, and the caveats in the report, terminal and results paragraph."""

import copy
import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from netsieve import Results, study
from netsieve.inference.sequential_test import SequentialTest
from netsieve.presentation.table_registry import build_tables
from netsieve.report.methods_text import format_methods
from netsieve.report.page import render_template
from netsieve.report.results_paragraph import format_results_paragraph
from netsieve.results import Estimate
from netsieve.results.answer import ScoreAdvantage, decide_answer
from netsieve.targets.task_registry import TASK_SPECS
from tests.helpers import FIXTURES, make_classification_table, make_patient_table, make_regression_table

pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning"),
]
OPTIONS = {"target": "label", "group": "person", "select": "none", "permutations": 0, "repeats": 1, "folds": 3}


def run_study(table, **options):
    return study(table, **OPTIONS | options)


def render_page_text(results):
    """Return the page's text without figures, split into the first section and the rest."""
    page = render_template(
        "report.html",
        results,
        figures={},
        omissions={},
        leading_findings=results.distinct_findings,
        searches=[],
        results_paragraph=format_results_paragraph(results),
        methods=format_methods(results)[0],
        references=[],
    )
    parts = page.partition("</style>")[2].split("</section>", 1)
    return [" ".join(html.unescape(re.sub(r"<[^>]+>", " ", part)).split()) for part in parts]


@pytest.mark.parametrize(
    ("task", "chance", "reference", "threshold"),
    [
        ("classes", 0.5, 0.5, 0.625),
        ("classes", 0.25, 0.25, 0.4375),
        ("classes", 0.5, 0.8, 0.85),
        ("continuous", 0, 0, 0.1),
        ("continuous", 0, 0.7, 0.73),
    ],
)
def test_decide_answer_returns_no_only_below_moderate_effect(task, chance, reference, threshold):
    def get_answer(upper_bound, may_be_negative=True):
        score = Estimate(value=reference, interval=(reference - 0.1, upper_bound))
        advantage = ScoreAdvantage.from_scores(
            score, score.subtract_constant(reference), chance, TASK_SPECS[task].metric.info
        )
        return decide_answer(advantage, is_positive=False, may_be_negative=may_be_negative)

    assert get_answer(threshold - 0.001) == "No"
    assert get_answer(threshold + 0.001) == "Cannot tell"
    assert get_answer(threshold - 0.001, may_be_negative=False) == "Cannot tell"


@pytest.fixture(scope="module")
def null_results():
    return run_study(
        make_classification_table(400, 1, effect=0, one_label=True), permutations=19, select="none,lda", test="all"
    )


def test_large_null_study_stores_no_and_reports_effect_bound(null_results):
    assert json.loads(null_results.model_dump_json())["answer"] == "No"
    assert "below a moderate effect (62.5%)" in null_results.verdict
    assert "this model at this sample size" in format_results_paragraph(null_results)


def test_conclusion_changes_no_to_cannot_tell_on_contrary_evidence(null_results):
    conclusion = null_results.conclusion
    headline, other_arm = conclusion.arms
    changes = [
        {"finding_count": 1},
        {"arms": [headline, other_arm.model_copy(update={"p_value": 0.05})]},
        {"arms": [headline.model_copy(update={"p_value": 0.05, "score": 0.49}), other_arm]},
        {"design": conclusion.design.model_copy(update={"smallest_p": 0.1})},
    ]
    assert [copy.replace(conclusion, **change).answer for change in changes] == ["Cannot tell"] * len(changes)


@pytest.mark.parametrize("path", sorted(FIXTURES.parent.rglob("results.json")), ids=lambda path: path.parent.name)
def test_migration_derives_answer_consistent_with_stored_verdict(path):
    results = Results.load(path)
    is_positive = any(phrase in results.verdict for phrase in ("better than chance", "features add to", "lies above"))
    assert (results.answer == "Yes") == (is_positive and "no evidence" not in results.verdict)


def make_fixed_order_table():
    return make_classification_table(10, 8).sort_values(["person", "label"])


def make_outlier_table():
    table = make_regression_table(30, 1)
    table.loc[0, "label"] = 900
    return table


def make_rare_class_table():
    table = make_classification_table(12, 2, one_label=True)
    return table.assign(label=table["label"].mask(table.index < 4, 2))


CAVEAT_CASES = {
    "could not have shown an effect": (make_classification_table, {"permutations": 5}),
    "No permutation test was run": (make_classification_table, {}),
    "no feature could have been a finding": (lambda: make_classification_table(4, 8), {}),
    "does not show that none matters": (lambda: make_classification_table(16, effect=0), {}),
    "is not ruled out": (lambda: make_classification_table(20, 1, effect=0, one_label=True), {"permutations": 19}),
    "label and order cannot be told apart": (make_fixed_order_table, {"shuffle": "blocks"}),
    "not adjusted for age": (make_patient_table, {"drop": "score"}),
    "lack a covariate": (
        lambda: make_patient_table().assign(age=lambda table: table["age"].mask(table.index < 4)),
        {"drop": "score", "covariates": "age"},
    ),
    "R2 mostly tells": (make_outlier_table, {}),
    "scores are unreliable": (make_rare_class_table, {}),
    "looks like a stimulus": (lambda: make_classification_table().assign(video=list("abcdefgh") * 8), {}),
    "Follow-up time (survival_days) was not modelled": (
        lambda: make_patient_table(rows=1).rename(columns={"score": "survival_days"}),
        {"drop": "survival_days"},
    ),
}


@pytest.mark.parametrize("phrase", CAVEAT_CASES)
def test_caveat_appears_in_first_report_section_terminal_and_results_paragraph(phrase):
    make_table, options = CAVEAT_CASES[phrase]
    results = run_study(make_table(), **options)
    reloaded = Results.model_validate_json(results.model_dump_json())
    assert phrase in render_page_text(results)[0]
    assert phrase in str(results)
    assert phrase in format_results_paragraph(reloaded)
    assert "--" not in format_results_paragraph(reloaded)


def test_results_paragraph_reports_no_findings_only_if_findings_were_possible():
    assert "none was found" not in format_results_paragraph(run_study(make_classification_table(4, 8)))
    assert "none was found" in format_results_paragraph(run_study(make_classification_table(16, effect=0)))


@pytest.mark.parametrize(("rows", "repeats", "sources"), [(2, 1, "rows"), (1, 3, "the 3 repeats"), (1, 1, None)])
def test_participant_level_score_is_labelled_secondary_with_reason(rows, repeats, sources):
    results = run_study(make_patient_table(40, rows), drop="score", repeats=repeats)
    paragraph, page = format_results_paragraph(results), render_page_text(results)[1]
    assert paragraph.count("balanced accuracy") == (2 if sources else 1)
    for text in paragraph, page, str(results):
        assert (f"predictions over {sources} before scoring" in text) == bool(sources)
    assert ("Balanced accuracy (secondary)" in page) == bool(sources)


def make_table_with_missing_value():
    return make_classification_table().assign(x0=lambda table: table["x0"].mask(table.index == 0))


def make_mostly_constant_score_table():
    table = make_regression_table(20, 3, one_score=True)
    return table.assign(label=table["label"] + (table.index < 9) * np.arange(len(table)) / 3)


@pytest.mark.parametrize(
    ("phrase", "with_step", "without_step"),
    [
        ("missing values filled", (make_table_with_missing_value, {}), (make_classification_table, {})),
        (
            "pairs of features",
            (make_classification_table, {}),
            (lambda: make_classification_table(features=1, planted=1), {}),
        ),
        ("cubic splines", (make_patient_table, {"covariates": "age"}), (make_patient_table, {"covariates": "sex"})),
        (
            "pairwise products",
            (make_patient_table, {"covariates": "age,sex"}),
            (make_patient_table, {"covariates": "age"}),
        ),
        ("were averaged over", (make_patient_table, {}), (lambda: make_patient_table(rows=1), {})),
        ("half of that rate", (make_regression_table, {}), (make_mostly_constant_score_table, {})),
        ("scores were centred", (make_regression_table, {}), (make_mostly_constant_score_table, {})),
        (
            "intercepts were recalibrated",
            (make_classification_table, {"model": "logistic"}),
            (make_classification_table, {}),
        ),
    ],
)
def test_format_methods_describes_step_only_if_it_ran(phrase, with_step, without_step):
    tables = (
        (make_table().drop(columns="score", errors="ignore"), options)
        for make_table, options in (with_step, without_step)
    )
    assert [phrase in format_methods(run_study(table, **options))[0] for table, options in tables] == [True, False]


def test_gain_over_chance_is_not_labelled_as_gain_over_covariates():
    table = make_patient_table(adds=2, seed=3).drop(columns="label")
    for covariate, reference in ("site", "chance"), ("age", "the covariates"):
        results = run_study(table, target="score", covariates=covariate)
        assert f"the gain over {reference} is" in results.verdict
        assert [row[0] for row in build_tables(results)["main"].rows if "Gain" in row[0]] == [f"Gain over {reference}"]


@pytest.mark.parametrize(("class_count", "title"), [(2, "AUC"), (3, "Mean AUC")])
def test_multiclass_auc_is_labelled_as_mean_auc(class_count, title):
    results = run_study(make_classification_table(30, 1, classes=class_count, one_label=True))
    tables = build_tables(results)
    assert title in tables["scores"].headers
    assert title in [row[0] for row in tables["people"].rows]
    assert ("mean AUC was" in format_results_paragraph(results)) == (class_count > 2)


@pytest.mark.parametrize(
    "make_table",
    [make_classification_table, make_regression_table, lambda: make_classification_table(12, 3, one_label=True)],
)
@pytest.mark.parametrize("column", ["hospital", "family_id", "MouseID"])
def test_report_names_non_participant_groups_by_column(make_table, column):
    table = make_table().rename(columns={"person": column})
    results = run_study(table, group=column, by="x5", permutations=19, repeats=2, select="auto")
    text = " ".join(render_page_text(results)).replace("people.csv", "")
    assert f"{results.data.groups} {column} groups" in text
    assert re.findall(r"\w+ (?:participant|people|person|everyone)\w*", text, re.IGNORECASE) == []


@pytest.mark.parametrize("column", ["participant", "SubjectID", "ID", "patient_no", "Speaker Number", "record_id"])
def test_format_methods_calls_groups_participants_for_participant_id_columns(column):
    assert (
        "8 participants"
        in format_methods(run_study(make_classification_table().rename(columns={"person": column}), group=column))[0]
    )


def test_findings_table_gives_near_duplicate_feature_separate_row_and_direction():
    table = make_classification_table(60, 1, one_label=True).assign(
        inverse=lambda table: -table["x0"] + 0.05 * table["x5"]
    )
    results = run_study(table)
    rows = {row[0]: row for row in build_tables(results)["findings"].rows}
    assert (rows["x0"][1].split()[0], rows["inverse"][1].split()[0]) == ("higher", "lower")
    assert {rows["x0"][-1], rows["inverse"][-1]} in ({"", "x0"}, {"", "inverse"})
    assert "inverse (lower" in format_results_paragraph(results)
    assert all(phrase in render_page_text(results)[1] for phrase in ("q is the lowest", "A near-copy correlates"))


def test_finding_claims_no_direction_for_positive_class_without_difference():
    table = make_classification_table(90, 1, classes=3, one_label=True, planted=1)
    (finding,) = run_study(table, positive=1).findings
    assert finding.interval[0] < 0 < finding.interval[1]
    assert re.match(r"(higher where label is 2|lower where label is 0).*no clear difference in 1", finding.direction)


@pytest.mark.parametrize("scales", [(2, 2), (3, 1)])
@pytest.mark.parametrize(("correlations", "pair_count"), [((0.6, 0.6), 0), ((0.7, -0.3), 1)])
def test_pair_finding_requires_change_in_correlation(scales, correlations, pair_count):
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    correlation = np.array(correlations)[labels]
    first, noise = rng.normal(size=(2, 600))
    values = np.column_stack([first, correlation * first + np.sqrt(1 - correlation**2) * noise])
    table = pd.DataFrame(values * np.where(labels[:, None], scales, 1), columns=["a", "b"]).assign(label=labels)
    pairs = run_study(table, group=None).pair_findings
    assert [pair.direction for pair in pairs] == ["their correlation is lower where label is 1"] * pair_count


def test_verdict_reports_error_with_interval_and_mean_baseline_error():
    results = run_study(make_regression_table(40, 1))
    rows = results.predictions_table()
    baseline_error = (rows["prediction_mean"] - rows["label"]).abs().mean()
    low, high = results.headline.error_interval
    assert low < (rows["prediction"] - rows["label"]).abs().mean() < high
    for text in results.verdict, format_results_paragraph(results):
        assert f"{low:.1f} to {high:.1f}), against {baseline_error:.1f} for predicting the mean" in text


def test_ablation_distinguishes_needed_droppable_and_inconclusive_sets():
    large = run_study(make_classification_table(60, 20, effect=3, planted=1), ablate=["x0", "x5"])
    small = run_study(make_classification_table(20, 1, effect=1, one_label=True), ablate="x5")
    assert large.ablation[0].meaning == "it is needed"
    assert (
        large.ablation[1].meaning
        == f"can be dropped, at a cost of at most {100 * large.ablation[1].loss.interval[1]:.1f} points"
    )
    assert small.ablation[0].meaning.startswith("cannot tell")


def test_report_text_omits_internal_selector_and_model_names():
    results = run_study(make_classification_table(), select="auto,ga", model="ffnn,cascor", generations=2, repeats=None)
    text = " ".join(render_page_text(results)).partition("How the table was read and split Label")[0]
    assert "Only the first repeat was run for the baselines, genetic search (feed-forward)" in text
    assert re.findall(r"\b(?:ga|lda|ffnn|cascor|auto)\b", text) == []


@pytest.mark.parametrize("planned_count", [19, 99, 100, 108, 109, 995, 999])
def test_sequential_test_early_stop_gives_p_value_above_one_tenth(planned_count):
    test = SequentialTest([0], planned_count)
    for statistic in [-1] * (planned_count - 1 - test.stopping_count) + [1] * test.stopping_count:
        test.add_scores([statistic])
    assert test.should_stop
    assert test.p_values[0] > 0.1


def test_report_does_not_call_ungrouped_rows_participants():
    results = run_study(
        make_classification_table(40, 1, one_label=True).drop(columns="person"), group=None, repeats=None
    )
    text = " ".join(render_page_text(results)).replace("people.csv", "")
    assert "Only the first repeat was run for the baselines, and" in text
    assert re.findall(r"participant|people|person", text) == []
