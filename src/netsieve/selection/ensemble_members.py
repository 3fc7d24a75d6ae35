"""Fitting of ensemble members, which are cached because predictors for different subset sizes share most of them."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..learners.base import FitJobs, Learner, LearningCurve, PreparedFold, PreparedRows
from ..validation.dataset import Dataset
from .predictor import EnsembleMember, Predictor
from .ridge_blending import RidgePlan


class MemberKey(NamedTuple):
    """The cache key of an ensemble member: its index into `MemberFitter.subsets`, and its seed."""

    subset: int
    seed: int


@dataclass(frozen=True)
class MemberFitter:
    """Fits ensemble members on one training set, and caches them in `members`."""

    learner: Learner
    unfitted: Predictor  # a template without members
    training: PreparedRows
    subsets: np.ndarray  # bool (n_subsets, n_features)
    members: dict[MemberKey, EnsembleMember] = field(default_factory=dict)

    def _get_input_masks(self, subsets: list[int]) -> np.ndarray:
        if self.unfitted.projection:
            return np.ones((len(subsets), len(self.training.inputs)), bool)
        return self.subsets[subsets][:, self.unfitted.preprocessor.features]

    def fit(self, keys: list[MemberKey], curve_data: Dataset | None = None) -> LearningCurve | None:
        """Fit the members for `keys` in one batch. `curve_data` is used only for the returned learning curve."""
        inputs, target = self.training
        if curve_data is None:
            held_out = PreparedRows(inputs[:, :0], target.take(np.empty(0, int)))
        else:
            held_out = PreparedRows(self.unfitted.compute_inputs(curve_data.values), curve_data.target)
        masks = self._get_input_masks([key.subset for key in keys])
        jobs = FitJobs(masks, np.array([key.seed for key in keys], np.uint64))
        fitted, curve = self.learner.fit(PreparedFold(np.arange(len(inputs)), self.training, held_out), jobs)
        for key, mask, model in zip(keys, masks, fitted, strict=True):
            self.members[key] = EnsembleMember(np.flatnonzero(mask), model)
        return curve

    def build_ensemble(self, keys: list[MemberKey], plans: list[RidgePlan]) -> Predictor:
        """Return the ensemble of the members for `keys` and the ridges in `plans`, fitting any uncached member."""
        if missing := [key for key in keys if key not in self.members]:
            self.fit(missing)
        networks = replace(self.unfitted, members=tuple(self.members[key] for key in keys))
        predict_networks = partial(networks.average_members, self.training.inputs)
        indices = map(np.flatnonzero, self._get_input_masks([plan.subset for plan in plans]))
        ridges = (plan.fit(self.training, used, predict_networks) for plan, used in zip(plans, indices, strict=True))
        return replace(networks, ridges=tuple(ridges)).drop_unused_inputs()
