"""Group leakage: the rows of one participant must not be split across several groups."""

import shlex

import numpy as np
import pandas as pd
import pytest

from netsieve import load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.tables.heuristics.id_patterns import normalize_ids

from .test_readers import check_table

PARTICIPANT_COUNT, ROWS_PER_PARTICIPANT = 24, 4
PARTICIPANT_INDEX, TRIAL_INDEX = np.divmod(np.arange(PARTICIPANT_COUNT * ROWS_PER_PARTICIPANT), ROWS_PER_PARTICIPANT)
NAMES = [first + last for first in ("ann", "bo", "carl", "dee") for last in ("lee", "wu", "roy", "das", "fox", "kim")]


def make_table(participant_effect=1.0, **columns):
    rng = np.random.default_rng(0)
    values = participant_effect * rng.normal(size=(PARTICIPANT_COUNT, 8))[PARTICIPANT_INDEX] + 0.5 * rng.normal(
        size=(len(PARTICIPANT_INDEX), 8)
    )
    return pd.DataFrame(values).add_prefix("x").assign(label=PARTICIPANT_INDEX // 12, **columns)


def format_ids(template):
    return [
        template.format(p=p + 1, t=t + 1, letter="abcd"[t], name=NAMES[p], task=["Rest", "Task", "Cold", "Post"][t])
        for p, t in zip(PARTICIPANT_INDEX, TRIAL_INDEX, strict=True)
    ]


def count_groups_with_suggested_flags(table, **options):
    """Assert that `prepare_study` raises on group leakage; return the group count with the first suggested flags."""
    with pytest.raises(ValueError, match="also trained on") as raised:
        prepare_study(table, target="label", **options)
    suggested_options = raised.value.diagnostics[0].resolutions[0].options
    return prepare_study(table, target="label", **options | suggested_options).data_summary.groups


@pytest.mark.parametrize(
    "template",
    [
        "P{p:02}_{t}.wav",
        "P{p:02}T{t}",
        "P{p}{letter}",
        "{p}.{t}",
        "{p}{t:02}",
        "T{t}-P{p}",
        "{task}_sub{p}",
        "sub-{p:02}_task-{task}_eeg.edf",
        "data/{name}/run{t}.csv",
        "{name}{t}",
        "{name} ({task})",
        "{name}{task}",
    ],
)
@pytest.mark.parametrize("group", ["code", None])
def test_trial_ids_raise_with_flags_that_restore_groups(template, group):
    table = make_table(code=format_ids(template))
    if group is None and template[-2:] in ("2}", "t}") and template[0:3] == "{p}":
        table = table.rename(columns={"code": "record_id"})  # a numeric column is an ID only by its name
    assert count_groups_with_suggested_flags(table.sample(frac=1, random_state=0), group=group) == PARTICIPANT_COUNT


def test_prepare_study_raises_on_multi_row_session_ids():
    assert (
        count_groups_with_suggested_flags(
            make_table(code=[f"S{p}v{t // 2}" for p, t in zip(PARTICIPANT_INDEX, TRIAL_INDEX, strict=True)]),
            group="code",
        )
        == 24
    )


@pytest.mark.parametrize("seed", range(4))
def test_suggested_pattern_separates_ids_that_restart_in_every_class(seed):
    codes = [f"t{t}_{p % 12}_{('HC', 'PD')[p // 12]}" for p, t in zip(PARTICIPANT_INDEX, TRIAL_INDEX, strict=True)]
    assert count_groups_with_suggested_flags(make_table(1 + seed / 2, code=codes), group="code") == PARTICIPANT_COUNT


def test_unambiguous_id_format_raises_without_row_similarity():
    assert (
        count_groups_with_suggested_flags(make_table(0, code=format_ids("P{p:02}_{t}.wav")), group="code")
        == PARTICIPANT_COUNT
    )


@pytest.mark.parametrize("template", ["{:.1f}", "{:03}"])
def test_prepare_study_merges_ids_formatted_differently_across_files(template, tmp_path):
    table = make_table(0, person=PARTICIPANT_INDEX + 1)
    table[::2].to_csv(tmp_path / "a.csv", index=False)
    table[1::2].assign(person=lambda f: f["person"].map(template.format)).to_csv(tmp_path / "b.csv", index=False)
    summary = prepare_study([tmp_path / "a.csv", tmp_path / "b.csv"], target="label", group="person").data_summary
    assert summary.groups == PARTICIPANT_COUNT


def test_prepare_study_merges_single_id_typo_unless_allowed():
    table = make_table(person=format_ids("P{p:02}"))
    table.loc[1, "person"] = "p-1"
    summary = prepare_study(table, target="label", group="person").data_summary
    assert summary.groups == PARTICIPANT_COUNT and "P01 = p-1" in summary.notes[-1]
    allowed = prepare_study(table, target="label", group="person", allow="person")
    assert allowed.data_summary.groups == PARTICIPANT_COUNT + 1


def test_normalize_ids_merges_only_equivalent_spellings():
    assert len(set(normalize_ids(["P01", "p1", "P_001", "p 1", "P1.0"]))) == 1
    assert len(set(normalize_ids(["1.1", "1.10", "11", "10", "100", "1", "0", "P1", "C1", "1a"]))) == 10


@pytest.mark.parametrize(
    ("name", "values", "participant_effect"),
    [
        ("participant", format_ids("P{p}"), 0),
        ("SubjID", PARTICIPANT_INDEX * 7, 0),
        ("record_id", PARTICIPANT_INDEX, 0),
        ("q", format_ids("{name}"), 1),
        ("q", PARTICIPANT_INDEX * 3, 1),
        ("recording", format_ids("P{p}_{t}.wav"), 1),
        ("image", format_ids("P{p}_{t}.png"), 1),
        ("Hospital ID", PARTICIPANT_INDEX * 7919 % 1000, 1),
    ],
)
@pytest.mark.parametrize("drop", [False, True])
def test_prepare_study_raises_on_repeated_id_without_groups(name, values, participant_effect, drop):
    table, options = make_table(participant_effect, **{name: values}), {"group": None, "drop": [name] * drop}
    assert count_groups_with_suggested_flags(table, **options) == PARTICIPANT_COUNT
    assert prepare_study(table, target="label", **options, allow=name).data_summary.groups is None


def test_prepare_study_raises_when_only_two_participants_repeat():
    patient = np.arange(len(PARTICIPANT_INDEX))
    patient[[1, 5]] = 0, 4
    assert count_groups_with_suggested_flags(make_table(patient=patient, visit_id=range(96)), group="visit_id") == 94


def test_prepare_study_raises_on_group_that_splits_participants():
    assert (
        count_groups_with_suggested_flags(make_table(subject=format_ids("P{p}"), session=TRIAL_INDEX), group="session")
        == PARTICIPANT_COUNT
    )


@pytest.mark.parametrize(
    ("group", "columns"),
    [
        ("code", {"code": [f"{'CP'[row // 48]}{row % 48:02}" for row in range(96)]}),
        ("code", {"code": [f"{'ABCDEFGH'[row % 8]}{row // 8:02}" for row in range(96)]}),
        ("code", {"code": np.arange(96)}),
        (None, {"site": format_ids("{name}")}),
        (None, {"video_id": PARTICIPANT_INDEX % 12}),
        (None, {"age": 20 + PARTICIPANT_INDEX * 5 % 24}),
        (
            "person",
            {
                "person": PARTICIPANT_INDEX,
                "town": [f"t{p % 12}" for p in PARTICIPANT_INDEX],
                "file": format_ids("P{p}_video{t}.mp4"),
            },
        ),
    ],
)
def test_repeated_non_id_values_are_not_group_leakage(group, columns):
    participant_effect = group != "code" or isinstance(columns["code"], np.ndarray)
    diagnostics = check_table(make_table(float(participant_effect), **columns), group)
    assert {diagnostic.code for diagnostic in diagnostics} <= {"design_column"}


def test_inspect_suggests_group_pattern(netsieve, tmp_path):
    make_table(file=format_ids("{task}_sub{p}.wav")).to_csv(tmp_path / "a.csv", index=False)
    command = shlex.split(netsieve("inspect", "a.csv").out.splitlines()[-1])
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(command[3::2], command[4::2], strict=True)}
    assert prepare_study(tmp_path / "a.csv", **options).data_summary.groups == PARTICIPANT_COUNT


