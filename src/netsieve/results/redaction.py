"""Removes names, contact details and directory paths from the results that are stored as JSON and as a report.

Those files are often shared. The CSV files, which stay with the user, keep every ID unchanged.
"""

from pathlib import PureWindowsPath
from typing import Any

from ..common.shell_quoting import quote_argument
from ..tables.core.column_name_patterns import NameCategory, classify_name
from ..tables.core.id_privacy import are_shareable_ids, redact_condition
from .assessment import Assessment
lazy from .evaluation_results import EvaluationResults
lazy from .study_results import StudyResults

_ID_CATEGORIES = (NameCategory.SUBJECT, NameCategory.ID, NameCategory.SERIAL, NameCategory.COUNTER)


def _get_file_name(path: str) -> str:
    return PureWindowsPath(path).name  # splits on both separators, whichever OS stored the path


def _replace_argument(command: str, old: str, new: str) -> str:
    for quote in repr, quote_argument:
        command = command.replace(quote(old), quote(new))
    return command


def _strip_directories(command: str, paths: list[str]) -> str:
    for path in paths:
        command = _replace_argument(command, path, _get_file_name(path))
        command = command.replace(path, _get_file_name(path))  # in case another OS's shell quoted it
    return command


def _redact_conditions(command: str, conditions: list[str]) -> str:
    for condition in conditions:
        command = _replace_argument(command, condition, redact_condition(condition))
    return command


def _make_pseudonyms(count: int) -> list[str]:
    return [f"#{number}" for number in range(1, count + 1)]


def _filter_id_columns(ids: dict[str, list[Any]], role_columns: list[str | None]) -> dict[str, list[Any]]:
    """Return the columns of `ids` that hold anonymous codes and are in `role_columns` or have an ID-like name."""
    return {
        name: values
        for name, values in ids.items()
        if (name in role_columns or classify_name(name) in _ID_CATEGORIES) and are_shareable_ids(name, values)
    }


def _redact_assessment(assessment: Assessment, group_column: str | None) -> Assessment:
    columns = assessment.predictions
    id_names = list(columns)[: list(columns).index("label")]
    # `insert_id_columns` adds a suffix to a name that collides with an output column.
    ids = _filter_id_columns({name: columns[name] for name in id_names}, [group_column, f"{group_column}_input"])
    if group_column and assessment.unit == "people" and not ids:
        ids = dict.fromkeys(id_names, _make_pseudonyms(assessment.count))
    predictions = ids | {name: values for name, values in columns.items() if name not in id_names}
    return assessment.model_copy(update={"predictions": predictions})


def redact_results[ResultsType: StudyResults](results: ResultsType) -> ResultsType:
    """Return a copy of `results` without identifying IDs or directory paths."""
    data, arms = results.data, results.arms
    group_names = list(results.headline.group_scores)
    if data.group and not are_shareable_ids(data.group, group_names):
        pseudonyms = _make_pseudonyms(len(group_names))
        updates = ({"group_scores": dict(zip(pseudonyms, arm.group_scores.values(), strict=True))} for arm in arms)
        arms = [arm.model_copy(update=update) for arm, update in zip(arms, updates, strict=True)]
    nested_in, validation = data.nesting.column if data.nesting else None, results.site_validation
    if nested_in and validation and not are_shareable_ids(nested_in, [site.value for site in validation.sites]):
        pairs = zip(validation.sites, _make_pseudonyms(len(validation.sites)), strict=True)
        sites = [site.model_copy(update={"value": pseudonym}) for site, pseudonym in pairs]
        validation = validation.model_copy(update={"sites": sites})
    ids = _filter_id_columns(results.predictions.ids, [data.group, data.stimulus, nested_in])
    conditions = results.settings.get("where", [])
    changes = {
        "arms": arms,
        "site_validation": validation,
        "people": results.people and _redact_assessment(results.people, data.group),
        "predictions": results.predictions.model_copy(update={"ids": ids}),
        "data": data.model_copy(update={"files": list(map(_get_file_name, data.files))}),
        "command": _redact_conditions(_strip_directories(results.command, data.files), conditions),
        "settings": results.settings | ({"where": list(map(redact_condition, conditions))} if conditions else {}),
    }
    return results.model_copy(update=changes)


def redact_evaluation[EvaluationType: EvaluationResults](evaluation: EvaluationType) -> EvaluationType:
    """Return a copy of `evaluation` without identifying IDs or directory paths."""
    changes = {
        "rows": _redact_assessment(evaluation.rows, evaluation.group),
        "people": evaluation.people and _redact_assessment(evaluation.people, evaluation.group),
        "files": list(map(_get_file_name, evaluation.files)),
    }
    return evaluation.model_copy(update=changes)
