"""Simulated tables of any size, for timing."""

import argparse

import numpy as np
import pandas as pd

SIZES = [(40, 10), (200, 100), (2000, 1000), (100, 20_000), (50_000, 50)]
DESIGN = {"target": "label", "group": "person"}
DESIGN_FLAGS = ("--target", "label", "--group", "person")


def simulate_table(row_count: int, feature_count: int, seed: int = 0) -> pd.DataFrame:
    """Return a table of at least 20 participants with random intercepts.

    Four features depend on the label, so that the permutation test does not stop early.
    """
    rng = np.random.default_rng(seed)
    participant_codes, labels = np.arange(row_count) // min(50, row_count // 20), rng.integers(2, size=row_count)
    values = (
        rng.normal(size=(row_count, feature_count))
        + 0.5 * rng.normal(size=(participant_codes[-1] + 1, feature_count))[participant_codes]
    )
    values[:, :4] += np.outer(labels, [2, 1.5, 1, -1])
    table = pd.DataFrame(values.round(4), columns=[f"x{i}" for i in range(feature_count)])
    return pd.concat([pd.DataFrame({"person": [f"p{i}" for i in participant_codes], "label": labels}), table], axis=1)


def add_covariates(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an age and a sex for each participant."""
    participant_codes = pd.factorize(table["person"])[0]
    rng = np.random.default_rng(0)
    ages = rng.integers(20, 80, participant_codes.max() + 1)
    return table.assign(age=ages[participant_codes], sex=np.where(participant_codes % 2, "female", "male"))


def make_label_continuous(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with a continuous label instead of classes."""
    noise = np.random.default_rng(0).normal(size=len(table))
    return table.assign(label=(table["label"] + 0.3 * noise).round(3))


def to_arrays(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and groups."""
    return np.ascontiguousarray(table.iloc[:, 2:]), table["label"].to_numpy(), pd.factorize(table["person"])[0]


def split_feature_blocks(feature_count: int, block_count: int) -> list[list[int]]:
    """Return column blocks for `together`, which keep brute force feasible for any `feature_count`."""
    return [block.tolist() for block in np.array_split(np.arange(feature_count), block_count)]


def _parse_size(text: str) -> tuple[int, int]:
    row_count, feature_count = map(int, text.split("x"))
    return row_count, feature_count


def make_size_parser(description: str, default: list[tuple[int, int]] = SIZES) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sizes", nargs="*", type=_parse_size, default=default)
    return parser


def print_table(row_heading: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"\n| {row_heading} | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1 + row_heading.count("|")) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")
