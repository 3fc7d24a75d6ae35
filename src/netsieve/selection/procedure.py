"""The training pipeline that all selectors share: select features, preprocess them, and fit the learner."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..common.citations import MethodDescription
from ..common.seeds import RandomStateLike, derive_seed, derive_seeds
from ..learners.base import Learner, LearningCurve, PreparedFold, PreparedRows
from ..learners.learner_factory import LearnerLike, to_learner
from ..targets.base import Target
from ..validation.dataset import Dataset, load_preprocessing_kernels
from ..validation.folds import Split, make_inner_splits
from ..validation.subset_scoring import prepare_fold
from .covariate_offset import fit_covariate_offset, remove_covariate_offset, remove_site_means
from .ensemble_members import MemberFitter, MemberKey
from .inner_cross_validation import InnerCrossValidation, PrepareFold, should_tune_ridges
from .predictor import Predictor, Projection
from .ridge_blending import RidgePlan, describe_ridges, plan_untuned_ridges
from .subset_size import fit_calibration

# Indices of the independent random streams derived from one seed.
FOLD_STREAM, WEIGHT_STREAM, SEARCH_STREAM = range(3)


class BruteForceDetails(NamedTuple):
    """The results of a brute-force search. `BruteForceSelector` documents the fields."""

    dropping: bool
    scores: np.ndarray
    subsets: list[tuple[int, ...]]
    low_tail_counts: np.ndarray
    high_tail_counts: np.ndarray
    mean_scores: np.ndarray


class EnsembleSpec(NamedTuple):
    """The subsets and ridge regressions that an ensemble averages."""

    subsets: range = range(1)  # indices of nested subsets; the last contains all the others
    ridges: list[RidgePlan] | None = None  # None lets `fit_predictor` plan them


@dataclass(frozen=True)
class Selection:
    """Candidate feature subsets, and the ensemble that was chosen from them."""

    subsets: np.ndarray  # bool (n_subsets, n_features)
    ensemble: EnsembleSpec = field(default_factory=EnsembleSpec)
    calibration: float = 1.0
    by_size: dict[int, EnsembleSpec] = field(default_factory=dict)  # the ensemble for each candidate subset size
    # Set only by a search.
    search_score: float | None = None  # the inner cross-validation score, which is optimistically biased
    history: dict[str, list[float]] | None = None
    ranking: np.ndarray | None = None
    brute_force: BruteForceDetails | None = None

    @property
    def mask(self) -> np.ndarray:
        return self.subsets[self.ensemble.subsets[-1]]


class FitResult(NamedTuple):
    """The result of `Procedure.fit_predictor`."""

    selection: Selection
    predictor: Predictor
    curve: LearningCurve | None
    by_size: dict[int, Predictor]  # predictors for the alternative subset sizes


class Workload(NamedTuple):
    """An estimate of the subsets that a search scores on each inner fold."""

    n_subsets: float
    typical_mask: np.ndarray
    splits: list[Split]


class Procedure(BaseEstimator):
    """The base procedure, which uses all features.

    Subclasses override `select_features` or `fit_projection`, and never `fit_predictor`.
    """

    is_search: ClassVar[bool] = False

    def __init__(
        self, estimator: LearnerLike = None, *, scaling: str = "clipped", random_state: RandomStateLike = None
    ) -> None:
        self.estimator = estimator
        self.scaling = scaling
        self.random_state = random_state

    def get_learner(self) -> Learner:
        return to_learner(self.estimator)

    def uses_offset(self, data: Dataset) -> bool:
        """Return whether the covariates of `data` enter as an offset, as they do for the default model."""
        return data.n_covariates > 0 and self.get_learner().uses_ridges

    def removes_site_means(self, data: Dataset) -> bool:
        """Return whether the model learns only from differences within the sites of `data`, as the default one does."""
        return data.grouping.sites is not None and self.get_learner().uses_ridges

    def validate_dataset(self, data: Dataset) -> None:
        """Raise any parameter or data error that `fit_predictor` would raise, without fitting."""

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        """Load the compiled kernels, and return whether other processes can load them too. See `Learner`."""
        is_cached = self.get_learner().warm_up(on_compile)
        load_preprocessing_kernels()
        return is_cached

    def estimate_workload(self, data: Dataset) -> Workload | None:
        return None

    def describe_inputs(self, data: Dataset) -> MethodDescription:
        """Return the text that completes "The analysis used"."""
        return MethodDescription("all features")

    def describe_model(self) -> MethodDescription:
        learner = self.get_learner().describe_model()
        n_averaged = self.get_learner().n_averaged
        model = learner.text if n_averaged == 1 else f"the average of {n_averaged} models, each {learner.text}"
        ridges = describe_ridges(self.get_learner())
        return MethodDescription(model + ridges.text, (*learner.references, *ridges.references))

    def describe_caveat(self) -> str | None:
        """Return a sentence on when the model differs from `describe_model`, or None."""
        return None

    def describe_scorer(self) -> str | None:
        """Describe the model that scores candidate subsets, or return None if it is the final model."""
        return None

    def describe_analysis(self, data: Dataset, primary: Procedure | None = None) -> MethodDescription:
        """Return the text for a methods paragraph, omitting what it has in common with the `primary` analysis."""
        inputs = self.describe_inputs(data)
        model = self.describe_model()
        is_same_model = primary is not None and model == primary.describe_model()
        text = f"{inputs.text}. The model was {'the same as in the primary analysis' if is_same_model else model.text}"
        if caveat := self.describe_caveat():
            text += f". {caveat}"
        if scorer := self.describe_scorer():
            if primary is not None and scorer == primary.describe_scorer():
                text += ". Subsets were scored as in the primary analysis"
            else:
                text += f". Candidate subsets were scored with {scorer}"
        return MethodDescription(text, (*inputs.references, *model.references))

    def select_features(self, data: Dataset, seed: int) -> Selection:
        return Selection(np.ones((1, data.n_columns), bool))

    def fit_projection(self, inputs: np.ndarray, target: Target) -> Projection | None:
        return None

    def make_splits(self, data: Dataset, seed: int) -> list[Split]:
        return make_inner_splits(data, getattr(self, "cv", None), derive_seed(seed, FOLD_STREAM))

    def run_inner_cv(
        self, data: Dataset, seed: int, prepare_split: PrepareFold, thread_count: int = 1
    ) -> InnerCrossValidation:
        learner, splits = self.get_learner(), self.make_splits(data, seed)
        seeds = derive_seeds(learner.resolve_seed(seed), len(splits), WEIGHT_STREAM)
        return InnerCrossValidation(learner, data, splits, seeds, prepare_split, thread_count)

    def _with_ridges(self, selection: Selection, data: Dataset, seed: int) -> Selection:
        """Add ridge plans and calibration to a single-subset `selection`, so that every arm has the same model."""
        learner = self.get_learner()
        if not (should_tune_ridges(learner) or learner.needs_calibration or data.offset):
            plans = plan_untuned_ridges(0, data.n_rows) if learner.uses_ridges else []
            return replace(selection, ensemble=EnsembleSpec(ridges=plans))

        def prepare_split(split: Split) -> tuple[PreparedFold, np.ndarray]:
            return prepare_fold(data, split, self.scaling, selection.mask), selection.subsets

        inner_cv = self.run_inner_cv(data, seed, prepare_split)
        outputs, plans = inner_cv.blend_subsets(range(1), with_kernel=True)
        calibration = fit_calibration(outputs, inner_cv.held_out.target)
        return replace(selection, ensemble=EnsembleSpec(ridges=plans), calibration=calibration)

    def derive_final_seeds(self, seed: int, n_subsets: int) -> list[int]:
        """Return one seed for each fit on a subset, in an ensemble of `n_subsets` subsets."""
        learner = self.get_learner()
        if learner.n_averaged == 1:
            return [learner.resolve_seed(derive_seed(seed, WEIGHT_STREAM))]
        return self._derive_run_seeds(seed, learner.n_averaged // n_subsets)

    def count_averaged_fits(self) -> int:
        """Return the minimum number of fits that the final model averages."""
        return len(self.derive_final_seeds(0, 1))

    def _derive_run_seeds(self, seed: int, n_runs: int) -> list[int]:
        return derive_seeds(self.get_learner().resolve_seed(seed), n_runs, WEIGHT_STREAM, 0)

    def fit_predictor(
        self,
        data: Dataset,
        seed: int,
        *,
        alternatives: bool = False,
        curve_data: Dataset | None = None,
        selection: Selection | None = None,
    ) -> FitResult:
        """Select features and fit a predictor on `data` only. `curve_data` is used only for the learning curve.

        With `alternatives`, also fit a predictor for each other subset size that the search evaluated. If `selection`
        is given, the search is skipped.
        """
        offset, head = None, data.target.head
        if self.uses_offset(data):
            offset, data = fit_covariate_offset(data, self.scaling)
            curve_data = curve_data and remove_covariate_offset(curve_data, offset)
        if self.removes_site_means(data):
            data = remove_site_means(data)
        selection = selection or self.select_features(data, seed)
        if selection.ensemble.ridges is None:
            selection = self._with_ridges(selection, data, seed)
        features = np.logical_or.reduce(selection.subsets) if alternatives else selection.mask
        preprocessor = data.fit_preprocessor(self.scaling, features)
        inputs = data.prepare_rows(preprocessor).inputs
        n_feature_inputs = np.searchsorted(preprocessor.features, data.n_features)
        if projection := self.fit_projection(inputs[:n_feature_inputs], data.target):
            projection = projection.with_passthrough(len(inputs) - int(n_feature_inputs))
        unfitted = Predictor(head, preprocessor, projection, (), offset=offset)
        training = PreparedRows(inputs if projection is None else projection.transform(inputs), data.target)
        fitter = MemberFitter(self.get_learner(), unfitted, training, selection.subsets)

        def list_member_keys(subsets: range) -> list[MemberKey]:
            """List the largest subset first, because the learning curve comes from the first fit."""
            seeds = self.derive_final_seeds(seed, len(subsets))
            return [MemberKey(*pair) for pair in product(reversed(subsets), seeds)]

        def build_predictor(spec: EnsembleSpec) -> Predictor:
            ensemble = fitter.build_ensemble(list_member_keys(spec.subsets), spec.ridges or [])
            return replace(ensemble, calibration=selection.calibration)

        curve = fitter.fit(list_member_keys(selection.ensemble.subsets), curve_data)
        by_size = {size: build_predictor(spec) for size, spec in selection.by_size.items()} if alternatives else {}
        return FitResult(selection, build_predictor(selection.ensemble), curve, by_size)
