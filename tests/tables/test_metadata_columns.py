"""Metadata columns (IDs, row numbers, counters, dates and names) are excluded; measurements are kept."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.guards import find_false_positives, simulate_leakage_free_table, simulate_wide_table
from netsieve.tables.heuristics.sequence_detection import compute_rising_p_value
from tests.helpers import make_classification_table

from .test_readers import check_table, load_study_table

PARTICIPANT_COUNT, ROWS_PER_PARTICIPANT = 30, 4
ROW_INDEX = np.arange(PARTICIPANT_COUNT * ROWS_PER_PARTICIPANT)
PARTICIPANT_INDEX = ROW_INDEX // ROWS_PER_PARTICIPANT
SPARSE_IDS = np.random.default_rng(0).choice(np.arange(10_000, 99_999), PARTICIPANT_COUNT, replace=False)


def make_table(**columns):
    return make_classification_table(PARTICIPANT_COUNT, ROWS_PER_PARTICIPANT, effect=0.5).assign(**columns)


@pytest.mark.parametrize("is_resorted", [False, True])
@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("subject_id", PARTICIPANT_INDEX + 1, "names the group"),
        ("q", PARTICIPANT_INDEX + 101, "names the group"),
        ("q", 100 * (1 + PARTICIPANT_INDEX // 15) + PARTICIPANT_INDEX % 15, "names the group"),
        ("Participant Nr.", PARTICIPANT_INDEX % 15, "names the group"),
        ("MRN", SPARSE_IDS[PARTICIPANT_INDEX], "ID"),
        ("patientid", SPARSE_IDS[PARTICIPANT_INDEX], "ID"),
        ("hospital_number", SPARSE_IDS[PARTICIPANT_INDEX], "names the group"),
        ("q", np.where(ROW_INDEX == 7, np.nan, ROW_INDEX), "row ID"),
        ("q", np.where(ROW_INDEX % 20 == 1, ROW_INDEX - 1, ROW_INDEX), "row ID"),
        ("q", ROW_INDEX + ROW_INDEX // 3, "row ID"),
        ("Unnamed: 0", ROW_INDEX * 7 + ROW_INDEX % 5, "row ID"),
        ("index", ROW_INDEX % 60, "row ID"),
        ("#", ROW_INDEX + 500, "row ID"),
        ("q", ROW_INDEX % ROWS_PER_PARTICIPANT + 1, "trial counter"),
        ("trials.thisN", ROW_INDEX % ROWS_PER_PARTICIPANT, "trial counter"),
        ("Session", ROW_INDEX % ROWS_PER_PARTICIPANT // 2 + 1, "trial counter"),
        ("visit_date", 45_000 + 3 * PARTICIPANT_INDEX, "date"),
        ("Testdatum", 45_000.25 + PARTICIPANT_INDEX**2, "date"),
        ("DOB", 20_000 + SPARSE_IDS[PARTICIPANT_INDEX] // 10, "date"),
        ("q", 20_210_301 + PARTICIPANT_INDEX % 28 + 100 * (PARTICIPANT_INDEX // 28), "date"),
        ("q", 1.7e12 + 600_500.0 * ROW_INDEX**2, "date"),
        ("start", 1.7e9 + 600.5 * ROW_INDEX, "date"),
        ("visit_date", np.where(ROW_INDEX == 3, 0, 44_000 + SPARSE_IDS[PARTICIPANT_INDEX] % 700), "date"),
        ("Tested", 44_000.6 + SPARSE_IDS[PARTICIPANT_INDEX] % 700, "date"),
        ("enrolled", 19_000 + SPARSE_IDS[PARTICIPANT_INDEX] % 700, "date"),
        ("acq_time", 202_103_011_405 + 10_000 * (SPARSE_IDS[PARTICIPANT_INDEX] % 28), "date"),
        ("q", 210_301 + SPARSE_IDS[PARTICIPANT_INDEX] % 28, "date"),
        ("level_0", ROW_INDEX, "row ID"),
        ("trial_count", ROW_INDEX % ROWS_PER_PARTICIPANT + 1, "trial counter"),
        ("scan_year", 2018 + PARTICIPANT_INDEX // 8, "date"),
    ],
)
def test_assign_roles_excludes_numeric_metadata_column(name, values, reason, is_resorted):
    table = make_table(**{name: values}).sample(frac=1, random_state=0) if is_resorted else make_table(**{name: values})
    excluded = load_study_table(table).excluded
    assert list(excluded) == [name]
    assert is_resorted or excluded[name] == reason
    assert name in load_study_table(table, allow=[name]).features


def test_assign_roles_excludes_number_derived_from_group_id_under_any_name():
    table = make_table(
        person=[f"NHS-{number}" for number in SPARSE_IDS[PARTICIPANT_INDEX]], q=SPARSE_IDS[PARTICIPANT_INDEX]
    )
    assert load_study_table(table).excluded == {"q": "names the group"}


def test_assign_roles_excludes_restarting_counter_and_clock():
    table = make_table(
        q=ROW_INDEX % 40,
        onset=(ROW_INDEX % ROWS_PER_PARTICIPANT) * 2.5 + np.random.default_rng(0).random(len(ROW_INDEX)),
    )
    assert load_study_table(table).excluded == {"q": "trial counter", "onset": "clock"}


def test_assign_roles_excludes_saved_pandas_index_after_row_sampling(tmp_path):
    make_table().sample(frac=0.4, random_state=0).to_csv(tmp_path / "a.csv")
    assert load_study_table(tmp_path / "a.csv").excluded == {"column_1": "row ID"}


@pytest.mark.parametrize("name", ["name", "q"])
def test_assign_roles_excludes_participant_names_despite_typos_and_duplicates(name):
    names = np.array([f"{first} {last}" for first in ("Ana", "Bo", "Cy", "Di", "Ed") for last in "UVWXYZ"], object)
    names[1] = names[0]
    table = make_table(**{name: names[PARTICIPANT_INDEX]})
    table.loc[[10, 50], name] = "Anna W", None
    assert load_study_table(table).excluded == {name: "names the group"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", 20 + PARTICIPANT_INDEX),
        ("PatientAge", np.random.default_rng(0).permutation(PARTICIPANT_COUNT)[PARTICIPANT_INDEX] + 1),
        ("q", np.random.default_rng(0).permutation(PARTICIPANT_COUNT)[PARTICIPANT_INDEX] + 20),
        ("birth_year", 1960 + SPARSE_IDS[PARTICIPANT_INDEX] % 40),
        ("income", 40_000 + SPARSE_IDS[PARTICIPANT_INDEX] // 20),
        ("n_trials", 30 + SPARSE_IDS[PARTICIPANT_INDEX] % 9),
        ("anxiety_index", SPARSE_IDS[PARTICIPANT_INDEX] % 41),
        ("reaction_time", np.random.default_rng(0).integers(300, 900, len(ROW_INDEX))),
        ("lipid", SPARSE_IDS[PARTICIPANT_INDEX] % 200),
        ("Number", SPARSE_IDS[PARTICIPANT_INDEX] % 7),
        ("Trial 2", np.random.default_rng(0).integers(2, 10, len(ROW_INDEX))),
        ("Repetition", SPARSE_IDS[PARTICIPANT_INDEX] % 9),
        ("PID-5", SPARSE_IDS[PARTICIPANT_INDEX] / 7),
        ("PPT", SPARSE_IDS[PARTICIPANT_INDEX] / 70),
        ("NO", 10 + SPARSE_IDS[PARTICIPANT_INDEX] % 30),
        ("Odor ID", SPARSE_IDS[PARTICIPANT_INDEX] % 13),
        ("Animal", 10 + SPARSE_IDS[PARTICIPANT_INDEX] % 20),
        ("methylphenidate", SPARSE_IDS[PARTICIPANT_INDEX] % 4 * 2.5),
        ("time_in_bed", 37_000 + SPARSE_IDS[PARTICIPANT_INDEX] % 3000),
        ("dose", ROW_INDEX % ROWS_PER_PARTICIPANT),
        ("patient", SPARSE_IDS[PARTICIPANT_INDEX] % 2),
        ("drug_name", np.array(list("abcdef"))[SPARSE_IDS[PARTICIPANT_INDEX] % 6]),
    ],
)
def test_assign_roles_keeps_measurement_that_resembles_metadata(name, values):
    assert load_study_table(make_table(**{name: values})).excluded == {}


def test_assign_roles_excludes_first_names_with_many_duplicates():
    assert load_study_table(
        make_table(child_name=[f"kid {chr(97 + person % 18)}" for person in PARTICIPANT_INDEX])
    ).excluded == {"child_name": "name"}


def test_assign_roles_reports_target_leak_for_numeric_stimulus_id():
    video = np.tile(np.arange(1, 9), 10)
    table = make_classification_table(10, 8).assign(video_id=video, label=video % 2)
    (leak,) = check_table(table)
    assert (leak.code, leak.resolutions[0].options) == ("stimulus_leakage", {"stimulus": "video_id"})
    assert check_table(table, stimulus="video_id") == []


def test_guards_report_no_false_positives_on_leakage_free_tables():
    assert [
        messages for seed in range(200) if (messages := find_false_positives(*simulate_leakage_free_table(seed)))
    ] == []


def test_assign_roles_excludes_only_constant_columns_from_wide_count_table():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 1.5, 3000) * rng.lognormal(0, 0.7, (24, 3000)))
    table = pd.DataFrame(counts).add_prefix("gene").assign(label=[0, 1] * 12)
    study_table = load_study_table(table, group=None)
    assert (
        set(study_table.excluded.values()) - {"constant"},
        study_table.notes,
        check_table(table, group=None),
    ) == (set(), [], [])


def test_exact_sequence_outranks_measurement_name():
    assert load_study_table(make_table(count=ROW_INDEX + 1)).excluded == {"count": "row ID"}


@pytest.mark.parametrize("seed", range(6))
def test_wide_table_of_counts_intensities_or_ratings_loses_no_measurement(seed):
    assert find_false_positives(*simulate_wide_table(seed, max_columns=2000)) == []


def test_half_empty_intensities_are_no_row_ids():
    rng = np.random.default_rng(0)
    intensities = np.where(rng.random((60, 400)) < 0.5, np.nan, rng.lognormal(14, 0.4, (60, 400)).round(-1))
    assert (
        load_study_table(pd.DataFrame(intensities).add_prefix("p").assign(label=[0, 1] * 30), group=None).excluded == {}
    )


def test_rising_p_value_multiplies_runs_between_missing_values():
    values = np.array([[1, 2, 3, np.nan, 1, 5], [1, 2, 3, 4, 5, 6]])
    np.testing.assert_allclose(compute_rising_p_value(values), [1 / 12, 1 / 720])


def test_missing_values_that_match_few_labels_are_a_leak_only_among_few_columns():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((12, 500)) < 0.3, np.nan, rng.normal(size=(12, 500)))
    table = pd.DataFrame(values).add_prefix("p").assign(label=[0, 1] * 6, p0=[1.5, np.nan, 2.5, np.nan] * 3)
    assert check_table(table, group=None) == []
    assert [leak.columns for leak in check_table(table[["p0", "p1", "label"]], group=None)] == [["p0"]]
