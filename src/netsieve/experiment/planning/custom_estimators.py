"""Wraps a scikit-learn estimator that is passed as `model`. Only clones of it are fitted."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any, Self

import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ...common.citations import MethodDescription
from ...common.errors import StudyError
from ...learners.learner_factory import LearnerLike, to_learner
from ...learners.network_estimator import NetworkEstimator
from ...learners.sklearn_adapter import SklearnLearner
from ...targets.base import TaskName
from ...targets.task_registry import TASK_SPECS
from .label_parameter_encoding import encode_label_parameters

_DIRECTORY_PREFIX = re.compile(r"""(?<=[=(]['"])[^'"]*[/\\]""")  # In a quoted path, as in Pipeline(memory=...).


def is_estimator(value: object) -> bool:
    return hasattr(value, "fit")


def _list_names(code: CodeType) -> set[str]:
    nested_names = (_list_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested_names)


def _get_components(value: Any) -> Any:
    """Return the components of `value` to hash recursively, or None if it is hashed directly."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType):
        if _is_installed(value):
            return [value.__module__, value.__qualname__]
        names = sorted(_list_names(value.__code__) & value.__globals__.keys())
        used = {name: value.__globals__[name] for name in names}
        return [value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()], used]
    if isinstance(value, ModuleType | type):
        return [value.__name__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if hasattr(value, "get_params"):
        methods = [member for member in vars(type(value)).values() if isinstance(member, FunctionType)]
        return [type(value), methods, value.get_params(deep=False)]
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if callable(value) and hasattr(value, "__dict__") and vars(value):  # For example, a scorer.
        return [type(value), getattr(value, "__name__", ""), vars(value)]
    return value if isinstance(value, list | tuple) else None


def _is_installed(function: FunctionType) -> bool:
    """Return whether `function` belongs to an installed package, whose code is constant within a notebook session."""
    is_netsieve = str(function.__module__).startswith("netsieve.")
    is_library_code = is_netsieve or "site-packages" in Path(function.__code__.co_filename).parts
    return is_library_code and "<" not in function.__qualname__


def _compute_fingerprint(value: Any, ancestor_ids: tuple[int, ...] = ()) -> str:
    """Return a hash of the parameters and code of `value`, and of the globals that the code reads.

    These can change in a notebook while the names stay the same. `ancestor_ids` detects reference cycles.
    """
    if id(value) in ancestor_ids:
        return "itself"
    if (parts := _get_components(value)) is not None:
        return joblib.hash("".join(_compute_fingerprint(part, (*ancestor_ids, id(value))) for part in parts))
    try:
        return joblib.hash(value)
    except PicklingError, TypeError, AttributeError:  # For example, an open file.
        return repr(value)


@dataclass(frozen=True)
class CustomEstimator:
    """An unfitted clone of the user's estimator, with its display name and fingerprint."""

    name: str
    text: str  # The repr, without memory addresses and directories.
    fingerprint: str  # A study resumes only if this hash is unchanged.
    estimator: Any = field(compare=False)

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise StudyError(f"model takes names, or scikit-learn estimators such as SVC(); got {estimator!r}.")
        unfitted = clone(estimator)
        if any(type(part).__name__ == "FrozenEstimator" for part in [unfitted, *unfitted.get_params().values()]):
            raise StudyError("A FrozenEstimator may have seen the held-out participants. Give the model without it.")
        last_step = unfitted.steps[-1][1] if isinstance(unfitted, Pipeline) else unfitted
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(unfitted).split()))
        text = _DIRECTORY_PREFIX.sub("", text)  # The text is shown in the report.
        return cls(type(last_step).__name__, text, _compute_fingerprint(unfitted), unfitted)

    def __str__(self) -> str:
        return f"{self.text} #{self.fingerprint[:12]}"

    def adapt_to_task(self, task: TaskName, classes: list[str]) -> LearnerLike:
        """Return the estimator, adapted to `task`. `classes` holds the class names, and is empty for regression."""
        if (estimator_task := to_learner(self.estimator).task) != task:
            predicted, expected = (TASK_SPECS[name].wording.outcome for name in (estimator_task, task))
            raise StudyError(f"{self.name} predicts {predicted}, but the target is {expected}.")
        estimator = encode_label_parameters(self.estimator, classes) if classes else self.estimator
        if isinstance(estimator, NetworkEstimator):
            return estimator
        return SklearnLearner(estimator, MethodDescription(self.text), in_study=True)
