"""A categorical target. Model outputs are probabilities, with one column per class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.sparse.csgraph import connected_components
lazy from sklearn.linear_model import LogisticRegression

from .base import MIN_BETWEEN_VARIANCE, Predictions, Target, count_strata_by_unit
from .classification_metrics import Accuracy
from .continuous_target import ContinuousTarget
from .single_column import SingleColumnTarget

_MIN_PROBABILITY = 1e-15
_MIN_OFFSET_PROBABILITY = 0.01  # or one nearly impossible class would take all weight from the others
_WEAK_PENALTY = 0.01


def _estimate_between_variance(counts: np.ndarray) -> float:
    """Return the intraclass correlation of the class indicators. `counts` is (n_blocks, n_classes)."""

    def compute_variance(counts: np.ndarray) -> float:
        sizes = counts.sum(axis=1)
        return (sizes - np.square(counts).sum(axis=1) / sizes).sum() / (sizes - 1).sum()

    return 1 - compute_variance(counts) / compute_variance(counts.sum(axis=0, keepdims=True))


@dataclass(frozen=True, eq=False)
class ClassHead:
    """The `Head` of a categorical target, which predicts the class with the largest output."""

    classes: np.ndarray
    positive: int | None = None  # the code of the class that the user named as positive
    calibration_strengths = 2.0 ** np.arange(-3, 1.5, 0.5)  # exponents of the probabilities

    @property
    def n_columns(self) -> int:
        return len(self.classes)

    @property
    def reported_classes(self) -> list[int]:
        """The codes of all classes or, for a binary target, only the positive class (by default the last)."""
        if self.n_columns > 2:
            return list(range(self.n_columns))
        return [1 if self.positive is None else self.positive]

    @property
    def column_names(self) -> list[str]:
        return self.classes.tolist()

    def calibrate_outputs(self, outputs: np.ndarray, strength: float) -> np.ndarray:
        """Apply temperature scaling: a `strength` below 1 flattens the probabilities and preserves their order."""
        powers = outputs**strength
        return powers / powers.sum(axis=-1, keepdims=True)

    def add_offset(self, outputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Add the logits of `offset` to those of `outputs`."""
        products = (outputs + _MIN_PROBABILITY) * offset
        return products / products.sum(axis=-1, keepdims=True)

    def make_predictions(self, outputs: np.ndarray) -> Predictions:
        return Predictions(outputs, outputs.argmax(axis=-1))

    def with_class_names(self, names: list[str]) -> Self:
        return replace(self, classes=np.array(names))

    def decode_values(self, predicted_values: np.ndarray) -> np.ndarray:
        return self.classes[predicted_values]


@dataclass(frozen=True, eq=False)
class ClassTarget(SingleColumnTarget):
    """A categorical target, whose `values` are indices into `head.classes`."""

    task = "classes"
    secondary_metric = Accuracy()

    head: ClassHead
    overlap_weights: np.ndarray | None = None  # set by `remove_offset`

    @classmethod
    def from_codes(cls, codes: np.ndarray, class_count: int, positive: int | None = None) -> Self:
        """Build a target without class names, which are not sent to a compute cluster."""
        return cls(codes, ClassHead(np.arange(class_count), positive))

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.overlap_weights is None else self.overlap_weights[rows]
        return type(self)(self.values[rows], self.head, weights)

    def remove_offset(self, offset: np.ndarray) -> Self:
        """Return the classes with overlap weights, under which the probabilities `offset` carry no information.

        A model that is fitted with them estimates the logits to add to those of `offset`, as in local case-control
        sampling (Fithian and Hastie, 2014). For two classes, a row's weight is the probability of the other class.
        """
        is_present = self.encode_target().any(axis=0)
        inverses = is_present / np.maximum(offset, _MIN_OFFSET_PROBABILITY)
        weights = inverses[np.arange(len(self)), self.values] / inverses.sum(axis=1)
        return replace(
            self, overlap_weights=weights if self.overlap_weights is None else weights * self.overlap_weights
        )

    def compute_weights(self) -> np.ndarray:
        """Return row weights that give each observed class the same total."""
        totals = np.bincount(self.values, self.overlap_weights)
        weights = 1 if self.overlap_weights is None else self.overlap_weights
        return weights / (totals[self.values] * np.count_nonzero(totals))

    def assign_strata(self, bin_count: int = 0) -> np.ndarray:
        return self.values

    def build_contrasts(self) -> np.ndarray:
        """Return Helmert contrasts: each class against those before it."""
        later_codes = np.flatnonzero(np.bincount(self.values))[1:, None]
        n_before = np.arange(1, len(later_codes) + 1)[:, None]
        return ((self.values < later_codes) - n_before * (self.values == later_codes)).astype(np.float32)

    def build_reported_contrasts(self) -> np.ndarray:
        """Return one-vs-rest indicators of the reported classes."""
        return (self.values == np.array(self.head.reported_classes)[:, None]).astype(float)

    def compute_residuals(self, predictors: np.ndarray) -> list[np.ndarray]:
        model = LogisticRegression(alpha=_WEAK_PENALTY, max_iter=1000).fit(predictors, self.values)
        return [self.build_reported_contrasts().T - model.predict_proba(predictors)[:, self.head.reported_classes]]

    def fit_additive_model(self, terms: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        model = LogisticRegression(max_iter=1000).fit(terms, self.values, sample_weight=sample_weights)
        return model.predict_proba(terms)

    def expand_fit(self, fitted: np.ndarray) -> list[np.ndarray]:
        return [fitted[:, 1:]]

    def build_between_group_target(self, groups: np.ndarray) -> tuple[Target, np.ndarray] | None:
        """Return the differences between exchangeability blocks, which permutations within them would preserve.

        Classes may fall into sets that share no block, as patients on and off a drug do with controls on and off it.
        Otherwise, the groups' class proportions may differ.
        """
        counts = count_strata_by_unit(self.values, groups)[0]  # (n_groups, n_classes)
        varies = np.count_nonzero(counts, axis=1) > 1
        block_counts = np.vstack([counts[varies], counts[~varies].sum(axis=0)])  # groups with one class are one block
        block_counts = block_counts[block_counts.any(axis=1)]
        n_sets, class_sets = connected_components(block_counts.T @ block_counts, directed=False)
        if n_sets > 1:
            sets = class_sets[self.values]
            is_in_reported_set = sets == class_sets[self.head.reported_classes, None]
            return self.from_codes(sets, n_sets), is_in_reported_set.astype(float)
        if _estimate_between_variance(block_counts) < MIN_BETWEEN_VARIANCE:
            return None
        proportions = counts / counts.sum(axis=1, keepdims=True)
        class_proportions = proportions[:, proportions.var(axis=0).argmax()]  # of the class with the largest variance
        return ContinuousTarget(class_proportions[groups]), proportions[groups][:, self.head.reported_classes].T

    def encode_target(self) -> np.ndarray:
        return (np.arange(self.head.n_columns)[:, None] == self.values).T

    def compute_squared_errors(self, outputs: np.ndarray) -> np.ndarray:
        """Return the Brier score of each row, summed over classes."""
        return np.square(outputs - self.encode_target()).sum(axis=-1)

    def compute_loss(self, outputs: np.ndarray) -> np.ndarray:
        """Return the mean cross-entropy."""
        true_probabilities = outputs[..., np.arange(len(self)), self.values]
        return -np.log(np.maximum(true_probabilities, _MIN_PROBABILITY)).mean(axis=-1)
