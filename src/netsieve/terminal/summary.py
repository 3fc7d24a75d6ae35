"""Terminal summaries of a study or an evaluation, starting with the verdict."""

from rich.console import Console

from ..common.text_formatting import format_count, format_list
from ..presentation.case_tables import build_case_metric_table, build_subgroup_table
from ..presentation.display_table import DisplayTable
from ..presentation.site_tables import build_site_table
from ..presentation.study_tables import build_ablation_table, build_finding_table, build_score_table
from ..results import EvaluationResults, StudyResults
from .console_output import print_table, print_text

_MAX_FINDINGS_PRINTED = 12
_MAX_INPUTS_PRINTED = 16


def _print_table(console: Console, table: DisplayTable | None, max_rows: int | None = None) -> None:
    if table is None:
        return
    rows = table.rows[:max_rows]
    print_text(console, table.title, "bold")
    print_table(console, table.headers, rows, text_columns=(0, *table.text_columns))
    if hidden_count := len(table.frame) - len(rows):
        print_text(console, f"The report has {format_count(hidden_count, 'more row')}.")
    elif table.note:
        print_text(console, table.note)
    print_text(console)


def _print_cases(console: Console, results: StudyResults | EvaluationResults) -> None:
    _print_table(console, build_case_metric_table(results))
    if results.secondary_score_reason:
        print_text(console, f"{results.secondary_score_reason}\n")
    _print_table(console, build_subgroup_table(results))


def _print_inputs(console: Console, results: StudyResults) -> None:
    headline, forced = results.headline, results.features.forced
    if not headline.is_search:
        return
    ranked = sorted(headline.selected, key=lambda name: -headline.magnitude.get(name, 0))
    names = format_list((f"{name} (forced)" if name in forced else name for name in ranked), _MAX_INPUTS_PRINTED)
    model = "The saved model" if results.has_model else "On all rows, the headline"
    covariates = "the covariates and " if results.data.covariates else ""
    print_text(console, f"{model} reads {covariates}{format_count(len(ranked), 'feature')}: {names}.")
    print_text(console, "A model also reads noise, so its inputs are not findings.\n")


def show_results(console: Console, results: StudyResults) -> None:
    print_text(console, f"{results.answer}. {results.verdict}\n", "bold")
    if results.feature_test:
        print_text(console, f"{results.feature_test.summary}\n", "bold")
    _print_table(console, build_finding_table(results), _MAX_FINDINGS_PRINTED)
    _print_table(console, build_site_table(results))
    _print_table(console, build_score_table(results))
    _print_cases(console, results)
    _print_table(console, build_ablation_table(results))
    for remark in results.remarks:
        print_text(console, remark)
    _print_inputs(console, results)
    if results.networks_trained:
        networks = format_count(results.networks_trained, "network")
        print_text(console, f"Trained {networks} for {results.epochs_trained:,} epochs in all.", "dim")


def show_evaluation(console: Console, evaluation: EvaluationResults) -> None:
    print_text(console, f"{evaluation.answer}. {evaluation.verdict}\n", "bold")
    _print_cases(console, evaluation)
    for remark in *evaluation.remarks, *evaluation.assumptions:
        print_text(console, remark)
