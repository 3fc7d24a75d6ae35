"""The `TaskSpec` of unordered classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_softmax
lazy from scipy.optimize import minimize
lazy from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score
lazy from sklearn.utils.multiclass import check_classification_targets, type_of_target

from ..common.citations import WILSON_1927, MethodDescription
from ..common.errors import StudyError
from ..common.text_formatting import format_list
from ..tables.core.column_encoding import encode_categories
from ..tables.core.table import Column, Table
from ..tables.core.table_errors import TableError
from .base import Predictions, Target
from .class_target import ClassHead, ClassTarget
from .classification_metrics import BalancedAccuracy
from .task_spec import CandidateColumns, CovariateStrata, IntervalFactors, ParsedTarget, TaskSpec, TaskWording
lazy from ..tables.heuristics.target_column import find_class, parse_class_labels
lazy from ..tables.leakage.classification_leakage import find_classification_leaks
lazy from ..tables.leakage.target_leaks import TargetLeak

_MIN_PROBABILITY = 1e-12
_MAX_SLOPE = 10  # beyond it, the classes are separated or the predictions almost constant
_BOOLEAN_NAMES = {"yes", "no", "true", "false"}


class ClassificationSpec(TaskSpec):
    """Classification into unordered classes, scored by balanced accuracy."""

    name = "classes"
    is_nominal = True
    has_probabilities = True
    metric = BalancedAccuracy()
    association_metric = "auc"
    interval_factors = IntervalFactors(cross_validated=1.3, paired_difference=1.5, external=1.0)
    covariate_strata = CovariateStrata(size=5, max_width=0.5)
    baseline_names = ("logistic regression", "random forest")
    case_metric_names = ("recall", "auc", "brier")
    figure_names = ("values", "confusion", "roc", "calibration")
    table_names = ("classes", "confusion")
    wording = TaskWording(
        outcome="classes",
        effect_symbol="d",
        effect_name="Cohen's d",
        effect_axis="is higher in",
        increase="higher {contrast}",
        decrease="lower {contrast}",
        chance="chance ({chance})",
        sorted_rows="Each {noun}'s rows are sorted by label, so they were permuted as blocks, which weakens the test.",
        interval_floor=MethodDescription("the Wilson (1927)", (WILSON_1927,)),
        conditional_permutation=MethodDescription("Strata came from a fit to all rows."),
    )

    def is_default_for(self, column: Column) -> bool:
        return True

    def parse_target(self, table: Table, columns: Sequence[Column], positive: str | None) -> ParsedTarget:
        (column,) = columns
        labels = parse_class_labels(column)
        positive_code = None
        if positive is not None:
            label = (column.labels or {}).get(positive, positive)  # a labelled class may be named by its code
            positive_code = find_class(label, labels.names, "--positive")
        target = ClassTarget.from_codes(labels.codes, len(labels.names), positive_code)
        may_be_score = column.is_numeric and column.n_distinct > 2
        return ParsedTarget(target, labels, positive_code, "continuous" if may_be_score else None)

    def parse_cohort_target(
        self, table: Table, columns: Sequence[Column], class_names: list[str], positive: int | None
    ) -> Target:
        (column,) = columns
        codes = encode_categories(column, class_names)
        if (is_unknown := np.isnan(codes)).any():
            unknown = format_list(map(repr, dict.fromkeys(column.get_raw_text()[is_unknown])))
            alternative = "" if is_unknown.all() else ", or leave those rows out with --missing"
            raise TableError(
                f"Column {column.name!r} has {unknown} in row {format_list(table.lines[is_unknown], 3)}, but the"
                f" model's classes are {format_list(class_names, 12)}. Write them as in the study{alternative}."
            )
        return ClassTarget.from_codes(codes.astype(int), len(class_names), positive)

    def convert_array(self, y: np.ndarray) -> Target:
        if y.dtype.kind not in "biu":  # integers always pass, and the check takes longer than a short fit
            if type_of_target(y) == "continuous":
                raise StudyError("Unknown label type: y is continuous. Use AutoRegressor or a regression estimator.")
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise StudyError(f"y holds only one class, {classes.tolist()}; a classifier needs two or more.")
        return ClassTarget(codes, ClassHead(classes))

    def detect_leakage(self, candidates: CandidateColumns, target: Target, groups: np.ndarray) -> list[TargetLeak]:
        return find_classification_leaks(*candidates, target.values, groups)

    def summarize_target(self, target: Target, class_names: list[str]) -> dict[str, Any]:
        return {"classes": class_names, "class_counts": np.bincount(target.values).tolist()}

    def compute_association(self, target: Target, predictions: Predictions) -> float:
        is_member = target.encode_target().astype(int)  # one-hot labels give each class against the rest
        return float(np.mean([roc_auc_score(is_member, outputs) for outputs in predictions.outputs]))

    def fit_calibration_slope(self, target: Target, outputs: np.ndarray) -> float | None:
        """Fit softmax(intercepts + slope x log probabilities). For two classes, that is Cox's logistic calibration."""
        is_present = target.encode_target().any(axis=0)
        members, logs = target.encode_target()[:, is_present], np.log(outputs[:, is_present] + _MIN_PROBABILITY)
        logs -= logs.mean(axis=0)

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_fitted = log_softmax(parameters[1:] + parameters[0] * logs, axis=1)
            errors = np.exp(log_fitted) - members
            return -log_fitted[members].sum(), np.append((errors * logs).sum(), errors.sum(axis=0))

        slope = minimize(compute_loss_and_gradient, np.zeros(1 + is_present.sum()), jac=True).x[0]
        return float(slope) if abs(slope) < _MAX_SLOPE and np.ptp(logs) else None

    def describe_association(self, contrast_count: int) -> tuple[str, str]:
        return ("Mean AUC", "The mean AUC is of each class against the rest.") if contrast_count > 1 else ("AUC", "")

    def summarize_errors(self, target: Target, predictions: Predictions) -> dict[str, Any]:
        y_true, y_pred = np.tile(target.values, len(predictions.predicted_values)), predictions.predicted_values.ravel()
        precision, recall, f1, _ = precision_recall_fscore_support(y_true, y_pred, average=None, zero_division=0)
        fields = {"confusion": confusion_matrix(y_true, y_pred), "precision": precision, "recall": recall, "f1": f1}
        return {name: values.tolist() for name, values in fields.items()}

    def compute_chance_metrics(self, target: Target) -> dict[str, Any]:
        majority_rate = np.bincount(target.values).max() / len(target)
        return {"balanced_accuracy": self.metric.compute_chance_score(target), "accuracy": majority_rate, "auc": 0.5}

    def list_contrast_names(self, target: Target, class_names: list[str], target_name: str) -> list[str]:
        assert isinstance(target, ClassTarget)
        return [class_names[code] for code in target.head.reported_classes]

    def describe_contrast(self, name: str, target_name: str, is_one_of_several: bool, is_between_groups: bool) -> str:
        if is_between_groups:
            return f"where {target_name} is more often {name}"
        needs_context = len(name) < 2 or not name[0].isalpha() or name.lower() in _BOOLEAN_NAMES
        location = f"where {target_name} is {name}" if needs_context else f"in {name}"
        return f"{location} than in the rest" if is_one_of_several else location
