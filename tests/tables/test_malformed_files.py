"""Reading a malformed file returns the original table or raises TableError; no row or cell is silently lost."""

import csv
import io
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.readers.dispatch import read_table
from tests.helpers import make_classification_table

from .test_readers import assert_matches_frame, load_study_table, make_random_frame


def serialize_rows(frame, rng):
    """Return the rows of `frame` as lists of cells, and the separator, in a random CSV dialect."""
    separator, decimal = rng.choice([",", ";", "\t", "|"]), rng.choice([".", ","])
    content = frame.to_csv(index=False, sep="\a", decimal=decimal, na_rep=rng.choice(["", "NA"]))
    quotes_all = rng.random() < 0.3
    rows = csv.reader(io.StringIO(content), delimiter="\a")
    return [[f'"{cell}"' if quotes_all or separator in cell else cell for cell in row] for row in rows], separator


def delete_cell(rows, row, column, rng):
    del rows[row][column]


def insert_cell(rows, row, column, rng):
    rows[row].insert(column, rng.choice(["", "7"]))


def insert_line_break(rows, row, column, rng):
    rows[row : row + 1] = rows[row][: column + 1], rows[row][column + 1 :]


def delete_line_break(rows, row, column, rng):
    rows[row : row + 2] = [rows[row] + rows[row + 1]]


def insert_unclosed_quote(rows, row, column, rng):
    rows[row][-1] = '"' + rows[row][-1].strip('"')


def insert_multiline_quote(rows, row, column, rng):
    insert_unclosed_quote(rows, row, column, rng)
    rows[rng.integers(row + 1, len(rows))][-1] = '5"'


CORRUPTIONS = [
    None,
    delete_cell,
    insert_cell,
    insert_line_break,
    delete_line_break,
    insert_unclosed_quote,
    insert_multiline_quote,
]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("corrupt", CORRUPTIONS)
def test_read_corrupted_csv_returns_original_table_or_raises(corrupt, seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame = make_random_frame(seed, rng.choice([24, 150]))
    frame = frame[rng.permutation(frame.columns)]
    notes = rng.choice(["", "", "", "ok", "tired, late", "two\nlines"], len(frame))
    rows, separator = serialize_rows(frame.assign(note=notes), rng)
    rows = [[f'"{cell}"' if "\n" in cell and cell[0] != '"' else cell for cell in row] for row in rows]
    if corrupt:
        corrupt(rows, rng.integers(1, len(rows) - 1), rng.integers(6), rng)
    lines = [*["Wave 2", ""][: rng.integers(3)], *map(separator.join, rows)]
    (tmp_path / "a.csv").write_bytes(rng.choice(["\n", "\r\n"]).join(lines).encode(rng.choice(["utf-8", "utf-16"])))
    try:
        table = load_study_table(tmp_path / "a.csv", drop=["note"])
    except TableError:
        assert corrupt
    else:
        assert_matches_frame(table, frame)


def test_read_raises_on_stray_quote_with_line_and_column(text):
    lines = make_classification_table().assign(note="ok").to_csv(index=False).splitlines()
    lines[61], lines[63] = lines[61][:-2] + '"tired', lines[63][:-2] + 'slept 5"'
    with pytest.raises(TableError, match=r"quote opens in line 62 .* column 'note'"):
        load_study_table(text("\n".join(lines)))


def test_read_accepts_omitted_trailing_cells_but_raises_on_single_short_row(text):
    frame = make_classification_table().assign(x5=lambda f: f["x5"].mask(f.index % 5 == 1))
    lines = [line.rstrip(",") for line in frame.to_csv(index=False).splitlines()]
    assert_matches_frame(load_study_table(text("\n".join(lines))), frame)
    with pytest.raises(TableError, match=r"Row 3 .* fewer cells"):
        load_study_table(text("\n".join(lines[:7])))
    with pytest.raises(TableError, match="fewer cells"):
        load_study_table(text("\n".join(lines).replace(",", " ")))


def test_read_raises_on_short_header_unless_extra_cells_are_empty(text):
    frame = make_classification_table()
    with pytest.raises(TableError, match="one more cell than the header"):
        load_study_table(text(frame.assign(comment="").to_csv(index_label=False)))
    assert_matches_frame(
        load_study_table(text(frame.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1))), frame
    )


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("selections", [["1", "2", "1,3", "2,3"], ["3,1", "2,2", "4"]])
def test_read_raises_on_comma_column_in_decimal_point_file(selections, separator, text):
    frame = make_classification_table().assign(ticked=np.resize(selections, 64))
    path = text(frame.to_csv(index=False, sep=separator))
    with pytest.raises(TableError, match=r"ambiguous.\n.*'ticked'"):
        load_study_table(path)
    assert set(load_study_table(path, categorical=["ticked"]).categories["ticked"]) == set(selections)
    expected = frame.iloc[:, 2:].assign(ticked=frame["ticked"].str.replace(",", ".").astype(float))
    np.testing.assert_array_equal(load_study_table(path, decimal=",").values, expected)


