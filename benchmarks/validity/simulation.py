"""Simulated studies of every design, with strong participant effects and unequal numbers of rows."""

import zlib
from typing import NamedTuple

import joblib
import numpy as np

from netsieve.common.grouping_structure import GroupingStructure
from netsieve.targets.class_target import ClassTarget
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.validation.dataset import Dataset


class Design(NamedTuple):
    label_unit: str  # participant, row, run, visit or stimulus; or mixed, which is participant or row
    participant_count: int
    row_count_range: tuple[int, int]  # minimum and maximum per participant
    moderate_effect: float  # the shift in three features that gives the permutation test about 50% power
    has_stimuli: bool = False
    participant_response_sd: float = 0.0  # SD of the participant-specific response to each class
    stimulus_response_sd: float = 0.0


DESIGNS = {
    "rows": Design("participant", 80, (1, 1), 0.55),
    "groups": Design("participant", 24, (2, 7), 1.0),
    "within": Design("row", 16, (8, 16), 0.45),
    "mixed": Design("mixed", 16, (4, 9), 0.8),
    "runs": Design("run", 16, (8, 16), 0.7),
    "stimuli": Design("stimulus", 16, (13, 16), 1.0, has_stimuli=True),
    "own-people": Design("row", 16, (20, 40), 0.7, participant_response_sd=0.7),
    "own-stimuli": Design("row", 24, (13, 16), 0.7, has_stimuli=True, stimulus_response_sd=0.7),
    "own-both": Design("stimulus", 16, (13, 16), 1.2, has_stimuli=True, participant_response_sd=0.7),
}
# Like runs, but participants drop out, and the drift depends on the visit index.
VISITS = Design("visit", 25, (2, 11), 0.9)
_RUNS_PER_CLASS = 2
_FEATURE_BLOCK_SIZE = 10


class Scenario(NamedTuple):
    design: Design
    effect: float = 0.0
    class_proportions: tuple[float, ...] = (0.5, 0.5)  # empty for a continuous outcome
    has_skewed_outcome: bool = False
    n_stimuli: int = 16
    n_features: int = 8
    n_true: int = 3  # the first features, which shift with the label
    correlation: float = 0.0  # within blocks of ten features
    has_skewed_features: bool = False
    last_class_scale: float = 1.0
    missing_rate: float = 0.0  # proportion of cells that are missing
    is_missingness_label_dependent: bool = False  # the last class has three times the missing rate of the first
    has_categories: bool = False  # a tenth of the features are binary and imbalanced, and a tenth have four levels

    def with_participant_count(self, participant_count):
        return self._replace(design=self.design._replace(participant_count=participant_count))


FOUR_CLASSES, RARE_CLASS = (0.25,) * 4, (0.9, 0.1)
_VARIANTS = {
    "rows, 20 people": Scenario(DESIGNS["rows"], 1.2).with_participant_count(20),
    "rows, 200 people": Scenario(DESIGNS["rows"], 0.35).with_participant_count(200),
    "rows, rare class": Scenario(DESIGNS["rows"], 1.0, RARE_CLASS),
    "groups, 10 people": Scenario(DESIGNS["groups"], 2.0).with_participant_count(10),
    "groups, 4 classes": Scenario(DESIGNS["groups"], 1.3, FOUR_CLASSES).with_participant_count(40),
    "within, 6 people": Scenario(DESIGNS["within"], 0.9).with_participant_count(6),
    "own-people, 6 people": Scenario(DESIGNS["own-people"], 1.3).with_participant_count(6),
    "own-people, 4 classes": Scenario(DESIGNS["own-people"], 0.8, FOUR_CLASSES),
}
_CONTINUOUS_EFFECTS = {"rows": 0.27, "groups": 0.55, "within": 0.45, "runs": 0.9, "stimuli": 0.6, "own-people": 0.55}
_VARIANTS |= {
    f"{name}, continuous": Scenario(DESIGNS[name], effect, ()) for name, effect in _CONTINUOUS_EFFECTS.items()
}
_VARIANTS["visits, continuous"] = Scenario(VISITS, 0.9, ())
SCORE_SCENARIOS = {name: Scenario(design, design.moderate_effect) for name, design in DESIGNS.items()} | _VARIANTS


