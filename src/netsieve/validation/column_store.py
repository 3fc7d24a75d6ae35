"""Read-only storage of a table's values, shared by all folds and permutations."""

import threading

import numpy as np

from ..common.run_context import get_current_context
from ..kernels.column_scaling import compute_quartiles, prepare_rows
from ..kernels.training_config import MAX_INPUT_MAGNITUDE
from .preprocessing import Preprocessor, compute_mean_and_std, compute_median_and_scale

_SORT_BATCH_CELLS = 2**17
_MAX_UNSORTED_READS = 12
_sort_lock = threading.Lock()


class ColumnStore:
    """Feature-major values, with sort orders that are cached once quartiles have been requested often enough."""

    def __init__(self, values: np.ndarray) -> None:
        """Store `values` of shape (n_rows, n_features)."""
        self.by_feature = np.ascontiguousarray(values.T, np.float64).view()
        self.by_feature.flags.writeable = False  # pandas may return read-only arrays; Numba then needs one signature
        self._orders: np.ndarray = np.empty((0, 0), np.int32)
        self._n_reads = 0.0  # in units of one pass over all features

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return ColumnStore, (self.by_feature.T,)

    def get_values(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return an array of shape (len(features), len(rows))."""
        return self.by_feature[features].take(rows, axis=1)

    def cache_sort_orders(self) -> None:
        step = max(1, _SORT_BATCH_CELLS // self.by_feature.shape[1])
        with _sort_lock:
            if not len(self._orders):
                orders = np.empty(self.by_feature.shape, np.int32)
                for start in range(0, len(orders), step):
                    orders[start : start + step] = np.argsort(self.by_feature[start : start + step], axis=1)
                self._orders = orders

    def _compute_quartiles(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        self._n_reads += len(features) / len(self.by_feature)
        if self._n_reads > _MAX_UNSORTED_READS:
            self.cache_sort_orders()
        quartiles = np.empty((3, len(features)))
        get_current_context().run_kernel(compute_quartiles, self.by_feature, self._orders, rows, features, quartiles)
        return quartiles

    def compute_statistics(self, rows: np.ndarray, features: np.ndarray, scaling: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and scale of `features`, computed from `rows` only."""
        if scaling == "standard":
            return compute_mean_and_std(self.get_values(rows, features))
        quartiles = self._compute_quartiles(rows, features)
        return compute_median_and_scale(quartiles, lambda mask: self.get_values(rows, features[mask]))

    def prepare_inputs(self, rows: np.ndarray, preprocessor: Preprocessor) -> np.ndarray:
        """Return the preprocessed inputs of `rows`, equal to the output of `preprocessor.transform`."""
        inputs = np.empty((len(preprocessor.features), len(rows)), np.float32)
        arrays = preprocessor.features, preprocessor.categories, preprocessor.centre, preprocessor.factor
        clip = preprocessor.clip or 0.0
        get_current_context().run_kernel(prepare_rows, self.by_feature, rows, arrays, clip, MAX_INPUT_MAGNITUDE, inputs)
        return inputs
