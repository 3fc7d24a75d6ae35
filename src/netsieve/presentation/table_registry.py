"""The tables of a study or an evaluation, keyed by download name."""

from ..results import EvaluationResults, StudyResults
from .case_tables import build_case_metric_table, build_group_table, build_subgroup_table
from .class_tables import build_class_table, build_confusion_table
from .display_table import DisplayTable
from .evaluation_tables import build_cohort_score_table, build_shift_table
from .key_numbers import build_key_number_table
from .site_tables import build_site_table
from .study_tables import build_ablation_table, build_finding_table, build_input_table, build_score_table

_TASK_SPECIFIC_BUILDERS = {"classes": build_class_table, "confusion": build_confusion_table}


def build_tables(results: StudyResults | EvaluationResults) -> dict[str, DisplayTable]:
    """Return the tables that have any rows."""
    tables = {"people": build_case_metric_table(results), "subgroups": build_subgroup_table(results)}
    if isinstance(results, EvaluationResults):
        tables |= {"score": build_cohort_score_table(results), "shifts": build_shift_table(results)}
    else:
        tables |= {
            "main": build_key_number_table(results),
            "sites": build_site_table(results),
            "scores": build_score_table(results),
            "findings": build_finding_table(results),
            "participants": build_group_table(results),
            "ablation": build_ablation_table(results),
            "inputs": build_input_table(results),
        }
        tables |= {name: _TASK_SPECIFIC_BUILDERS[name](results) for name in results.spec.table_names}
    return {name: table for name, table in tables.items() if table}
