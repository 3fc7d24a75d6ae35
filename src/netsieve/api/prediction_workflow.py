"""Loading a saved model, and predicting from files."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..common.atomic_files import raise_on_input_overwrite
from ..common.errors import StudyError
from ..common.output_directory import Owner, lock_output_directory
from ..results import StudyResults
from ..saved.model import Model
from ..tables.core.column_lookup import expand_to_names
from ..tables.core.read_options import ReadOptions
from ..tables.reshaping.row_conditions import filter_rows
from ..terminal.console_reporter import ConsoleReporter


def load_model(path: str | os.PathLike) -> Model:
    """Load a saved model from `path`: a study's model.json, or the directory that contains it.

    The model has `predict`, `predict_proba` (for classes) and `predictions_table`, which take a DataFrame or a file
    and match columns by name. `feature_names_in_` lists the only columns that it needs.
    """
    directory = Path(path).parent if Path(path).name == Model.file_name else Path(path)
    is_model_missing = (directory / StudyResults.file_name).exists() and not (directory / Model.file_name).exists()
    if is_model_missing and not StudyResults.load(directory).has_model:
        raise StudyError(f"The study in {directory} has no saved model, since model.json cannot hold its kind.")
    return Model.load(path)


def predict_from_files(
    model: Model,
    files: list[Path],
    read_options: ReadOptions,
    drop: list[str],
    reporter: ConsoleReporter,
    **options: Any,
) -> pd.DataFrame:
    """Return the predictions for `files`. `options` are passed to `Model.predictions_table`."""
    table = model.prepare_for_filter(model.read_source(files, read_options), read_options.row_filter)
    table, filter_notes = filter_rows(table, read_options.row_filter)
    dropped = set(expand_to_names(drop, table.names))
    table = replace(table, columns=table.get_columns_except(dropped))
    reporter.print_lines("Read", [*table.notes, *filter_notes])
    reporter.print_lines("Note", model.describe_assumptions(options["prevalence"]))
    with reporter.report_warnings():
        return model.predictions_table(table, **options)


def validate_prediction_path(path: Path, input_paths: list[Path]) -> None:
    """Raise an error if `path` is one of `input_paths`, has a spreadsheet suffix, or is not a regular file."""
    raise_on_input_overwrite([path], input_paths)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods") or (path.exists() and not path.is_file()):
        raise StudyError(f"Predictions are written to a CSV file, which {path} is not. Choose another --out.")


def write_predictions(path: Path, csv_text: str, overwrite: bool) -> None:
    """Write `csv_text` to `path`. Without `overwrite`, only unedited predictions are replaced."""
    with lock_output_directory(path.parent, overwrite, [path.name]) as output:
        output.write_outputs({path.name: csv_text}, Owner("predict", f"earlier predictions in {path.name}"))
