"""Reads from the XML of an xlsx sheet what calamine omits: formulas with no cached value, and what is hidden."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

UNCACHED_FORMULA = "(formula with no saved value: recalculate the workbook, and save it)"
_WORKBOOK, _RELATIONSHIPS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_NO_VALUE = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_HIDDEN = re.compile(rb'<(row|col) [^>]*?\bhidden="(?:1|true)"[^>]*')
_POSITION = re.compile(rb' (?:r|min|max)="(\d+)"')
# A cell of type "str" may have the empty string as its cached value.
_CELL_START = re.compile(rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]+)(\d+)"')


def _read_sheet_xml(archive: zipfile.ZipFile, sheet_name: str) -> bytes:
    """Return the XML of the sheet `sheet_name`, or nothing if `archive` is not laid out as an xlsx file."""
    if not {_WORKBOOK, _RELATIONSHIPS} <= set(archive.namelist()):
        return b""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    attributes = [item for sheet in sheets if sheet.get("name") == sheet_name for item in sheet.items()]
    ids = {value for key, value in attributes if key.endswith("}id")}
    relationships = ElementTree.fromstring(archive.read(_RELATIONSHIPS))
    paths = {PurePosixPath("/xl", link.get("Target", "")) for link in relationships if link.get("Id") in ids}
    return b"".join(archive.read(name) for name in archive.namelist() if PurePosixPath("/", name) in paths)


class SheetMarkup(NamedTuple):
    """What the XML of a sheet adds to its values. Indices are zero-based."""

    uncached_cells: list[tuple[int, int]]  # (row, column), as libraries that do not calculate write them
    hidden_rows: list[int]
    hidden_columns: list[int]


def read_sheet_markup(path: Path, sheet_name: str, column_count: int) -> SheetMarkup:
    """Return the markup of the sheet `sheet_name`, which is empty unless `path` is an xlsx file."""
    markup = SheetMarkup([], [], [])
    if not zipfile.is_zipfile(path):
        return markup
    with zipfile.ZipFile(path) as archive:
        xml = _read_sheet_xml(archive, sheet_name)
    for formula_end in _NO_VALUE.finditer(xml) if b"</f>" in xml else ():
        if cell := _CELL_START.match(xml, xml.rfind(b"<c ", 0, formula_end.start())):
            column_number = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(cell[1])))
            markup.uncached_cells.append((int(cell[2]) - 1, column_number - 1))
    for tag in _HIDDEN.finditer(xml) if b" hidden=" in xml else ():
        numbers = [int(number) for number in _POSITION.findall(tag[0])]
        if numbers and tag[1] == b"row":
            markup.hidden_rows.append(numbers[0] - 1)
        elif numbers:
            markup.hidden_columns.extend(range(min(numbers) - 1, min(max(numbers), column_count)))
    return markup
