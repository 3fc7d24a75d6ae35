"""Converts the numbers that SPSS, Stata and SAS store for dates and durations, by their display formats.

pyreadstat's own conversion drops the days of a duration, knows few of Stata's formats, and fails on one invalid date.
"""

import re
from typing import Literal, NamedTuple

import numpy as np

SECONDS_PER_DAY = 86_400
_DAYS_PER_YEAR = 365.25
_MAX_SECONDS = 1e12  # timedelta holds more, and no real date or duration does
_DATE_RANGE = np.array(["0001-01-01", "9999-12-31"], "datetime64[us]")


class TemporalFormat(NamedTuple):
    """What the numbers of a column with a display format that starts with `pattern` mean."""

    pattern: str
    kind: Literal["duration", "date", "datetime"]
    unit_seconds: float
    epoch: str = "1960-01-01"


_SPSS_FORMATS = [
    TemporalFormat(r"[DM]?TIME", "duration", 1),
    TemporalFormat(r"DATETIME|YMDHMS", "datetime", 1, "1582-10-14"),
    TemporalFormat(r"[AEJS]?DATE|QYR|MOYR|WKYR", "date", 1, "1582-10-14"),
]
_SAS_FORMATS = [
    TemporalFormat(r"TIME|HHMM|MMSS|HOUR|TOD|(?:[EB]|IS)8601T", "duration", 1),
    TemporalFormat(r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY)|NLDATM|(?:[EB]|IS)8601D[TNXZ]", "datetime", 1),
    TemporalFormat(
        r"(?:NL|WEEK|WORD)?DAT|DDMMYY|MMDDYY|YYMM|MONYY|YYQ|JULIAN|(?:[EB]|IS)8601DA", "date", SECONDS_PER_DAY
    ),
]
_STATA_FORMATS = [
    TemporalFormat(r"%-?t[cC][Hh]+:[Mm]+(?::[Ss]+(?:\.s+)?)?$", "duration", 1e-3),
    TemporalFormat(r"%-?t[cC]", "datetime", 1e-3),
    TemporalFormat(r"%-?t?d", "date", SECONDS_PER_DAY),
    # A week, month, quarter or half-year becomes a day shortly after its start.
    *(
        TemporalFormat(f"%-?t{letter}", "date", _DAYS_PER_YEAR / periods_per_year * SECONDS_PER_DAY, "1960-01-04")
        for letter, periods_per_year in {"w": 52, "m": 12, "q": 4, "h": 2}.items()
    ),
]
_FORMATS = {"sav": _SPSS_FORMATS, "por": _SPSS_FORMATS, "dta": _STATA_FORMATS}


def find_temporal_format(file_format: str, display_format: str | None) -> TemporalFormat | None:
    """Return the meaning of `display_format` in a file of `file_format`, or None if it is no date or duration."""
    candidates = _FORMATS.get(file_format, _SAS_FORMATS)
    return next((candidate for candidate in candidates if re.match(candidate.pattern, display_format or "")), None)


def convert_temporal_values(numbers: np.ndarray, temporal_format: TemporalFormat) -> np.ndarray:
    """Return `numbers` as timedelta, date or datetime objects. Missing and impossible values give None."""
    seconds = numbers * temporal_format.unit_seconds
    offsets = np.where(np.abs(seconds) < _MAX_SECONDS, 1e6 * seconds, np.nan).round().astype("timedelta64[us]")
    if temporal_format.kind == "duration":
        return offsets.astype(object)
    moments = np.datetime64(temporal_format.epoch) + offsets
    moments[(moments < _DATE_RANGE[0]) | (moments > _DATE_RANGE[1])] = np.datetime64("NaT", "us")
    return (moments.astype("datetime64[D]") if temporal_format.kind == "date" else moments).astype(object)
