"""model.json: the headline procedure, refitted on all rows. It holds no rows and no participant's ID."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, NonPositiveFloat, PositiveFloat, PositiveInt

from ..common.csv_export import insert_id_columns
from ..common.errors import StudyError
from ..common.parameter_validation import validate_keywords
from ..common.text_formatting import format_conjunction, format_list
from ..common.versioned_documents import VersionedDocument
from ..inference.cluster_variance import average_by_code
from ..inference.prediction_intervals import COVERAGE, IntervalCurves
from ..results import Estimate
from ..tables.core.cell_parsing import parse_number, to_cell_text
from ..tables.core.column_lookup import ColumnNames, find_name_matches, normalize_name, to_string_tuple
from ..tables.core.column_name_patterns import get_group_noun
from ..tables.core.factor_levels import FactorLevels
from ..tables.core.id_privacy import redact_condition
from ..tables.core.read_options import READ_OPTION_NAMES, ReadOptions, RowFilter
from ..tables.core.table import Column, Table
from ..tables.core.table_errors import TableError
from ..tables.heuristics.metadata_columns import find_id_columns
from ..tables.heuristics.target_column import find_class
from ..tables.readers.dispatch import TableSource, read_table
from ..tables.reshaping.row_conditions import filter_rows
from ..tables.roles.grouping_columns import parse_group_codes, parse_ids
from ..tables.roles.row_filtering import fill_missing_within_groups
from ..tables.roles.schema import StudyTable
from ..targets.base import Head, Predictions
from ..targets.class_target import ClassHead
from ..targets.continuous_target import ContinuousHead
from ..targets.prevalence import Prevalence
from ..targets.task_registry import TASK_SPECS
from ..targets.task_spec import TaskSpec
from ..validation.preprocessing import scale_within_groups
from .input_validation import InputChecks, SavedFeature, extract_feature_values, get_required_columns
from .migrations import MIGRATIONS
from .predictor_schema import SavedPredictor, SavedReference, StrictModel
from .prevalence_option import PrevalenceOption, resolve_priors

INTERVAL_COLUMNS = ["prediction_low", "prediction_high"]


class GroupColumn(StrictModel):
    """The name of the group column, and its --group-pattern if any."""

    column: str
    pattern: str | None
    merges_spellings: bool = False  # whether P01 and p-1 are one group


class SavedPrevalence(StrictModel):
    """The stored form of `Prevalence`."""

    shares: list[PositiveFloat]
    is_balanced: bool
    adjustment: list[PositiveFloat] | None = None

    @classmethod
    def from_prevalence(cls, prevalence: Prevalence) -> Self:
        priors, is_balanced, adjustment = prevalence
        factors = None if adjustment is None else adjustment.tolist()
        return cls(shares=priors.tolist(), is_balanced=is_balanced, adjustment=factors)

    def to_prevalence(self) -> Prevalence:
        adjustment = None if self.adjustment is None else np.array(self.adjustment)
        return Prevalence(np.array(self.shares), self.is_balanced, adjustment)

    def has_class_count(self, class_count: int) -> bool:
        return len(self.shares) == class_count and (self.adjustment is None or len(self.adjustment) == class_count)


class SavedOutcome(StrictModel):
    """The mean and prediction intervals of a continuous target."""

    mean: float  # the value towards which `sharpness` shrinks predictions
    margin: NonNegativeFloat  # half the width of the prediction interval, at the middle knot
    coverage: float
    # As in `IntervalCurves`.
    knots: list[float] = Field(min_length=1)
    low_offsets: list[NonPositiveFloat]
    high_offsets: list[NonNegativeFloat]
    minimum: float | None

    @classmethod
    def from_curves(cls, mean: float, curves: IntervalCurves) -> Self:
        knots, low_offsets, high_offsets, minimum = curves
        return cls(
            mean=mean,
            margin=(high_offsets - low_offsets)[len(knots) // 2] / 2,
            coverage=COVERAGE,
            knots=knots.tolist(),
            low_offsets=low_offsets.tolist(),
            high_offsets=high_offsets.tolist(),
            minimum=minimum,
        )

    @pydantic.model_validator(mode="after")
    def _validate_knots(self) -> Self:
        lengths = len(self.knots), len(self.low_offsets), len(self.high_offsets)
        if len(set(lengths)) > 1:
            raise ValueError(f"knots, low_offsets and high_offsets must have the same length; got {lengths}")
        if (np.diff(self.knots) <= 0).any():
            raise ValueError(f"knots must increase; got {format_list(self.knots)}")
        return self

    @property
    def curves(self) -> IntervalCurves:
        knots, low_offsets, high_offsets = map(np.array, (self.knots, self.low_offsets, self.high_offsets))
        return IntervalCurves(knots, low_offsets, high_offsets, self.minimum)


class Model(SavedPredictor, VersionedDocument):
    """A fitted model. Its methods take a DataFrame, a path or several paths, and match columns by name."""

    model_config = StrictModel.model_config
    file_name = "model.json"
    migrations = MIGRATIONS

    target: str
    classes: list[int] | list[str]
    outcome: SavedOutcome | None = None  # for a continuous target, instead of `classes`
    features: list[SavedFeature]
    id_columns: list[str]
    scale_within_group: GroupColumn | None
    group: GroupColumn | None = None
    nested_in: str | None = None  # the study's cluster column, which only `evaluate` reads
    covariates: list[str] = Field(default_factory=list)  # a subset of `features`
    from_baseline: list[str] = Field(default_factory=list)  # missing values take the group's single value
    where: list[str] = Field(default_factory=list)  # the conditions that the study's rows met
    positive: NonNegativeInt | None = None  # an index into `classes`
    prevalence: SavedPrevalence | None = None  # if None, probabilities are the networks' raw outputs
    study_score: Estimate | None = None
    study_size: PositiveInt | None = None  # the number of subjects in the study
    reference: SavedReference | None = None
    _directory: Path | None = pydantic.PrivateAttr(None)

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        model, path = super().load(path), Path(path).resolve()
        model._directory = path if path.is_dir() else path.parent
        return model

    @property
    def directory(self) -> Path | None:
        """The directory that the model was loaded from, if any."""
        return self._directory

    @classmethod
    def from_saved_predictor(
        cls,
        saved: SavedPredictor,
        table: StudyTable,
        scale_within_group: bool,
        outcome: SavedOutcome | None,
        prevalence: Prevalence | None,
        score: Estimate,
        reference: SavedReference | None,
    ) -> Self:
        """Build a model from `saved`, keeping only the features of `table` that it reads."""
        used = sorted({item.feature for item in saved.inputs})
        new_indices = {feature: index for index, feature in enumerate(used)}
        inputs = [item.model_copy(update={"feature": new_indices[item.feature]}) for item in saved.inputs]
        labels, roles = table.labels.names, table.roles
        are_integers = all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels)
        group = None
        if roles.group:
            group = GroupColumn(
                column=roles.group, pattern=roles.group_pattern, merges_spellings=table.merges_spellings
            )
        return cls(
            **dict(saved.model_copy(update={"inputs": inputs})),
            format=cls.get_latest_format(),
            target=roles.target,
            classes=[int(label) for label in labels] if are_integers else labels,
            outcome=outcome,
            features=[SavedFeature.from_table(table, feature) for feature in used],
            id_columns=list(table.ids),
            scale_within_group=group if scale_within_group else None,
            group=group,
            nested_in=roles.nested_in,
            covariates=table.covariates,
            from_baseline=[table.inputs[index] for index in used if table.inputs[index] in table.filled_columns],
            where=list(map(redact_condition, roles.where)),
            positive=table.positive,
            prevalence=SavedPrevalence.from_prevalence(prevalence) if prevalence else None,
            study_score=score,
            study_size=int(table.subject_codes.max()) + 1,
            reference=reference,
        )

    @pydantic.model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        n_classes = len(self.classes)
        if not (n_classes == 0 if self.outcome else n_classes >= 2):
            raise ValueError(f"classes has {n_classes} entries; expected 0 with an outcome, and at least 2 without")
        if self.prevalence and not self.prevalence.has_class_count(n_classes):
            raise ValueError(f"prevalence must have one entry for each of the {n_classes} classes")
        if self.positive is not None and self.positive >= n_classes:
            raise ValueError(f"positive is {self.positive}; expected an index below len(classes) = {n_classes}")
        self._validate_shapes(len(self.features), self.head)
        if self.reference and not self.reference.is_compatible(len(self.inputs), self.head):
            raise ValueError(f"its reference does not fit the {len(self.inputs)} inputs and the target")
        return self

    @property
    def head(self) -> Head:
        return ContinuousHead(self.outcome.mean) if self.outcome else ClassHead(self.classes_, self.positive)

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS["continuous" if self.outcome else "classes"]

    @property
    def class_names(self) -> list[str]:
        return list(map(str, self.classes))

    def with_positive_class(self, name: str) -> Self:
        if self.outcome:
            raise StudyError(f"--positive names a class, but {self.target!r} is continuous. Leave it out.")
        return self.model_copy(update={"positive": find_class(name, self.class_names, "--positive")})

    @property
    def classes_(self) -> np.ndarray:
        if self.classes == ["False", "True"]:
            return np.array([False, True])
        numbers = [parse_number(str(label), ".") for label in self.classes]
        are_fractions = [to_cell_text(number) for number in numbers] == self.classes
        return np.array(numbers if are_fractions else self.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that prediction requires."""
        return np.array([feature.name for feature in self.features], object)

    def read_source(self, source: TableSource, options: ReadOptions) -> Table:
        categories = (feature.name for feature in self.features if feature.categories)
        verbatim_columns = (*options.verbatim_columns, *self.id_columns, *categories)
        return read_table(source, replace(options, verbatim_columns=verbatim_columns))

    def find_id_columns(self, table: Table) -> list[Column]:
        used = set(map(normalize_name, [self.target, *self.feature_names_in_]))
        unused = [column for column in table.columns if normalize_name(column.name) not in used]
        detected = find_id_columns(table, unused)
        first = table.columns[0]  # names the samples of a transposed table, however few they are
        if first in unused and first.kind == "text" and first.n_distinct == len(table.lines) > 1:
            detected.append(first)
        known = set(map(normalize_name, self.id_columns))
        return [column for column in table.columns if normalize_name(column.name) in known or column in detected]

    def prepare_for_filter(self, table: Table, row_filter: RowFilter) -> Table:
        """Return `table` with its cells read as the study's, and baseline values in the rows that may be kept."""
        if not row_filter.where:
            return table
        features = {normalize_name(feature.name): feature for feature in self.features if feature.categories is None}
        pairs = ((features.get(normalize_name(column.name)), column) for column in table.columns)
        table = table.replace_columns(
            feature.apply_cell_rules(column, table.decimal) for feature, column in pairs if feature
        )
        return self._with_baseline_values(table, None)

    def _load_table(
        self,
        source: TableSource | Table,
        options: dict[str, Any],
        allow: ColumnNames = (),
        missing: ColumnNames = (),
        group: str | None = None,
    ) -> Table:
        validate_keywords(options, READ_OPTION_NAMES)
        read_options = ReadOptions.from_options(options | {"allow": allow, "missing": missing}, group)
        table = source if isinstance(source, Table) else self.read_source(source, read_options)
        table, _ = filter_rows(self.prepare_for_filter(table, read_options.row_filter), read_options.row_filter)
        # Without ID or target columns, predictions must align with input rows by position, so keep empty rows.
        if not table.empty_lines or group or find_name_matches(self.target, table.names):
            return table
        return table if self.find_id_columns(table) else table.with_empty_rows()

    def resolve_group_pattern(self, group: str, pattern: str | None) -> str | None:
        """Return `pattern` or, if it is None and `group` is the study's group column, the study's pattern."""
        is_study_column = self.group is not None and normalize_name(self.group.column) == normalize_name(group)
        return self.group.pattern if self.group and is_study_column and pattern is None else pattern

    def find_groups(self, table: Table, group: str, pattern: str | None = None) -> FactorLevels:
        merges_spellings = self.group is not None and self.group.merges_spellings
        return parse_ids(table, table.find_column(group), self.resolve_group_pattern(group, pattern), merges_spellings)

    def _with_baseline_values(self, table: Table, groups: FactorLevels | None) -> Table:
        """Fill the `from_baseline` columns within each group from its baseline row, as the study did."""
        if not self.from_baseline:
            return table
        if groups:
            codes = groups.codes
        elif self.group and find_name_matches(self.group.column, table.names):
            codes = parse_group_codes(table, self.group.column, self.group.pattern, self.group.merges_spellings)
        else:
            return table
        names = [column.name for column in get_required_columns(table, self.from_baseline)]
        return fill_missing_within_groups(table, names, codes)[0]

    def extract_raw_values(
        self,
        table: Table,
        allow: ColumnNames,
        missing: ColumnNames,
        groups: FactorLevels | None = None,
        allow_new_categories: bool = False,
    ) -> np.ndarray:
        """Return the (n_rows, n_features) values before within-group scaling.

        With `allow_new_categories`, a column may consist entirely of categories that the study did not have.
        """
        check_units = not self.scale_within_group
        checks = InputChecks(to_string_tuple(allow), to_string_tuple(missing), check_units, not allow_new_categories)
        return extract_feature_values(self._with_baseline_values(table, groups), self.features, checks)

    def apply_group_scaling(self, table: Table, values: np.ndarray) -> np.ndarray:
        """Standardise `values` within each group if the study did so; otherwise return them unchanged."""
        if not (group_column := self.scale_within_group):
            return values
        (column,) = get_required_columns(table, [group_column.column])
        groups = parse_ids(table, column, group_column.pattern, group_column.merges_spellings)
        if names := [name for name, size in zip(groups.names, np.bincount(groups.codes), strict=True) if size < 2]:
            problem = "The model scales each group by its own rows, and these have only one"
            raise TableError(f"{problem}: {format_list(names)}.")
        is_exempt = [feature.categories is not None or feature.name in self.covariates for feature in self.features]
        return scale_within_groups(values, groups.codes, np.array(is_exempt))

    def extract_values(
        self, table: Table, allow: ColumnNames = (), missing: ColumnNames = (), groups: FactorLevels | None = None
    ) -> np.ndarray:
        """Return the (n_rows, n_features) input for `predict_values`."""
        return self.apply_group_scaling(table, self.extract_raw_values(table, allow, missing, groups))

    @property
    def _prevalence(self) -> Prevalence | None:
        return self.prevalence.to_prevalence() if self.prevalence else None

    def _resolve_priors(self, prevalence: PrevalenceOption) -> np.ndarray | None:
        if prevalence is None:
            return None
        if self.outcome:
            raise StudyError(f"--prevalence is for classes, and {self.target} is continuous.")
        if not self._prevalence:
            raise StudyError("This model does not record its class priors, so --prevalence needs the study run again.")
        return resolve_priors(prevalence, self.class_names, self._prevalence.priors, self.positive)

    def describe_assumptions(self, prevalence: PrevalenceOption = None) -> list[str]:
        """Describe the rows that the model learned from, the class priors that it assumes, and its threshold."""
        priors = self._resolve_priors(prevalence)
        scope = [f"The model learned only from rows where {format_conjunction(self.where)}."] if self.where else []
        if not (stored := self._prevalence):
            return scope
        noun = get_group_noun(self.group.column if self.group else None)
        threshold = stored.describe_threshold(self.classes, self.positive, priors)
        return [*scope, f"{stored.describe_priors(self.classes, noun, priors)} {threshold}"]

    def predict_values(
        self, values: np.ndarray, prevalence: PrevalenceOption = None, group_codes: np.ndarray | None = None
    ) -> Predictions:
        """Predict each row of `values` or, with `group_codes`, each group from the mean of its rows' outputs."""
        stored, priors = self._prevalence, self._resolve_priors(prevalence)
        outputs, predicted_values = self.to_predictor(self.head).predict(values)
        if stored:
            outputs = stored.to_probabilities(outputs)
        if group_codes is not None:
            outputs = average_by_code(group_codes, outputs)
            network_outputs = stored.to_outputs(outputs) if stored else outputs
            predicted_values = self.head.make_predictions(network_outputs).predicted_values
        if stored and priors is not None:
            outputs = stored.convert_to_priors(priors, outputs)
        return Predictions(outputs, predicted_values)

    def predict_from_covariates(self, values: np.ndarray) -> Predictions | None:
        """Predict each row with the study's covariate-only regression, or return None if the model has none."""
        if not self.reference:
            return None
        outputs = self.reference.to_offset(self.to_preprocessor()).compute_outputs(values, self.head)
        return self.head.make_predictions(outputs)

    def build_covariate_terms(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the linear, spline and interaction terms of the covariate-only regression, or [] if there is none."""
        if not self.reference:
            return []
        preprocessor, regression = self.reference.to_offset(self.to_preprocessor())
        return regression.terms.build_term_sets(preprocessor.transform(values).T.astype(np.float64))

    def predict_proba(
        self,
        source: TableSource | Table,
        *,
        allow: ColumnNames = (),
        missing: ColumnNames = (),
        prevalence: PrevalenceOption = None,
        **reading: Any,
    ) -> np.ndarray:
        """Return class probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        `allow` names columns to accept even if they seem to be in other units or to hold missing-value codes. `missing`
        gives such codes, in addition to the study's. `prevalence` replaces the study's class priors: 0.04 for the
        positive class, or {"ill": 0.04}. `reading` takes the command's read options, such as pivot="measure,value".
        """
        if self.outcome:
            advice = "predictions_table gives intervals."
            raise StudyError(f"{self.target} is continuous, so it has no probabilities. {advice}")
        values = self.extract_values(self._load_table(source, reading, allow, missing), allow, missing)
        return self.predict_values(values, prevalence).outputs

    def predict(
        self, source: TableSource | Table, *, allow: ColumnNames = (), missing: ColumnNames = (), **reading: Any
    ) -> np.ndarray:
        """Return the predicted class or value for each row. The parameters are those of `predict_proba`."""
        values = self.extract_values(self._load_table(source, reading, allow, missing), allow, missing)
        return self.head.decode_values(self.predict_values(values).predicted_values)

    def predictions_table(
        self,
        source: TableSource | Table,
        *,
        allow: ColumnNames = (),
        missing: ColumnNames = (),
        prevalence: PrevalenceOption = None,
        group: str | None = None,
        group_pattern: str | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return the input's ID columns, the prediction, and the class probabilities or a 90% prediction interval.

        With `group`, the name of the participant column, the result has one row per participant.
        """
        table = self._load_table(source, reading, allow, missing, group)
        groups = self.find_groups(table, group, group_pattern) if group else None
        values = self.extract_values(table, allow, missing, groups)
        outputs, predicted_values = self.predict_values(values, prevalence, groups.codes if groups else None)
        if self.outcome:
            frame = pd.DataFrame(self.outcome.curves.compute_bounds(predicted_values), columns=INTERVAL_COLUMNS)
        else:
            frame = pd.DataFrame(outputs, columns=[f"probability_{label}" for label in self.classes])
        frame.insert(0, "prediction", self.head.decode_values(predicted_values))
        if group and groups:
            return insert_id_columns({table.find_column(group).name: groups.names}, frame)
        return insert_id_columns({column.name: column.get_raw_text() for column in self.find_id_columns(table)}, frame)

    def __repr__(self) -> str:
        return f"<netsieve model: predicts {self.target!r} from {format_list(self.feature_names_in_)}>"

    __str__ = __repr__
