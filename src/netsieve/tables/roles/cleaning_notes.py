"""Describes the changes that a study made to its rows and cells."""

from ...common.text_formatting import format_list
from ..core.cell_codes import describe_cells, describe_masked_codes
from .feature_columns import FeatureColumns
from .row_selection import SelectedRows


def _describe_missing_tokens(inputs: FeatureColumns) -> list[str]:
    """Return a note on the words such as "-" and "none" that were read as missing, but may mean something else."""
    numeric = (column for column in inputs.columns if column.text is not None and column.name not in inputs.categories)
    cells = [
        describe_cells(column, column.match_texts(column.missing_tokens)) for column in numeric if column.missing_tokens
    ]
    return [f"read as missing values: {format_list(cells, 8)}"] if cells else []


def describe_cleaning(rows: SelectedRows, inputs: FeatureColumns) -> list[str]:
    """Return notes on the rows that were dropped or filled, and on the cells that were not read as plain numbers."""
    masked = describe_masked_codes(rows.code_notes + inputs.code_notes)
    units = format_list((f"{name} ({unit})" for name, unit in rows.units.items() if name not in inputs.excluded), 12)
    masked += _describe_missing_tokens(inputs)
    return [*rows.notes, *masked, *([f"read without their unit: {units}"] if units else []), *inputs.notes]
