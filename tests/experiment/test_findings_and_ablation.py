"""Findings, ablation and cross-validation repeats in a study's results."""

import numpy as np
import pandas as pd
import pytest

from netsieve import Results, demo, study
from netsieve.api.study_workflow import prepare_study
from netsieve.report.methods_text import format_methods
from netsieve.report.page import build_report_files
from tests.helpers import make_classification_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")


def run_study(table, **options):
    return study(table, **{"target": "label", "group": "person", "select": "none", "permutations": 0, **options})


def test_study_reports_planted_demo_features_with_directions():
    results = run_study(demo.simulate(), target=demo.TARGET_COLUMNS["classes"], group=demo.GROUP_COLUMN, repeats=1)
    findings = {finding.feature: finding for finding in results.findings}
    assert findings.keys() == demo.PLANTED_EFFECTS.keys()
    for name, shift in demo.PLANTED_EFFECTS.items():
        assert findings[name].interval[0] < shift < findings[name].interval[1]
        assert findings[name].direction == f"{'higher' if shift > 0 else 'lower'} in stress"
    table = results.features_table().set_index("feature")
    assert set(table.index[table["finding"]]) == set(table.index[table["q_value"] <= 0.05]) == findings.keys()
    assert set(table["effect_class"]) == {"stress"}
    assert list(results.findings_table()["feature"]) == list(findings)


def test_findings_are_independent_of_model_options():
    table = make_classification_table(12, features=10, effect=1)
    assert (
        run_study(table).findings
        == run_study(table, select="auto", keep="x7", max_features=2, permutations=3).findings
        != []
    )


def test_multiclass_finding_names_class_that_differs():
    table = make_classification_table(12, 12, classes=4, planted=0)
    table["x3"] -= 2 * (table["label"] == 1)
    table["hand"] = np.where(np.random.default_rng(0).random(144) < 0.1 + 0.8 * (table["label"] == 2), "right", "left")
    directions = {finding.feature: finding.direction for finding in run_study(table).findings}
    assert directions == {
        "x3": "lower where label is 1 than in the rest",
        "hand": "more often 'right' where label is 2 than in the rest",
    }


def test_findings_precede_score_and_forced_features_are_marked(netsieve, tmp_path):
    make_classification_table(12).assign(copy=lambda table: table["x0"] * 2 + table["x5"] / 9).to_csv(
        tmp_path / "a.csv", index=False
    )
    arguments = ["--select", "auto", "--keep", "x4", "--together", "x4,x3", "--permutations", "0", "--out", "o"]
    stdout = netsieve("study", "a.csv", "--target", "label", "--group", "person", *arguments).out
    assert stdout.index("3 of 7 features vary with label (2 if near-copies") < stdout.index("Balanced accuracy")
    assert "x4 (forced)" in stdout
    table = pd.read_csv(tmp_path / "o" / "features.csv", index_col=0)
    assert list(table.index[table["forced"]]) == ["x3", "x4"]
    assert table["family"]["copy"] == table["family"]["x0"]
    page = build_report_files(Results.load(tmp_path / "o"))["report.html"].decode()
    assert page.index("Near-copy of") < page.index("<code>x4</code> (forced)")


def test_study_on_null_data_has_no_findings():
    results = run_study(make_classification_table(16, features=30, planted=0), select="auto")
    assert (results.findings, results.pair_findings, results.features_are_findings) == ([], [], False)
    assert "No feature is a finding" in str(results)


def test_feature_test_reports_label_confounded_with_row_order():
    table = make_classification_table(12).sort_values(["person", "label"])
    assert "cannot be told apart" in run_study(table).feature_test.summary
    assert "cannot be told apart" not in run_study(table, shuffle="rows").feature_test.summary


def test_verdict_suggests_row_permutation_if_sorted_labels_remove_power():
    table = make_classification_table(4, 20).sort_values(["person", "label"])
    assert "--shuffle rows" in run_study(table, permutations=19).verdict
    assert "better than chance" in run_study(table, permutations=19, shuffle="rows").verdict
    assert "--shuffle" not in run_study(make_classification_table(6, 4, one_label=True), permutations=19).verdict


@pytest.mark.parametrize("options", [{}, {"select": "auto", "keep": "x1,x4", "together": ["x0,x2", "x1,x3"]}])
def test_ablation_equals_study_without_ablated_columns(options):
    table = make_classification_table(12)
    results = run_study(table, ablate=["x0,x1", "x5"], **options)
    needed, redundant = results.ablation
    remaining = {"select": "auto", "keep": "x4"} if options else {}
    assert (needed.name, needed.features) == ("x0,x1", ["x0", "x1"])
    assert needed.score == run_study(table, drop="x0,x1", **remaining).headline.score
    assert needed.loss.value == pytest.approx(results.headline.score - needed.score)
    assert needed.loss.interval[0] > 0.1 > redundant.loss.interval[1] >= 0 >= redundant.loss.interval[0]
    assert results.headline == run_study(table, **options).headline.model_copy(
        update={"seconds": results.headline.seconds}
    )


def test_ablate_files_creates_one_feature_set_per_file(tmp_path):
    table = make_classification_table().rename_axis("trial_id").reset_index()
    columns_by_file = {"heart.csv": ["x0", "x1", "x5"], "skin.csv": ["x2", "x3", "x5"], "eye.csv": ["x4"]}
    for name, columns in columns_by_file.items():
        table[["trial_id", "person", "label", *columns]].to_csv(tmp_path / name, index=False)
    results = run_study([tmp_path / name for name in columns_by_file], ablate="files", repeats=1)
    feature_sets = {ablation.name: ablation.features for ablation in results.ablation}
    assert feature_sets == {"heart.csv": ["x0", "x1"], "skin.csv": ["x2", "x3"], "eye.csv": ["x4"]}


@pytest.mark.parametrize(
    ("ablate", "message"),
    [("x*", "every feature"), ("files", "side by side"), ("y", "no column"), ("person", "not a feature")],
)
def test_study_raises_on_invalid_ablation_set(ablate, message):
    with pytest.raises(ValueError, match=message):
        run_study(make_classification_table(), ablate=ablate)


def test_small_samples_repeat_folds_by_default_and_export_one_prediction_per_row():
    results = run_study(make_classification_table(effect=0.7), select="none,ga", generations=1, permutations=3, folds=4)
    table = results.predictions_table()
    assert (len(table), len(results.predictions.folds), len(results.predictions.predicted["ga"])) == (64, 5, 1)
    assert table.groupby("label")["share_correct"].mean().mean() == pytest.approx(results.headline.score)
    assert "averaged over the 5 repeats, and each permutation had one" in format_methods(results)[0]
    assert len(run_study(make_classification_table(), repeats=3).predictions_table()) == 3 * 64
    design = {"target": "label", "group": "person"}
    assert [prepare_study(make_classification_table(count, 2), **design).design.repeats for count in (299, 300)] == [
        5,
        1,
    ]


def test_default_repeats_change_the_observed_statistic_but_not_the_permutations():
    table = make_classification_table(10, effect=0.25)
    repeated, once = (run_study(table, folds=5, permutations=39, repeats=repeats).headline for repeats in (None, 1))
    assert repeated.score != once.score
    assert repeated.null_scores[:10] == once.null_scores[:10]
    assert repeated.null_as_good != once.null_as_good
    assert 0 < sum(once.null_as_good) < len(once.null_as_good)
