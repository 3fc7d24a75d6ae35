"""A study's tables of models and features."""

import pandas as pd

from ..results import Ablation, Arm, Estimate, Finding, MetricInfo, Performance, StudyResults
from .display_table import DisplayTable, build_table, format_optional, format_score_cells


def _format_difference(difference: Estimate, metric: MetricInfo) -> str:
    interval = metric.format_difference_interval(difference.interval)
    return f"{metric.format_number(difference.value, sign='+')} ({interval})"


def build_score_table(results: StudyResults) -> DisplayTable | None:
    metric, performances = results.metric, [*results.arms, *results.baselines]

    def has_fewer_repeats(performance: Performance) -> bool:
        return 0 < len(performance.repeat_scores) < len(results.headline.repeat_scores)

    def format_row(model: Performance) -> list[str]:
        arm = model if isinstance(model, Arm) else None
        suffix = " (the headline)" if model is results.headline else " *" if has_fewer_repeats(model) else ""
        return [
            model.title + suffix,
            *format_score_cells(model.estimate, metric),
            format_optional(arm.p_value if arm else None, ".2g"),
            _format_difference(model.difference_from_headline, metric) if model.difference_from_headline else "",
            results.secondary_metric.format_value(model.secondary_metric_value),
            format_optional(getattr(model, results.spec.association_metric), "z.2f"),
            metric.format_value(arm.search_score if arm else None),
        ]

    headers = ["Model", metric.title, "95% CI", "p", "Against the headline", results.secondary_metric.title]
    association_title, association_note = results.spec.describe_association(len(results.features.contrasts))
    headers += [association_title, "Search score (optimistic)"]
    notes = [association_note]
    if any(map(has_fewer_repeats, performances)):
        first_score = metric.format_value(results.headline.average_first_repeats(1))
        notes.append(f"* ran only the first repeat, and is compared with the headline's {first_score} in that repeat.")
    frame = results.scores_table().rename_axis("model").reset_index()
    rows, note = list(map(format_row, performances)), " ".join(notes).strip()
    return build_table("Scores on unseen data", headers, rows, frame, max_rows=len(rows), note=note)


def _format_finding(finding: Finding) -> list[str]:
    low, high = finding.interval
    numbers = f"{finding.effect:+.2f}", f"{low:+.2f} to {high:+.2f}", f"{finding.q_value:.2g}"
    return [finding.feature, finding.direction, *numbers, finding.near_duplicate_of]


def _format_ablation(ablation: Ablation, metric: MetricInfo) -> list[str]:
    loss = metric.format_difference(ablation.loss.value), metric.format_difference_interval(ablation.loss.interval)
    return [ablation.name, ablation.meaning, f"{len(ablation.features):,}", metric.format_value(ablation.score), *loss]


def build_finding_table(results: StudyResults) -> DisplayTable | None:
    rows, pairs = list(map(_format_finding, results.findings)), results.pair_findings
    pair_rows = [[pair.name, pair.direction, "", "", f"{pair.q_value:.2g}", ""] for pair in pairs]
    frame = results.findings_table()
    if pair_rows:
        pair_records = [{"feature": pair.name, "direction": pair.direction, "q_value": pair.q_value} for pair in pairs]
        frame = pd.DataFrame([*frame.to_dict("records"), *pair_records], columns=frame.columns)
    headers = ["Finding", "Direction", f"Effect ({results.effect_symbol})", "95% CI", "q", "Near-copy of"]
    return build_table("Findings, strongest first", headers, rows + pair_rows, frame, text_columns=(1, 5))


def build_ablation_table(results: StudyResults) -> DisplayTable | None:
    metric, ablations = results.metric, results.ablation
    rows = [_format_ablation(ablation, metric) for ablation in ablations]
    records = [
        (ablation.name, len(ablation.features), ablation.score, ablation.loss.value, *ablation.loss.interval)
        for ablation in ablations
    ]
    frame = pd.DataFrame(records, columns=["without", "features", "score", "loss", "low", "high"])
    headers = ["Without", "Conclusion", "Features", metric.title, "Loss", "95% CI"]
    return build_table("What is lost without each set", headers, rows, frame, text_columns=(1,))


def build_input_table(results: StudyResults) -> DisplayTable | None:
    headline, forced = results.headline, results.features.forced
    counts, n_folds = headline.count_selections(), len(headline.fold_subsets)
    names = sorted(headline.selected, key=lambda name: (-headline.magnitude.get(name, 0), -counts[name]))
    records = [(name, headline.magnitude.get(name), counts[name], n_folds) for name in names]
    rows = []
    for name, weight, count, _ in records:
        frequency = f"{count} of {n_folds}" if headline.is_search else ""
        rows.append([name + (" (forced)" if name in forced else ""), format_optional(weight, ".1%"), frequency])
    frame = pd.DataFrame(records, columns=["feature", "magnitude", "times_chosen", "folds"])
    weight_header = "Proportion of the weight" + (" (the covariates have the rest)" if results.data.covariates else "")
    headers = ["Feature", weight_header, "Folds that chose it"]
    return build_table("What the final model reads", headers, rows, frame, max_rows=20)
