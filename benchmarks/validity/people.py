"""Coverage of the saved model's metrics by the participant-level intervals, in a study and in `evaluate`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.analysis.arm_summaries import ArmSummarizer
from netsieve.experiment.external_validation.cohort_loading import EvaluationOptions
from netsieve.experiment.external_validation.evaluator import evaluate_cohort
from netsieve.experiment.planning.arms import ArmRole
from netsieve.experiment.results_builder import ResultsBuilder
from netsieve.results import EvaluationResults
from netsieve.tables.readers.dataframe import read_dataframe

from .running import run_plan
from .simulation import SCORE_SCENARIOS, average_over_tables, make_rng, simulate_dataset, vary_scenario

_DESIGNS = [name for name, scenario in SCORE_SCENARIOS.items() if scenario.design.label_unit == "participant"]
_METRICS = {  # attribute name: column heading
    "score": "score",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "auc": "AUC",
    "brier": "Brier score",
    "mean_absolute_error": "mean absolute error",
    "mean_error": "mean error",
}
FRESH_PARTICIPANTS = 4000


def to_frame(data):
    features = {f"x{index}": column for index, column in enumerate(data.values.T)}
    return pd.DataFrame({"person": data.grouping.subjects, "label": data.target.values, **features})


def fit_study(frame, **settings):
    """Run a study without permutations or baselines, and return its summarizer and final model."""
    study = prepare_study(frame, target="label", group="person", allow="x*", **settings)
    specs = [spec for spec in study.plan.specs if spec.role is not ArmRole.BASELINE]
    study = replace(study, plan=replace(study.plan, specs=specs))
    outcomes = run_plan(study.plan).outcomes
    return ArmSummarizer(study.plan, study.table, outcomes), ResultsBuilder(study, outcomes).build_model()


def _check_metric_coverage(estimates, truth):
    pairs = ((getattr(estimates, name), getattr(truth, name)) for name in _METRICS)
    return [
        estimate.interval[0] <= true_estimate.value <= estimate.interval[1] if estimate else np.nan
        for estimate, true_estimate in pairs
    ]


def check_coverage(name, select, table_index):
    """Return whether each interval covers its metric on fresh participants.

    Effects range from zero to three times moderate. The cohort for `evaluate` has the size of the study.
    """
    scenario = vary_scenario(SCORE_SCENARIOS[name], table_index)
    scenario = scenario._replace(effect=scenario.effect * (0, 0, 1, 1, 1, 2, 3)[table_index % 7])
    rng, task = make_rng(name, "people", table_index), "classes" if scenario.class_proportions else "continuous"
    positive = len(scenario.class_proportions) - 1 if scenario.class_proportions else None
    frame = to_frame(simulate_dataset(scenario, rng))
    summarizer, model = fit_study(frame, task=task, select=select, seed=table_index, positive=positive)

    def evaluate_new_cohort(cohort_scenario):
        table = read_dataframe(to_frame(simulate_dataset(cohort_scenario, rng)), "cohort")
        return evaluate_cohort(model, table, EvaluationOptions("person", allow=("x*",)), [], EvaluationResults)

    truth, evaluation = (
        evaluate_new_cohort(scenario.with_participant_count(FRESH_PARTICIPANTS)),
        evaluate_new_cohort(scenario),
    )
    is_row_score_covered = evaluation.interval[0] <= truth.score <= evaluation.interval[1]
    return (
        *_check_metric_coverage(summarizer.headline.assess_subjects(), truth.people),
        *_check_metric_coverage(evaluation.people, truth.people),
        is_row_score_covered,
    )


def generate_report_rows(options):
    yield "design", *_METRICS.values(), "row-level score in `evaluate`"
    for name in options.designs or _DESIGNS:
        *covered, row_score_coverage = average_over_tables(check_coverage, options.tables, name, options.select)
        pairs = zip(covered[: len(_METRICS)], covered[len(_METRICS) :], strict=True)
        yield (
            name,
            *(
                "" if np.isnan(study_rate) else f"{study_rate:.0%}, {evaluation_rate:.0%}"
                for study_rate, evaluation_rate in pairs
            ),
            f"{row_score_coverage:.0%}",
        )