def test_multi_select_column_does_not_change_decimal_separator_of_other_columns(text):
    frame = make_classification_table(features=0, planted=0).assign(x=np.linspace(10, 20, 64), ticked=["1", "1,2"] * 32)
    path = text(frame.to_csv(index=False, sep="\t", float_format="%.3f"))
    np.testing.assert_allclose(load_study_table(path, drop=["ticked"]).values[:, 0], frame["x"], atol=1e-3)
    with pytest.raises(TableError, match=r"ambiguous.\n.*'ticked'"):
        load_study_table(frame)


@pytest.mark.parametrize(
    ("last_rows", "n_rows"),
    [
        (["Eve van Berg,1,,,,,"], 13),
        (["", "Eve Berg,ill,,,,,"], 13),
        (["Eve Berg,,,,,,"], 13),
        (["Source: the lab's own records"], 12),
        (["Mean,0,1,1,1,1,1", "Mean,1,2,2,2,2,2"], 12),
        (["", "Participants:,12"], 12),
    ],
)
def test_read_keeps_sparse_last_row_and_skips_footer(last_rows, n_rows, text):
    rows = [f"Ann {last}son,{row % 2},{row}.5,2.5,3.5,4.5,{row}.1" for row, last in enumerate("ABCDEFGHIJKL")]
    assert len(read_table(text("\n".join(["name,label,a,b,c,d,e", *rows, *last_rows])), ReadOptions()).lines) == n_rows


def test_read_does_not_treat_participant_named_max_as_summary_row(text):
    rows = [f"{name},{'ab'[row % 2]},{row}.5,1" for row, name in enumerate(["Ann", "Bo", "Cy", "Di", "Ed", "Flo"] * 2)]
    assert len(read_table(text("\n".join(["name,label,x,y", *rows, "Max,a,2.5,"])), ReadOptions()).lines) == 13


@pytest.mark.parametrize(
    "format_ids", [lambda ids: ids, lambda ids: ids.str.upper(), lambda ids: ids.str[1:].astype(int)]
)
@pytest.mark.parametrize("rows_per_participant", [1, 4])
def test_merge_sheets_with_renamed_id_column_requires_same_row_order_or_equal_unique_ids(
    format_ids, rows_per_participant, tmp_path
):
    frame = make_classification_table(12, rows_per_participant, one_label=True, effect=1)

    def write_workbook(row_order):
        with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
            frame.iloc[:, :2].to_excel(writer, sheet_name="clinical", index=False)
            frame.iloc[row_order, 2:].assign(ID=format_ids(frame["person"])).to_excel(
                writer, sheet_name="eeg", index=False
            )
        return path

    assert_matches_frame(load_study_table(write_workbook(slice(None))), frame)
    reversed_path = write_workbook(slice(None, None, -1))
    if rows_per_participant == 1 and format_ids(frame["person"]).equals(frame["person"]):
        assert_matches_frame(load_study_table(reversed_path), frame)
    else:
        with pytest.raises(TableError, match=r"'person' .* 'ID' .* same IDs"):
            load_study_table(reversed_path)


