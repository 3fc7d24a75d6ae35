"""Lists the columns that may be the target or the participant, and tells when the table shows which."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core import column_name_patterns as name_patterns
from ..core.code_relations import is_discrete, is_nested_in
from ..core.column_name_patterns import SUBJECT_ID_CATEGORIES, NameCategory, classify_name, join_words
from ..core.table import Column, Table
from .id_patterns import (
    MAX_MISSING_IDS,
    MIN_GROUPS,
    MIN_ID_LEVELS,
    MIN_IDS_PER_STEM,
    MIN_NAMED_GROUPS,
    has_id_repetition,
)
from .software_metadata import find_software_columns

_MAX_CLASSES = 20
_MAX_MIXED_PROPORTION = 0.25  # of the participants with several rows; the rest may be typos
_LABEL = re.compile(r"(?:\w+ )?(?:label|target|outcome|diagnosis)|class|dx|disease|condition|status|phenotype|y")
_TARGET_HINT = re.compile(r"\b(?:class|status|death|response|group|cohort|arm|score|rating|severity|total)\b")


class Candidates(NamedTuple):
    """The names of the columns that may have a role, likeliest first."""

    names: list[str]
    is_certain: bool  # the first has the role or, if there are none, no column has


def is_label_name(name: str) -> bool:
    """Return whether `name` is a term for an outcome, such as "diagnosis" or "depression_label"."""
    return name.isascii() and name[-1:].isalpha() and _LABEL.fullmatch(join_words(name)) is not None


def _factorize_initials(column: Column) -> np.ndarray:
    """Return the codes of `column`, in which "F" and "female" are equal."""
    return pd.factorize(pd.Series(column.text).str[:1].str.lower())[0] if column.kind == "text" else column.codes


def has_mixed_traits(table: Table, codes: np.ndarray) -> bool:
    """Return whether the rows that share one of `codes` often differ in sex or birth year, as one person's cannot."""
    for column in table.columns:
        if (column.text is not None or column.is_integer) and name_patterns.is_fixed_trait_name(column.name):
            known = (codes >= 0) & ~column.missing_mask
            by_code = pd.Series(_factorize_initials(column)[known]).groupby(codes[known])
            if (by_code.nunique() > 1).sum() > _MAX_MIXED_PROPORTION * (by_code.size() > 1).sum():
                return True
    return False


def has_unique_subject_ids(table: Table) -> bool:
    """Return whether a column that is named as a subject's ID differs in every row."""
    return any(
        column.n_distinct == len(table.lines)
        for column in table.columns
        if classify_name(column.name) is NameCategory.SUBJECT
        or (column.text is not None and not column.is_numeric and name_patterns.is_possible_subject_name(column.name))
    )


def _may_be_group(table: Table, column: Column, category: NameCategory) -> bool:
    if category is NameCategory.SUBJECT:
        return column.n_distinct >= MIN_NAMED_GROUPS
    is_first = column is table.columns[0] and (column.kind == "text" or has_id_repetition(column))
    is_hinted = category in SUBJECT_ID_CATEGORIES or is_first or name_patterns.is_possible_subject_name(column.name)
    if not (column.kind == "text" or (is_hinted and column.is_integer)) or column.missing_mask.mean() > MAX_MISSING_IDS:
        return False
    if name_patterns.is_location_name(column.name) or name_patterns.is_stimulus_name(column.name):
        return False
    if name_patterns.is_batch_name(column.name) and has_unique_subject_ids(table):  # a family or a cage
        return False
    min_groups = MIN_GROUPS if is_hinted else MIN_ID_LEVELS
    max_groups = len(table.lines) - 1 if category is NameCategory.ID else len(table.lines) / MIN_IDS_PER_STEM
    if not min_groups <= column.n_distinct <= max_groups:
        return False
    return name_patterns.is_bare_id_name(column.name) or not has_mixed_traits(table, column.codes)


def suggest_groups(table: Table, excluded: set[str]) -> Candidates:
    """Return the columns that may identify participants. A name makes one certain, unless another such disagrees."""
    columns = table.get_columns_except({*excluded, *find_software_columns(table.names)})
    categories = {column: classify_name(column.name) for column in columns}
    candidates = [column for column in columns if _may_be_group(table, column, categories[column])]
    subjects = [column for column in candidates if categories[column] is NameCategory.SUBJECT]
    named = subjects or [column for column in candidates if categories[column] in SUBJECT_ID_CATEGORIES]
    pairs = [(named[0].codes, column.codes) for column in named]
    do_agree = all(is_nested_in(first, other) and is_nested_in(other, first) for first, other in pairs)
    names = [column.name for column in dict.fromkeys([*named, *candidates])]
    is_complete = bool(named) and named[0].missing_mask.mean() <= MAX_MISSING_IDS
    return Candidates(names, (do_agree and is_complete) or not candidates)


def may_be_outcome_name(name: str) -> bool:
    return is_label_name(name) or _TARGET_HINT.search(join_words(name)) is not None


def suggest_targets(table: Table, excluded: set[str]) -> Candidates:
    """Return the possible targets: named outcomes, other hinted names, and then the columns of few values."""
    ranks: dict[str, tuple[bool, ...]] = {}
    max_classes = min(_MAX_CLASSES, len(table.lines) / 2)
    for column in reversed(table.get_columns_except({*excluded, *find_software_columns(table.names)})):
        is_named, is_hinted = is_label_name(column.name), bool(_TARGET_HINT.search(join_words(column.name)))
        has_classes = is_discrete(column) and column.n_distinct <= max_classes
        if (has_classes or (column.is_numeric and (is_named or is_hinted))) and column.n_distinct > 1:
            is_confounder = name_patterns.is_confounder_name(column.name)
            ranks[column.name] = not is_named, not is_hinted, is_confounder, column.is_numeric
    return Candidates(sorted(ranks, key=ranks.__getitem__), sum(not rank[0] for rank in ranks.values()) == 1)
