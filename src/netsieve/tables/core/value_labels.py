"""Value labels of SPSS and Stata columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .cell_parsing import to_cell_text
from .table import Column

_MAX_PARTLY_LABELLED_CATEGORIES = 24  # SPSS's own limit, when it guesses a level
_MAX_UNLABELLED_CATEGORIES = 6  # more are likelier to be a rating or a count
_MAX_ANCHORS = 3  # the ends and the middle


def to_categorical(column: Column) -> Column:
    """Return `column` with codes replaced by their labels. Codes that share a label stay distinct: 'mild (1)'."""
    if not column.labels or column.declared_categorical:
        return column
    indices, codes = pd.factorize(column.get_raw_text())
    names = [column.labels.get(code, code) for code in codes]
    counts = Counter(names)
    texts = [f"{name} ({code})" if counts[name] > 1 else name for name, code in zip(names, codes, strict=True)]
    return replace(column, text=np.array(texts, object)[indices], declared_categorical=True)


def _is_categorical(column: Column, labels: Mapping[str, str], level: str | None) -> bool:
    if not column.is_numeric:
        return True
    if level in ("scale", "ordinal") or (level != "nominal" and not labels):
        return False
    codes = np.unique(column.numbers[~column.missing_mask]).tolist()
    is_labelled = np.array([to_cell_text(code) in labels for code in codes], bool)
    if is_labelled.all() or level != "nominal":
        return bool(is_labelled.all())
    # SPSS marks most integer columns as nominal by default.
    max_anchors = min(_MAX_ANCHORS, (~is_labelled).sum())
    is_anchored_scale = is_labelled[0] and is_labelled[-1] and is_labelled.sum() <= max_anchors
    max_values = _MAX_PARTLY_LABELLED_CATEGORIES if is_labelled.any() else _MAX_UNLABELLED_CATEGORIES
    has_few_values = len(is_labelled) <= min(max_values, (~column.missing_mask).sum() / 2)
    return column.is_integer and has_few_values and not is_anchored_scale


def attach_value_labels(column: Column, labels: Mapping[Any, str], level: str | None = None) -> Column:
    """Attach `labels` to a `column` of codes. It becomes categorical if `level` says so, or all codes have labels."""
    normalized = {to_cell_text(code): to_cell_text(label) for code, label in labels.items() if to_cell_text(label)}
    if not _is_categorical(column, normalized, level):
        return replace(column, labels=normalized) if normalized else column
    if normalized:
        return to_categorical(replace(column, labels=normalized))
    return replace(column, text=column.get_raw_text(), declared_categorical=True) if column.is_numeric else column
