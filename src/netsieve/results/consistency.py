"""Consistency checks on the lengths and names in results.json, which the tables and figures rely on."""

from collections.abc import Iterator
from typing import Any

from .components import Arm, FeatureStatistics, RowPredictions
lazy from .study_results import StudyResults


def _has_shape(values: Any, *shape: int) -> bool:
    return len(values) == shape[0] and (len(shape) == 1 or all(_has_shape(item, *shape[1:]) for item in values))


def _check_arm(arm: Arm, n_classes: int, names: set[str], secondary_metric: str) -> Iterator[tuple[str, bool]]:
    yield "confusion", _has_shape(arm.confusion, n_classes, n_classes) and all(sum(row) > 0 for row in arm.confusion)
    yield "precision, recall or f1", _has_shape([arm.precision, arm.recall, arm.f1], 3, n_classes)
    subsets = arm.fold_subsets
    yield "fold_subsets", bool(subsets) and all(subset and names.issuperset(subset) for subset in subsets)
    yield "null_as_good", arm.null_as_good is None or len(arm.null_as_good) == len(arm.null_scores)
    yield "selected", names.issuperset(arm.selected)
    for curve in arm.curves:
        series = [curve.training_loss, curve.training_score, curve.held_out_loss]
        yield "curves", _has_shape(series, 3, len(curve.epochs)) and set(curve.installs) <= set(curve.epochs)
    if arm.history:
        keys = "best_fitness", "mean_fitness", f"mean_{secondary_metric}", "mean_loss"
        series = [arm.history.get(key, []) for key in keys]
        yield "history", bool(series[0]) and _has_shape(series, 4, len(series[0]))
    if arm.brute_force:
        yield "brute_force", arm.brute_force.low_tail_counts.keys() == arm.brute_force.high_tail_counts.keys()


def _check_findings(results: StudyResults, names: set[str]) -> Iterator[tuple[str, bool]]:
    features = results.features
    referenced = [name for finding in results.findings for name in (finding.feature, finding.family)]
    yield "findings", names.issuperset(referenced) and (results.feature_test is not None or not referenced)
    if results.feature_test:
        by_feature = [features.q_values, features.effects, features.lows, features.highs, features.effect_contrasts]
        has_valid_contrasts = set(features.effect_contrasts) <= set(range(len(features.contrasts)))
        yield "features", _has_shape(by_feature, 5, len(names)) and has_valid_contrasts
        yield "features.strongest", bool(features.strongest) and names.issuperset(features.strongest)


def _check_scores(results: StudyResults) -> Iterator[tuple[str, bool]]:
    minimum, maximum = results.metric.bounds
    for performance in *results.arms, *results.baselines:
        low, high = performance.interval
        matches_metric = performance.score == getattr(performance, results.metric.name)
        has_secondary = performance.secondary_metric_value is not None
        is_in_bounds = minimum <= performance.score <= maximum and minimum <= low <= high <= maximum
        yield f"the score of {performance.name}", matches_metric and has_secondary and is_in_bounds


def _check_features(features: FeatureStatistics, n_classes: int, names: set[str]) -> Iterator[tuple[str, bool]]:
    yield "features.names", len(names) == len(features.names)
    statistics = [features.pearson, features.effect_size]
    n_contrasts = len(features.contrasts)
    yield "features.contrasts", n_contrasts > 0 and _has_shape(statistics, 2, n_contrasts, len(names))
    yield "features.leading", bool(features.leading) and names.issuperset(features.leading)
    for name, quantiles in features.quantiles.items():
        yield "features.quantiles", _has_shape(quantiles, n_classes or len(features.band_medians.get(name, ())), 5)


def _check_predictions(stored: RowPredictions, n_classes: int, n_rows: int) -> Iterator[tuple[str, bool]]:
    n_repeats = len(stored.folds)
    by_row = [stored.rows, stored.labels, *stored.ids.values(), *stored.folds]
    yield "predictions", n_repeats > 0 and _has_shape(by_row, len(by_row), n_rows)
    n_with_probabilities = n_repeats if n_classes else 0
    yield "predictions.probabilities", _has_shape(stored.probabilities, n_with_probabilities, n_classes, n_rows)
    if stored.fold_shares:
        by_repeat = zip(stored.fold_shares, stored.folds, strict=False)
        match_folds = all(_has_shape(priors, max(folds), n_classes) for priors, folds in by_repeat)
        yield "predictions.fold_shares", len(stored.fold_shares) == n_repeats and match_folds
    for predicted in [stored.labels] * n_repeats, *stored.predicted.values(), *stored.by_baseline.values():
        has_valid_classes = not n_classes or all(set(values) <= set(range(n_classes)) for values in predicted)
        has_valid_shape = len(predicted) in (1, n_repeats) and _has_shape(predicted, len(predicted), n_rows)
        yield "predictions", has_valid_classes and has_valid_shape


def iter_consistency_checks(results: StudyResults) -> Iterator[tuple[str, bool]]:
    """Yield `(part_name, is_valid)` pairs. Stop at the first failure: later checks assume that earlier ones passed."""
    data = results.data
    n_classes = len(data.classes)
    names = set(results.features.names)
    has_valid_target = n_classes > 1 if results.task == "classes" else not n_classes and data.outcome is not None
    yield "data.classes", has_valid_target and len(set(data.classes)) == n_classes == len(data.class_counts)
    yield "arms", bool(results.arms) and [arm.name for arm in results.arms] == list(results.predictions.predicted)
    for index, arm in enumerate(results.arms):
        for part, is_valid in _check_arm(arm, n_classes, names, results.secondary_metric.name):
            yield f"arms.{index}.{part}", is_valid
    yield from _check_scores(results)
    yield "settings", "seed" in results.settings
    yield "versions", "netsieve" in results.versions
    yield from _check_features(results.features, n_classes, names)
    yield from _check_findings(results, names)
    yield "class_shares", len(results.class_shares) in (0, n_classes)
    group_count = len(results.headline.group_scores)
    yield "group_scores", all(len(arm.group_scores) == group_count for arm in results.arms)
    groups = results.predictions.groups
    yield "predictions.groups", not groups or (len(groups) == data.rows and set(groups) == set(range(group_count)))
    yield from _check_predictions(results.predictions, n_classes, data.rows)
