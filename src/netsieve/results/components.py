"""The parts of results.json that describe the data, the design and the arms."""

import math
from collections import Counter
from statistics import fmean
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, PositiveInt

from ..common.caveats import Caveat
from ..common.grouping_structure import ClusterRole, GroupingStructure
from ..common.text_formatting import format_count, format_list, to_plural
from ..common.versioned_documents import FrozenModel
from ..inference.selection_stability import count_selections
from ..tables.core.column_name_patterns import get_cluster_noun, get_subject_noun
from ..targets.base import MetricInfo
from ..targets.classification_metrics import Accuracy
from ..targets.regression_metrics import MeanAbsoluteError

COVARIATES_ALONE = "covariates alone"  # the name of the covariate-only baseline
MEAN_BASELINE = "mean"
_MAX_COLUMNS_LISTED = 20
_SELECTOR_TITLES = {
    "auto": "automatic selection",
    "none": "all features",
    "lda": "linear discriminants",
    "ga": "genetic search",
    "brute": "brute-force search",
}
_MODEL_TITLES = {
    "default": "default model",
    "ffnn": "feed-forward",
    "casper": "Casper",
    "cascor": "Cascade-Correlation",
    "logistic": "logistic regression",
    "ridge": "ridge regression",
    "svm": "SVM",
    "forest": "random forest",
}


class OutcomeSummary(FrozenModel):
    """The distribution of a continuous target."""

    mean: float
    sd: PositiveFloat
    range: tuple[float, float]


class Nesting(FrozenModel):
    """The clusters that --nested-in names."""

    column: str
    count: PositiveInt
    role: ClusterRole
    is_random: bool  # standard errors come from the variation between clusters

    @property
    def noun(self) -> str:
        return get_cluster_noun(self.column)

    @property
    def plural(self) -> str:
        return to_plural(self.noun)

    @property
    def preposition(self) -> str:
        return "at" if self.noun in ("site", "centre", "center", "hospital", "clinic", "school") else "in"

    def describe_count(self) -> str:
        return f"{self.preposition} {format_count(self.count, self.noun)}"

    @classmethod
    def from_grouping(cls, column: str | None, grouping: GroupingStructure) -> Self | None:
        if not (column and grouping.cluster_role):
            return None
        return cls(
            column=column,
            count=grouping.cluster_count,
            role=grouping.cluster_role,
            is_random=grouping.has_random_clusters,
        )


