"""The arguments of --missing, --below-limit and --above-limit: CODE for every column, or COLS=CODE."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ...common.text_formatting import format_list
from .cell_parsing import NUMERIC_MISSING_TOKENS, parse_number
from .column_lookup import compress_names, expand_to_names, normalize_name
from .table import Column, Table
from .table_errors import TableError

type DeclaredCodes = Mapping[str, Collection[str]]  # by column

ANY_TEXT = "any-text"  # every unrecognized word of a numeric column
_EQUALS = re.compile(r"(?<![<>])=")  # <=0.1 is a code
_INTEGER_LIST = re.compile(r"-?\d+(?:,-?\d+)+")
_MAX_LISTED_WORDS = 6
_MAX_WORD_LENGTH = 30


def parse_declared_codes(arguments: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
    """Return the codes that `arguments` give for each of the columns `names` that has any."""
    codes: dict[str, list[str]] = {}
    for argument in arguments:
        *pattern_parts, code = _EQUALS.split(argument)
        pattern = "=".join(pattern_parts)
        parts = code.split(",") if _INTEGER_LIST.fullmatch(code) else [code]
        for name in expand_to_names([pattern], names) if pattern else names:
            codes.setdefault(name, []).extend(parts)
    return codes


def select_known_arguments(arguments: Sequence[str], parse: Callable[..., object], names: Sequence[str]) -> list[str]:
    """Return the `arguments` whose columns `parse` finds in `names`. Others may exist after a pivot."""
    known = []
    for argument in arguments:
        with suppress(TableError):
            parse([argument], names)
            known.append(argument)
    return known


def _parse_code(code: str) -> float:
    return parse_number(code.replace(",", "."), ".")


def match_codes(column: Column, codes: Collection[str]) -> np.ndarray:
    """Return the mask of the cells of `column` that equal one of `codes`, as a number or as text."""
    mask = np.zeros(len(column.numbers), bool)
    for code in codes:
        if not math.isnan(number := _parse_code(code)):
            mask |= (column.numbers == number) | column.match_texts([code])
        elif code == ANY_TEXT:
            mask |= column.match_texts(column.unrecognized_words if column.is_numeric else ())
        elif column.text is not None:
            key = normalize_name(code)
            is_among_words = not column.declared_categorical and key not in NUMERIC_MISSING_TOKENS
            for text in column.words if is_among_words else set(column.text.tolist()) - {""}:
                if text.casefold() == key:
                    mask |= column.text == text
    return mask


def mask_column_codes(column: Column, codes: Collection[str]) -> Column:
    """Return `column` with the cells that equal one of `codes` set to missing."""
    return column.mask_values(match_codes(column, codes)) if codes else column


def describe_cells(column: Column, mask: np.ndarray) -> str:
    """Describe the cells of `column` in `mask` by value and count, as in "98 and 99 in age (3)"."""
    values = list(dict.fromkeys(column.take(mask).get_raw_text()))
    is_brief = len(values) <= _MAX_LISTED_WORDS and max(map(len, values)) <= _MAX_WORD_LENGTH
    return f"{' and '.join(values) if is_brief else 'text'} in {column.name} ({mask.sum():,})"


def mask_codes(table: Table, codes: DeclaredCodes) -> tuple[Table, list[str]]:
    """Return `table` with each column's `codes` set to missing, and a description for each changed column."""
    masks = {column: match_codes(column, codes[column.name]) for column in table.columns if codes.get(column.name)}
    masks = {column: mask for column, mask in masks.items() if mask.any()}
    masked = table.replace_columns(column.mask_values(mask) for column, mask in masks.items())
    return masked, [describe_cells(column, mask) for column, mask in masks.items()]


def describe_masked_codes(descriptions: Sequence[str]) -> list[str]:
    """Return a note that lists the `descriptions` of masked codes, if there are any."""
    return [f"codes read as missing values: {format_list(descriptions, 20)}"] if descriptions else []


def summarize_words(words_by_column: Mapping[str, list[str]]) -> Mapping[str, list[str]]:
    """Return `words_by_column`, or ANY_TEXT for each column if the words are too many or unfit for an argument."""
    words = {normalize_name(word) for words in words_by_column.values() for word in words}
    is_unfit = any(len(word) > _MAX_WORD_LENGTH or "=" in word or _INTEGER_LIST.fullmatch(word) for word in words)
    is_unfit |= not all(math.isnan(_parse_code(word)) for word in words)
    return (
        {name: [ANY_TEXT] for name in words_by_column}
        if is_unfit or len(words) > _MAX_LISTED_WORDS
        else words_by_column
    )


def format_code_arguments(table: Table, codes_by_column: Mapping[str, list[str]]) -> list[str]:
    """Return few arguments that declare `codes_by_column`, and that match no cell in any other column."""
    columns_by_key, spellings = defaultdict[str, set[str]](set), dict[str, str]()
    for name, codes in codes_by_column.items():
        for code in codes:
            spellings.setdefault(key := normalize_name(code), code)
            columns_by_key[key].add(name)
    arguments = []
    for key, names in columns_by_key.items():
        code, others = spellings[key], table.get_columns_except(names)
        unaffected = {column.name for column in others if not match_codes(column, [code]).any()}
        if len(unaffected) == len(others):
            arguments.append(code)
        else:
            arguments += [f"{pattern}={code}" for pattern in compress_names(names, table.names, unaffected)]
    return arguments
