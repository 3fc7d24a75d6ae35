"""Data leakage: nothing fitted on a held-out row influences that row's prediction."""

import pickle

import numpy as np
import pandas as pd
import pytest

from netsieve import study
from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.execution.work_item_runner import WorkItemRunner
from netsieve.running.protocols import UNPERMUTED, WorkItem, run_serially
from netsieve.selection import auto
from netsieve.selection.procedure import Procedure
from netsieve.validation import subset_scoring
from tests.helpers import dump_without_timings, make_classification_table, make_regression_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
BASE_OPTIONS = {"target": "label", "group": "person", "permutations": 0}
ALL_ARMS_OPTIONS = {
    "select": "auto,none,lda,ga,brute",
    "generations": 2,
    "population": 4,
    "brute_drop": 1,
    "brute_runs": 1,
}


def fit_first_fold(frame, monkeypatch, **options):
    plan, fits = prepare_study(frame, **BASE_OPTIONS, **ALL_ARMS_OPTIONS | options).plan, []

    def record_fit(self, *args, fit_predictor=Procedure.fit_predictor, **options):
        fits.append(fit_predictor(self, *args, **options))
        return fits[-1]

    monkeypatch.setattr(Procedure, "fit_predictor", record_fit)
    run_serially(WorkItemRunner(plan), [WorkItem(arm, UNPERMUTED, 0, 0) for arm in range(len(plan.specs))])
    monkeypatch.undo()
    return [pickle.dumps(fit._replace(curve=None)) for fit in fits]


@pytest.mark.parametrize(
    "options", [{}, {"model": "casper", "hidden": 2}, {"model": "cascor", "hidden": 2}, {"preset": "li2020"}]
)
def test_classification_fit_is_independent_of_held_out_subject(options):
    frame, rng = make_classification_table(n_people=5).assign(site=["a", "b"] * 20), np.random.default_rng(1)
    frame.loc[::3, "x2"] = np.nan

    def randomize_subject(subject_id):
        copy, rows = frame.copy(), frame["person"] == subject_id
        copy.loc[rows, "x0":"x5"] = 100 * rng.normal(size=(8, 6))
        copy.loc[rows, "label"], copy.loc[rows, "site"] = rng.integers(2, size=8), "zz"
        return copy

    original, held_out, trained_on = (
        fit_first_fold(table, pytest.MonkeyPatch(), folds="loo", **options)
        for table in (frame, randomize_subject("p0"), randomize_subject("p1"))
    )
    assert len(original) == 6
    assert held_out == original
    assert all(a != b for a, b in zip(trained_on, original, strict=True))


@pytest.mark.parametrize("options", [{}, {"model": "casper", "hidden": 2}, {"model": "cascor", "hidden": 2}])
def test_regression_fit_is_independent_of_held_out_subject(options):
    frame, rng = make_regression_table(n_people=5), np.random.default_rng(1)

    def randomize_subject(subject_id):
        copy = frame.copy()
        copy.loc[frame["person"] == subject_id, "label":"x5"] = 30 * rng.normal(size=(6, 7))
        return copy

    original, held_out, trained_on = (
        fit_first_fold(table, pytest.MonkeyPatch(), folds="loo", select="auto,none,ga,brute", **options)
        for table in (frame, randomize_subject("p0"), randomize_subject("p1"))
    )
    assert held_out == original
    assert all(a != b for a, b in zip(trained_on, original, strict=True))


def test_inner_and_outer_splits_have_disjoint_groups_including_permutations(monkeypatch):
    frame, recorded_splits, procedure_names = make_classification_table(n_people=10, one_label=True, rows=3), [], set()
    frame["x5"] = frame["person"].str[1:].astype(int) + 0.5  # encodes the participant ID, for the spies below

    def record_inner_split(data, split, *args, prepare_fold=subset_scoring.prepare_fold):
        recorded_splits.append((data.values[split.training, 5], data.values[split.held_out, 5]))
        return prepare_fold(data, split, *args)

    def record_outer_split(self, data, seed, fit_predictor=Procedure.fit_predictor, **options):
        procedure_names.add(type(self).__name__)
        recorded_splits.append((data.values[:, 5], options["curve_data"].values[:, 5] if options else []))
        assert set(np.unique(data.values[:, 5], return_counts=True)[1]) == {3}
        return fit_predictor(self, data, seed, **options)

    monkeypatch.setattr(subset_scoring, "prepare_fold", record_inner_split)
    monkeypatch.setattr(auto, "prepare_fold", record_inner_split)
    monkeypatch.setattr(Procedure, "fit_predictor", record_outer_split)
    study(
        frame, **BASE_OPTIONS | {"permutations": 1}, select="ga,auto", generations=1, population=2, test="all", jobs=1
    )
    assert procedure_names == {"GeneticSelector", "AutoSelector", "Procedure"}
    assert len(recorded_splits) > 100
    assert not any(set(training) & set(held_out) for training, held_out in recorded_splits)


def test_study_on_null_data_inflates_search_score_but_not_nested_score():
    options = {"select": "ga", "generations": 6, "hidden": 1, "model": "casper", "folds": 3}
    arms = [
        study(make_classification_table(rows=6, features=20, effect=0, seed=seed), **BASE_OPTIONS, **options).headline
        for seed in range(8)
    ]
    assert np.mean([arm.balanced_accuracy for arm in arms]) == pytest.approx(0.5, abs=0.07)
    assert np.mean([arm.search_score for arm in arms]) > 0.62
    assert abs(np.mean([arm.stability for arm in arms])) < 0.15  # a seed shared by folds would inflate it


