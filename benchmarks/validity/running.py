"""Runs one arm on a simulated table, as a study would."""

from collections import namedtuple
from concurrent.futures import Future
from unittest.mock import patch

from netsieve import PCALDA, AutoRegressor, AutoSelector, FeedForwardClassifier, FeedForwardRegressor, GeneticSelector
from netsieve.experiment.execution.study_runner import StudyRun
from netsieve.experiment.execution.work_item_runner import WorkItemRunner
from netsieve.experiment.planning.arms import ArmRole, ArmSpec
from netsieve.experiment.planning.covariate_baseline import make_covariate_baseline
from netsieve.experiment.planning.plan import Plan
from netsieve.experiment.planning.resampling import FoldScheme, RepeatCounts
from netsieve.inference.cluster_variance import get_cohort_metric
from netsieve.inference.covariate_adjustment import condition_on_covariates
from netsieve.inference.permutation_schemes import choose_permuter
from netsieve.inference.sequential_test import SequentialTest
from netsieve.results.answer import ALPHA
from netsieve.running.protocols import WorkerPool, run_serially
from netsieve.selection.procedure import Procedure
from netsieve.validation.folds import choose_default_folds

_CLASSIFIER = FeedForwardClassifier(3, max_epochs=40, learning_rate=0.05, tol=None, class_weight="balanced")
_REGRESSOR = FeedForwardRegressor(
    3, activation="sigmoid", max_epochs=40, learning_rate=0.05, tol=None, weight_decay=0.02
)
DEFAULT_REPEATS = 5
_PERMUTATIONS = 19  # the minimum for p <= 0.05, so one exceedance rules out significance
SELECTORS = "none", "lda", "auto", "ga"


FinishedRun = namedtuple("FinishedRun", ["observed", "outcomes", "null", "totals"])


def _build_procedure(select, task):
    if select == "auto":
        return (AutoSelector if task == "classes" else AutoRegressor)(n_jobs=1)
    network = _CLASSIFIER if task == "classes" else _REGRESSOR
    if select == "ga":
        return GeneticSelector(network, population=6, generations=3, cv=3, n_jobs=1)
    return (PCALDA if select == "lda" else Procedure)(network)


def build_plan(data, select, seed, repeats=1, ablations=()):
    """Return a plan with the default folds: one arm, its `ablations`, and the covariate baseline if needed."""
    procedure = _build_procedure(select, data.target.task)
    arms = [ArmSpec(select, procedure, selector=select)]
    arms += [ArmSpec(select, procedure, ArmRole.ABLATION, select, excluded_features=features) for features in ablations]
    if data.n_covariates:
        arms.append(make_covariate_baseline(data))
    folds = FoldScheme(choose_default_folds(data), None, "folds")
    return Plan(data, folds, arms, condition_on_covariates(choose_permuter(data), data), seed, RepeatCounts(repeats))


def run_plan(plan, permutation_count=0):
    def submit_tasks(tasks):
        (future := Future()).set_result(run_serially(WorkItemRunner(plan), tasks))
        return future

    study_run = StudyRun(plan, permutation_count, WorkerPool(submit_tasks, lambda: 1, lambda: 0.0))
    outcomes = study_run.collect_observed_outcomes()
    return FinishedRun(outcomes.observed, outcomes, study_run.run_permutation_test(outcomes), study_run.totals)


def is_verdict_yes(data, select, seed):
    """Return whether a study with the default repeats and the fewest useful permutations would answer Yes."""
    plan = build_plan(data, select, seed, repeats=DEFAULT_REPEATS)
    if plan.permuter.compute_min_p_value() > ALPHA:
        return False
    with patch.object(SequentialTest, "should_stop", property(lambda test: test.exceedance_counts[0] > 0)):
        finished = run_plan(plan, _PERMUTATIONS)
    metric, (headline, *covariates) = get_cohort_metric(data), finished.observed.arms
    scores = [metric.score(data.target, arm.predictions).mean() for arm in (headline, *covariates)]
    beats_reference = scores[0] > max([metric.compute_chance_score(data.target), *scores[1:]])
    return beats_reference and not finished.null.test.exceedance_counts[0]
