"""End-to-end tests of `study`."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from netsieve import NetsieveWarning, Results, study
from tests.helpers import FIXTURES, dump_without_timings, make_classification_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")


def run_study(frame, **options):
    return study(
        frame, **{"target": "label", "group": "person", "permutations": 0, "select": "none", "folds": 3, **options}
    )


@pytest.mark.parametrize(
    "frame",
    [
        make_classification_table(planted=6),
        make_classification_table(effect=0),
        make_classification_table(features=1, planted=1),
        make_classification_table(n_people=3, rows=2),
        make_classification_table(n_people=7, one_label=True, classes=6, rows=3),  # single-participant classes
        make_classification_table().assign(x0=np.nan, x1=[1.5] + [np.nan] * 63, x2=["a"] * 8 + [None] * 56),
    ],
    ids=["all informative", "none informative", "one column", "tiny", "rare classes", "mostly missing"],
)
@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
def test_study_returns_results_on_edge_case_tables(frame, tmp_path):
    options = {"select": "auto,none,lda,ga,brute", "generations": 2, "population": 3, "brute_runs": 1, "hidden": 1}
    results = run_study(frame, **options, permutations=2, out=tmp_path)
    assert all(arm.selected and arm.interval[0] <= arm.balanced_accuracy <= arm.interval[1] for arm in results.arms)
    assert Results.load(tmp_path / "results.json").model_dump_json() == results.model_dump_json()
    assert {"scores", "confusion", "importance"} <= set(results.figures())


def test_study_recovers_informative_features_and_reports_significance():
    results = run_study(
        make_classification_table(features=30, rows=12), select="auto,none", permutations=19, max_features=4
    )
    assert set(results.features.leading[:2]) == {"x0", "x1"}
    assert (results.headline.p_value, results.arms[1].p_value, results.features_are_findings) == (0.05, None, True)
    assert "better than chance" in results.verdict
    assert results.headline.stability > results.headline.stability_shuffled
    gain = results.headline.balanced_accuracy - results.arms[1].balanced_accuracy
    assert results.headline.difference_from_none.value == pytest.approx(gain)
    assert results.headline.balanced_accuracy == pytest.approx(
        list(results.headline.score_by_size.values())[-1], abs=0.05
    )


def test_study_on_null_data_stops_early_and_reports_no_evidence():
    results = run_study(make_classification_table(effect=0, seed=1), permutations=99, select="lda")
    assert (results.test.as_good, results.features_are_findings) == (10, False)
    assert results.headline.p_value == 10 / results.test.done
    assert "no evidence" in results.verdict
    assert "a moderate effect (62.5%) is not ruled out" in results.verdict


def test_perfect_group_classifier_is_significant_unless_groups_are_too_few():
    large_sample, small_sample = (
        run_study(make_classification_table(n, 3, effect=20, one_label=True), permutations=19, select="lda", allow="x*")
        for n in (20, 4)
    )
    assert (large_sample.headline.p_value, large_sample.headline.group_level_score) == (0.05, 1)
    assert small_sample.headline.p_value >= small_sample.design.smallest_p == pytest.approx(1 / 3)
    assert "could not have shown" in small_sample.verdict


def test_verdict_reports_label_order_common_to_all_groups():
    frame = make_classification_table(n_people=10).sort_values(["person", "label"])
    assert "cannot be told apart" in run_study(frame, permutations=19, select="lda").verdict
    assert "cannot be told apart" not in run_study(frame, permutations=19, select="lda", shuffle="rows").verdict


def test_remarks_name_baseline_that_outperforms_headline():
    assert any(
        "logistic regression did better" in remark
        for remark in run_study(make_classification_table(), preset="li2020", hidden=1).remarks
    )


def test_scores_match_sklearn_on_exported_predictions(tmp_path):
    frame = make_classification_table(classes=3, effect=1, rows=9).iloc[:-4]
    arm = run_study(frame, repeats=2, out=tmp_path).headline
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    y, predicted = predictions["label"], predictions["prediction"]
    assert (predictions["person"].tolist(), y.tolist()) == (frame["person"].tolist() * 2, frame["label"].tolist() * 2)
    assert predictions.groupby(["repeat", "person"])["fold"].nunique().max() == 1
    assert arm.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert arm.confusion == metrics.confusion_matrix(y, predicted).tolist()
    np.testing.assert_allclose(
        [arm.precision, arm.recall, arm.f1], metrics.precision_recall_fscore_support(y, predicted, average=None)[:3]
    )
    aucs = [
        metrics.roc_auc_score(repeat_rows["label"], repeat_rows.filter(like="balanced_"), multi_class="ovr")
        for _, repeat_rows in predictions.groupby("repeat")
    ]
    assert arm.auc == pytest.approx(np.mean(aucs))
    assert arm.group_scores == pytest.approx((y == predicted).groupby(predictions["person"]).mean().to_dict())
    features = pd.read_csv(tmp_path / "features.csv", index_col="feature")
    np.testing.assert_allclose(features["pearson_2"], frame.iloc[:, 2:].corrwith(frame["label"] == 2), atol=1e-5)
    assert features["magnitude"].sum() == pytest.approx(1)


def test_fold_column_defines_outer_folds():
    frame = make_classification_table().assign(wave=lambda f: f["person"].str[1:].astype(int) % 4)
    assert run_study(frame, fold_column="wave", folds=None).predictions.folds == [(frame["wave"] + 1).tolist()] * 5


def test_presets_run_published_arms_and_options_override_them():
    frame = make_classification_table(n_people=4, features=4)
    luo = run_study(frame, preset="luo2020", select=None, folds=None, generations=2, hidden="1-2")
    assert [arm.name for arm in luo.arms][:5] == [
        "none-ffnn-1",
        "none-ffnn-2",
        "none-casper-1",
        "none-casper-2",
        "lda-ffnn-1",
    ]
    assert (len(luo.arms), len(luo.headline.curves), luo.design.inner_folds) == (
        12,
        4,
        "folds that each leave one participant out",
    )
    li = run_study(frame, preset="li2020", select=None, generations=3, activation="relu")
    assert [(arm.selector, arm.hidden) for arm in li.arms] == [("none", 20), ("brute", 20), ("ga", 20)]
    assert (li.arms[1].brute_force.subsets, len(li.arms[2].history["mean_loss"])) == (6, 3)
    assert (li.headline.curves[0].epochs[-1], "ReLU" in li.headline.description) == (200, True)


def test_scale_within_group_removes_group_offsets():
    frame = make_classification_table(rows=12, effect=4, planted=1, features=2)
    frame["x0"] += 100 * frame["person"].str[1:].astype(int)
    assert run_study(frame).headline.accuracy < 0.7 < 0.85 < run_study(frame, scale_within_group=True).headline.accuracy


def test_recorded_command_reproduces_study(netsieve, tmp_path):
    make_classification_table().rename(columns={"x1": "it's x"}).to_csv(tmp_path / "my data.csv", index=False)
    options = {
        "select": "ga,auto",
        "keep": "x0",
        "together": [["it's x", "x2"]],
        "hidden": range(1, 3),
        "generations": 2,
        "seed": 4,
    }
    results = run_study(tmp_path / "my data.csv", **options)
    assert netsieve(*shlex.split(results.command)[1:], "--out", "again").code == 0
    rerun_results = Results.load(tmp_path / "again" / "results.json")
    assert dump_without_timings(rerun_results)["arms"] == dump_without_timings(results)["arms"]
    assert all(
        "x0" in subset and ("x2" in subset) == ("it's x" in subset)
        for arm in rerun_results.arms
        for subset in arm.fold_subsets
    )
    assert json.loads((tmp_path / "again" / "results.json").read_text())["format"] == 3


def test_study_raises_on_single_class_training_fold():
    frame = make_classification_table(9, 4, one_label=True)
    single_group_class = frame.assign(label=frame["person"] == "p0")
    by_cohort = frame.assign(cohort=frame["label"] * (frame["person"] != "p1"))
    with pytest.raises(ValueError, match=r"class 'False' alone.*more groups with 'True'"):
        run_study(single_group_class)
    with pytest.raises(ValueError, match=r"class '1' alone.*'cohort' follows the label"):
        run_study(by_cohort, fold_column="cohort", folds=None)


def test_python_api_reports_same_warnings_and_notes_as_cli():
    frame = make_classification_table(12, 4, one_label=True).assign(row_id=range(48), mood=[1, 2, 3, 99] * 12)
    frame.loc[frame["person"] == "p0", "label"] = 2
    with pytest.warns(NetsieveWarning, match="fewer participants than there are folds") as caught:
        results = run_study(frame)
    assert caught[0].filename == __file__
    for view in str(results), results._repr_html_():
        assert all(text in view for text in (results.design.warnings[0], "row_id (row ID)", "99 in mood (12)"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda results: results["arms"].clear(),
        lambda results: results["arms"].pop(0),
        lambda results: results["arms"][0].update(name="mine"),
        lambda results: results["arms"][0]["confusion"].pop(),
        lambda results: results["arms"][0]["curves"][0]["epochs"].pop(),
        lambda results: results["data"]["classes"].append("more"),
        lambda results: results["features"]["leading"].append("renamed"),
        lambda results: results["features"]["names"].pop(),
        lambda results: results["predictions"]["labels"].__setitem__(0, 9),
        lambda results: results["arms"][0].update(balanced_accuracy=85),
        lambda results: results["versions"].clear(),
    ],
)
def test_report_command_rejects_inconsistent_results_file(edit, netsieve, tmp_path):
    edit(results := json.loads((FIXTURES / "li2020" / "results.json").read_text()))
    (tmp_path / "results.json").write_text(json.dumps(results))
    result = netsieve("report", ".")
    assert (result.code, "does not fit the rest" in result.err or "at least 1 item" in result.err) == (2, True)


def test_study_raises_on_misspelt_option_with_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'permutations'"):
        run_study(make_classification_table(), permutation=3)
