"""Reading and merging tables in every supported format."""

import datetime
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from netsieve.tables.core import table_errors
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.readers.dispatch import read_table
from netsieve.tables.roles.assignment import assign_roles
from netsieve.tables.roles.schema import Roles
from tests.helpers import assign_roles_or_raise


def load_study_table(source, group="person", sheets=(), encoding=None, decimal=None, **roles):
    read_options = ReadOptions(sheets, encoding, decimal, ("label", "person"))
    return assign_roles_or_raise(read_table(source, read_options), Roles("label", group, **roles))


def check_table(source, group="person", **roles):
    """Return the diagnostics of one round of checks."""
    return assign_roles(read_table(source, ReadOptions()), Roles("label", group, **roles)).diagnostics


def make_random_frame(seed, rows=24):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "person": [f"{i:03}" for i in rng.integers(1, 7, rows)],
            "Größe": (rng.normal(size=rows) * 10.0 ** rng.integers(0, 6)).round(2),
            "count": rng.integers(0, 9, rows),
            "label": rng.permutation(np.resize(["None", "sévère"], rows)),
            "site": rng.choice(["north", "south east"], rows),
            "ratio": rng.random(rows).round(4),
        }
    )
    frame.loc[rng.integers(rows, size=3), "ratio"] = np.nan
    return frame


def assert_matches_frame(table, frame):
    expected = load_study_table(frame)
    assert [name.lower() for name in table.features] == [name.lower() for name in expected.features]
    np.testing.assert_allclose(table.values, expected.values, rtol=1e-12)
    for role in "labels", "groups":
        assert getattr(table, role).names == getattr(expected, role).names
        np.testing.assert_array_equal(getattr(table, role).codes, getattr(expected, role).codes)


