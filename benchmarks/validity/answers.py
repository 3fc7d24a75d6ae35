"""Rate of the answer No when the final model has a true moderate effect, and on large null tables."""

from dataclasses import replace

import numpy as np

from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.results_builder import ResultsBuilder
from netsieve.results import StudyResults
from netsieve.running.protocols import UNPERMUTED, WorkItem

from .running import run_plan
from .simulation import average_over_tables, make_rng
from .tables import TableDesign, simulate_table

_FRESH_PARTICIPANTS = 5000
_NULL_PARTICIPANTS = 400
_PERMUTATIONS = 19
# The effects put the final model's true score close to the threshold, where a false No is likeliest.
_DESIGNS = {
    "classes, 60 people": TableDesign("classes", 60, 1, 1.1),
    "classes, 200 people": TableDesign("classes", 200, 1, 0.82),
    "classes, 40 people x 4": TableDesign("classes", 40, 4, 1.3),
    "continuous, 60 people": TableDesign("continuous", 60, 1, 0.6),
    "continuous, 200 people": TableDesign("continuous", 200, 1, 0.42),
    "continuous, 40 people x 4": TableDesign("continuous", 40, 4, 0.72),
}


def _prepare_headline(design, rng, select, seed):
    """Prepare a study without its baselines, which do not affect the answer."""
    options = {"task": design.task, "select": select, "seed": seed, "permutations": _PERMUTATIONS}
    study = prepare_study(simulate_table(design, rng), target="y", group="participant", **options)
    return replace(study, plan=replace(study.plan, specs=study.plan.arms))


def _build_results(study, permutation_count):
    finished = run_plan(study.plan, permutation_count)
    return ResultsBuilder(study, finished.outcomes).build_results(finished.null, finished.totals, StudyResults)


def _is_answered_no(study):
    """Return whether the answer is No. Skip the permutations if the interval already rules out a No."""
    if not _build_results(study, 0).conclusion.advantage.excludes_moderate_effect:
        return False
    return _build_results(study, _PERMUTATIONS).answer == "No"


def check_false_no(name, select, table_index):
    """Return whether the final model reaches the threshold, and whether the answer is then No (or else NaN)."""
    design, rng = _DESIGNS[name], make_rng(name, "answers", table_index)
    study = _prepare_headline(design, rng, select, table_index)
    plan = study.plan
    final_fit_seed = plan.derive_item_seed(WorkItem(0, UNPERMUTED, 0, None))
    predictor = plan.arms[0].procedure.fit_predictor(plan.data, final_fit_seed).predictor
    fresh_table = simulate_table(design.with_size(_FRESH_PARTICIPANTS), rng)
    fresh_target = replace(plan.data.target, values=fresh_table["y"].to_numpy())
    metric = fresh_target.metric
    true_score = metric.score(fresh_target, predictor.predict(fresh_table[study.table.features].to_numpy()))
    chance_score = metric.compute_chance_score(fresh_target)
    is_moderate = true_score >= chance_score + metric.info.moderate_effect * (1 - chance_score)
    return is_moderate, _is_answered_no(study) if is_moderate else np.nan


def check_true_no(name, select, table_index):
    design = _DESIGNS[name].with_size(_NULL_PARTICIPANTS)._replace(effect=0)
    return (
        _is_answered_no(_prepare_headline(design, make_rng(name, "null answers", table_index), select, table_index)),
    )


def generate_report_rows(options):
    yield "design", "tables that reach the threshold", "No among those", "No on null tables of 400 participants"
    for name in options.designs or _DESIGNS:
        moderate_rate, false_no_rate = average_over_tables(check_false_no, options.tables, name, options.select)
        has_distinct_null = "200 people" not in name  # resized to 400, it equals the 60-participant design
        true_no_rate = (
            average_over_tables(check_true_no, options.tables // 4, name, options.select)[0]
            if has_distinct_null
            else None
        )
        yield (
            name,
            f"{moderate_rate:.0%}",
            f"{false_no_rate:.1%}",
            "" if true_no_rate is None else f"{true_no_rate:.1%}",
        )
