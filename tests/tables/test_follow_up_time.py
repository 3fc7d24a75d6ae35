"""A follow-up time leaks the event that ends it, so it must not be used as a feature."""

import numpy as np
import pandas as pd
import pytest

from netsieve.api.study_workflow import prepare_study
from netsieve.tables.core.factor_levels import FactorLevels
from netsieve.tables.core.table import Column
from netsieve.tables.leakage.follow_up_time import find_follow_up_times


def make_table(time_name, target_name="y", labels=("alive", "died"), is_associated=True):
    rng = np.random.default_rng(0)
    event_times, censoring_times = rng.exponential(1200, 150), rng.uniform(500, 1500, 150)
    times = np.minimum(event_times, censoring_times).round(1)
    table = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "c"])
    outcomes = np.array(labels)[(event_times < censoring_times).astype(int)]
    return table.assign(**{time_name: times if is_associated else rng.permutation(times), target_name: outcomes})


@pytest.mark.parametrize(
    ("time_name", "target_name", "labels"),
    [
        *((name, "y", ("alive", "died")) for name in ("followup_days", "Follow-up (months)", "time", "OS", "days")),
        *(
            (name, "status", (0, 1))
            for name in ("futime", "rfstime", "lenfol", "OS.time", "survtime", "duration", "tte")
        ),
        ("OS_MONTHS", "OS_STATUS", ("0:LIVING", "1:DECEASED")),
        ("days_to_last_followup", "vital_status", ("Alive", "Dead")),
        ("Overall Survival (Months)", "subtype", ("luminal", "basal")),
        ("time", "DEATH_EVENT", (0, 1)),
        ("time", "cens", (0, 1)),
        ("dtime", "death", (0, 1)),
        ("death", "status", ("A", "D")),
        ("Time", "Outcome", ("N", "R")),
        ("time_to_stroke", "stroke", ("no", "yes")),
        ("TIMECVD", "CVD", (0, 1)),
        ("age_at_last_contact", "relapse", (0, 1)),
    ],
)
def test_prepare_study_raises_on_follow_up_time_unless_dropped_or_allowed(time_name, target_name, labels):
    table, options = make_table(time_name, target_name, labels), {"target": target_name, "group": None}
    for covariates in None, time_name:
        with pytest.raises(ValueError, match=r"(?s)follow-up time cannot predict its own event.*--drop .*--allow"):
            prepare_study(table, **options, covariates=covariates)
    assert prepare_study(table, **options, drop=time_name).table.features == ["a", "b", "c"]
    assert time_name in prepare_study(table, **options, allow=time_name).table.features


@pytest.mark.parametrize(
    ("time_name", "target_name", "labels"),
    [
        *(
            (name, "y", ("alive", "died"))
            for name in ("reaction_time", "prothrombin_time", "time_to_peak", "day7", "t1")
        ),
        *(
            (name, "death", (0, 1))
            for name in ("years_of_education", "followup_score", "age_years", "sleep_hours", "events", "total_deaths")
        ),
        ("year", "death", (0, 1)),
        ("time", "diagnosis", ("control", "patient")),
        ("duration", "y", ("control", "patient")),
        ("time_since_diagnosis", "diagnosis", ("mild", "severe")),
    ],
)
def test_prepare_study_keeps_time_column_that_is_not_follow_up(time_name, target_name, labels):
    assert (
        time_name
        in prepare_study(make_table(time_name, target_name, labels), target=target_name, group=None).table.features
    )


def test_prepare_study_keeps_time_column_independent_of_generic_target():
    assert (
        "time"
        in prepare_study(make_table("time", "y", (0, 1), is_associated=False), target="y", group=None).table.features
    )


def test_prepare_study_keeps_per_trial_latency():
    table = make_table("duration", "outcome", (0, 1)).assign(person=[f"p{row // 10}" for row in range(150)])
    assert "duration" in prepare_study(table, target="outcome", group="person").table.features


def test_prepare_study_warns_on_dropped_follow_up_time_despite_duplicate_rows():
    table = make_table("time", "status", (0, 1))
    table.loc[1, ["a", "b", "c", "status"]] = table.loc[0, ["a", "b", "c", "status"]]
    (warning,) = prepare_study(table, target="status", group=None, drop="time").design.warnings
    assert warning.startswith("Follow-up time (time) was not modelled")


def test_item_of_an_earlier_wave_is_no_follow_up_time():
    labels = FactorLevels(np.arange(60) % 2, ["0", "1"], [])
    times = np.arange(60.0) + 100 * labels.codes
    columns = [Column("T1_mood", times), Column("time2mood", times), Column("time_mood", times)]
    assert find_follow_up_times(columns, "T2_mood", labels, np.arange(60)) == ["time2mood", "time_mood"]