@pytest.mark.parametrize("seed", range(120))
def test_read_returns_same_table_for_random_text_dialects(seed, tmp_path):
    rng, frame = np.random.default_rng(seed), make_random_frame(seed)

    def choose_option(*options):
        return options[rng.integers(len(options))]

    sep, has_decimal_comma, padding = (
        choose_option(",", ";", "\t", "|"),
        choose_option(False, True),
        choose_option("", "", " "),
    )
    thousands, missing_token, has_percentages = (
        choose_option("", "", ","),
        choose_option("", "NA", "?", "#DIV/0!", "n/a", "-"),
        choose_option(False, True),
    )

    def format_cell(name, value):
        if pd.isna(value):
            return missing_token
        if isinstance(value, float):
            value = f"{100 * value:.2f}%" if has_percentages and name == "ratio" else f"{value:{thousands}}"
            value = value.translate(str.maketrans(",.", ".,")) if has_decimal_comma else value
        return f'"{value}"' if sep in str(value) else f"{padding}{value}{padding}"

    lines = [sep.join(choose_option(str, str.title)(name) + padding for name in frame)]
    lines += [sep.join(format_cell(*pair) for pair in row.items()) for _, row in frame.astype(object).iterrows()]
    margin = choose_option("{}", sep + "{}", "{}" + sep * 2)
    lines = [margin.format(line) for line in lines]
    lines.insert(choose_option(1, 7, len(lines)), choose_option("", sep * 5))
    lines = choose_option([], ["Study 2, wave 1"], ["Results" + sep * 5, f"Subjects:{sep}6", ""]) + lines
    lines += choose_option(
        [], ["", "Exported by the lab"], [f"Total{sep}1{sep}2{sep}{sep}{sep}3"] if margin == "{}" else []
    )
    path = tmp_path / choose_option("a.csv", "a.txt", "a.data", "a.xls", "a.arff")
    path.write_bytes(
        choose_option("\n", "\r\n", "\r").join(lines).encode(choose_option("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    )
    assert_matches_frame(load_study_table(path), frame)


def test_read_large_file_with_title_and_empty_rows_keeps_all_rows(tmp_path):
    """pandas parses files larger than 5 MB in parallel."""
    frame = pd.concat([make_random_frame(0, 1000)] * 170, ignore_index=True)
    lines = frame.to_csv(index=False, sep=";", decimal=",").splitlines()
    (tmp_path / "a.csv").write_bytes("\r\n".join(["Title", "", *lines[:999], "", *lines[999:]]).encode())
    assert (tmp_path / "a.csv").stat().st_size > 5.5e6
    assert_matches_frame(table := load_study_table(tmp_path / "a.csv"), frame)
    assert table.lines[-1] == len(lines) + 3


def test_read_file_with_8000_columns(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 8000))).add_prefix("gene ")
    frame.assign(person=["01", "1", "2", "2"], label=["a", "b"] * 2).to_csv(tmp_path / "a.csv", index=False)
    table = load_study_table(tmp_path / "a.csv")
    np.testing.assert_allclose(table.values, frame)
    assert table.groups.names == ["01", "1", "2"]


def write_arff(frame, path):
    attribute_types = {"person": "string", "label": "{None,sévère}", "site": "{north,'south east'}"}
    header_lines = [
        "% a comment",
        "@RELATION test",
        *(f"@attribute '{name}' {attribute_types.get(name, 'real')}" for name in frame),
        "@data",
    ]
    path.write_text(
        "\n".join(header_lines)
        + "\n"
        + frame.to_csv(header=False, index=False, na_rep="?").replace("south east", "'south east'"),
        "utf-8",
    )


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "ods": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": lambda frame, path: pytest.importorskip("pyreadstat").write_sav(frame, str(path)),
    "arff": write_arff,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", WRITERS)
def test_read_returns_same_table_for_every_format(kind, seed, tmp_path):
    if kind == "parquet":
        pytest.importorskip("pyarrow")
    WRITERS[kind](frame := make_random_frame(seed), path := tmp_path / f"a.{kind}")
    assert_matches_frame(load_study_table(path), frame)


def make_csv_text(cells, header="person,label,x", sep=","):
    return "\n".join([header, *(sep.join([f"p{i % 3}", "ab"[i % 2], cell]) for i, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1:30", "12:05", "1:00:01", "0:07.5"], [90, 725, 3601, 7.5]),
        (["12%", "0", "7.5 %", "100%"], [0.12, 0, 0.075, 1]),
        (["$1.50", "\N{MINUS SIGN}2", "1 234.5", "1e-3", "(4)"], [1.5, -2, 1234.5, 0.001, -4]),
        (['"1,234"', "2.5", '"1,234,567"', "None"], [1234, 2.5, 1234567, np.nan]),
    ],
)
def test_read_parses_durations_percentages_and_formatted_numbers(cells, expected, text):
    np.testing.assert_allclose(load_study_table(text(make_csv_text(cells))).values[:, 0], expected)


def test_read_raises_on_ambiguous_decimal_separator(text):
    for separator, other_separator in ",.", ".,":
        path = text(make_csv_text([f"1{separator}234", f"12{separator}500", "7", "8"], "person;label;x", ";"))
        with pytest.raises(TableError, match=r"1.234.*\n.*--decimal"):
            load_study_table(path)
        assert (
            load_study_table(path, decimal=separator).values[0, 0],
            load_study_table(path, decimal=other_separator).values[0, 0],
        ) == (1.234, 1234)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_csv_text(["1", "2", "oops", "4", "5"]), "(?s)'oops' in row 4.*--categorical x"),
        (make_csv_text(["1", "inf", "3", "4"]), "infinite.*\n.*'inf' in row 3"),
        (make_csv_text(["1%", "2", "3%", "4%"]), "percent"),
        (make_csv_text(["1", "2,5", "3", "4"]), "Row 3 .* more cells"),
        (make_csv_text(["1"] * 100 + ["2,5"]), "line 102"),
        (make_csv_text(["1", '"2', "3", "4"]), "quote"),
        ("", "no rows"),
        ("person,label,x\n", "no rows"),
        ("PK\x03\x04 not a workbook", "damaged"),
        ("\x89PNG\0\0\0\r", "not a known kind"),
    ],
)
def test_read_raises_on_invalid_file_with_cause(content, message, text):
    with pytest.raises(TableError, match=message):
        load_study_table(text(content))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["µS", "°C", "Durée é", "Größe", "año"])
