"""Parses the text of a single cell as a number, duration, date or missing value."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MISSING_TOKENS = frozenset({"", "na", "n/a", "nan", "<na>", "null", "?"})
MISSING_TOKENS |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING_TOKENS |= {"#valeur!", "#wert!", "#¡valor!", "#valor!", "#valore!", "#waarde!", "#nv", "#n/d", "#¡div/0!"}
# Missing in a numeric column, but possibly valid in a text column: "None" is a level of depression.
NUMERIC_MISSING_TOKENS = frozenset({"na", "none", "missing", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"})

_FULL_WIDTH = range(0xFF01, 0xFF5F)  # as East Asian keyboards type letters, digits and signs
_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
_TO_ASCII_FORMS = {code: code - 0xFEE0 for code in _FULL_WIDTH} | dict.fromkeys(map(ord, _INVISIBLE))
_PLAIN_NUMBER = re.compile(r"-?\d+\.?\d*")
_DIGIT_SEPARATORS = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_CURRENCIES = "$€£¥"
_UNIT_SYMBOLS = re.compile(rf"^([+-]?)[{_CURRENCIES}] ?| ?[{_CURRENCIES}%]$")
_GRADE = re.compile(r"\d ?-?")  # as of muscle strength, or at school
_GROUPED = r"(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d*)"
_NUMBER = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d){_GROUPED.format(thousands=other)}(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_DURATION = re.compile(r"([+-])?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_ANCHORED = re.compile(
    r"([-+]?\d{1,3}) ?(?:[(\[][^\W\d].*[)\]]|[-=:.\N{EN DASH}] ?[^\W\d]{2}.*)|[^\W\d].* \((-?\d{1,3})\)"
)
_NAMED_LIMITS = {
    "<": re.compile(r"(?:<=?|≤|below )[^\d<>]*|b?l?lo[dq]|bl[dq]|b[dq]l|oor ?<", re.IGNORECASE),
    ">": re.compile(r"(?:>=?|≥|above )[^\d<>]*|a?ulo[dq]|alo?q|oor ?>", re.IGNORECASE),
}
_NUMBERED_LIMIT = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥) ?(?P<bound>.+)|(?P<top>\d[\d.,]*) ?\+")
_UNMEASURED = re.compile(r"n\.?d\.?|(?:not |un)detect\w+|undetermined", re.IGNORECASE)
_BAND = re.compile(r"(\d+(?:\.\d+)?) ?[-\N{EN DASH}] ?(\d+(?:\.\d+)?)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?(?:st|nd|rd|th)?[-. ]*{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})(?:(?:T|,? )\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


def normalize_text(text: str) -> str:
    """Return `text` in NFC form, with full-width forms as ASCII, single spaces and no invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_TO_ASCII_FORMS))
    return " ".join(text.replace("\0", "").split())


def _format_duration(total_seconds: float) -> str:
    sign = "-" if total_seconds < 0 else ""
    minutes, seconds = divmod(round(abs(total_seconds), 6), 60)
    return f"{sign}{minutes:.0f}:{seconds:09.6f}".removesuffix(".000000")


def to_cell_text(cell: object) -> str:
    """Return `cell`, of any type, as normalised text: 3.0 gives "3", and NaN or None gives ""."""
    if type(cell) is str:
        return normalize_text(cell)
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return _format_duration(cell.total_seconds())
    return "" if cell is None else normalize_text(str(cell))


def is_missing_token(text: str) -> bool:
    return text.lower() in MISSING_TOKENS and text != "Na"  # sodium, in a text column


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def is_duration(text: str) -> bool:
    return _DURATION.fullmatch(text) is not None


def has_durations(texts: list[str]) -> bool:
    return ":" in "".join(texts) and any(map(is_duration, texts))


def parse_anchored_rating(text: str) -> str | None:
    """Return '7' for an anchored rating such as '7 (Strongly agree)', '7 = Very' or 'Always (7)', or else None."""
    match = _ANCHORED.fullmatch(text)
    return str(int(match[1] or match[2])) if match else None


def is_digit_code(text: str) -> bool:
    """Return whether `text` has digits that a float would lose: leading zeros, or more than 15 digits."""
    return text.isdigit() and ((len(text) > 1 and text[0] == "0") or len(text) > 15)