def vary_scenario(scenario, table_index):
    """Cycle through class imbalance, skew, missing values and correlated features by `table_index`."""
    positive_proportion = (0.5, 0.35, 0.25)[table_index % 3]
    class_proportions = (
        (1 - positive_proportion, positive_proportion)
        if scenario.class_proportions == (0.5, 0.5)
        else scenario.class_proportions
    )
    missing_rate = 0.1 * (table_index % 5 == 0)
    # With participant-specific slopes, a feature's magnitude would truly predict a skewed outcome.
    scenario = scenario._replace(
        has_skewed_outcome=table_index % 3 == 0 and not scenario.design.participant_response_sd
    )
    return scenario._replace(
        class_proportions=class_proportions,
        has_skewed_features=table_index % 4 == 0,
        missing_rate=missing_rate,
        correlation=0.3 * (table_index % 2),
    )


def _draw_stratified_labels(count, class_proportions, rng):
    """Return `count` labels in random order, closest to `class_proportions`, with every class if `count` allows."""
    labels = np.searchsorted(np.cumsum(class_proportions), (np.arange(count) + 0.5) / count)
    if count >= len(class_proportions):
        labels = np.clip(labels, np.arange(count) - count + len(class_proportions), np.arange(count))
    return rng.permutation(labels)


