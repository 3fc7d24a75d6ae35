"""Coverage of the final model's score on fresh participants by its confidence interval, and the interval's width."""

import numpy as np

from netsieve.inference.confidence_intervals import compute_paired_difference, compute_score_interval

from .running import build_plan, run_plan
from .simulation import SCORE_SCENARIOS, average_over_tables, make_rng, simulate_dataset, vary_scenario

_REPEATS = 5
_ABLATED_FEATURES = (0, 4)  # one true feature, and one that is noise
_FRESH_ROWS, _FRESH_STIMULI = 8000, 400


def check_coverage(name, select, table_index):
    """Return whether the intervals cover the score and an ablation's loss, and the first one's width.

    Effects run from none to three times moderate.
    """
    scenario = vary_scenario(SCORE_SCENARIOS[name], table_index)
    scenario = scenario._replace(effect=scenario.effect * (0, 0, 1, 1, 1, 2, 3)[table_index % 7])
    rng = make_rng(name, "coverage", table_index)
    data = simulate_dataset(scenario, rng)
    plan = build_plan(data, select, table_index, _REPEATS, [_ABLATED_FEATURES])
    full, ablated = (arm.predictions for arm in run_plan(plan).observed.arms)

    participant_count = int(_FRESH_ROWS / min(np.mean(scenario.design.row_count_range), 10))
    fresh = simulate_dataset(scenario._replace(n_stimuli=_FRESH_STIMULI).with_participant_count(participant_count), rng)

    def predict_fresh_rows(spec):
        predictor = spec.procedure.fit_predictor(data.drop_features(spec.excluded_features), table_index).predictor
        return predictor.predict(fresh.drop_features(spec.excluded_features).values)

    fresh_predictions = [predict_fresh_rows(spec) for spec in plan.specs]
    true_score, true_ablated_score = (
        fresh.target.metric.score(fresh.target, predictions) for predictions in fresh_predictions
    )
    low, high = compute_score_interval(data, full)
    _, (difference_low, difference_high) = compute_paired_difference(data, full, ablated)
    return low <= true_score <= high, difference_low <= true_score - true_ablated_score <= difference_high, high - low


def generate_report_rows(options):
    yield "design", "coverage", "of a paired difference", "width"
    for name in options.designs or SCORE_SCENARIOS:
        covered, pair_covered, width = average_over_tables(check_coverage, options.tables, name, options.select)
        yield name, f"{covered:.1%}", f"{pair_covered:.1%}", f"{width:.2f}"
