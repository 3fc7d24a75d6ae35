"""Runs one work item: an arm's fit on one outer fold, or its final fit on all rows."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from ...common.array_serialization import SerializedArray
from ...common.errors import StudyError
from ...common.run_context import RunContext, use_context
from ...learners.base import LearningCurve
from ...results import TrainingCurve
from ...running.protocols import ResourceUsage, WorkItem
from ...saved.predictor_schema import SavedPredictor
from ...selection.procedure import BruteForceDetails, FitResult
from ...targets.base import MetricInfo, Predictions
from ...validation.dataset import Dataset
from ..planning.arms import ArmRole, ArmSpec
from ..planning.plan import HEADLINE, Plan
from .prior_calibration import fit_prior_adjustment

_CURVE_POINTS = 60
_MAX_PLOTTED_SUBSETS = 2000
_serial_fit_lock = threading.Lock()


class HeldOutPredictions(BaseModel):
    """The predictions for an outer fold's held-out rows."""

    outputs: SerializedArray
    predicted_values: SerializedArray

    @classmethod
    def from_predictions(cls, predictions: Predictions, dtype: type = np.float64) -> Self:
        return cls(outputs=predictions.outputs.astype(dtype), predicted_values=predictions.predicted_values)

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.outputs, self.predicted_values)


class FoldDiagnostics(BaseModel):
    """The loss, learning curve and predictions by subset size of one outer fold of the unpermuted target."""

    model_config = ResourceUsage.model_config

    loss: float | None
    curve: TrainingCurve | None
    by_size: dict[int, HeldOutPredictions]


class SubsetCurve(BaseModel):
    """The scores of the subsets that a brute-force search evaluated, subsampled for plotting."""

    dropping: bool
    n_subsets: int
    scores: SerializedArray
    low_tail_counts: SerializedArray
    high_tail_counts: SerializedArray
    mean_scores: SerializedArray


class FinalFitDetails(BaseModel):
    """The details of an arm's final fit on all rows."""

    model_config = ResourceUsage.model_config

    history: dict[str, list[float]] | None
    subset_curve: SubsetCurve | None
    importance: SerializedArray | None
    predictor: SavedPredictor | None  # Only for the headline.


class WorkItemResult(ResourceUsage):
    """The result of one work item, as stored in the journal."""

    subset: list[int] | None = None  # None if the arm has no search.
    search_score: float | None = None
    held_out: HeldOutPredictions | None = None
    diagnostics: FoldDiagnostics | None = None
    final_fit_details: FinalFitDetails | None = None
    prior_adjustment: list[float] | None = None  # Only for the headline, on the unpermuted target.


def _sample_indices(count: int, max_count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)


def _sample_curve(curve: LearningCurve, secondary_metric: MetricInfo) -> TrainingCurve:
    """Return `curve` at evenly spaced epochs, and at every epoch that installed a hidden unit."""
    installs = 1 + np.flatnonzero(np.diff(curve.units) > 0)
    indices = np.union1d(_sample_indices(len(curve.epochs), _CURVE_POINTS), installs)
    lines = np.array([curve.training_loss, curve.training_score, curve.held_out_loss], float)[:, indices]
    epochs, install_epochs = curve.epochs[indices].tolist(), curve.epochs[installs].tolist()
    return TrainingCurve.from_series(epochs, lines.round(7).tolist(), install_epochs, secondary_metric.is_error)


def _sample_subsets(evaluated: BruteForceDetails) -> SubsetCurve:
    return SubsetCurve(
        dropping=evaluated.dropping,
        n_subsets=len(evaluated.scores),
        scores=evaluated.scores[_sample_indices(len(evaluated.scores), _MAX_PLOTTED_SUBSETS)],
        low_tail_counts=evaluated.low_tail_counts,
        high_tail_counts=evaluated.high_tail_counts,
        mean_scores=evaluated.mean_scores,
    )


def _build_diagnostics(fit: FitResult, held_out: Dataset, keeps_curve: bool) -> FoldDiagnostics:
    values = held_out.values
    by_size = {size: predictor.predict(values) for size, predictor in fit.by_size.items()}
    return FoldDiagnostics(
        loss=fit.curve.final_loss if fit.curve else None,
        curve=_sample_curve(fit.curve, held_out.target.secondary_metric.info) if fit.curve and keeps_curve else None,
        by_size={size: HeldOutPredictions.from_predictions(predictions) for size, predictions in by_size.items()},
    )


