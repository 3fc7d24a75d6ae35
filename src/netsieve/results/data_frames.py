"""Conversion of study results to DataFrames, which the CSV files are written from."""

from typing import Any

import numpy as np
import pandas as pd

from ..common.csv_export import insert_id_columns
from ..targets.prevalence import Prevalence
from .components import Performance
lazy from .study_results import StudyResults

_DIFFERENCE_COLUMNS = ("difference_from_headline", "difference_low", "difference_high")


def _get_score_cells(performance: Performance) -> dict[str, Any]:
    cells = dict(performance) | {"low": performance.interval[0], "high": performance.interval[1]}
    if difference := performance.difference_from_headline:
        cells |= zip(_DIFFERENCE_COLUMNS, (difference.value, *difference.interval), strict=True)
    return cells


def build_scores_frame(results: StudyResults) -> pd.DataFrame:
    columns = [results.metric.name, "low", "high", results.secondary_metric.name, results.spec.association_metric]
    columns += ["search_score", "p_value", "stability", *_DIFFERENCE_COLUMNS]
    rows = {performance.name: _get_score_cells(performance) for performance in [*results.arms, *results.baselines]}
    return pd.DataFrame([[row.get(name) for name in columns] for row in rows.values()], list(rows), columns, float)


def _build_evidence_columns(results: StudyResults, names: pd.Index) -> dict[str, Any]:
    features = results.features
    effects, lows, highs = np.array([features.effects, features.lows, features.highs], float)
    families = {finding.feature: finding.family for finding in results.findings}
    paired = {name for pair in results.pair_findings for name in pair.features}
    columns = {
        "finding": names.isin(families),
        "q_value": features.q_values,
        "effect": effects,
        "effect_low": lows,
        "effect_high": highs,
        "effect_class": np.array(features.contrasts)[features.effect_contrasts],
        "family": pd.Series(families, dtype=object).reindex(names),
        "in_pair_finding": names.isin(paired),
    }
    if not results.spec.is_nominal:
        del columns["effect_class"]
    if features.is_between_people:
        units = "people" if results.data.compared_noun == results.group_noun else "clusters"
        columns["compared"] = np.where(features.is_between_people, f"between {units}", f"within {units}")
    return columns


def _build_selection_columns(results: StudyResults, names: pd.Index) -> dict[str, Any]:
    columns = {}
    for arm in results.arms:
        if arm is results.headline or arm.is_search:
            suffix = "" if arm is results.headline else f"_{arm.name}"
            counts = pd.Series(arm.count_selections())
            columns[f"selected{suffix}"] = names.isin(arm.selected)
            columns[f"frequency{suffix}"] = counts.reindex(names, fill_value=0) / len(arm.fold_subsets)
            if arm.magnitude:
                columns[f"magnitude{suffix}"] = pd.Series(arm.magnitude).reindex(names)
    if results.features.forced:
        columns["forced"] = names.isin(results.features.forced)
    return columns


def build_features_frame(results: StudyResults) -> pd.DataFrame:
    features = results.features
    names = pd.Index(features.names, name="feature")
    columns = _build_evidence_columns(results, names) if results.feature_test else {}
    columns |= _build_selection_columns(results, names)
    for statistic in "pearson", "effect_size":
        for contrast, values in zip(features.contrasts, getattr(features, statistic), strict=True):
            suffix = f"_{contrast}" if len(features.contrasts) > 1 else ""
            columns[statistic + suffix] = pd.Series(values, names, float)
    if features.counted_categories:
        columns["counted_category"] = pd.Series(features.counted_categories).reindex(names)
    return pd.DataFrame(columns, names).reset_index()


def build_findings_frame(results: StudyResults) -> pd.DataFrame:
    rows = [
        (finding.feature, finding.direction, finding.effect, *finding.interval, finding.q_value, finding.family)
        for finding in results.findings
    ]
    return pd.DataFrame(rows, columns=["feature", "direction", "effect", "low", "high", "q_value", "family"])


def build_predictions_frame(results: StudyResults) -> pd.DataFrame:
    stored, n_repeats = results.predictions, results.design.tested_repeats
    classes, decode = results.data.classes, results.data.decode_labels
    headline, *_ = stored.predicted
    others = {name: values for name, values in (stored.predicted | stored.by_baseline).items() if name != headline}
    frames = []
    for repeat, folds in enumerate(stored.folds[:n_repeats]):
        columns: dict[str, Any] = {"row": stored.rows, "label": decode(stored.labels)}
        columns |= {"repeat": repeat + 1} if n_repeats > 1 else {}
        columns |= {"fold": folds, "prediction": decode(stored.predicted[headline][repeat])}
        columns |= {f"probability_{name}": stored.probabilities[repeat][index] for index, name in enumerate(classes)}
        if stored.fold_shares:
            prevalence = Prevalence(np.array(stored.fold_shares[repeat])[np.subtract(folds, 1)], is_balanced=True)
            balanced = prevalence.convert_to_uniform_priors(np.transpose(stored.probabilities[repeat]))
            columns |= {f"balanced_{name}": balanced[:, index] for index, name in enumerate(classes)}
        if len(stored.folds) > n_repeats:
            errors = np.subtract(stored.predicted[headline], stored.labels)
            name = "share_correct" if results.spec.is_nominal else "mean_squared_error"
            columns[name] = (errors == 0 if results.spec.is_nominal else errors**2).mean(axis=0)
        columns |= {f"prediction_{name}": decode(values[repeat]) for name, values in others.items()}
        frames.append(insert_id_columns(stored.ids, pd.DataFrame(columns)))
    return pd.concat(frames, ignore_index=True)
