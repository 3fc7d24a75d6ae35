"""Tables specific to the evaluation of a saved model on another cohort."""

import pandas as pd

from ..results import EvaluationResults
from .display_table import DisplayTable, build_table, format_difference_cells, format_optional, format_score_cells


def build_shift_table(evaluation: EvaluationResults) -> DisplayTable | None:
    rows = []
    for shift in evaluation.shifts:
        numbers = format_optional(shift.shift, "+z.2f"), format_optional(shift.spread_ratio, ".2f")
        rows.append([shift.feature, shift.description, *numbers])
    title = "The model's columns, most shifted first"
    headers = ["Column", "In this cohort", "Standardised shift", "Scale ratio"]
    return build_table(title, headers, rows, evaluation.shifts_table(), text_columns=(1,), max_rows=20)


def build_cohort_score_table(evaluation: EvaluationResults) -> DisplayTable | None:
    scores = {"This cohort": evaluation.rows.score, "The model's own study": evaluation.study_score}
    if comparison := evaluation.comparison:
        scores["The covariates alone, in this cohort"] = comparison.covariates_alone
    metric = evaluation.metric
    estimates = {name: estimate for name, estimate in scores.items() if estimate}
    rows = [[name, *format_score_cells(estimate, metric)] for name, estimate in estimates.items()]
    if gain := evaluation.gain_over_covariates:
        name = f"Gain over {evaluation.advantage.reference_name}" if evaluation.advantage else "Gain"
        estimates[name] = gain
        rows.append([name, *format_difference_cells(gain, metric)])
    records = [(name, estimate.value, *estimate.interval) for name, estimate in estimates.items()]
    frame = pd.DataFrame(records, columns=["cohort", "score", "low", "high"])
    return build_table("The score, counting rows", ["Cohort", metric.title, "95% CI"], rows, frame)
