"""Edge cases in parsing, merging and pivoting, on small files with known expected values."""

import numpy as np
import pandas as pd
import pytest

from netsieve.tables.core import type_inference
from netsieve.tables.core.cell_codes import mask_codes, parse_declared_codes
from netsieve.tables.core.cell_diagnostics import get_validated_numbers
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.readers.dispatch import read_table

NUMBERS = range(1, 13)


def write_lines(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("counter", ["", "No"])
def test_merge_on_row_number_raises_when_ids_are_misaligned(counter, tmp_path):
    left_path = write_lines(tmp_path / "a.csv", f"{counter},pid,x", *(f"{i},p{i},{i}.5" for i in NUMBERS))
    aligned = write_lines(tmp_path / "b.csv", f"{counter},subject,z", *(f"{i},p{i},{i}.25" for i in NUMBERS[::-1]))
    np.testing.assert_array_equal(
        read_table([left_path, aligned], ReadOptions()).get_column("z").numbers, np.add(NUMBERS, 0.25)
    )
    resorted = write_lines(tmp_path / "c.csv", f"{counter},subject,z", *(f"{i},p{13 - i},{i}.25" for i in NUMBERS))
    with pytest.raises(TableError, match="same IDs, but not in the same rows"):
        read_table([left_path, resorted], ReadOptions())


def test_merge_keeps_ignored_columns_of_either_file(tmp_path):
    plain = write_lines(tmp_path / "a.csv", "id,x", *(f"p{i},{i}.5" for i in NUMBERS))
    marked = write_lines(tmp_path / "b.csv", "id,u,v", "s,c,c", "meta,ignore,", *(f"p{i},{i}.7,{i}.1" for i in NUMBERS))
    assert "u" in read_table([plain, marked], ReadOptions()).ignored_columns
    assert "u" in read_table([marked, plain], ReadOptions()).ignored_columns


def test_concatenating_percentages_and_plain_numbers_raises(tmp_path):
    first_path = write_lines(tmp_path / "a.csv", "id,x", *(f"p{i},{i}%" for i in NUMBERS))
    second_path = write_lines(tmp_path / "b.csv", "id,x", *(f"q{i},{i}" for i in NUMBERS))
    table = read_table([first_path, second_path], ReadOptions())
    with pytest.raises(TableError, match="percent sign"):
        get_validated_numbers(table, table.get_column("x"))


def test_declared_code_in_percentage_column_is_masked(tmp_path):
    table = read_table(write_lines(tmp_path / "a.csv", "id,x", "p1,10%", "p2,-99", "p3,25%"), ReadOptions())
    table, _ = mask_codes(table, parse_declared_codes(["-99"], table.names))
    np.testing.assert_array_equal(get_validated_numbers(table, table.get_column("x")), [0.1, np.nan, 0.25])


def test_parse_declared_codes_accepts_detection_limits():
    codes = parse_declared_codes(["<=0.1", "x=>=500", "age>=65=9"], ["x", "age>=65"])
    assert codes == {"x": ["<=0.1", ">=500"], "age>=65": ["<=0.1", "9"]}


@pytest.mark.parametrize(
    ("header", "row", "name"), [("id,id,x", "{0},1.{0},{0}.5", "id_2"), ("", ",1.{0},{0}.5,7", "column_1")]
)
def test_verbatim_column_keeps_raw_text_under_generated_name(header, row, name, tmp_path):
    table = read_table(
        write_lines(tmp_path / "a.csv", header, *map(row.format, NUMBERS)), ReadOptions(verbatim_columns=(name,))
    )
    assert table.get_column(name).get_raw_text().tolist() == [f"1.{i}" for i in NUMBERS]


@pytest.mark.parametrize("ids", [[f"1.{i}" for i in NUMBERS], [str(10**17 + i) for i in NUMBERS]])
def test_pivot_distinguishes_ids_that_are_equal_as_floats(ids, tmp_path):
    rows = [f"{person},{measure},{i}.5" for i, person in enumerate(ids) for measure in ("hr", "bp")]
    table = read_table(
        write_lines(tmp_path / "a.csv", "id,m,v", *rows), ReadOptions(verbatim_columns=("id",), pivot="m,v")
    )
    assert table.get_column("id").get_raw_text().tolist() == ids
    np.testing.assert_array_equal(table.get_column("bp").numbers, np.arange(12) + 0.5)


@pytest.mark.parametrize("header", ["id ,x ,y", "\ufeffid,x,y", '\ufeff"id","x","y"', "id,x  (cm),y"])
def test_read_skips_repeated_header_with_padding_or_bom(header, tmp_path):
    rows = [f"p{i},{i}.5,{'ab'[i % 2]}" for i in NUMBERS]
    table = read_table(write_lines(tmp_path / "a.csv", header, *rows[:6], header, *rows[6:]), ReadOptions())
    np.testing.assert_array_equal(table.columns[1].numbers, np.add(NUMBERS, 0.5))


def test_read_skips_row_of_zero_width_characters(tmp_path):
    table = read_table(
        write_lines(tmp_path / "a.csv", "id,x,y", *(f"p{i},{i}.5,a" for i in NUMBERS), "\u200b,,"), ReadOptions()
    )
    assert len(table.lines) == 12


def test_read_parses_negative_durations(tmp_path):
    frame = pd.DataFrame({"lag": pd.to_timedelta([-5, -65.5, 3700], unit="s")})
    path = write_lines(tmp_path / "a.csv", "id,lag", "p1,-0:05", "p2,-1:05.5", "p3,1:01:40")
    for source in frame, path:
        assert read_table(source, ReadOptions()).get_column("lag").numbers.tolist() == [-5, -65.5, 3700]


def test_negative_number_in_parentheses_raises(tmp_path):
    table = read_table(write_lines(tmp_path / "a.csv", "id,x", "p1,3", "p2,(-2)", "p3,(4)", "p4,1"), ReadOptions())
    with pytest.raises(TableError, match=r"'\(-2\)' in row 3"):
        get_validated_numbers(table, table.get_column("x"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["4", "4-", "5", "3-"], "may be a grade"), (["45", "1:30", "50"], "times"), (["$1", "€2", "3"], "currencies")],
)
def test_mixed_number_notations_raise(cells, cause, tmp_path):
    table = read_table(
        write_lines(tmp_path / "a.csv", "id,x", *(f"p{i},{cell}" for i, cell in enumerate(cells))), ReadOptions()
    )
    with pytest.raises(TableError, match=f"ambiguous.*\n.*'x'.*{cause}"):
        get_validated_numbers(table, table.get_column("x"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(["12.50-", "4", "2-"], [-12.5, 4, -2]), (["0", "1:30", "0:05"], [0, 90, 5]), (["$1", "$2", "3"], [1, 2, 3])],
)
def test_single_number_notation_is_parsed(cells, numbers, tmp_path):
    table = read_table(
        write_lines(tmp_path / "a.csv", "id,x", *(f"p{i},{cell}" for i, cell in enumerate(cells))), ReadOptions()
    )
    assert get_validated_numbers(table, table.get_column("x")).tolist() == numbers