def test_read_decodes_western_european_headers(name, encoding, text):
    table = load_study_table(text(make_csv_text("1234", f"person,label,{name}"), encoding=encoding))
    assert table.features == [name]
    assert encoding in table.read_notes[0]


def test_read_accepts_explicit_encoding(text):
    path = text(make_csv_text("1234", "person,label,зрачок"), encoding="cp1251")
    assert load_study_table(path, encoding="cp1251").features == ["зрачок"]
    for invalid_encoding in "utf-8", "klingon":
        with pytest.raises(TableError, match="--encoding"):
            load_study_table(path, encoding=invalid_encoding)


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("\n1,2.5,R\n2,3.5,M\n3,1.5,R\n4,0.5,M\n5,0.1,M", ["column_1", "column_2", "column_3"], 5),
        ("1,2,0\n2,3,1\n3,1,0", ["column_1", "column_2", "column_3"], 3),
        (",a,a\nx,1,2\ny,3,4", ["column_1", "a", "a_3"], 2),
        ("kind,400,410,420\nR,1,2,3\nM,3,4,5\nR,1,2,2\nM,3,4,1", ["kind", "400", "410", "420"], 4),
        ("0,1,2,3\n.5,.1,.2,1\n.3,.2,.1,0", ["0", "1", "2", "3"], 2),
        ("id,time,size\n,ms,mm\np1,1,2\np2,3,4\np3,5,6", ["id", "time", "size"], 3),
        (
            ",Pupil,,Skin,\nid,mean,sd,level,peaks\np1,1,2,3,4\np2,5,6,7,8\np3,1,2,3,5",
            ["id", "mean", "sd", "level", "peaks"],
            3,
        ),
        ('"a" "b"\n"1" 1.5 2\n"2" 2.5 3', ["column_1", "a", "b"], 2),
        ("id,kind,a,b\np1,x,lost,lost\np2,x,1,2\np3,y,3,4\nMax,y,5,6", ["id", "kind", "a", "b"], 4),
        ("id,kind,a,b\np1,x,1,1\np2,x,1,2\np3,y,3,4\nMean,,2,2\nMax,,3,4", ["id", "kind", "a", "b"], 3),
        ("sex,smoker\nm,yes\nf,no\nm,no\nf,no", ["sex", "smoker"], 4),
        ("id,a,b,c\np1,NA,NA,NA\np2,1,2,3\np3,4,5,6\np4,,,", ["id", "a", "b", "c"], 4),
    ],
)
def test_read_detects_header_rows(content, names, n_rows, text):
    table = read_table(text(content), ReadOptions())
    assert (table.names, len(table.lines)) == (names, n_rows)


def test_ids_keep_raw_text_while_labels_compare_numerically(text):
    table = load_study_table(text("person,label,x\n1.1,1,1\n1.10,1.,2\n001,1.0,3\n1,0,4\n1,0.0,5\n1,0,2"))
    assert (sorted(table.groups.names), table.labels.names) == (["001", "1", "1.1", "1.10"], ["0", "1"])


def test_read_workbook_with_merged_cells_dates_and_durations(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["person", "label", "day", "took"])
    for i in range(6):
        workbook.active.append(
            [None if i % 2 else f"p{i}", i % 2, datetime.date(2020, 1, 1 + i), datetime.timedelta(seconds=61 * i)]
        )
    for row in 2, 4, 6:
        workbook.active.merge_cells(f"A{row}:A{row + 1}")
    workbook.create_sheet("Read me", 0).append(["These are the data"])
    workbook.save(tmp_path / "a.xlsx")
    table = load_study_table(tmp_path / "a.xlsx")
    assert (table.groups.codes.tolist(), table.excluded) == ([0, 0, 1, 1, 2, 2], {"day": "date"})
    assert table.values[:, 0].tolist() == [61 * i for i in range(6)]