def _simulate_labels(scenario, row_counts, groups, stimuli, rng):
    label_unit, class_proportions, participant_count = (
        scenario.design.label_unit,
        scenario.class_proportions,
        len(row_counts),
    )
    if label_unit == "participant":
        return _draw_stratified_labels(participant_count, class_proportions, rng)[groups]
    if label_unit == "stimulus":
        return _draw_stratified_labels(scenario.n_stimuli, class_proportions, rng)[stimuli]
    if label_unit == "run":
        n_runs = _RUNS_PER_CLASS * len(class_proportions)
        return np.concatenate(
            [
                _draw_stratified_labels(n_runs, class_proportions, rng)[np.arange(size) * n_runs // size]
                for size in row_counts
            ]
        )
    by_row = np.concatenate([_draw_stratified_labels(size, class_proportions, rng) for size in row_counts])
    if label_unit == "mixed":
        return np.where(
            groups < participant_count // 2,
            _draw_stratified_labels(participant_count // 2, class_proportions, rng)[groups % (participant_count // 2)],
            by_row,
        )
    return by_row


def _make_time_points(label_unit, row_count):
    return np.linspace(-1, 1, row_count) if label_unit == "run" else np.arange(row_count) / 2 - 1.5


def _simulate_outcomes(scenario, row_counts, groups, stimuli, rng):
    """Return roughly standard normal outcomes. Runs and visits add a shared drift and a per-participant random walk."""
    label_unit, participant_effects = scenario.design.label_unit, rng.normal(size=len(row_counts))[groups]
    if label_unit == "participant":
        return participant_effects
    if label_unit == "stimulus":
        return rng.normal(size=scenario.n_stimuli)[stimuli]
    if label_unit in ("run", "visit"):
        walks = [
            _make_time_points(label_unit, size) + rng.normal(size=size).cumsum() / np.sqrt(size) for size in row_counts
        ]
        return (participant_effects + np.concatenate(walks)) / np.sqrt(2)
    return (participant_effects + rng.normal(size=len(groups))) / np.sqrt(2)


def _simulate_noise(scenario, shape, rng):
    n_blocks = max(1, scenario.n_features // _FEATURE_BLOCK_SIZE)
    shared = rng.normal(size=(*shape, n_blocks))[..., np.arange(scenario.n_features) % n_blocks]
    return np.sqrt(scenario.correlation) * shared + np.sqrt(1 - scenario.correlation) * rng.normal(size=shared.shape)


def _compute_class_shifts(scenario):
    """Return the mean shifts, of shape (n_classes, n_true).

    With more than two classes, features alternate between a one-vs-rest shift and a linear trend over the classes.
    """
    n_classes = len(scenario.class_proportions)
    steps = np.linspace(0, 1, n_classes)
    one_vs_rest = np.eye(n_classes)[::-1]
    patterns = [
        steps if index % 2 or n_classes == 2 else one_vs_rest[index // 2 % n_classes]
        for index in range(scenario.n_true)
    ]
    return scenario.effect * np.transpose(patterns)


def _distort_features(scenario, values, feature_sd, labels, rng):
    """Apply skew, categories and missing values to `values`. Also return the mask of categorical features."""
    categorical = np.zeros(scenario.n_features, bool)
    standardised = values / feature_sd
    if scenario.has_skewed_features:
        values = np.exp(standardised)
    if scenario.has_categories:
        values[:, 6::10] = standardised[:, 6::10] > 1.3
        values[:, 7::10] = np.digitize(standardised[:, 7::10], [-1, 0, 1])
        categorical[6::10] = categorical[7::10] = True
    missing_probability = scenario.missing_rate * (
        1 + scenario.is_missingness_label_dependent * (labels / max(labels.max(), 1) - 0.5)
    )
    values[rng.random(values.shape) < missing_probability[:, None]] = np.nan
    return values, categorical


def _simulate_continuous_dataset(scenario, row_counts, groups, stimuli, rng):
    design, has_groups = scenario.design, scenario.design.row_count_range[1] > 1
    outcomes = _simulate_outcomes(scenario, row_counts, groups, stimuli, rng)
    values = (
        _simulate_noise(scenario, [len(groups)], rng)
        + has_groups * _simulate_noise(scenario, [design.participant_count], rng)[groups]
    )
    values += (
        design.participant_response_sd
        * _simulate_noise(scenario, [design.participant_count], rng)[groups]
        * outcomes[:, None]
    )
    if design.has_stimuli:
        values += 0.7 * _simulate_noise(scenario, [scenario.n_stimuli], rng)[stimuli]
    if design.label_unit in ("run", "visit"):
        values[:, 1::2] += (
            1.5 * np.concatenate([_make_time_points(design.label_unit, size) for size in row_counts])[:, None]
        )
        values += np.concatenate(
            [_simulate_noise(scenario, [size], rng).cumsum(axis=0) / np.sqrt(size) for size in row_counts]
        )
    values[:, : scenario.n_true] += scenario.effect * outcomes[:, None]
    values, categorical = _distort_features(scenario, values, np.sqrt(1 + has_groups), (outcomes > 0) * 1, rng)
    target = ContinuousTarget(np.exp(0.7 * outcomes) if scenario.has_skewed_outcome else outcomes)
    return Dataset.from_values(
        values, target, GroupingStructure(groups, stimuli, has_subject_ids=has_groups), categorical
    )


def simulate_dataset(scenario, rng):
    design, n_classes = scenario.design, len(scenario.class_proportions)
    row_counts = rng.integers(design.row_count_range[0], design.row_count_range[1] + 1, design.participant_count)
    groups = np.repeat(np.arange(design.participant_count), row_counts)
    has_groups = design.row_count_range[1] > 1
    stimuli = None
    if design.has_stimuli:
        stimuli = np.concatenate([rng.permutation(scenario.n_stimuli)[:size] for size in row_counts])
    if not n_classes:
        return _simulate_continuous_dataset(scenario, row_counts, groups, stimuli, rng)
    labels = _simulate_labels(scenario, row_counts, groups, stimuli, rng)

    values = _simulate_noise(scenario, [len(groups)], rng)
    if has_groups:
        values += _simulate_noise(scenario, [design.participant_count], rng)[groups]
        values += (
            design.participant_response_sd
            * _simulate_noise(scenario, [design.participant_count, n_classes], rng)[groups, labels]
        )
    if design.has_stimuli:
        values += 0.7 * _simulate_noise(scenario, [scenario.n_stimuli], rng)[stimuli]
        values += (
            design.stimulus_response_sd
            * _simulate_noise(scenario, [scenario.n_stimuli, n_classes], rng)[stimuli, labels]
        )
    if design.label_unit == "run":  # all participants share one drift
        values[:, 1::2] += np.concatenate([np.linspace(-1.5, 1.5, size) for size in row_counts])[:, None]
    values[labels == n_classes - 1] *= scenario.last_class_scale
    values[:, : scenario.n_true] += _compute_class_shifts(scenario)[labels]

    feature_sd = np.sqrt(1 + has_groups)
    values, categorical = _distort_features(scenario, values, feature_sd, labels, rng)
    grouping = GroupingStructure(groups, stimuli, has_subject_ids=has_groups)
    return Dataset.from_values(values, ClassTarget.from_codes(labels, n_classes), grouping, categorical)


def make_rng(*identity):
    """Return a generator seeded by `repr(identity)`, so renaming a design changes its tables."""
    return np.random.default_rng(zlib.crc32(repr(identity).encode()))


def average_over_tables(function, table_count, *arguments):
    """Return the mean of `function(*arguments, table_index)` over `table_count` tables, ignoring NaN."""
    calls = (joblib.delayed(function)(*arguments, table_index) for table_index in range(table_count))
    return np.ma.masked_invalid(np.array(joblib.Parallel(-1)(calls), float)).mean(axis=0).filled(np.nan)
