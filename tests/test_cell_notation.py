import pandas as pd
import pytest

from netsieve.tables.core.cell_parsing import describe_mixed_notation, normalize_text, parse_number
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.readers.dataframe import read_dataframe


@pytest.mark.parametrize(
    ("numbers", "is_mixed"),
    [(["(12%)", "5%"], False), (["1:30-", "2:00"], False), (["(12%)", "5"], True), (["(1:30)", "5"], True)],
)
def test_describe_mixed_notation_ignores_negative_notation(numbers, is_mixed):
    assert (describe_mixed_notation(numbers) is not None) == is_mixed


def test_parse_number_reads_duration_with_unicode_minus():
    assert parse_number("\N{MINUS SIGN}1:30", ".") == -90


def test_normalize_text_composes_across_invisible_characters():
    assert normalize_text("e\N{ZERO WIDTH SPACE}\N{COMBINING ACUTE ACCENT}") == "\N{LATIN SMALL LETTER E WITH ACUTE}"


def test_read_dataframe_notes_list_columns_when_transposed():
    frame = pd.DataFrame({"s1": [1.5, 2.5], "s2": [3.5, 4.5], "tags": [["a"], ["b"]]}, index=["gene_a", "gene_b"])
    notes = read_dataframe(frame, options=ReadOptions(transpose=True)).notes
    assert any("lists" in note and "tags" in note for note in notes)
