"""The registry of tasks, keyed by the name that --task and stored files use."""

from ..tables.core.table import Column
from .classification_spec import ClassificationSpec
from .regression_spec import RegressionSpec
from .task_spec import TaskSpec

# In the order in which `infer_task_spec` tries them.
_SPECS: list[TaskSpec] = [RegressionSpec(), ClassificationSpec()]
TASK_SPECS: dict[str, TaskSpec] = {spec.name: spec for spec in _SPECS}


def infer_task_spec(column: Column, is_categorical: bool) -> TaskSpec:
    """Choose the task for a target `column`. `is_categorical` is set if --categorical names it."""
    candidates = (spec for spec in TASK_SPECS.values() if spec.is_nominal or not is_categorical)
    return next(spec for spec in candidates if spec.is_default_for(column))