def parse_number(text: str, decimal: str) -> float:
    """Parse `text` with the separator `decimal`, or return NaN. 12% is 0.12, as in Excel, and mm:ss is seconds."""
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if text[:1].isalpha() and text[:1] not in "iI":
        return math.nan
    text = text.replace("\N{MINUS SIGN}", "-")
    if duration := _DURATION.fullmatch(text):
        sign, hours, minutes, seconds = duration.groups("0")
        total_seconds = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
        return -total_seconds if sign == "-" else total_seconds
    if text[:1] == "(" and text[-1:] == ")":  # accounting notation for a negative
        amount = parse_number(text[1:-1], decimal)
        return -amount if amount >= 0 else math.nan  # (-2) is not 2
    if text[-1:] == "-" and text[:1].isdigit() and text.count("-") == 1:  # trailing minus, as in ledgers
        return -parse_number(text[:-1].rstrip(), decimal)
    stripped = _DIGIT_SEPARATORS.sub("", _UNIT_SYMBOLS.sub(r"\1", text))
    if _NUMBER[decimal].fullmatch(stripped):
        value = float(stripped.replace("," if decimal == "." else ".", "").replace(",", "."))
        return value / 100 if text.endswith("%") else value
    return float(stripped) if stripped.lower().lstrip("+-") in ("inf", "infinity") else math.nan


def is_number(text: str) -> bool:
    """Return whether `text` is a number with either decimal separator."""
    if not math.isnan(parse_number(text, ".")):
        return True
    return not text[:1].isalpha() and not math.isnan(parse_number(text, ","))


@lru_cache(4096)
def parse_limit(text: str) -> tuple[str, str | None] | None:
    """Split a censored value into its direction, "<" or ">", and its bound: "<0.5", "89+" or, with no bound, "<LOD".

    A band such as "90-94" gives "~" and its midpoint.
    """
    for direction, pattern in _NAMED_LIMITS.items():
        if pattern.fullmatch(text):
            return direction, None
    if (band := _BAND.fullmatch(text)) and float(band[1]) < float(band[2]):
        return "~", to_cell_text((float(band[1]) + float(band[2])) / 2)
    match = _NUMBERED_LIMIT.fullmatch(text)
    if match and is_number(bound := match["bound"] or match["top"]):
        return "<" if match["below"] else ">", bound
    return None


def is_unmeasured(text: str) -> bool:
    """Return whether `text` stands for a measurement that gave no number, as "<0.5" and "ND" do."""
    limit = parse_limit(text)
    return limit[0] != "~" if limit else _UNMEASURED.fullmatch(text) is not None


def is_non_numeric(text: str) -> bool:
    """Return whether `text` is neither a number nor a token for a missing value."""
    return not (is_missing_token(text) or text.lower() in NUMERIC_MISSING_TOKENS or is_number(text))


def describe_mixed_notation(numbers: list[str]) -> str | None:
    """Return how a column's `numbers` mix notations, or None if they do not."""
    joined = "\n".join(numbers) + "\n"
    if not any(hint in joined for hint in ("%", ":", "-\n", *_CURRENCIES)):
        return None
    numbers = list(dict.fromkeys(numbers))
    magnitudes = [text.strip("() -\N{MINUS SIGN}") for text in numbers]
    if len({text.endswith("%") for text in magnitudes}) > 1:
        return "some cells have a percent sign and some have none"
    if len(set(map(is_duration, magnitudes))) > 1:
        return "some cells are times such as 1:30, and some are plain numbers"
    if len({sign for sign in _CURRENCIES for text in numbers if sign in text}) > 1:
        return "it has several currencies"
    if all(map(_GRADE.fullmatch, numbers)) and (grade := next((text for text in numbers if "-" in text), None)):
        return f"{grade!r} may be a grade, or a negative number"
    return None


def infer_decimal_separators(texts: Iterable[str]) -> set[str]:
    """Return the decimal separators that `texts` imply. "1,5" implies the comma, and "1,500" implies neither."""
    candidates = (text for text in texts if "," in text or "." in text)
    valid_by_text = ([char for char in ".," if not math.isnan(parse_number(text, char))] for text in candidates)
    return {valid[0] for valid in valid_by_text if len(valid) == 1}
