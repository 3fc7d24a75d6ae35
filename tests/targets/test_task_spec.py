from dataclasses import dataclass

import numpy as np
import pytest

from netsieve.tables.readers.dataframe import read_dataframe
from netsieve.tables.roles.assignment import assign_roles
from netsieve.tables.roles.schema import Roles
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.targets.regression_spec import RegressionSpec
from netsieve.targets.task_registry import TASK_SPECS

from ..helpers import make_regression_table


@dataclass(frozen=True)
class ChangeRoles(Roles):
    baseline: str | None = None


class ChangeSpec(RegressionSpec):
    """A task whose target is the difference between two columns."""

    column_options = ("target", "baseline")

    def parse_target(self, table, columns, positive):
        after, before = columns
        parsed = super().parse_target(table, [after], positive)
        return parsed._replace(target=ContinuousTarget(after.numbers - before.numbers))


@pytest.fixture
def assign_change_roles(monkeypatch):
    monkeypatch.setitem(TASK_SPECS, "change", ChangeSpec())
    roles = ChangeRoles("label", "person", task="change", baseline="BEFORE")
    return lambda frame: assign_roles(read_dataframe(frame), roles)


def make_change_table():
    frame = make_regression_table()
    return frame.assign(before=np.random.default_rng(0).normal(50, 10, len(frame)).round(2))


def test_two_column_target_reserves_both_columns_and_drops_incomplete_rows(assign_change_roles):
    frame = make_change_table()
    frame.loc[3, "before"] = np.nan
    table = assign_change_roles(frame).study_table
    assert table.features == [f"x{index}" for index in range(6)]
    np.testing.assert_allclose(table.target.values, (frame["label"] - frame["before"]).dropna())


def test_two_column_target_is_checked_for_leakage(assign_change_roles):
    frame = make_change_table()
    assignment = assign_change_roles(frame.assign(change=frame["label"] - frame["before"]))
    assert [leak.columns for leak in assignment.diagnostics] == [["change"]]
