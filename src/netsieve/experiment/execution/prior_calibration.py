"""Makes the headline's mean probability match the class priors that the study states.

A scikit-learn model can weigh, resample or smooth its classes in ways that no parameter reveals, so the effect is
measured on inner folds of its training rows.
"""

from contextlib import suppress

import numpy as np

from ...selection.procedure import FitResult
from ...targets.prevalence import Prevalence
from ...validation.dataset import Dataset
from ..planning.plan import HEADLINE, Plan


def compute_prevalence(plan: Plan, training: Dataset, adjustment: list[float] | None = None) -> Prevalence:
    """Return the class priors that the headline assumes after it is fitted to `training`."""
    is_balanced = plan.specs[HEADLINE].procedure.get_learner().assumes_equal_priors
    prevalence = Prevalence.from_target(training.target, training.grouping.subjects, is_balanced)
    return prevalence._replace(adjustment=np.array(adjustment)) if adjustment else prevalence


def fit_prior_adjustment(plan: Plan, training: Dataset, fit: FitResult, seed: int) -> list[float] | None:
    """Return `Prevalence.adjustment` for the headline's `fit` to `training`. The inner fits keep its features."""
    procedure = plan.specs[HEADLINE].procedure
    # A model can need more rows than an inner fold has, as PCA(30) does. Those rows keep their in-sample outputs.
    outputs = fit.predictor.compute_outputs(training.values)
    for split in procedure.make_splits(training, seed):
        with suppress(ValueError):
            inner_fit = procedure.fit_predictor(training.take(split.training), seed, selection=fit.selection)
            outputs[split.held_out] = inner_fit.predictor.compute_outputs(training.take(split.held_out).values)
    adjustment = compute_prevalence(plan, training).fit_adjustment(outputs, training.target, training.grouping.subjects)
    return None if adjustment is None else adjustment.tolist()
