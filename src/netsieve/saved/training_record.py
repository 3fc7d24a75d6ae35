"""The participants and rows that a model was trained on, so that `evaluate` can recognise them.

It holds unredacted IDs, so it is a separate file that stays in the study's output directory.
"""

import hashlib
import math
from collections import Counter
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from ..common.versioned_documents import StoredFileError, VersionedDocument
from ..results import StudyResults
from ..tables.roles.schema import StudyTable
from .model import Model

_COLUMNS_FOR_COLLISION_RATE = 64


def hash_rows(model: Model, values: np.ndarray) -> list[str]:
    """Hash each row of the model's columns, `values`, at float32 precision, which survives saving as text."""
    is_stored = [feature.categories != [] for feature in model.features]
    with np.errstate(over="ignore"):
        rounded = np.ascontiguousarray(values[:, is_stored], np.float32) + np.float32(0)  # -0.0 becomes 0.0
    rounded[np.isnan(rounded)] = np.inf  # NaN has many bit patterns
    return [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded]


def _count_equal_pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1) / 2).sum())


def _estimate_collision_rate(values: np.ndarray, row_hashes: list[str], groups: np.ndarray) -> float:
    """Estimate the probability that rows of two different groups are equal.

    A pseudocount of at most 1 is added to the observed equal pairs; it shrinks if the columns have many distinct
    values. The square root allows for correlated columns.
    """
    # A group's equal rows, as of baseline values repeated at each visit, are one observation.
    rows = list({key: row for row, key in enumerate(zip(row_hashes, groups.tolist(), strict=True))}.values())
    pair_count = max(1, math.comb(len(rows), 2))
    groups_by_hash = Counter(row_hashes[row] for row in rows)
    value_counts = (np.unique(column, return_counts=True)[1] for column in values[rows, :_COLUMNS_FOR_COLLISION_RATE].T)
    column_rates = [min(1, (_count_equal_pairs(counts) + 1) / pair_count) for counts in value_counts]
    unseen_pairs = min(1, pair_count * math.sqrt(math.prod(column_rates)))
    return (_count_equal_pairs(np.array(list(groups_by_hash.values()))) + unseen_pairs) / pair_count


class TrainingRecord(VersionedDocument):
    """The IDs and row hashes of a model's training data."""

    file_name = ".training-rows.json"

    study_score: float  # identifies the study, to detect a model.json from another one
    ids: dict[str, list[str]]  # by column and row
    row_hashes: list[str] = Field(default_factory=list)  # distinct, and sorted
    collision_rate: NonNegativeFloat = 0

    @classmethod
    def from_study(cls, model: Model, table: StudyTable) -> Self:
        assert model.study_score is not None
        indices = {name: index for index, name in enumerate(table.inputs)}
        values = table.values[:, [indices[feature.name] for feature in model.features]]
        row_hashes = hash_rows(model, values)
        stimulus_columns = {table.roles.stimulus} - {table.roles.group}
        return cls(
            format=cls.get_latest_format(),
            study_score=model.study_score.value,
            ids={name: ids.tolist() for name, ids in table.ids.items() if name not in stimulus_columns},
            row_hashes=sorted(set(row_hashes)),
            collision_rate=_estimate_collision_rate(values, row_hashes, table.groups.codes),
        )

    @classmethod
    def from_results(cls, results: StudyResults) -> Self:
        stimulus_columns = {results.data.stimulus} - {results.data.group}
        return cls(
            format=cls.get_latest_format(),
            study_score=results.headline.score,
            ids={name: ids for name, ids in results.predictions.ids.items() if name not in stimulus_columns},
        )


def load_training_record(model: Model) -> TrainingRecord | None:
    """Load the record from the model's directory, or fall back on the IDs in results.json. Return None on failure."""
    if model.directory is None:
        return None
    try:
        if (model.directory / TrainingRecord.file_name).exists():
            record = TrainingRecord.load(model.directory)
        else:
            record = TrainingRecord.from_results(StudyResults.load(model.directory))
    except StoredFileError:
        return None
    return record if model.study_score is None or model.study_score.value == record.study_score else None
