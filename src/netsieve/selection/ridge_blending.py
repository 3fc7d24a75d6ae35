"""Choice and weighting of the ridge regressions that are blended with the default networks.

For classification, one untuned kernel ridge has weight 0.5: tuning it gained nothing. For regression the penalty
matters far more, so the inner folds choose both the penalties and the weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..common.citations import MethodDescription
from ..learners import ridge
from ..learners.base import Learner, PreparedFold, PreparedRows
from ..learners.ridge import Ridge, RidgePath
from ..targets.base import Target

_KERNEL_WEIGHT = 0.5
_MAX_KERNEL_ROWS = 1000  # the cost is cubic in rows, and with more rows the networks are as accurate
_MAX_TUNED_KERNEL_ROWS = 500
_MAX_LINEAR_RANK = 400  # limit on min(n_rows, n_inputs)
_LOSS_EXPONENT = -4.0  # a member's weight is proportional to its loss to this power
_PROBABILITY_EPSILON = 1e-4
_RAHIMI_2007 = (
    "Rahimi, A. and Recht, B. (2007). Random features for large-scale kernel machines. Advances in Neural Information"
    " Processing Systems 20, 1177-1184."
)

type _PathSolver = Callable[[np.ndarray, np.ndarray, Target, np.ndarray], RidgePath]
_PENALTIES: dict[_PathSolver, np.ndarray] = {
    ridge.fit_linear_path: 10 ** np.arange(-5, 2.6, 0.5),  # spectral data needs the smallest penalties
    ridge.fit_gaussian_path: 10.0 ** np.arange(-4, 1),
}


class RidgePlan(NamedTuple):
    """The specification of one ridge regression: its subset index, ensemble weight, solver and penalty."""

    subset: int
    weight: float
    solver: _PathSolver | None = None  # None is the Laplace kernel for classification
    penalty: float = 1.0

    def fit(self, training: PreparedRows, indices: np.ndarray, predict_networks: Callable[[], np.ndarray]) -> Ridge:
        """Fit on the inputs at `indices`. `predict_networks` returns the networks' outputs on the training rows."""
        inputs, target = training
        if self.solver:
            return self.solver(inputs, indices, target, np.array([self.penalty])).to_ridge(self.weight)
        logits = np.log(predict_networks()[:, target.encode_target().any(axis=0)] + _PROBABILITY_EPSILON)
        logit_scale = ridge.compute_logit_scale(logits, target.compute_weights())
        return ridge.fit_laplace_kernel(inputs, indices, target, logit_scale, self.weight)


def plan_untuned_ridges(subset: int, n_rows: int) -> list[RidgePlan]:
    """Return the plan of one Laplace kernel on `subset`, or no plan if `n_rows` exceeds `_MAX_KERNEL_ROWS`."""
    return [RidgePlan(subset, _KERNEL_WEIGHT)] if n_rows <= _MAX_KERNEL_ROWS else []


def describe_ridges(learner: Learner) -> MethodDescription:
    """Return the text that follows the description of the networks."""
    if not learner.uses_ridges:
        return MethodDescription("")
    if learner.task == "classes":
        text = (
            f". In training sets of up to {_MAX_KERNEL_ROWS:,} rows, that was averaged with a ridge regression"
            " on random Fourier features of a Laplace kernel (Rahimi and Recht, 2007)"
        )
    else:
        text = (
            ". That was averaged with ridge regressions on the inputs and, in small training sets, on random Fourier"
            " features of a Gaussian kernel (Rahimi and Recht, 2007), with penalties, weights and shrinkage from inner"
            " folds"
        )
    return MethodDescription(text, (_RAHIMI_2007,))


class RidgeBlend(NamedTuple):
    """The outputs of networks blended with ridge regressions, and the plans of those regressions."""

    outputs: np.ndarray  # out-of-fold, concatenated in the order of the inner folds
    plans: list[RidgePlan]


@dataclass(frozen=True)
class RidgeTuner:
    """A tuner of ridge penalties and ensemble weights on the inner folds."""

    folds: Sequence[PreparedFold]
    masks: Sequence[np.ndarray]  # for each fold, (n_subsets, n_features)
    held_out: Target
    _cache: dict[tuple[_PathSolver, int], tuple[float, np.ndarray]] = field(default_factory=dict)

    def _tune_penalty(self, solver: _PathSolver, subset: int) -> tuple[float, np.ndarray]:
        """Return the penalty with the lowest out-of-fold loss, and its outputs."""
        if (solver, subset) not in self._cache:
            penalties = _PENALTIES[solver]
            by_fold = []
            for fold, masks in zip(self.folds, self.masks, strict=True):
                indices = np.flatnonzero(masks[subset, fold.features])
                fits = solver(fold.training.inputs, indices, fold.training.target, penalties)
                by_fold.append(fits.predict_values(fold.held_out.inputs))
            outputs = np.concatenate(by_fold, axis=1)[..., None]
            best = self.held_out.compute_loss(outputs).argmin()
            self._cache[solver, subset] = penalties[best], outputs[best]
        return self._cache[solver, subset]

    def blend_outputs(self, network_outputs: np.ndarray, subsets: range, with_kernel: bool) -> RidgeBlend:
        """Blend `network_outputs` with tuned ridge regressions on `subsets`, weighting each by its loss."""
        n_rows = len(self.folds[0].training.target)
        linear_subsets = [subset for subset in subsets if min(n_rows, self.masks[0][subset].sum()) <= _MAX_LINEAR_RANK]
        members: list[tuple[_PathSolver, int]] = [(ridge.fit_linear_path, subset) for subset in linear_subsets]
        if with_kernel and n_rows <= _MAX_TUNED_KERNEL_ROWS:
            members += [(ridge.fit_gaussian_path, subset) for subset in sorted({subsets[0], subsets[-1]})]
        tuned = [self._tune_penalty(*member) for member in members]
        outputs = np.array([network_outputs, *(ridge_outputs for _, ridge_outputs in tuned)])
        losses = self.held_out.compute_loss(outputs) + np.finfo(float).tiny
        weights = (losses / losses.min()) ** _LOSS_EXPONENT
        weights[0] *= len(subsets)  # the networks count once for each subset
        weights /= weights.sum()
        plans = [
            RidgePlan(subset, weight, solver, penalty)
            for (solver, subset), (penalty, _), weight in zip(members, tuned, weights[1:].tolist(), strict=True)
        ]
        return RidgeBlend(np.tensordot(weights, outputs, 1), plans)