@contextmanager
def _wrap_estimator_errors(spec: ArmSpec) -> Iterator[None]:
    """Re-raise a custom estimator's ValueError as a StudyError that describes the estimator's input."""
    try:
        yield
    except ValueError as error:
        if spec.is_custom_estimator and not isinstance(error, StudyError):
            raise StudyError(
                f"{spec.procedure.get_learner().describe_model().text} failed: {error}\n"
                "A model receives an array of the selected features, with missing values imputed, numbers centred and"
                " scaled, and categories one-hot encoded. It needs no steps for those, and has no column names."
            ) from error
        raise


@dataclass(frozen=True)
class WorkItemRunner:
    """The adapter that lets workers run the work items of `plan`."""

    plan: Plan

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        distinct = {(spec.selector, spec.model): spec.procedure for spec in self.plan.specs}
        are_cached = [procedure.warm_up(on_compile) for procedure in distinct.values()]
        return all(are_cached)

    def _fit_all_rows(self, item: WorkItem, seed: int) -> tuple[FitResult, WorkItemResult]:
        data = self.plan.data
        fit = self.plan.specs[item.arm].procedure.fit_predictor(data, seed)
        evaluated = fit.selection.brute_force
        details = FinalFitDetails(
            history=fit.selection.history,
            subset_curve=_sample_subsets(evaluated) if evaluated else None,
            importance=fit.predictor.compute_importance(data.n_columns),
            predictor=SavedPredictor.from_predictor(fit.predictor) if item.arm == HEADLINE else None,
        )
        return fit, WorkItemResult(final_fit_details=details)

    def _fit_fold(self, item: WorkItem, fold: int, seed: int) -> tuple[FitResult, WorkItemResult]:
        spec = self.plan.specs[item.arm]
        data = spec.select_columns(self.plan.get_dataset(item.permutation))
        split = self.plan.get_outer_splits(item.permutation, item.repeat)[fold]
        training, held_out = data.take(split.training), data.take(split.held_out)
        values = held_out.values
        keeps_diagnostics = spec.role is ArmRole.ARM and not item.is_permuted and item.repeat < self.plan.repeats.tested
        if keeps_diagnostics:
            fit = spec.procedure.fit_predictor(training, seed, alternatives=True, curve_data=held_out)
            diagnostics = _build_diagnostics(fit, held_out, keeps_curve=item.repeat == 0)
        else:
            fit, diagnostics = spec.procedure.fit_predictor(training, seed), None
        dtype = np.float32 if item.is_permuted else np.float64
        predictions = HeldOutPredictions.from_predictions(fit.predictor.predict(values), dtype)
        return fit, WorkItemResult(held_out=predictions, diagnostics=diagnostics)

    def _get_training_data(self, item: WorkItem) -> Dataset:
        data = self.plan.get_dataset(item.permutation)
        if item.fold is None:
            return data
        return data.take(self.plan.get_outer_splits(item.permutation, item.repeat)[item.fold].training)

    def is_timing_sample(self, item: WorkItem) -> bool:
        return item.arm == HEADLINE and item.is_permuted

    def run(self, item: WorkItem, context: RunContext) -> WorkItemResult:
        start_time = time.thread_time()
        spec = self.plan.specs[item.arm]
        procedure, seed = spec.procedure, self.plan.derive_item_seed(item)
        lock = nullcontext() if procedure.get_learner().is_thread_safe else _serial_fit_lock
        with lock, use_context(context), _wrap_estimator_errors(spec):
            fit, result = self._fit_all_rows(item, seed) if item.fold is None else self._fit_fold(item, item.fold, seed)
            if item.arm == HEADLINE and not item.is_permuted and self.plan.calibrates_priors:
                result.prior_adjustment = fit_prior_adjustment(self.plan, self._get_training_data(item), fit, seed)
        if procedure.is_search:
            n_features = self.plan.data.n_features - len(spec.excluded_features)
            result.subset = np.flatnonzero(fit.selection.mask[:n_features]).tolist()
            result.search_score = fit.selection.search_score
        result.networks = context.networks
        result.epochs = context.epochs
        result.kernel_seconds = context.kernel_seconds
        result.seconds = time.thread_time() - start_time + context.helper_seconds
        return result
