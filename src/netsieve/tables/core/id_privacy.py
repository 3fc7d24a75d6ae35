"""Distinguishes ID codes, which may appear in shared output files, from names, addresses and paths, which may not."""

import re
from collections.abc import Iterable

from .column_name_patterns import is_id_name, is_location_name, is_personal_data_name

_EMAIL_OR_PATH = re.compile(r"[@/\\]")
_WORD = re.compile(r"(?<!\w)[^\W\d_]{2,}(?!\w)")
_EQUALITY = re.compile(r"(.+?)(!?=)(.+)")
_DIGIT = re.compile(r"\d")


def _is_code(value: str) -> bool:
    """Accept "P07" and "Subject 7", and reject "Ann", "AB" and "12 High Street"."""
    return len(value) <= 1 or (_DIGIT.search(value) is not None and len(_WORD.findall(value)) <= 1)


def are_shareable_ids(column_name: str, values: Iterable[object]) -> bool:
    """Return whether all `values` of an ID column are codes, or the names of sites."""
    distinct_values = set(map(str, values))
    if is_personal_data_name(column_name) or any(map(_EMAIL_OR_PATH.search, distinct_values)):
        return False
    return is_location_name(column_name) or all(map(_is_code, distinct_values))


def redact_condition(condition: str) -> str:
    """Return the --where `condition`, without its values if they may be participants' names."""
    match = _EQUALITY.fullmatch(condition)
    if not match or match[3] == "NA" or not (is_personal_data_name(match[1]) or is_id_name(match[1])):
        return condition
    return condition if are_shareable_ids(match[1], match[3].split(",")) else f"{match[1]}{match[2]}..."
