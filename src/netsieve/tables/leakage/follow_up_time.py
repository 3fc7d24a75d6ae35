"""Finds the follow-up time of an event that is being predicted as a class.

Follow-up ends at the event, so the time is not known in advance, and short times reveal the event.
"""

import re
from collections.abc import Sequence

import numpy as np

from ...common.arrays import find_first_rows
from ...common.caveats import Caveat
from ...common.text_formatting import format_conjunction
from ..core.code_relations import is_nested_in
from ..core.column_name_patterns import join_words
from ..core.factor_levels import FactorLevels
from ..core.table import Column

_MIN_DISTINCT_TIMES = 5
_MAX_CLASSES = 4  # censored, and a few end states
_MAX_ROWS_PER_GROUP = 2  # two eyes can have a time each; more rows are trials or visits
_MIN_ASSOCIATION_Z = 2.58  # p < 0.01

_UNIT = r"(?:time|duration|days?|weeks?|wks|months?|mos?|mths|years?|yrs?|hours|len(?:gth)?|period|t)"
_FOLLOW_UP = r"(?:follow(?:ed)?(?: ?up)?|f ?u|fup|fol|surv(?:ival|ived)?|at risk|obs(?:erv(?:ed|ation))?|person)"
_ENDPOINT = r"(?:os|pfs|dfs|rfs|efs|dss|dmfs|mfs|css|pfi|dfi|bcr)"
_EVENT = (
    r"(?:events?|deaths?|dead|died|deceased|dth|mortality|cens(?:or(?:ed|ing)?)?|relapsed?|recur(?:red|rence)?"
    r"|progress(?:ed|ion)|fail(?:ed|ure)|conver(?:ted|sion)|readmi(?:tted|ssion)|metastasis|endpoint"
    r"|last (?:contact|seen|visit|follow ?up|fu))"
)
_FILLER = r"(?:to|until|till|in|of|or|total|overall|free|disease)"
# "year" and "day" alone are calendar dates. A column of many numbers that is named "death" is the time of death.
_DURATION_ONLY = re.compile(
    rf"(?!(?:year|yr|month|week|day)$){_UNIT}(?: (?:in )?{_UNIT})?|[a-z] ?time|time ?[a-z]|death|relapse|recurrence"
)
_ANY_TERMS = rf"(?:(?:{_UNIT}|{_FOLLOW_UP}|{_ENDPOINT}|{_EVENT}|{_FILLER}) ?)*"
# A unit and a word for follow-up or an event, in any order, with or without spaces, and nothing else.
_EXPLICIT_TIME = re.compile(
    rf"(?={_ANY_TERMS}{_UNIT} ?{_ANY_TERMS}$){_ANY_TERMS}(?:{_FOLLOW_UP}|{_ENDPOINT}|{_EVENT}) ?{_ANY_TERMS}"
    rf"|follow ?up|tt[ep](?: {_UNIT})?|age at {_EVENT}.*"
)
_BARE_ENDPOINT = re.compile(rf"(?:(?:overall|{_EVENT} free|disease free) )?(?:{_FOLLOW_UP}|{_ENDPOINT})")
_EVENT_TARGET = re.compile(rf"(?:^| )(?:{_EVENT}|{_ENDPOINT}|alive|living|surviv\w+|vital|f?stat(?:us)?)(?: |$)")
_WAVE = re.compile(r"(?:t|time|day|week|month|year)[ _.]?(?:[013-9]|2(?![a-z]))", re.IGNORECASE)  # but not time2death
_ANONYMOUS_TARGET = re.compile(r"y|d|delta|label|class|target|outcome|column")


def _compile_time_to_target(target_words: str) -> re.Pattern[str]:
    """Match names such as "days to stroke", "timecvd" and "cvd years", for the targets "stroke" and "cvd"."""
    terms = "|".join(re.escape(word) for word in target_words.split() if len(word) > 1) or "(?!)"
    unit_first = rf"{_UNIT} ?(?:(?:to|until|till|first) ?)*(?:(?:{terms}) ?)+{_UNIT}?"
    return re.compile(rf"{unit_first}|(?:(?:{terms}) ?)+(?:time|days|weeks|months|years)")


def _is_associated(times: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the ranks of `times` differ between some class and the rest."""
    present = ~np.isnan(times)
    ranks = np.searchsorted(np.sort(times[present]), times[present])
    memberships = [labels[present] == label for label in np.unique(labels[present])]
    if len(memberships) < 2 or not np.ptp(ranks):
        return False
    strongest = max(abs(np.corrcoef(ranks, is_member)[0, 1]) for is_member in memberships)
    return bool(strongest * np.sqrt(len(ranks) - 1) > _MIN_ASSOCIATION_Z)


def _has_one_time_per_outcome(column: Column, labels: np.ndarray, groups: np.ndarray) -> bool:
    """Return whether `column` has one value per outcome, as a follow-up time does.

    A time that varies across the visits of one outcome is a visit time, and a time per trial is a latency.
    """
    if is_nested_in(groups, column.codes):
        return True
    return not is_nested_in(groups, labels) and len(groups) <= _MAX_ROWS_PER_GROUP * (groups.max() + 1)


def find_follow_up_times(
    columns: Sequence[Column], target_name: str, labels: FactorLevels, groups: np.ndarray
) -> list[str]:
    """Return the names of the `columns` that look like the time to the event that `labels` records.

    A name such as "survival_months" needs a target that is named like an event, or is associated with it. A name such
    as "time" needs a target that is named like an event, or has a generic name and is associated with it.
    """
    if not 0 < len(labels.names) <= _MAX_CLASSES:
        return []
    target_words = join_words(target_name)
    is_event = any(_EVENT_TARGET.search(join_words(name)) for name in (target_name, *labels.names))
    is_anonymous = bool(_ANONYMOUS_TARGET.fullmatch(target_words)) and all(len(name) <= 5 for name in labels.names)
    rows = find_first_rows(groups) if is_nested_in(groups, labels.codes) else np.arange(len(groups))
    time_to_target = _compile_time_to_target(target_words)
    matches = []
    for column in columns:
        words = join_words(column.name)
        has_no_digit = not any(map(str.isdigit, column.name))  # t1 and day7 are repeated measurements
        is_wave = _WAVE.match(column.name) is not None
        is_explicit = bool(_EXPLICIT_TIME.fullmatch(words) or (time_to_target.fullmatch(words) and not is_wave))
        is_generic = has_no_digit and bool(_DURATION_ONLY.fullmatch(words) or _BARE_ENDPOINT.fullmatch(words))
        if not (is_explicit or is_generic) or not column.is_numeric or column.n_distinct < _MIN_DISTINCT_TIMES:
            continue
        if np.mean(column.numbers < 0) > 0.1:  # a few can be missing-value codes
            continue
        if not is_explicit and not _has_one_time_per_outcome(column, labels.codes, groups):
            continue
        if is_event or ((is_explicit or is_anonymous) and _is_associated(column.numbers[rows], labels.codes[rows])):
            matches.append(column.name)
    return matches


def describe_ignored_follow_up(names: Sequence[str], target_name: str) -> list[Caveat]:
    """Return a caveat that the follow-up columns `names` were not modelled, or no caveat if there are none."""
    if not names:
        return []
    statement = (
        f"Follow-up time ({format_conjunction(names)}) was not modelled, so a feature that only tells how long a case"
        f" was observed can seem to predict {target_name}."
    )
    return [Caveat(statement, "Define the outcome at one time that every case has reached, to avoid that.")]