class DataSummary(FrozenModel):
    """The size, target and provenance of a study's table."""

    rows: int
    features: int
    groups: int | None
    classes: list[str] = Field(default_factory=list)
    class_counts: list[int] = Field(default_factory=list)
    outcome: OutcomeSummary | None = None  # only for a continuous target
    target: str
    group: str | None
    stimulus: str | None
    nesting: Nesting | None = None
    share_of_gaps: float | None = None  # the proportion of feature values that are missing
    covariates: list[str] = Field(default_factory=list)
    positive: str | None = None  # the class that --positive named
    files: list[str]
    simulated: bool
    sha256: str  # of the table as it was read
    notes: list[str]
    row_notes: list[str] = Field(default_factory=list)  # the notes on changes to rows and cells
    left_out: dict[str, str]  # column -> reason

    @property
    def group_noun(self) -> str:
        return get_subject_noun(self.group, self.nesting.column if self.nesting else None)

    @property
    def compared_noun(self) -> str:
        """The noun for the units between which, or within which, features are tested."""
        return self.nesting.noun if self.nesting and self.nesting.role == "units" else self.group_noun

    @property
    def secondary_metric(self) -> MetricInfo:
        """Accuracy, or the mean absolute error shown to about a hundredth of the outcome's standard deviation."""
        if self.outcome is None:
            return Accuracy.info
        return MeanAbsoluteError.info._replace(extra_decimals=max(0, 1 - math.floor(math.log10(self.outcome.sd))))

    @property
    def has_repeated_rows(self) -> bool:
        return self.groups is not None and self.rows > self.groups

    def describe_independent_units(self) -> str:
        return self.nesting.plural if self.nesting and self.nesting.is_random else f"{self.group_noun}s"

    def describe_units(self, conjunction: str = "and") -> str:
        """Return the plural name of the independent units, and of any stimuli."""
        units = self.describe_independent_units()
        return f"{units} {conjunction} stimuli" if self.stimulus else units

    def describe_held_out_units(self) -> str:
        if not self.nesting:
            return self.describe_units()
        return f"{self.nesting.plural} and stimuli" if self.stimulus else self.nesting.plural

    def describe_size(self) -> str:
        """Return a phrase such as "240 rows from 80 participants" or "920 participants at 4 sites"."""
        rows, subjects = format_count(self.rows, "row"), format_count(self.groups or self.rows, self.group_noun)
        if not (nesting := self.nesting):
            return f"{rows} from {subjects}" if self.groups else rows
        nested = f"{subjects} {nesting.describe_count()}"
        return f"{rows} from {nested}" if self.has_repeated_rows else nested

    def describe_target(self) -> str:
        if outcome := self.outcome:
            low, high = outcome.range
            return f"mean {outcome.mean:.4g}, SD {outcome.sd:.3g}, from {low:.4g} to {high:.4g}"
        counts = (f"{name} ({count:,})" for name, count in zip(self.classes, self.class_counts, strict=True))
        return f"rows by class: {format_list(counts, 12)}"

    def decode_labels(self, values: ArrayLike) -> np.ndarray:
        """Convert stored class indices to class names. Continuous `values` are returned unchanged."""
        return np.array(self.classes, object)[np.asarray(values)] if self.classes else np.asarray(values)

    def describe_target_kind(self) -> str:
        return "a continuous outcome" if self.outcome else f"{len(self.classes)} classes"

    def describe_changes(self) -> list[str]:
        """Return up to two lines that list the excluded columns and the notes on reading the table."""
        excluded = [f"{name} ({reason})" for name, reason in self.left_out.items()]
        if len(excluded) > _MAX_COLUMNS_LISTED:
            excluded[_MAX_COLUMNS_LISTED:] = ["and more in data.left_out"]
        lines = {"Left out": ", ".join(excluded), "Read": "; ".join(self.notes)}
        return [f"{heading}: {line}." for heading, line in lines.items() if line]


class DesignSummary(FrozenModel):
    """The cross-validation and permutation design of a study."""

    outer_folds: str
    inner_folds: str
    preparation: str
    preparation_of_baselines: str | None = None  # set if it differs from `preparation`
    shuffle: str  # rows, groups, within, mixed, runs, stimuli, series or sets
    shuffle_description: str
    smallest_p: float  # the minimum p-value that the design and the planned permutations allow
    one_order: bool  # label and row order are completely confounded
    sorted_by_label: bool = False  # the label follows row order, which weakens the test
    repeats: PositiveInt  # of the outer folds
    tested_repeats: PositiveInt  # the number of initial repeats that each permutation, baseline and arm runs
    errors_from: Literal["people", "folds"]  # the source of the standard errors for confidence intervals
    statistic: Literal["score", "covariance"] = "score"  # of the permutation test; with covariates, "score" is a gain
    tests_all_repeats: bool = False  # the observed statistic is the mean over all repeats
    studentised: bool = False  # whether the test statistic is studentised
    has_too_few_clusters: bool = False  # each cluster has one outcome, and no test could separate the two
    has_covariate_offset: bool = False  # the headline adds to the covariates' regression
    removes_site_means: bool = False  # the headline learns only from differences within sites
    chance: float
    likely_confounds: list[str] = Field(default_factory=list)  # non-covariate columns associated with the target
    calibrates_priors: bool = False  # the headline's mean probabilities were checked on inner folds
    covariate_terms: str = ""  # a description of the terms of the covariate-only regression
    warnings: list[str]
    caveats: list[Caveat]  # `warnings`, each split into statement and advice

    @property
    def observed_repeats(self) -> int:
        """The number of repeats over which the observed statistic of the permutation test is averaged."""
        return self.repeats if self.tests_all_repeats else self.tested_repeats


class PermutationTest(FrozenModel):
    """The counts of a permutation test. `done` is below `planned` if it stopped early."""

    planned: int
    done: int
    as_good: int  # the number of permutations that scored at least as well as the headline
    adjusted: bool  # whether p-values are adjusted for the number of arms