def test_concatenation_raises_on_ambiguous_case_insensitive_headers(tmp_path):
    first_path = write_lines(tmp_path / "a.csv", "id,ab,AB", *(f"p{i},{i}.5,{i}.1" for i in NUMBERS))
    second_path = write_lines(tmp_path / "b.csv", "id,Ab,aB", *(f"q{i},{i}.5,{i}.1" for i in NUMBERS))
    with pytest.raises(TableError):
        read_table([first_path, second_path], ReadOptions())


@pytest.mark.parametrize("seed", range(100))
def test_fast_path_for_plain_numbers_equals_full_parser(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    words = [
        "<LOD",
        "n.d.",
        "NA",
        "",
        np.nan,
        "<0.5",
        "1e3",
        "7 (high)",
        "(2)",
        " 3",
        "1,3",
        "2.5",
        "007",
        "-",
        "a\nb",
        "89+",
    ]

    def make_cells():
        cells = [
            f"{value:.{digits}f}"
            for digits in [rng.integers(5)]
            for value in rng.normal(0, 10.0 ** rng.integers(4), 12)
        ]
        mark = rng.choice([".", ".", ","])
        return np.array(
            [cell.replace(".", mark) for cell in cells] + [words[i] for i in rng.integers(len(words), size=2)], object
        )

    arrays = [make_cells() for _ in range(3)]
    hints = type_inference.DecimalSeparatorHints([None, None, ".", ","][seed % 4])
    fast = type_inference.parse_columns("abc", arrays, hints)
    monkeypatch.setattr(type_inference, "parse_plain_numbers", lambda raw: None)
    for column, expected in zip(fast, type_inference.parse_columns("abc", arrays, hints), strict=True):
        np.testing.assert_equal(vars(column), vars(expected))
