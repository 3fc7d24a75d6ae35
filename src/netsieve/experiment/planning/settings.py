"""A study's validated options. Their names are those of the command-line flags, with underscores."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

from ...common.errors import StudyError
from ...common.parameter_validation import validate_choice, validate_keywords, validate_range
from ...common.shell_quoting import format_command, format_flag, format_options
from ...kernels.training_config import ACTIVATIONS
from ...learners.model_registry import DEFAULT_MODEL, MODELS, NETWORKS
from ...learners.network_estimator import MAX_HIDDEN_UNITS
from ...selection.evolution import GENERATIONS_RANGE, POPULATION_RANGE, SELECTION_PRESSURE_RANGE, VARIANTS
from ...tables.core.column_lookup import to_string_tuple
from ...tables.core.read_options import ReadOptions
from ...tables.roles.schema import Roles
from ...targets.task_registry import TASK_SPECS
from ...targets.task_spec import TaskSpec
from .custom_estimators import CustomEstimator, is_estimator
from .presets import DEFAULT, PRESETS, Preset
from .selector_registry import SELECTORS

_CHOICES: dict[str, Iterable[str]] = {
    "task": sorted(TASK_SPECS),
    "select": SELECTORS,
    "model": MODELS,
    "preset": PRESETS,
    "activation": ACTIVATIONS,
    "ga": VARIANTS,
    "shuffle": ("rows", "blocks", "groups"),
    "test": ("headline", "all"),
}
_INTEGER_RANGES = {
    "hidden": (1, MAX_HIDDEN_UNITS),
    "repeats": (1, 1000),
    "max_features": (1, 100_000),
    "population": POPULATION_RANGE,
    "generations": GENERATIONS_RANGE,
    "brute_drop": (1, 100_000),
    "brute_size": (1, 100_000),
    "brute_runs": (1, 1000),
    "permutations": (0, 1_000_000),
    "seed": (0, 2**63 - 1),
}
_COMMA_SEPARATED_OPTIONS = ("select", "model", "hidden")
LIST_OPTIONS = ("sheet", "where", "drop", "categorical", "allow", "missing", "below_limit", "above_limit", "covariates")
_REPEATABLE = (*LIST_OPTIONS, "keep", "together", "ablate", "by")
_PLACEHOLDER = "COLUMN"  # in a command, for a role that is undecided
_COLUMN_OPTIONS = ("target", "group", "stimulus", "nested_in", "fold_column")


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Return the items of `value`, or `(value,)` if it is a string or is not iterable."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _parse_hidden_sizes(text: str) -> Iterable[int]:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_HIDDEN_UNITS:
        raise StudyError(f"--hidden takes sizes from 1 to {MAX_HIDDEN_UNITS}, such as 5, 1-19 or 2,4,8; got {text!r}.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _split_commas(text: str) -> list[Any]:
    return [part.strip().lower() for part in text.split(",")]


def _iter_models(value: Any) -> Iterator[str | CustomEstimator]:
    for model in [value] if is_estimator(value) else as_tuple(value):
        yield from _split_commas(model) if isinstance(model, str) else [CustomEstimator.from_estimator(model)]


def _normalize_option(name: str, value: Any) -> Any:
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if name == "model":
        return tuple(dict.fromkeys(_iter_models(value)))
    if name in _COMMA_SEPARATED_OPTIONS:
        parts = [part for item in as_tuple(value) for part in _split_commas(str(item))]
        if name == "hidden":
            parts = [size for part in parts for size in _parse_hidden_sizes(part)]
        return tuple(dict.fromkeys(parts))
    if name in ("together", "ablate"):
        return tuple(tuple(map(str, as_tuple(item))) for item in as_tuple(value))
    if name == "pivot":
        return ",".join(to_string_tuple(value))
    if name in _REPEATABLE:
        return to_string_tuple(value)
    if name == "folds" and isinstance(value, str) and value.isdecimal():
        return int(value)
    return str(value) if name in (*_COLUMN_OPTIONS, "positive") else value


@dataclass(frozen=True)
class Settings:
    """A study's options. None, or an empty tuple, selects the preset's value."""

    target: str  # as in `Roles`
    group: str | None
    task: str | None = None
    sheet: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    pivot: str | None = None
    transpose: bool = False
    skip_unmatched: bool = False
    where: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    below_limit: tuple[str, ...] = ()
    above_limit: tuple[str, ...] = ()
    group_pattern: str | None = None
    nested_in: str | None = None
    stimulus: str | None = None
    stimulus_pattern: str | None = None
    covariates: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    positive: str | None = None
    folds: int | str | None = None
    fold_column: str | None = None
    repeats: int | None = None
    scale_within_group: bool = False
    preset: str | None = None
    select: tuple[str, ...] = ()
    model: tuple[str | CustomEstimator, ...] = ()
    hidden: tuple[int, ...] = ()
    activation: str | None = None
    ga: str | None = None
    keep: tuple[str, ...] = ()
    together: tuple[tuple[str, ...], ...] = ()
    max_features: int | None = None
    population: int | None = None
    generations: int | None = None
    selection_pressure: float | None = None
    brute_drop: int | None = None
    brute_size: int | None = None
    brute_runs: int | None = None
    ablate: tuple[tuple[str, ...], ...] = ()
    permutations: int = 99
    shuffle: str | None = None
    test: str = "headline"
    seed: int = 0

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """Parse loosely typed `options`: "ga,none" or a list, "1-19" or a range, one name or several."""
        validate_keywords(options, [*(field.name for field in fields(cls)), "jobs", "out"])
        values = {name: _normalize_option(name, value) for name, value in options.items() if value is not None}
        return cls(target=values.pop("target", ""), group=values.pop("group", None), **values)

    def __post_init__(self) -> None:
        for name, value in self.get_overrides().items():
            for item in value if name in _COMMA_SEPARATED_OPTIONS else [value]:
                if name in _CHOICES and not isinstance(item, CustomEstimator):
                    validate_choice(format_flag(name), item, tuple(_CHOICES[name]))
                elif name in _INTEGER_RANGES:
                    validate_range(format_flag(name), item, *_INTEGER_RANGES[name], integer=True)
        if self.folds not in (None, "loo") and not (isinstance(self.folds, int) and self.folds >= 2):
            raise StudyError(f"--folds must be loo, or a whole number from 2; got {self.folds!r}.")
        if self.selection_pressure is not None:
            validate_range("--selection-pressure", self.selection_pressure, *SELECTION_PRESSURE_RANGE)
        self._validate_combinations()

    def _validate_combinations(self) -> None:
        overrides = self.get_overrides()
        for name in overrides:
            selectors = [selector for selector, kind in SELECTORS.items() if name in kind.options]
            if selectors and not set(selectors) & set(self.selectors):
                raise StudyError(f"{format_flag(name)} needs --select to include {' or '.join(selectors)}.")
        for first, second in ("folds", "fold_column"), ("brute_drop", "brute_size"):
            if first in overrides and second in overrides:
                raise StudyError(f"Give {format_flag(first)} or {format_flag(second)}, not both.")
        for name in "group_pattern", "scale_within_group":
            if name in overrides and self.group is None:
                raise StudyError(f"{format_flag(name)} needs --group.")
        if self.stimulus_pattern and not (self.stimulus or self.group):
            raise StudyError("--stimulus-pattern needs --stimulus, or a --group column that names both.")
        if self.hidden and self.model and not any(model in NETWORKS for model in self.model):
            raise StudyError(f"--hidden needs --model to include {' or '.join(NETWORKS)}.")
        if self.activation and self.model and not any(model in (*NETWORKS, DEFAULT_MODEL) for model in self.model):
            raise StudyError("--activation needs --model to include a network.")
        if self.selection_pressure is not None and (self.ga or self.defaults.ga) != "luo":
            raise StudyError("--selection-pressure needs --ga luo. Li's algorithm selects by tournament.")

    @property
    def defaults(self) -> Preset:
        """The selected preset, or the default one."""
        return DEFAULT if self.preset is None else PRESETS[self.preset]

    @property
    def selectors(self) -> tuple[str, ...]:
        """The selector names.

        A search fits its model thousands of times, so by default a model that is not a network runs without one.
        """
        if self.select or all(model in (*NETWORKS, DEFAULT_MODEL) for model in self.model):
            return self.select or self.defaults.select
        has_constraints = any(getattr(self, name) for name in SELECTORS["auto"].options)
        return ("auto", "none") if has_constraints else ("none",)

    def list_selectors(self, spec: TaskSpec) -> tuple[str, ...]:
        """Return the selector names for the task `spec`. Classification-only defaults are omitted for other tasks."""
        applicable = (name for name in self.selectors if spec.is_nominal or not SELECTORS[name].needs_nominal_target)
        return self.select or tuple(applicable)

    def to_read_options(self) -> ReadOptions:
        return ReadOptions.from_options(vars(self), *(getattr(self, name) for name in _COLUMN_OPTIONS))

    def to_roles(self) -> Roles:
        return Roles(**{field.name: getattr(self, field.name) for field in fields(Roles)})

    def to_json_dict(self) -> dict[str, Any]:
        """Return the settings as they are stored in results.json."""
        return json.loads(json.dumps(vars(self), default=str))

    def get_overrides(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        values = vars(self)
        return {f.name: values[f.name] for f in fields(self) if f.default is MISSING or values[f.name] != f.default}

    def format_python_call(self, source: str, **extra_options: Any) -> str:
        """Return the call of `netsieve.study` on the expression `source`."""
        values = self.get_overrides() | extra_options
        options = {name: repr(list(value) if isinstance(value, tuple) else value) for name, value in values.items()}
        if self.model:
            models = (model.text if isinstance(model, CustomEstimator) else repr(model) for model in self.model)
            options["model"] = f"[{', '.join(models)}]"
        return f"netsieve.study({source}, {', '.join(f'{name}={value}' for name, value in options.items())})"

    def format_command(self, files: list[str], **extra_options: Any) -> str:
        """Return the command line for these settings, or the Python call if they have a custom estimator."""
        if any(isinstance(model, CustomEstimator) for model in self.model):
            return self.format_python_call(repr(files), **extra_options)
        options: dict[str, Any] = {}
        for name, value in (self.get_overrides() | extra_options).items():
            if name == "hidden" and len(value) > 2 and value == tuple(range(value[0], value[-1] + 1)):
                options[name] = f"{value[0]}-{value[-1]}"
            elif isinstance(value, tuple):
                items = value if name in _REPEATABLE else [value]
                options[name] = [",".join(map(str, as_tuple(item))) for item in items]
            else:
                options[name] = _PLACEHOLDER if value == "" else value
        options["separator"] = {"\t": "tab", " ": "space"}.get(self.separator or "", self.separator)
        return f"{format_command(['netsieve', 'study', *files])} {format_options(options)}"
