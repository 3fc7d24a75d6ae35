"""The `Learner` for the built-in networks, which trains many of them in one call of the compiled trainer."""

from collections.abc import Callable, Sequence

import numpy as np

from ..common.citations import MethodDescription
from ..common.run_context import resolve_thread_count
from ..common.seeds import resolve_seed
from ..kernels.training_config import CURVE_FIELDS, LOSSES, TrainingConfig, TrainingResults
from ..targets.base import TaskName
from .base import CrossPredictions, FitJobs, FittedModel, Learner, LearningCurve, PreparedFold
from .batch_trainer import TrainingBatch, load_trainer, to_samples, train_batches
from .network import Network, OutputScale, transform_outputs
from .network_estimator import NetworkEstimator

_UNIT_COST = 20  # the cost of a unit's activation and output weights, relative to one input weight


def _build_learning_curve(trained: TrainingResults, scale: OutputScale) -> LearningCurve:
    points = trained.curves[0, : trained.epochs[0] + 1]
    epochs = np.flatnonzero(points[:, CURVE_FIELDS.index("is_measured")])
    training_loss, training_score, held_out_loss, units, _ = points[epochs].T
    final_loss = float(trained.held_out_loss.mean())
    return LearningCurve(epochs, training_loss, scale.std * training_score, held_out_loss, units, final_loss)


class NetworkLearner:
    """The `Learner` for a `NetworkEstimator`. It reads the estimator's parameters, but never fits it."""

    is_thread_safe = True
    n_averaged = 1
    uses_ridges = False
    needs_calibration = False

    def __init__(self, estimator: NetworkEstimator) -> None:
        self.estimator = estimator
        self.configs: dict[int, TrainingConfig] = {}

    @property
    def assumes_equal_priors(self) -> bool:
        return getattr(self.estimator, "class_weight", None) == "balanced"

    @property
    def task(self) -> TaskName:
        return self.estimator.task

    def get_search_learner(self) -> Learner:
        return self

    def resolve_seed(self, fallback: int) -> int:
        return resolve_seed(self.estimator.random_state, fallback)

    def _get_config(self, n_columns: int) -> TrainingConfig:
        """Return the cached `TrainingConfig`. Validating the parameters takes as long as a short fit."""
        if n_columns not in self.configs:
            self.configs[n_columns] = self.estimator.build_config(n_columns)
        return self.configs[n_columns]

    def _compute_weight_decays(self, masks: np.ndarray, n_rows: int) -> np.ndarray | None:
        """Return a weight decay per mask, or None to use the estimator's `weight_decay`."""
        return None

    def _build_batch(self, fold: PreparedFold, jobs: FitJobs, scale: OutputScale) -> TrainingBatch:
        inputs, target = fold.training
        sample_weights = self.estimator.compute_sample_weights(target)
        training = to_samples(inputs, scale.standardize_values(target.values), sample_weights)
        held_out = to_samples(fold.held_out.inputs, scale.standardize_values(fold.held_out.target.values))
        masks = jobs.masks[:, fold.features]
        decays = self._compute_weight_decays(masks, len(target))
        return TrainingBatch(training, held_out, masks, jobs.seeds, weight_decays=decays)

    def cross_predict(self, folds: Sequence[PreparedFold], jobs: FitJobs, n_jobs: int | None = 1) -> CrossPredictions:
        head = folds[0].training.target.head
        scales = [self.estimator.fit_output_scale(fold.training.target) for fold in folds]
        batches = [self._build_batch(fold, jobs, scale) for fold, scale in zip(folds, scales, strict=True)]
        config = self._get_config(head.n_columns)
        thread_count = resolve_thread_count(n_jobs)
        by_fold = train_batches(config, batches, thread_count=thread_count, shared_start=jobs.shared_start)
        pairs = zip(by_fold, scales, strict=True)
        parts = [transform_outputs(trained.outputs, LOSSES[config.loss], scale) for trained, scale in pairs]
        outputs = np.concatenate(parts, axis=1)
        total_loss = np.add.reduce([trained.held_out_loss * trained.outputs.shape[1] for trained in by_fold])
        return CrossPredictions(head.make_predictions(outputs), total_loss / outputs.shape[1])

    def fit(self, fold: PreparedFold, jobs: FitJobs) -> tuple[list[FittedModel], LearningCurve | None]:
        config = self._get_config(fold.training.target.head.n_columns)
        scale = self.estimator.fit_output_scale(fold.training.target)
        batch = self._build_batch(fold, jobs, scale)
        has_held_out = len(fold.held_out.target) > 0
        (trained,) = train_batches(
            config, [batch], shared_start=jobs.shared_start, keep_weights=True, keep_curves=has_held_out
        )
        networks = [Network.from_job(config, trained, job, mask.sum(), scale) for job, mask in enumerate(batch.masks)]
        return [*networks], _build_learning_curve(trained, scale) if has_held_out else None

    def estimate_cost(self, n_rows: int, n_inputs: int) -> float:
        return 2.0 * n_rows * (n_inputs + _UNIT_COST) * self.estimator.hidden * self.estimator.max_epochs

    def describe_model(self) -> MethodDescription:
        return self.estimator.describe_model()

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        return load_trainer(self.estimator.build_config(n_columns=2).schedule, on_compile)
