"""Reader for Weka's ARFF format.

SciPy's reader rejects string attributes and non-ASCII labels, and participant IDs are often both.
"""

import re
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from ..core import cell_parsing
from ..core.table import WEIGHT_COLUMN, Table, make_unique_names
from ..core.table_errors import EmptyTableError, TableError, validate_table_size
from ..core.type_inference import DecimalSeparatorHints, declare_categorical, parse_columns

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*" """.strip()
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_NEEDS_TOKENS = re.compile(r"""['"{%\s]|,,|^,|,$""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC_TYPES = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    kind: str  # lower case; "{" for a nominal attribute
    default: str  # the value when a sparse row omits the attribute


def _tokenize_line(line: str) -> list[str]:
    """Return the tokens of `line`, keeping their quotes and dropping any comment."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _parse_value(token: str) -> str:
    if token[0] in "'\"" and len(token) > 1:
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token == "?" else token


def _parse_attribute(source: str, number: int, tokens: list[str]) -> _Attribute:
    kind = tokens[2].lower() if len(tokens) > 2 else ""
    if kind not in (*_NUMERIC_TYPES, "{", "string", "date"):
        problem = "is relational, so it is no flat table" if kind == "relational" else "has no known type"
        raise TableError(f"The attribute in line {number} of {source} {problem}. Save the table as CSV.")
    default = "0" if kind in _NUMERIC_TYPES else ""
    if kind == "{" and len(tokens) > 3:
        default = _parse_value(tokens[3])
    return _Attribute(cell_parsing.normalize_text(_parse_value(tokens[1])), kind, default)


def _parse_dense_row(tokens: list[str]) -> list[str]:
    """Return the values in `tokens`, which commas or spaces separate.

    Unlike Weka, this accepts empty values, and spaces in unquoted values.
    """
    if "," not in tokens:
        return list(map(_parse_value, tokens))
    row: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            row.append([])
        else:
            row[-1].append(_parse_value(token))
    return [" ".join(words) for words in row]


def _parse_sparse_row(tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    """Return one value per attribute, or an empty list if the row is malformed."""
    row = [attribute.default for attribute in attributes]
    entries = [token for token in tokens[1:-1] if token != ","]
    indices = entries[::2]
    if len(entries) % 2 or not all(index.isdecimal() and int(index) < len(row) for index in indices):
        return []
    for index, token in zip(indices, entries[1::2], strict=True):
        row[int(index)] = _parse_value(token)
    return row


def _parse_row(line: str, attributes: list[_Attribute]) -> list[str] | None:
    """Return the values in `line` followed by its weight, or None for a comment."""
    if not _NEEDS_TOKENS.search(line):
        return [*line.split(","), "1"] if "?" not in line else [*map(_parse_value, line.split(",")), "1"]
    if not (tokens := _tokenize_line(line)):
        return None
    weight = "1"
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        weight = tokens[-2]
        del tokens[-3:]
        if tokens[-1] == ",":
            tokens.pop()
    values = _parse_sparse_row(tokens, attributes) if tokens[:1] == ["{"] else _parse_dense_row(tokens)
    return [*values, weight]


def _cast_to_float(raw: np.ndarray) -> np.ndarray:
    """Return `raw` as floats, or unchanged if any cell is not a plain number."""
    try:
        return np.where(raw == "", "nan", raw).astype(float)
    except ValueError:
        return raw


def read_arff(source: str, file: TextIO) -> Table:
    """Read the ARFF text in `file`. `source` names it in messages."""
    lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@attribute"):
            attributes.append(_parse_attribute(source, number, _tokenize_line(line)))
        elif line.lower().startswith("@data"):
            break
    rows = {}
    for number, line in lines:
        if (row := _parse_row(line, attributes)) is None:
            continue
        if len(row) != len(attributes) + 1:
            comparison = "more" if len(row) > len(attributes) else "fewer"
            problem = f"has {comparison} cells than there are attributes"
            raise TableError(f"Row {number} of {source} {problem}. Write a missing value as ?.")
        rows[number] = row
        validate_table_size(source, len(rows), len(attributes))
    if not rows:
        raise EmptyTableError(source)
    *arrays, weights = np.array(list(rows.values()), object).T
    if len(pd.unique(weights)) > 1:
        attributes.append(_Attribute(WEIGHT_COLUMN, "real", ""))
        arrays.append(weights)
    names = make_unique_names(enumerate(attribute.name for attribute in attributes))
    types = [attribute.kind for attribute in attributes]
    values = [_cast_to_float(raw) if kind in _NUMERIC_TYPES else raw for raw, kind in zip(arrays, types, strict=True)]
    parsed = zip(parse_columns(names, values, DecimalSeparatorHints(".")), arrays, types, strict=True)
    columns = [declare_categorical(column, raw) if kind == "{" else column for column, raw, kind in parsed]
    return Table(source, columns, np.array(list(rows)), notes=["ARFF"])
