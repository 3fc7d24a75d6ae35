"""Parsing of --prevalence into class priors."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from ..common.errors import StudyError
from ..common.shell_quoting import format_flags
from ..common.text_formatting import format_list
from ..tables.core.cell_parsing import parse_number
from ..tables.core.column_lookup import to_string_tuple
from ..tables.core.column_name_patterns import is_negative_class_name
from ..tables.heuristics.target_column import find_class

type PrevalenceOption = float | str | Mapping[object, float] | Iterable[str] | None
_SUM_TOLERANCE = 0.011


def _infer_class(classes: list[str], positive: int | None, text: str) -> int:
    """Return the index of the class that `text`, a proportion without a class name, refers to."""
    if positive is not None:
        return positive
    candidates = [code for code, name in enumerate(classes) if not is_negative_class_name(name)]
    if len(classes) > 2 or len(candidates) != 1:
        example = format_flags("--prevalence", [f"{classes[-1]}={text}"])
        raise StudyError(f"Say which of {format_list(classes)} is meant, as in {example}.")
    return candidates[0]


def _parse_priors(option: PrevalenceOption, classes: list[str], positive: int | None) -> dict[int, float]:
    if isinstance(option, Mapping):
        option = [f"{name}={prior}" for name, prior in option.items()]
    priors: dict[int, float] = {}
    for name, _, text in (entry.rpartition("=") for entry in to_string_tuple(option)):
        code = find_class(name.strip(), classes, "--prevalence") if name else _infer_class(classes, positive, text)
        prior = parse_number(text.strip(), ".")
        if not 0 < prior < 1:
            raise StudyError(f"--prevalence takes a proportion between 0 and 1, such as 0.04 or 4%; got {text!r}.")
        if not math.isclose(priors.setdefault(code, prior), prior):
            raise StudyError(f"--prevalence gives {classes[code]!r} both {priors[code]:g} and {prior:g}. Give one.")
    return priors


def resolve_priors(
    option: PrevalenceOption, classes: list[str], study_priors: np.ndarray, positive: int | None
) -> np.ndarray:
    """Return the class priors that `option` specifies. Other classes split the rest in the ratio of `study_priors`."""
    specified = _parse_priors(option, classes, positive)
    total, is_specified = sum(specified.values()), np.isin(np.arange(len(classes)), list(specified))
    is_valid = abs(total - 1) <= _SUM_TOLERANCE if is_specified.all() else total < 1
    if not is_valid:
        raise StudyError(f"The proportions of --prevalence add up to {total:.3g}, but all classes together make 1.")
    priors = study_priors.copy()
    priors[~is_specified] *= (1 - total) / (study_priors[~is_specified].sum() or 1)
    priors[list(specified)] = list(specified.values())
    return priors / priors.sum()
