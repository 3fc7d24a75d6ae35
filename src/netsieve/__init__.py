"""Feature selection for small, wide tables, with nested cross-validation and permutation tests."""

# The imports are lazy, so that `netsieve --help` does not wait for Numba and scikit-learn.
from .common.version import __version__ as __version__
lazy from .api.evaluation_workflow import evaluate
lazy from .api.inspection_workflow import inspect
lazy from .api.notebook_display import Evaluation, Inspection, Results
lazy from .api.prediction_workflow import load_model
lazy from .api.study_workflow import study
lazy from .common.diagnostics import Diagnostic, Resolution
lazy from .common.errors import NetsieveWarning
lazy from .learners.cascor import CascadeCorrelationClassifier, CascadeCorrelationRegressor
lazy from .learners.casper import CasperClassifier, CasperRegressor
lazy from .learners.feedforward import FeedForwardClassifier, FeedForwardRegressor
lazy from .selection.auto import AutoRegressor, AutoSelector
lazy from .selection.brute_force import BruteForceSelector
lazy from .selection.evolution import Evolution
lazy from .selection.genetic import GeneticSelector
lazy from .selection.pcalda import PCALDA
lazy from .validation.subset_scoring import score_subsets

__all__ = [
    "PCALDA",
    "AutoRegressor",
    "AutoSelector",
    "BruteForceSelector",
    "CascadeCorrelationClassifier",
    "CascadeCorrelationRegressor",
    "CasperClassifier",
    "CasperRegressor",
    "Diagnostic",
    "Evaluation",
    "Evolution",
    "FeedForwardClassifier",
    "FeedForwardRegressor",
    "GeneticSelector",
    "Inspection",
    "NetsieveWarning",
    "Resolution",
    "Results",
    "evaluate",
    "inspect",
    "load_model",
    "score_subsets",
    "study",
]
