"""The proportion of tables with a moderate effect whose verdict changes with the seed."""

from netsieve.inference.cluster_variance import get_cohort_metric
from netsieve.results.answer import ALPHA

from .running import DEFAULT_REPEATS, build_plan, run_plan
from .simulation import SCORE_SCENARIOS, average_over_tables, make_rng, simulate_dataset, vary_scenario

_DESIGNS = "rows", "groups", "rows, continuous", "groups, continuous"
_SEED_COUNT = 8
_PERMUTATIONS = 99


def _is_yes(data, select, seed):
    finished = run_plan(build_plan(data, select, seed, DEFAULT_REPEATS), _PERMUTATIONS)
    metric = get_cohort_metric(data)
    score = metric.score(data.target, finished.observed.arms[0].predictions).mean()
    return finished.null.test.p_values[0] <= ALPHA and score > metric.compute_chance_score(data.target)


def check_disagreement(name, select, table_index):
    data = simulate_dataset(vary_scenario(SCORE_SCENARIOS[name], table_index), make_rng(name, "seeds", table_index))
    first = _is_yes(data, select, 0)
    return (any(_is_yes(data, select, seed) != first for seed in range(1, _SEED_COUNT)),)


def generate_report_rows(options):
    yield "design", "verdict changes"
    for name in options.designs or _DESIGNS:
        yield name, f"{average_over_tables(check_disagreement, options.tables, name, options.select)[0]:.0%}"
