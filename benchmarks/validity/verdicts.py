"""False positives and power of the verdict."""

from .running import is_verdict_yes
from .simulation import SCORE_SCENARIOS, average_over_tables, make_rng, simulate_dataset, vary_scenario


def check_verdict(name, select, strength, table_index):
    scenario = vary_scenario(SCORE_SCENARIOS[name], table_index)
    data = simulate_dataset(scenario._replace(effect=strength * scenario.effect), make_rng(name, strength, table_index))
    return (is_verdict_yes(data, select, table_index),)


def generate_report_rows(options):
    yield "design", "false Yes", "power"
    for name in options.designs or SCORE_SCENARIOS:
        (false_rate,) = average_over_tables(check_verdict, options.tables, name, options.select, 0)
        (power,) = average_over_tables(check_verdict, options.tables // 2, name, options.select, 1)
        yield name, f"{false_rate:.1%}", f"{power:.1%}"
