"""Joining and stacking the files and sheets that a study's parts arrive in."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from netsieve import inspect
from netsieve.api.study_workflow import prepare_study
from tests.helpers import make_classification_table

from .test_readers import load_study_table


@pytest.fixture
def frame():
    return make_classification_table(30, 1, features=8, one_label=True)


def write_parts(directory, *parts, **options):
    paths = [directory / f"part{index}.csv" for index in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        part.to_csv(path, **{"index": False} | options)
    return paths


def assert_reads_as(frame, source, **options):
    table = prepare_study(source, **inspect(source, **options).options).table
    rows = [frame["person"].tolist().index(table.groups.names[code]) for code in table.groups.codes]
    assert sorted(table.features) == list(frame.columns[2:]) and len(rows) == len(frame)
    np.testing.assert_array_equal(table.values, frame[table.features].to_numpy()[rows])
    np.testing.assert_array_equal(table.labels.codes, frame["label"].to_numpy()[rows])


def test_inspect_joins_all_sheets_that_share_ids(frame, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        for name, columns in {"labels": [0, 1], "blood": [0, 2, 3, 4], "mri": [0, *range(5, 10)]}.items():
            frame.iloc[:, columns].sample(frac=1, random_state=len(name)).to_excel(writer, sheet_name=name, index=False)
    assert_reads_as(frame, path)


@pytest.mark.parametrize("is_workbook", [False, True])
@pytest.mark.parametrize("sample_columns", [["person", "label"], ["label", "person"]])
def test_sample_sheet_is_not_transposed_with_its_matrix(frame, sample_columns, is_workbook, tmp_path):
    parts = frame.set_index("person").iloc[:, 1:].T.reset_index(names="gene"), frame[sample_columns][::-1]
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        for name, part in zip(["matrix", "samples"], parts, strict=True):
            part.to_excel(writer, sheet_name=name, index=False)
    assert_reads_as(frame, path if is_workbook else write_parts(tmp_path, *parts), target="label")


def test_ids_outrank_saved_row_numbers_as_key(frame, tmp_path):
    first, second = write_parts(tmp_path, frame.iloc[:, :2], frame.drop(columns="label")[::-1])
    for path in first, second:
        pd.read_csv(path).to_csv(path)
    assert_reads_as(frame, [first, second])


def test_shorter_table_may_have_the_repeats(frame, tmp_path):
    paths = write_parts(tmp_path, frame.iloc[:, :2], frame.drop(columns="label").iloc[[*range(20), 0, 1]])
    assert inspect(paths).row_count == 22


def test_partly_overlapping_subject_ids_are_not_joined_by_position(frame, tmp_path):
    parts = frame.assign(person=range(500, 530)).iloc[:, :2], frame.iloc[:, 2:].assign(subject=range(520, 550))
    with pytest.raises(ValueError, match="same IDs"):
        load_study_table(write_parts(tmp_path, *parts))


def test_stacking_raises_on_labels_with_other_codes(frame, tmp_path):
    for name, part, labels in ("a", frame[:15], {0: "ill", 1: "well"}), ("b", frame[15:], {0: "well", 1: "ill"}):
        options = {"variable_value_labels": {"label": labels}, "variable_measure": {"label": "ordinal"}}
        pyreadstat.write_sav(part, tmp_path / f"{name}.sav", **options)
    with pytest.raises(ValueError, match="codes 'well' as 1 in one file and 0 in another"):
        load_study_table([tmp_path / "a.sav", tmp_path / "b.sav"])


def test_codebook_sheet_is_no_sample_sheet(frame, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        for name in "raw", "copy":
            frame.to_excel(writer, sheet_name=name, index=False)
        pd.DataFrame({"variable": frame.columns, "unit": "mg"}).to_excel(writer, sheet_name="codebook", index=False)
    assert_reads_as(frame, path, target="label")
