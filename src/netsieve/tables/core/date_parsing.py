"""Reads a column of dates as days since 1970, so that it can be a covariate."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .table import Column

_ISO = "ISO8601"
_TWO_DIGIT_YEARS = [f"%{first}{mark}%{second}{mark}%y" for first, second in ("dm", "md") for mark in "/.-"]
_SAMPLE_SIZE = 5


def parse_dates(column: Column, date_format: str) -> Column:
    """Return `column` with numbers of days for the cells in `date_format`. ISO dates are always read."""
    text = pd.Series(column.get_raw_text())
    dates = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    dates = dates.fillna(pd.to_datetime(text.where(text.str.match(r"\d{4}-")), format=_ISO, errors="coerce", utc=True))
    days = ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    return replace(column, numbers=days, declared_categorical=False)


def find_date_formats(column: Column) -> list[str]:
    """Return a format for each way to read all dates in `column`: none, one, or day first and month first."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # when a cell contradicts `dayfirst`
        cells = [word for word in column.words[:_SAMPLE_SIZE] if not word[:4].isdigit()]
        guesses = [guess_datetime_format(cell, dayfirst) for cell in cells for dayfirst in (True, False)]
    by_reading: dict[bytes, str] = {}
    for date_format in dict.fromkeys([*filter(None, guesses), *_TWO_DIGIT_YEARS, "%d-%b-%y"] if cells else [_ISO]):
        if not (parsed := parse_dates(column, date_format)).words:
            by_reading.setdefault(parsed.numbers.tobytes(), date_format)
    return list(by_reading.values())