class Estimate(FrozenModel):
    """A point estimate with its 95% confidence interval."""

    value: float
    interval: tuple[float, float]

    def subtract_constant(self, amount: float) -> Estimate:
        return Estimate(value=self.value - amount, interval=(self.interval[0] - amount, self.interval[1] - amount))

    def format_with_interval(self, metric: MetricInfo) -> str:
        value, low, high = (metric.format_value(number, 0) for number in (self.value, *self.interval))
        return f"{value} (95% CI {low} to {high})"

    def format_as_difference(self, metric: MetricInfo, sign: str = "+") -> str:
        """Format this difference between two scores with its interval. `sign` is the value's format option."""
        interval = metric.format_difference_interval(self.interval)
        return f"{metric.format_difference(self.value, sign)} (95% CI {interval})"


class Ablation(FrozenModel):
    """The result of rerunning the headline without `features`."""

    name: str
    features: list[str]
    score: float
    loss: Estimate  # the headline's score minus `score`
    meaning: str  # a textual interpretation of `loss`


class TrainingCurve(FrozenModel):
    """The subsampled training curves of one outer fold. The held-out loss is for display and never affects training."""

    epochs: list[int]
    training_loss: list[float | None]
    training_accuracy: list[float | None] | None = None
    training_error: list[float | None] | None = None  # mean absolute error, for a continuous outcome
    held_out_loss: list[float | None]
    installs: list[int]  # the epochs at which a unit was added

    @property
    def training_score(self) -> list[float | None]:
        """The secondary metric on the training rows, by epoch."""
        return self.training_accuracy or self.training_error or []

    @classmethod
    def from_series(cls, epochs: list[int], series: list[list], installs: list[int], is_error_metric: bool) -> Self:
        """Build a curve from `series`: the training loss, the training score and the held-out loss."""
        score = {"training_error" if is_error_metric else "training_accuracy": series[1]}
        return cls(epochs=epochs, training_loss=series[0], held_out_loss=series[2], installs=installs, **score)


class BruteForceSummary(FrozenModel):
    """The inner scores of a brute-force search on all rows, by subset and by feature."""

    dropping: bool
    subsets: int
    scores: list[float | None]  # sorted from worst to best, and subsampled if there are very many
    low_tail_counts: dict[str, int]
    high_tail_counts: dict[str, int]
    mean_scores: dict[str, float | None]


class Performance(FrozenModel):
    """Scores of an arm or a baseline, pooled over the outer folds and averaged over repeats."""

    name: str
    description: str = ""
    references: list[str] = Field(default_factory=list)  # the works that `description` cites
    score: float  # the primary metric
    interval: tuple[float, float]  # the 95% CI of `score`
    # For classes.
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    auc: float | None = None
    # For a continuous outcome.
    r2: float | None = None
    mean_absolute_error: float | None = None
    error_interval: tuple[float, float] | None = None  # the 95% CI of `mean_absolute_error`
    correlation: float | None = None
    repeat_scores: list[float] = Field(default_factory=list)  # `score` is their mean
    difference_from_headline: Estimate | None = None  # `score` minus the headline's, in the repeats that both ran
    seconds: float = 0.0  # single-core time for one pass over the outer folds

    @property
    def title(self) -> str:
        return self.name

    @property
    def estimate(self) -> Estimate:
        return Estimate(value=self.score, interval=self.interval)

    @property
    def secondary_metric_value(self) -> float | None:
        """The accuracy, or the mean absolute error if the target is continuous."""
        return self.mean_absolute_error if self.accuracy is None else self.accuracy

    def average_first_repeats(self, repeat_count: int) -> float:
        """Return the score in the first `repeat_count` repeats, or `score` if the scores by repeat were not stored."""
        return fmean(self.repeat_scores[:repeat_count] or [self.score])


def get_mean_baseline_error(baselines: list[Performance]) -> float | None:
    """Return the mean absolute error of predicting the training mean, or None for classes."""
    return next((baseline.mean_absolute_error for baseline in baselines if baseline.name == MEAN_BASELINE), None)


