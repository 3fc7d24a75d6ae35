"""Rows of means, totals and counts are not cases, and cases are not mistaken for them."""

import numpy as np
import pandas as pd
import pytest

from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.readers.dispatch import read_table
from tests.helpers import make_classification_table


def count_rows(frame, path):
    frame.to_csv(path / "a.csv", index=False)
    return len(read_table(path / "a.csv", ReadOptions()).lines)


@pytest.mark.parametrize("is_leading", [False, True])
@pytest.mark.parametrize("statistics", [["mean"], ["sum"], ["mean", "std", "min", "max"], ["count"]])
def test_unnamed_summary_rows_are_skipped(statistics, is_leading, tmp_path):
    frame = make_classification_table().drop(columns="person")
    summaries = frame.agg(statistics).round(2)
    assert count_rows(pd.concat([summaries[::-1], frame] if is_leading else [frame, summaries]), tmp_path) == 64


def test_named_summary_of_other_data_is_skipped(tmp_path):
    frame = make_classification_table()
    assert count_rows(pd.concat([frame[:1].assign(person="Last year's averages"), frame]), tmp_path) == 64


@pytest.mark.parametrize("seed", range(30))
def test_cases_are_never_summaries(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape = rng.integers(11, 60), rng.integers(2, 8)
    values = [rng.poisson(0.3, shape), rng.normal(size=shape).round(1), rng.integers(0, 70, shape)][seed % 3]
    values[-1] *= seed % 2
    assert count_rows(pd.DataFrame(values).add_prefix("x"), tmp_path) == shape[0]


@pytest.mark.parametrize(("row", "name"), [(0, "SD"), (58, "SD"), (63, "Max"), (60, "Jo Means")])
def test_participant_named_like_a_statistic_is_a_case(row, name, tmp_path):
    frame = make_classification_table().assign(person=[a + b for a in "ABCDEFGH" for b in "IJKLMNOP"])
    frame.loc[row, "person"] = name
    assert count_rows(frame, tmp_path) == 64