class TestMultipleSources:
    frame = make_random_frame(0).assign(trial=[f"t{i}" for i in range(24)])

    def write_csv_files(self, tmp_path, *parts):
        for number, part in enumerate(parts):
            part.to_csv(tmp_path / f"{number}.csv", index=False)
        return [tmp_path / f"{number}.csv" for number in range(len(parts))]

    def test_merge_joins_by_position(self, tmp_path):
        assert_matches_frame(
            load_study_table(self.write_csv_files(tmp_path, self.frame.iloc[:, :4], self.frame.iloc[:, [0, 3, 4, 5]])),
            self.frame,
        )

    def test_merge_joins_by_key_in_any_order(self, tmp_path):
        assert_matches_frame(
            load_study_table(
                self.write_csv_files(tmp_path, self.frame.iloc[:, [0, 1, 2, 3, 6]], self.frame.iloc[::-1, 3:])
            ),
            self.frame,
        )

    def test_merge_joins_by_composite_key(self, tmp_path):
        frame = self.frame.drop(columns="trial").assign(visit=self.frame.groupby("person").cumcount())
        table = load_study_table(
            self.write_csv_files(tmp_path, frame.drop(columns="ratio"), frame[["person", "visit", "ratio"]][::-1])
        )
        np.testing.assert_allclose(table.values[:, -1], frame["ratio"])

    def test_merge_broadcasts_per_participant_rows(self, tmp_path):
        ages = pd.DataFrame({"person": self.frame["person"].unique()[::-1]}).assign(
            age=lambda f: f["person"].astype(int) + 0.5
        )
        assert load_study_table(self.write_csv_files(tmp_path, ages, self.frame)).values[:, -1].tolist() == [
            int(p) + 0.5 for p in self.frame["person"]
        ]

    def test_merge_concatenates_files_with_same_header(self, tmp_path):
        assert_matches_frame(
            load_study_table(
                self.write_csv_files(tmp_path, self.frame[:12], self.frame.iloc[12:, ::-1].rename(columns=str.title))
            ),
            self.frame,
        )

    @pytest.mark.parametrize(
        ("second", "message"),
        [
            (frame.iloc[::-1, [0, 3, 5]], "disagree on column 'person'.*row 2"),
            (frame.iloc[1:, 5:], "matched by trial.*'t0' in row 2"),
            (frame.iloc[1:, 5:6].fillna(0), "24 rows.*23"),
            (frame.drop(columns="ratio"), "same rows"),
        ],
    )
    def test_merge_raises_on_incompatible_files(self, second, message, tmp_path):
        with pytest.raises(TableError, match=message):
            load_study_table(self.write_csv_files(tmp_path, self.frame.drop(columns="ratio"), second))

    def test_read_merges_or_selects_sheets(self, tmp_path):
        def write_workbook(**sheets):
            with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
                for name, part in sheets.items():
                    part.to_excel(writer, sheet_name=name, index=False)
            return path

        assert_matches_frame(
            load_study_table(write_workbook(left=self.frame.iloc[:, :3], right=self.frame.iloc[:, 3:])), self.frame
        )
        path = write_workbook(raw=make_random_frame(1), clean=self.frame)
        assert_matches_frame(load_study_table(path, sheets=("Clean",)), self.frame)
        for sheets, message in ((), "--sheet raw\n.*--sheet clean"), (("claen",), "Did you mean 'clean'"):
            with pytest.raises(TableError, match=message):
                load_study_table(path, sheets=sheets)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_read_raises_on_oversized_file_before_parsing(limit, text, monkeypatch):
    monkeypatch.setattr(table_errors, limit, 2)
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(TableError, match="too large"):
        load_study_table(text(make_csv_text("12" * 100)))


def test_read_raises_on_oversized_sheet_before_loading(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(TableError, match="too large"):
        load_study_table(tmp_path / "a.xlsx")


def test_read_raises_with_install_command_for_missing_dependency(text, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(TableError, match="pip install pyreadstat"):
        load_study_table(text("$FL2", "a.sav"))