class Arm(Performance):
    """The results of one combination of selector, model and hidden size."""

    selector: str
    model: str
    hidden: int
    short_description: str = ""  # omits what the headline's description already states
    search_score: float | None  # the inner score of the final subset, which is optimistically biased
    p_value: float | None
    null_scores: list[float]  # one per permutation
    null_as_good: list[bool] | None = None  # whether each permutation's test statistic was at least as good
    difference_from_none: Estimate | None
    gain_from_selection: Estimate | None = None  # `difference_from_none`, if `none` has the same model
    selected: list[str]  # the features chosen by the procedure refitted on all rows
    fold_subsets: list[list[str]]
    stability: float | None
    stability_shuffled: float | None
    magnitude: dict[str, float]
    loss: float | None
    confusion: list[list[int]] = Field(default_factory=list)  # true class by predicted class, summed over repeats
    precision: list[float] = Field(default_factory=list)
    recall: list[float] = Field(default_factory=list)
    f1: list[float] = Field(default_factory=list)
    between_people: Estimate | None = None  # R2 of group means, if a continuous outcome varies within groups
    within_people: Estimate | None = None  # R2 of the deviations from the group means
    fold_scores: list[float]
    group_scores: dict[str, float]  # the secondary metric of each group
    group_level_score: float | None  # after averaging each group's rows; only if each group has one label
    score_by_size: dict[int, float]  # from the outer folds; descriptive
    curves: list[TrainingCurve]
    history: dict[str, list[float | None]]  # of the genetic search on all rows
    brute_force: BruteForceSummary | None

    @property
    def title(self) -> str:
        """The display name, which includes the model and hidden unit count if those differ between arms."""
        _, *suffixes = self.name.split("-")
        parts = [format_count(int(part), "unit") if part.isdecimal() else self.model_title for part in suffixes]
        return f"{self.selector_title} ({', '.join(parts)})" if parts else self.selector_title

    @property
    def selector_title(self) -> str:
        return _SELECTOR_TITLES.get(self.selector, self.selector)

    @property
    def model_title(self) -> str:
        return _MODEL_TITLES.get(self.model, self.model)

    @property
    def is_search(self) -> bool:
        return self.search_score is not None

    def count_selections(self) -> Counter[str]:
        return count_selections(self.fold_subsets)


class FeatureStatistics(FrozenModel):
    """Per-feature statistics, computed on all rows. With more than two classes, contrasts are one-vs-rest."""

    names: list[str]
    contrasts: list[str]  # the class that a positive effect indicates, or the continuous target
    pearson: list[list[float | None]]  # (n_contrasts, n_features)
    effect_size: list[list[float | None]]  # same shape: Cohen's d, or the correlation, of the tested scores
    counted_categories: dict[str, str] = Field(default_factory=dict)  # feature -> category coded as higher
    q_values: list[float] = Field(default_factory=list)
    effect_contrasts: list[int] = Field(default_factory=list)  # the index of each feature's strongest contrast
    effects: list[float | None] = Field(default_factory=list)  # for that contrast
    lows: list[float | None] = Field(default_factory=list)  # lower bounds of the 95% CIs of `effects`
    highs: list[float | None] = Field(default_factory=list)
    is_between_people: list[bool] | None = None  # by feature; set if the test ran both between and within groups
    strongest: list[str] = Field(default_factory=list)  # the top features by evidence, without near-duplicates
    forced: list[str] = Field(default_factory=list)  # the features included in every subset
    leading: list[str]  # the headline's features, most frequently selected first
    quantiles: dict[str, list[list[float | None]]]  # for a few features: class by (5, 25, 50, 75, 95)%
    band_medians: dict[str, list[float]] = Field(default_factory=dict)  # median outcome by quantile bin, if no classes


class RowPredictions(FrozenModel):
    """Out-of-fold predictions. Classes are indices into `data.classes`, and outer lists are indexed by repeat."""

    rows: list[int]  # as numbered in the file
    ids: dict[str, list[str]]
    groups: list[int] = Field(default_factory=list)  # each row's index in an arm's `group_scores`
    labels: list[int | float]
    folds: list[list[int]]
    predicted: dict[str, list[list[int | float]]]  # by arm; some have only the first repeat
    by_baseline: dict[str, list[list[int | float]]] = Field(default_factory=dict)  # by baseline
    fold_shares: list[list[list[float]]] = Field(default_factory=list)  # by fold: the class priors of `probabilities`
    probabilities: list[list[list[float]]] = Field(default_factory=list)  # the headline's, each (n_classes, n_rows)
