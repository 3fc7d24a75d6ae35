"""Coverage of a new site's true score by the prediction interval, and the interval's width."""

from dataclasses import replace

import numpy as np
import pandas as pd

from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.analysis.arm_summaries import ArmSummarizer
from netsieve.experiment.analysis.site_scores import validate_sites

from .running import run_plan
from .simulation import average_over_tables, make_rng

_FEATURE_COUNT, _TRUE_COUNT = 8, 3
_FRESH_SITES, _FRESH_SIZE = 60, 800
_DESIGNS = {
    f"{task}, {site_count} sites of {size}{label}": (task, site_count, size, heterogeneity)
    for task in ("classes", "continuous")
    for site_count, size, label, heterogeneity in [
        (4, 100, "", 0.35),
        (10, 40, "", 0.35),
        (10, 100, "", 0.35),
        (10, 100, ", alike", 0.15),
        (20, 60, "", 0.35),
    ]
}


def _simulate_site(task, size, heterogeneity, rng):
    """Return features and outcomes. Each site has its own case mix, feature offsets and effect size."""
    outcomes = rng.normal(size=size) + 0.5 * heterogeneity * rng.normal()
    if task == "classes":
        outcomes = (outcomes > rng.normal(0, 0.3)).astype(int)
    values = rng.normal(size=(size, _FEATURE_COUNT)) + heterogeneity * rng.normal(size=_FEATURE_COUNT)
    effect = (0.8 if task == "classes" else 0.55) * np.exp(heterogeneity * rng.normal())
    values[:, :_TRUE_COUNT] += effect * outcomes[:, None]
    return values, outcomes


def measure_coverage(name, select, table_index):
    """Return the proportion of new sites that the interval covers, its width, and the width of their central 95%."""
    (task, site_count, size, heterogeneity), rng = _DESIGNS[name], make_rng(name, table_index)
    sites = [
        _simulate_site(task, rng.integers(size // 2, 3 * size // 2), heterogeneity, rng) for _ in range(site_count)
    ]
    table = pd.concat(pd.DataFrame(x).add_prefix("x").assign(y=y, site=f"S{i}") for i, (x, y) in enumerate(sites))
    study = prepare_study(table, target="y", group=None, nested_in="site", select=select, repeats=1, allow="x*")
    plan = replace(study.plan, specs=study.plan.arms)
    summarizer = ArmSummarizer(plan, study.table, run_plan(plan).outcomes)
    low, high = validate_sites(summarizer.headline).new_site_interval
    predictor = plan.arms[0].procedure.fit_predictor(plan.data, table_index).predictor
    scores = []
    for _ in range(_FRESH_SITES):
        values, outcomes = _simulate_site(task, _FRESH_SIZE, heterogeneity, rng)
        scores.append(plan.data.target.metric.score(plan.data.target.with_values(outcomes), predictor.predict(values)))
    is_covered = (low <= np.array(scores)) & (np.array(scores) <= high)
    return is_covered.mean(), high - low, np.ptp(np.quantile(scores, [0.025, 0.975], method="median_unbiased"))


def generate_report_rows(options):
    yield "design", "coverage", "width / true range"
    for name in options.designs or _DESIGNS:
        coverage, width, true_range = average_over_tables(measure_coverage, options.tables, name, options.select)
        yield name, f"{coverage:.1%}", f"{width / true_range:.2f}"