@pytest.mark.parametrize(
    "columns",
    [
        {"id": PARTICIPANT_INDEX, "sex": np.array(["f", "m"])[TRIAL_INDEX % 2]},
        {"id": PARTICIPANT_INDEX, "subject": [f"message {row}" for row in range(96)]},
        {"q": format_ids("{name}"), "sex": np.array(["F", "female", "f", "F"])[TRIAL_INDEX]},
        {"q": format_ids("{name}"), "years_since_birth": TRIAL_INDEX},
        {"q": (PARTICIPANT_INDEX * 7919 % 9973)},
    ],
)
def test_other_columns_do_not_hide_repeated_participants(columns):
    table = make_table(**columns).drop(index=[0, 5]).sample(frac=1, random_state=0)
    assert count_groups_with_suggested_flags(table, group=None) == PARTICIPANT_COUNT


@pytest.mark.parametrize("columns", [{}, {"sex": ["f", "m"] * 48}])
def test_site_in_subject_id_is_not_a_participant(columns):
    suffixes = TRIAL_INDEX if columns else range(96)
    ids = [f"{site}-{1001 + suffix}" for site, suffix in zip(PARTICIPANT_INDEX, suffixes, strict=True)]
    assert check_table(make_table(subject=ids, **columns), "subject") == []


def test_model_merges_spellings_as_its_study_did(tmp_path, skip_slow_steps):
    table = make_table(person=format_ids("P{p:02}"))
    table.loc[1, "person"] = "p-1"
    study(table, target="label", group="person", select="none", permutations=0, repeats=1, out=tmp_path)
    assert len(load_model(tmp_path).predictions_table(table, group="person")) == PARTICIPANT_COUNT
