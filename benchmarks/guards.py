"""False positive rate of the table checks on leakage-free tables.

python -m benchmarks.guards [--tables 200] [--wide]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from netsieve.api.study_workflow import prepare_study

_ID_FORMATS = ("P{:02}", "sub-{:03}", "{}", "S{}", "10{:03}", "2024-{:03}")


def simulate_leakage_free_table(seed: int) -> tuple[pd.DataFrame, str | None]:
    """Return a leakage-free table and its group column: 6 to 200 participants, with metadata-like measurements."""
    rng = np.random.default_rng(seed)
    participant_count = int(np.exp(rng.uniform(np.log(6), np.log(201))))
    person = np.repeat(np.arange(participant_count), rng.choice([1, 1, 2, 3, 8]))
    n_rows = len(person)
    is_within = n_rows > participant_count and rng.random() < 0.5
    label = np.arange(n_rows) % 2 if is_within else (person >= participant_count // 2).astype(int)
    columns = {
        "age": rng.choice(np.arange(18, 80), participant_count, replace=participant_count > 62 or rng.random() < 0.5)[
            person
        ],
        "education_years": rng.integers(8, 21, participant_count)[person],
        "height": rng.normal(170, 9, participant_count).round()[person],
        "iq": rng.normal(100, 15, participant_count).round()[person],
        "children": rng.poisson(1.2, participant_count)[person],
        "sex": rng.choice(["f", "m"], participant_count)[person],
        "site": rng.choice(["north", "south", "east"], participant_count)[person],
        "heart": rng.normal(72 + 5 * label, 11).round(),
        "oxygen": rng.integers(93, 101, n_rows),
        "blinks": rng.negative_binomial(2, 0.15, n_rows),
        "lapses": rng.poisson(2 + label),
        "fixations": rng.lognormal(4, 0.6, n_rows).round(),
        "reaction_time": rng.lognormal(6.3, 0.3, n_rows).round(),
        "anxiety_index": rng.integers(0, 41, n_rows),
        "change": rng.normal(1, 4, n_rows).round(),
        "mood": rng.integers(1, 8, n_rows),
        "pain": rng.integers(0, 11, n_rows),
        "valence": rng.integers(-3, 4, n_rows),
        "sleep_percent": rng.integers(0, 101, n_rows),
        "power": (rng.normal(size=participant_count)[person] + rng.normal(0.8 * label)).round(3),
    }
    table = pd.DataFrame(columns)
    if rng.random() < 0.5:  # uninformative names, so the checks can use only the values
        table.columns = [f"x{index}" for index in range(table.shape[1])]
    table["label"] = label
    if n_rows == participant_count and rng.random() < 0.5:
        return table, None
    return table.assign(person=list(map(rng.choice(_ID_FORMATS).format, person + 1))), "person"


def simulate_wide_table(seed: int, max_columns: int = 20_000) -> tuple[pd.DataFrame, str | None]:
    """Return a table of counts, intensities or ratings with zeros, missing values and ties, and its group column."""
    rng = np.random.default_rng(seed)
    participant_count, column_count = np.exp(rng.uniform(np.log([12, 20]), np.log([200, max_columns]))).astype(int)
    person = np.repeat(np.arange(participant_count), rng.choice([1, 1, 3]))
    shape = len(person), column_count
    if seed % 3 == 0:
        values = rng.poisson(rng.lognormal(2, 2.5, column_count) * rng.lognormal(0, rng.uniform(0.1, 1), shape))
    elif seed % 3 == 1:
        values = rng.lognormal(rng.normal(11, 2.5, column_count), rng.uniform(0.02, 1.5, column_count), shape)
        values = np.where(rng.random(shape) < rng.choice([0, 0.02, 0.3, 0.5]), rng.choice([0, np.nan]), values).round(
            rng.choice([-2, 0, 2])
        )
    else:
        steps = rng.choice([1, 4, 6, 10, 100], column_count)
        values = rng.binomial(steps, rng.beta(2, 2, shape) ** rng.uniform(0.3, 3, column_count)) + rng.integers(2)
    table = pd.DataFrame(values).add_prefix("v").assign(label=person % 2, person=[f"P{index:03}" for index in person])
    return table, "person"


def find_false_positives(table: pd.DataFrame, group: str | None) -> list[str]:
    """Return the false positives: an error, excluded non-constant numeric columns, and values read as missing."""
    try:
        summary = prepare_study(table, target="label", group=group, select="none").data_summary
    except ValueError as error:
        return [f"error: {str(error).splitlines()[0]}"]
    is_numeric = table.dtypes.map(pd.api.types.is_numeric_dtype)
    exclusions = [
        f"excluded: {name} ({reason})"
        for name, reason in summary.left_out.items()
        if reason not in ("constant", "empty") and is_numeric[name]
    ]
    return exclusions + [note for note in summary.notes if "read as missing values" in note]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--wide", action="store_true", help="counts, intensities and ratings, up to 20,000 columns")
    arguments = parser.parse_args()
    n_tables, counts_by_kind = arguments.tables, Counter[str]()
    for seed in range(n_tables):
        table, group = (simulate_wide_table if arguments.wide else simulate_leakage_free_table)(seed)
        for message in find_false_positives(table, group):
            counts_by_kind[message.partition(":")[0]] += 1
            print(f"table {seed}, {len(table)} rows: {message}")
    print(f"Of {n_tables:,} leakage-free tables: {dict(counts_by_kind) or 'no false positives'}")


if __name__ == "__main__":
    main()