def test_group_option_prevents_subject_leakage():
    rng, frame = np.random.default_rng(0), make_classification_table(n_people=40, rows=5, one_label=True, effect=0)
    frame.iloc[:, 2:] += np.repeat(20 * rng.normal(size=(40, 6)), 5, axis=0)
    options = {"target": "label", "select": "none", "hidden": 20, "permutations": 0}
    assert study(frame.drop(columns="person"), group=None, **options).headline.balanced_accuracy > 0.9
    assert study(frame, group="person", **options).headline.balanced_accuracy < 0.7


def test_stimulus_option_prevents_stimulus_leakage():
    rng, video = np.random.default_rng(0), np.tile(np.arange(30), 6)
    frame = pd.DataFrame(5 * rng.normal(size=(30, 10))[video] + rng.normal(size=(180, 10)))
    frame = frame.assign(person=np.repeat(np.arange(6), 30), video=video, label=video % 2)
    assert study(frame, **BASE_OPTIONS, select="none", drop="video", allow="video").headline.balanced_accuracy > 0.85
    results = study(frame, **BASE_OPTIONS, select="none", stimulus="video")
    assert (results.design.shuffle, results.features_are_findings) == ("stimuli", False)


def test_results_are_independent_of_job_count_and_other_arms():
    options = {**BASE_OPTIONS, **ALL_ARMS_OPTIONS, "permutations": 12, "folds": 3, "hidden": 2, "model": "casper"}
    serial, parallel = (
        study(make_classification_table(effect=0.3, features=4), **options, jobs=jobs) for jobs in (1, 2)
    )
    assert dump_without_timings(serial) == dump_without_timings(parallel)
    single_arm = study(
        make_classification_table(effect=0.3, features=4),
        **BASE_OPTIONS,
        select="lda",
        folds=3,
        hidden=2,
        model="casper",
    )
    assert single_arm.predictions.predicted["lda"] == serial.predictions.predicted["lda"]


def test_permutations_in_processes_match_permutations_in_threads(request):
    options = {**BASE_OPTIONS, "permutations": 12, "select": "auto", "folds": 3}
    thread_results = study(make_classification_table(), **options, jobs=1)
    dispatched_batches = request.getfixturevalue("force_processes")
    assert dump_without_timings(study(make_classification_table(), **options, jobs=2)) == dump_without_timings(
        thread_results
    )
    assert sum(map(len, dispatched_batches)) > 10 * 3  # the first few may start before the headline arm has been timed


def test_identical_discrete_rows_are_not_treated_as_duplicates():
    rng = np.random.default_rng(0)
    answers = rng.integers(2, size=(600, 3))
    frame = pd.DataFrame(answers).assign(label=answers[:, 0] ^ (rng.random(600) < 0.25))
    results = study(frame, target="label", group=None, select="auto", permutations=0)
    assert results.headline.balanced_accuracy == pytest.approx(0.75, abs=0.05)


def test_prepare_study_raises_on_trial_ids_as_groups():
    frame = make_classification_table().assign(person=lambda f: f["person"] + "_trial" + f.index.astype(str))
    with pytest.raises(ValueError, match=r"(?s)8 participants.*--group-pattern"):
        prepare_study(frame, **BASE_OPTIONS)
    assert prepare_study(frame, **BASE_OPTIONS, allow="person").data_summary.groups == 64
    assert (
        prepare_study(
            frame.assign(person=[f"{'ab'[i % 2]}_{i}" for i in range(64)]), **BASE_OPTIONS
        ).data_summary.groups
        == 64
    )


def test_gain_from_selection_is_zero_when_models_are_identical():
    """With two features, `auto` selects both, so its model is identical to that of `none`."""
    results = study(
        make_classification_table(features=2, effect=0.5, n_people=6, rows=30), **BASE_OPTIONS, select="auto,none"
    )
    assert results.predictions.predicted["auto"] == results.predictions.predicted["none"]
    assert results.headline.gain_from_selection.value == 0
    assert any("scored the same" in remark for remark in results.remarks)


def test_remarks_report_search_that_selects_all_features():
    table = make_classification_table(features=6, planted=6, effect=0.5, rows=30)
    results = study(table, **BASE_OPTIONS, select="auto,none")
    assert {len(subset) for subset in results.headline.fold_subsets} == {6}
    assert any("It kept every feature" in remark for remark in results.remarks)
    assert "kept every" not in str(study(table, **BASE_OPTIONS, select="auto,none", max_features=5).remarks)


@pytest.mark.parametrize("options", [{}, {"max_features": 2}, {"activation": "tanh"}, {"repeats": 2}])
def test_gain_from_selection_equals_arm_score_minus_control_score(options):
    results = study(
        make_classification_table(features=20, effect=0.8),
        **BASE_OPTIONS,
        select="auto,lda,ga,none",
        generations=2,
        **options,
    )
    *arms, control = results.arms
    for arm in arms:
        assert arm.gain_from_selection.value == pytest.approx(
            arm.score - control.average_first_repeats(len(arm.repeat_scores))
        )
    assert any(f"{100 * (arms[0].score - control.score):+.1f} points" in remark for remark in results.remarks)


def test_gain_from_selection_is_none_without_control_of_same_model():
    assert study(make_classification_table(), **BASE_OPTIONS, select="auto").headline.gain_from_selection is None
    auto, lda, _ = study(make_classification_table(), **BASE_OPTIONS, select="auto,lda,none", hidden=2).arms
    assert auto.gain_from_selection is None  # `auto` is an ensemble; `none` is a single network
    assert lda.gain_from_selection == lda.difference_from_none