def test_read_raises_on_nonadjacent_duplicate_file(text):
    first, second = (
        text(make_classification_table().to_csv(index=False)),
        text(make_classification_table(seed=1).to_csv(index=False), "b.csv"),
    )
    with pytest.raises(TableError, match="same rows"):
        load_study_table([first, second, first])


def test_read_skips_repeated_header(text):
    frame = make_classification_table()
    assert_matches_frame(load_study_table(text(frame[:30].to_csv(index=False) + frame[30:].to_csv(index=False))), frame)


def write_sample_file(path):
    frame = make_classification_table(4, 4)
    if path.suffix == ".arff":
        attributes = ["@attribute person string", *(f"@attribute {name} real" for name in frame.columns[1:])]
        path.write_text("\n".join(["@relation a", *attributes, "@data", frame.to_csv(header=False, index=False)]))
    elif path.suffix == ".sav":
        pyreadstat.write_sav(frame, path)
    elif path.suffix == ".dta":
        frame.to_stata(path, write_index=False, version=118)
    else:
        {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".arff", ".sav", ".parquet"])
def test_read_does_not_wrap_internal_error_as_table_error(suffix, tmp_path, monkeypatch):
    path = write_sample_file(tmp_path / f"a{suffix}")
    for module in "table_builder", "arff", "dataframe":
        monkeypatch.setattr(f"netsieve.tables.readers.{module}.parse_columns", lambda *_: [][0])
    with pytest.raises(IndexError):
        read_table(path, ReadOptions())


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".arff", ".sav", ".dta", ".parquet"])
def test_read_returns_table_or_table_error_for_truncated_file(suffix, tmp_path):
    path = write_sample_file(tmp_path / f"a{suffix}")
    content, error_count = path.read_bytes(), 0
    for length in np.linspace(1, len(content) - 1, 40).astype(int):
        path.write_bytes(content[:length])
        try:
            assert len(read_table(path, ReadOptions()).lines) <= 16
        except TableError:
            error_count += 1
    assert error_count > 0


@pytest.mark.parametrize("name", ["PAR1", "FEA1", "%PDFF", "ARROW1", "MATLAB 2", "SQLite format"])
def test_read_accepts_header_that_starts_like_a_file_signature(name, text):
    frame = make_classification_table()[["x0", "x1", "person", "label"]].rename(columns={"x0": name})
    assert read_table(text(frame.to_csv(index=False)), ReadOptions()).names == list(frame.columns)


def test_read_accepts_unnamed_index_with_trailing_separators(text):
    frame = make_classification_table()
    header, *rows = frame.to_csv().splitlines()
    table = read_table(text("\n".join([header, *(f"{row}," for row in rows)])), ReadOptions())
    assert table.names == ["column_1", *frame.columns]
    np.testing.assert_array_equal(table.get_column("x5").numbers, frame["x5"])


@pytest.mark.parametrize(
    "frame",
    [
        make_classification_table().assign(label=np.arange(64) % 8),
        make_classification_table(12, 1, one_label=True).melt(["person", "label"]),
        make_classification_table()[:0],
        make_classification_table().assign(x0=lambda frame: frame["x0"].abs().mask(frame.index < 3, 999)),
    ],
    ids=["unclear task", "long table", "empty", "missing-value code"],
)
def test_table_error_survives_pickling(frame):
    with pytest.raises(TableError) as raised:
        load_study_table(frame)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert type(restored) is type(raised.value)
    assert (str(restored), vars(restored)) == (str(raised.value), vars(raised.value))
