"""Detects columns that appear to identify the stimulus, in a study without --stimulus."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...common.caveats import Caveat
from ...common.shell_quoting import format_flags
from ..core.code_relations import is_crossed, is_discrete, is_nested_in
from ..core.column_name_patterns import NameCategory, classify_name, is_stimulus_name
from ..core.table import Column, Table
from ..heuristics.metadata_columns import COUNTER, OTHER_ID


def is_stimulus(column: Column, labels: np.ndarray, n_classes: int, groups: np.ndarray) -> bool:
    """Return whether `column` is crossed with `groups` and determines `labels`, with several values per class.

    `n_classes` is the number of classes, or of bins of a continuous outcome.
    """
    has_several_per_class = column.n_distinct >= 2 * n_classes
    return has_several_per_class and is_crossed(column, groups) and is_nested_in(column.codes, labels)


def find_excluded_id_columns(table: Table, excluded: Mapping[str, str]) -> list[Column]:
    """Return the `excluded` counter and ID columns that may number the stimuli."""
    columns = [column for column in table.columns if excluded.get(column.name) in (COUNTER, OTHER_ID)]
    return [column for column in columns if classify_name(column.name) is not NameCategory.COUNTER]


def build_stimulus_warnings(columns: Iterable[Column], groups: np.ndarray) -> list[Caveat]:
    return [
        Caveat(
            f"{column.name} looks like a stimulus, and was not held out, so the score may not hold for new stimuli.",
            f"{format_flags('--stimulus', [column.name])} would test on new ones.",
        )
        for column in columns
        if is_stimulus_name(column.name) and is_discrete(column) and is_crossed(column, groups)
    ]
