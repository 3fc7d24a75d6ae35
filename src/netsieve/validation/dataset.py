"""The numeric representation of a table, used in cross-validation."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length

from ..common.errors import StudyError
from ..common.grouping_structure import GroupingStructure
from ..common.parameter_validation import validate_choice
from ..learners.base import PreparedRows
from ..targets.base import Predictions, Target, TaskName
from ..targets.task_registry import TASK_SPECS
from .column_store import ColumnStore
from .preprocessing import SCALINGS, Preprocessor


class RowOffsets(NamedTuple):
    """The whole target, and the outputs of the covariates' regression, (n_rows, n_columns)."""

    target: Target
    outputs: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """A view of some rows of a table. `take` does not copy the feature values."""

    columns: ColumnStore  # NaN is a missing value; categories are stored as codes
    rows: np.ndarray  # int (n_rows,) indices into `columns`
    target: Target
    grouping: GroupingStructure
    categorical: np.ndarray  # bool (n_columns,)
    n_covariates: int = 0  # the last columns; inputs to every model, and not counted by any search
    offset: RowOffsets | None = None  # if set, `target` is what the covariates leave

    @classmethod
    def from_values(
        cls, values: np.ndarray, target: Target, grouping: GroupingStructure, categorical: np.ndarray
    ) -> Self:
        """Build a dataset from `values` of shape (n_rows, n_features)."""
        return cls(ColumnStore(values), np.arange(len(values)), target, grouping, categorical)

    @classmethod
    def from_arrays(cls, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None, task: TaskName) -> Self:
        """Build a dataset from numeric arrays that scikit-learn has validated."""
        target = TASK_SPECS[task].convert_array(y)
        check_consistent_length(y, groups)
        codes = np.arange(len(y)) if groups is None else pd.factorize(np.ravel(groups), sort=True)[0]
        if n_missing := np.count_nonzero(codes < 0):
            raise StudyError(
                f"groups has missing values in {n_missing:,} of {len(codes):,} rows; every row needs a group."
            )
        grouping = GroupingStructure(codes, has_subject_ids=groups is not None)
        return cls.from_values(X, target, grouping, np.zeros(X.shape[1], bool))

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_columns(self) -> int:
        return len(self.categorical)

    @property
    def n_features(self) -> int:
        return self.n_columns - self.n_covariates

    @property
    def values(self) -> np.ndarray:
        """The values, of shape (n_rows, n_columns). A copy, unless the dataset holds all rows of the table."""
        table = self.columns.by_feature
        has_all_rows = np.array_equal(self.rows, np.arange(table.shape[1]))
        return table.T if has_all_rows else table.take(self.rows, axis=1).T

    def take(self, rows: np.ndarray) -> Self:
        target, grouping = self.target.take(rows), self.grouping.take(rows)
        offset = self.offset and RowOffsets(self.offset.target.take(rows), self.offset.outputs[rows])
        return replace(self, rows=self.rows[rows], target=target, grouping=grouping, offset=offset)

    def add_offset(self, predictions: Predictions) -> tuple[Target, Predictions]:
        """Convert `predictions` of `target` to those of the whole target, and return both."""
        if self.offset is None:
            return self.target, predictions
        head = self.target.head
        return self.offset.target, head.make_predictions(head.add_offset(predictions.outputs, self.offset.outputs))

    def find_outcome_units(self) -> np.ndarray | None:
        """Return the codes of the largest units that each have one outcome: clusters or subjects, or else None."""
        levels = self.grouping.compared_units, self.grouping.subjects
        return next(filter(self.target.is_constant_within, levels), None)

    def drop_features(self, features: tuple[int, ...]) -> Self:
        if not features:
            return self
        columns = ColumnStore(np.delete(self.columns.by_feature, features, axis=0).T)
        return replace(self, columns=columns, categorical=np.delete(self.categorical, features))

    def _slice_columns(self, columns: slice) -> Self:
        store = ColumnStore(self.columns.by_feature[columns].T)
        return replace(self, columns=store, categorical=self.categorical[columns], n_covariates=0)

    def drop_covariates(self) -> Self:
        return self._slice_columns(slice(self.n_features)) if self.n_covariates else self

    def select_covariates(self) -> Self:
        """Return a dataset whose features are the covariates of this one."""
        return self._slice_columns(slice(self.n_features, None))

    def fit_preprocessor(self, scaling: str, feature_mask: np.ndarray | None = None) -> Preprocessor:
        """Fit a preprocessor on these rows only, for the features in `feature_mask` (default: all)."""
        validate_choice("scaling", scaling, SCALINGS)
        features = np.arange(self.n_columns) if feature_mask is None else np.flatnonzero(feature_mask)
        centre, scale = self.columns.compute_statistics(self.rows, features, scaling)
        preprocessor = Preprocessor.from_statistics(features, centre, scale, scaling)
        is_categorical = self.categorical[features]
        if not is_categorical.any():
            return preprocessor
        category_codes = self.columns.get_values(self.rows, features[is_categorical])
        return preprocessor.with_categories(is_categorical, category_codes)

    def prepare_rows(self, preprocessor: Preprocessor) -> PreparedRows:
        return PreparedRows(self.columns.prepare_inputs(self.rows, preprocessor), self.target)


def load_preprocessing_kernels() -> None:
    """Compile the preprocessing kernels, or load them from the disk cache, by preprocessing a dummy dataset."""
    task = next(iter(TASK_SPECS.values())).name  # preprocessing is the same for every task
    data = Dataset.from_arrays(np.eye(2), np.arange(2), None, task)
    data.prepare_rows(data.fit_preprocessor("clipped"))
