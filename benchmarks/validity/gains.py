"""Coverage of the saved model's gain over covariates on fresh participants by its confidence interval."""

import numpy as np
import pandas as pd

from netsieve.experiment.external_validation.cohort_loading import EvaluationOptions
from netsieve.experiment.external_validation.evaluator import evaluate_cohort
from netsieve.results import EvaluationResults
from netsieve.tables.readers.dataframe import read_dataframe

from .covariates import SCENARIOS, simulate_confounded_dataset
from .people import FRESH_PARTICIPANTS, fit_study, to_frame
from .simulation import average_over_tables, make_rng

_DESIGNS = [name for name in SCENARIOS if name.startswith(("straight, strong", "curved, strong", "several rows, c"))]
_N_FEATURES = 8


def _simulate_cohorts(name: str, has_effect: bool, table_index: int) -> list[pd.DataFrame]:
    """Return three cohorts of one population: the study's, another of equal size, and a very large one."""
    scenario = SCENARIOS[name]
    population = scenario._replace(participant_count=2 * scenario.participant_count + FRESH_PARTICIPANTS)
    data = simulate_confounded_dataset(
        population, _N_FEATURES, has_effect, table_index, make_rng(name, "gains", has_effect, table_index)
    )
    cohorts = np.minimum(data.grouping.subjects // scenario.participant_count, 2)
    return [cohort.reset_index(drop=True) for _, cohort in to_frame(data).groupby(cohorts)]


def check_gain_coverage(name, select, has_effect, table_index):
    """Return whether the intervals of the study and of `evaluate` cover the gain, and whether `evaluate` says Yes."""
    study_cohort, *external_cohorts = _simulate_cohorts(name, has_effect, table_index)
    task = "classes" if SCENARIOS[name].n_classes else "continuous"
    covariates = list(study_cohort.columns[-2:])
    summarizer, model = fit_study(study_cohort, task=task, select=select, seed=table_index, covariates=covariates)
    options = EvaluationOptions("person", allow=("x*",))
    evaluation, truth = (
        evaluate_cohort(model, read_dataframe(cohort, "cohort"), options, [], EvaluationResults)
        for cohort in external_cohorts
    )
    intervals = summarizer.estimate_gain_over_covariates().interval, evaluation.comparison.gain.interval
    return *(low <= truth.comparison.gain.value <= high for low, high in intervals), evaluation.answer == "Yes"


def generate_report_rows(options):
    yield "design", "in the study", "in `evaluate`", "false Yes", "power"
    for name in options.designs or _DESIGNS:
        without_effect, with_effect = (
            average_over_tables(check_gain_coverage, options.tables // 2, name, options.select, has_effect)
            for has_effect in (False, True)
        )
        coverage = (without_effect[:2] + with_effect[:2]) / 2
        yield name, *(f"{rate:.0%}" for rate in (*coverage, without_effect[2], with_effect[2]))
