"""Coverage of the 90% prediction interval on fresh participants, in each quintile of the prediction."""

import numpy as np

from netsieve.common.grouping_structure import GroupingStructure
from netsieve.inference.prediction_intervals import fit_interval_curves
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.validation.dataset import Dataset

from .running import build_plan, run_plan
from .simulation import average_over_tables, make_rng
from .tables import TableDesign, simulate_table

_FRESH_PARTICIPANTS = 3000
_REPEATS = 5
_SIZES = {
    "40 people": TableDesign("continuous", 40, 1, 1.5),
    "150 people": TableDesign("continuous", 150, 1, 1.5),
    "150 people, weak": TableDesign("continuous", 150, 1, 0.5),
    "150 people, no effect": TableDesign("continuous", 150, 1, 0),
    "500 people, strong": TableDesign("continuous", 500, 1, 3),
    "50 people x 4": TableDesign("continuous", 50, 4, 1.5),
}
_LOG_SD = 0.7  # of a lognormal outcome
_DESIGNS = {
    f"{distribution}, {name}": (distribution, size)
    for distribution in ("normal", "lognormal")
    for name, size in _SIZES.items()
}


def _simulate_dataset(distribution, design, rng):
    table = simulate_table(design, rng)
    outcomes = table["y"].to_numpy() / np.hypot(1, design.effect)
    target = ContinuousTarget(np.exp(_LOG_SD * outcomes) if distribution == "lognormal" else outcomes)
    values = table.filter(like="x").to_numpy()
    groups = np.arange(len(table)) // design.rows_per_participant
    return Dataset.from_values(values, target, GroupingStructure(groups), np.zeros(values.shape[1], bool))


def measure_coverage(name, select, table_index):
    """Return the coverage in each quintile, and the proportion of negative lower bounds."""
    (distribution, design), rng = _DESIGNS[name], make_rng(name, "prediction intervals", table_index)
    data = _simulate_dataset(distribution, design, rng)
    plan = build_plan(data, select, table_index, _REPEATS)
    curves = fit_interval_curves(
        run_plan(plan).observed.arms[0].predictions.predicted_values, data.target.values, data.grouping.subjects
    )
    fresh = _simulate_dataset(distribution, design.with_size(_FRESH_PARTICIPANTS), rng)
    predictions = (
        plan.arms[0].procedure.fit_predictor(data, table_index).predictor.predict(fresh.values).predicted_values
    )
    lows, highs = curves.compute_bounds(predictions).T
    is_covered = (lows <= fresh.target.values) & (fresh.target.values <= highs)
    quintiles = np.array_split(np.argsort(predictions), 5)
    return *(is_covered[rows].mean() for rows in quintiles), np.mean(lows < 0)


def generate_report_rows(options):
    yield "outcome and design", "lowest quintile", "second", "third", "fourth", "highest", "negative lower bounds"
    for name in options.designs or _DESIGNS:
        *coverages, negative_rate = average_over_tables(measure_coverage, options.tables, name, options.select)
        is_positive = _DESIGNS[name][0] == "lognormal"
        yield name, *(f"{coverage:.1%}" for coverage in coverages), f"{negative_rate:.1%}" if is_positive else ""
