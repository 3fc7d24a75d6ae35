"""The `evaluate` workflow: read a cohort, score a saved model on it, and write the output directory."""

import hashlib
import os
from pathlib import Path
from typing import Any

from ..common.atomic_files import has_content, raise_on_input_overwrite
from ..common.errors import StudyError, emit_warning
from ..common.output_directory import Owner, lock_output_directory
from ..common.parameter_validation import validate_keywords
from ..experiment.external_validation import evaluator
from ..experiment.external_validation.cohort_loading import EvaluationOptions
from ..report.page import EVALUATION_FILES, build_evaluation_files
from ..results import StudyResults
from ..running.journal import JOURNAL_NAME
from ..saved.model import Model
from ..saved.prevalence_option import PrevalenceOption
from ..saved.training_record import load_training_record
from ..tables.core.column_lookup import ColumnNames, to_string_tuple
from ..tables.core.read_options import READ_OPTION_NAMES, ReadOptions
from ..tables.readers.dispatch import TableSource, resolve_paths
from .notebook_display import Evaluation
from .prediction_workflow import load_model

_ALL_FILES = (Evaluation.file_name, "predictions.csv", "people.csv", "shifts.csv", *EVALUATION_FILES)


def evaluate(
    model: Model | str | os.PathLike,
    table: TableSource,
    *,
    group: str | None,
    target: str | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Evaluation:
    """Score a saved model on another labelled cohort, as `netsieve evaluate` does.

    Parameters
    ----------
    model : Model or path
        The result of `load_model`, or a path to pass to it.
    table : DataFrame, path or list of paths
        The labelled cohort.
    group : str or None
        The column that identifies the participant. None declares that each participant has one row.
    target : str, optional
        The column with the labels, if its name differs from that in the study.
    out : path, optional
        The output directory for the report and the predictions. None writes nothing.
    overwrite, **options
        The command's options, with underscores: by="site", positive="ill", prevalence=0.04, allow="hr", ...

    Returns
    -------
    Evaluation
        With `score`, `interval`, `people`, `subgroups` and `shifts`.
    """
    result = score_cohort(model, table, group=group, target=target, **options)
    for warning in result.warnings:
        emit_warning(warning)
    if out is not None:
        write_evaluation(result, Path(out), overwrite)
    return result


def score_cohort(
    model: Model | str | os.PathLike,
    source: TableSource,
    *,
    group: str | None,
    target: str | None = None,
    group_pattern: str | None = None,
    nested_in: str | None = None,
    by: ColumnNames = None,
    positive: object = None,
    prevalence: PrevalenceOption = None,
    allow: ColumnNames = None,
    missing: ColumnNames = None,
    **read_options: Any,
) -> Evaluation:
    """Return the result of `evaluate` for the cohort in `source`, without emitting warnings or writing files."""
    validate_keywords(read_options, READ_OPTION_NAMES)
    model = model if isinstance(model, Model) else load_model(model)
    if group_pattern and group is None:
        raise StudyError("--group-pattern needs --group.")
    table = model.read_source(
        source,
        ReadOptions.from_options(
            read_options | {"allow": allow, "missing": missing},
            target or model.target,
            group,
            nested_in or model.nested_in,
        ),
    )
    options = EvaluationOptions(
        group=None if group is None else str(group),
        target=None if target is None else str(target),
        group_pattern=group_pattern,
        nested_in=None if nested_in is None else str(nested_in),
        by=to_string_tuple(by),
        positive=None if positive is None else str(positive),
        prevalence=prevalence,
        allow=to_string_tuple(allow),
        missing=to_string_tuple(missing),
        where=to_string_tuple(read_options.get("where")),
        training_record=load_training_record(model),
    )
    return evaluator.evaluate_cohort(model, table, options, [str(path) for path in resolve_paths(source)], Evaluation)


def get_default_directory(result: Evaluation) -> Path:
    """Return a directory name that includes a hash of the predictions, and so differs by model and cohort."""
    digest = hashlib.sha256(result.rows.model_dump_json().encode()).hexdigest()
    return Path(f"netsieve-evaluation-{Path(result.files[0]).stem[:60]}-{digest[:8]}")


def _compute_owner(result: Evaluation) -> Owner:
    """Identify the model and the cohort. Options such as `by` change neither."""
    columns = result.rows.predictions
    identity = repr((result.study_score, columns["label"], columns["prediction"]))
    return Owner(hashlib.sha256(identity.encode()).hexdigest(), "an evaluation of this model on this cohort")


def write_evaluation(result: Evaluation, path: Path, overwrite: bool) -> None:
    """Write the files of `result` to the directory `path`. Raise StudyError if it holds a study."""
    raise_on_input_overwrite([path / name for name in _ALL_FILES], list(map(Path, result.files)))
    if has_content(path / StudyResults.file_name) or has_content(path / JOURNAL_NAME):
        raise StudyError(f"{path} holds a study, whose report and predictions would be replaced. Choose another --out.")
    redacted = result.redact_identifiers()
    contents: dict[str, str | bytes] = {Evaluation.file_name: redacted.model_dump_json(indent=1)}
    contents |= result.render_csv_files() | build_evaluation_files(redacted)
    with lock_output_directory(path, overwrite, contents) as output:
        if overwrite and has_content(path / Evaluation.file_name) and not output.is_recorded(Evaluation.file_name):
            output.adopt_files(_ALL_FILES)  # an evaluation without a manifest
        output.write_outputs(contents, _compute_owner(result), _ALL_FILES)
