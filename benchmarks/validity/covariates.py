"""False positives and false findings when the outcome depends only on covariates that also drive the features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from netsieve.common.arrays import compute_correlations
from netsieve.common.grouping_structure import GroupingStructure
from netsieve.inference.cluster_variance import average_by_code
from netsieve.inference.feature_tests import run_association_tests
from netsieve.inference.permutation_schemes import choose_permuter
from netsieve.results.answer import ALPHA
from netsieve.targets.class_target import ClassTarget
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.validation.dataset import Dataset
from netsieve.validation.folds import DEFAULT_FOLDS, make_splits

from .running import is_verdict_yes
from .simulation import average_over_tables, make_rng

_PERMUTATIONS = 19
_RIDGE_PENALTY = 0.3  # for the peer
_N_FEATURES, _N_FEATURES_FOR_FINDINGS, _N_TRUE = 8, 60, 3


class ConfoundedScenario(NamedTuple):
    link: str  # straight, curved, crossed (age acts in one sex) or sites; or matched, in pairs with one of each class
    strength: float  # SD of the covariates' contribution to the outcome; the noise has SD 1
    effect: float  # used only in the tables that measure power
    participant_count: int = 80
    row_count_range: tuple[int, int] = (1, 1)
    n_classes: int = 2  # 0 for a continuous outcome
    varies_within_participants: bool = False  # the outcome and a covariate vary within participants


_REPEATED_ROWS = {"participant_count": 40, "row_count_range": (2, 7)}
_WITHIN_PARTICIPANTS = {"participant_count": 20, "row_count_range": (2, 10), "varies_within_participants": True}
_CLASSIFICATION_SCENARIOS = {
    "straight, strong": ConfoundedScenario("straight", 1.5, 0.6),
    "straight, weak": ConfoundedScenario("straight", 0.3, 0.45),
    "curved, strong": ConfoundedScenario("curved", 1.5, 0.6),
    "curved, weak": ConfoundedScenario("curved", 0.5, 0.45),
    "crossed": ConfoundedScenario("crossed", 1.5, 0.6),
    "sites": ConfoundedScenario("sites", 1.0, 0.6),
    "curved, 300 people": ConfoundedScenario("curved", 1.5, 0.3, 300),
    "several rows, straight": ConfoundedScenario("straight", 1.2, 0.9, **_REPEATED_ROWS),
    "several rows, curved": ConfoundedScenario("curved", 1.2, 0.9, **_REPEATED_ROWS),
    "several rows, sites": ConfoundedScenario("sites", 1.0, 0.9, **_REPEATED_ROWS),
    "within people": ConfoundedScenario("straight", 1.2, 0.6, **_WITHIN_PARTICIPANTS),
}
SCENARIOS = _CLASSIFICATION_SCENARIOS | {
    "3 classes": ConfoundedScenario("straight", 1.2, 0.5, 90, n_classes=3),
    "matched": ConfoundedScenario("matched", 0, 0.4),
}
SCENARIOS |= {
    f"{name}, continuous": scenario._replace(n_classes=0, effect=0.6 * scenario.effect)
    for name, scenario in _CLASSIFICATION_SCENARIOS.items()
}


def _simulate_covariates(scenario, groups, rng):
    """Return the covariate columns, whether each is categorical, and their contribution to the outcome."""
    age, sex = (
        rng.uniform(-1.7, 1.7, scenario.participant_count)[groups],
        rng.integers(2, size=scenario.participant_count)[groups],
    )
    if scenario.link == "matched":
        age, sex = age[::2].repeat(2), sex[::2].repeat(2)
    if scenario.varies_within_participants:
        age = (age + rng.normal(size=len(groups))) / np.sqrt(2)
    if scenario.link == "sites":
        site = rng.integers(5, size=scenario.participant_count)[groups]
        return [age, site], [False, True], rng.permutation(5)[site] + 0.5 * age
    contribution_by_link = {"straight": age + sex, "curved": age**2 + sex, "crossed": age * sex, "matched": age + sex}
    return [age, sex], [False, True], contribution_by_link[scenario.link]


def simulate_confounded_dataset(scenario, n_features, has_effect, table_index, rng):
    """Return a dataset in which every second feature includes the covariates' contribution.

    Tables with an odd `table_index` are skewed, and every fifth table has missing values.
    """
    min_rows, max_rows = scenario.row_count_range
    groups = np.repeat(
        np.arange(scenario.participant_count), rng.integers(min_rows, max_rows + 1, scenario.participant_count)
    )
    columns, categorical, contribution = _simulate_covariates(scenario, groups, rng)
    contribution = (contribution - contribution.mean()) / contribution.std()
    residual = (
        rng.normal(size=len(groups))
        if scenario.varies_within_participants
        else rng.normal(size=scenario.participant_count)[groups]
    )
    if scenario.link == "matched":
        residual = np.abs(residual) * np.resize([-1, 1], len(residual))
    outcome = scenario.strength * contribution + residual
    values = rng.normal(size=(len(groups), n_features))
    if max_rows > 1:
        values += rng.normal(size=(scenario.participant_count, n_features))[groups]
    values[:, 1::2] += contribution[:, None] * rng.uniform(0.5, 2, n_features // 2)
    values[:, :_N_TRUE] += has_effect * scenario.effect * residual[:, None]
    if table_index % 2:
        values = np.exp(values / 2)
    values[rng.random(values.shape) < 0.1 * (table_index % 5 == 0)] = np.nan
    if scenario.n_classes:
        is_imbalanced = table_index % 3 == 0 and scenario.strength > 0
        quantile_levels = np.arange(1, scenario.n_classes) / scenario.n_classes + 0.15 * is_imbalanced
        target = ClassTarget.from_codes(np.digitize(outcome, np.quantile(outcome, quantile_levels)), scenario.n_classes)
    else:
        target = ContinuousTarget(np.exp(0.5 * outcome / outcome.std()) if table_index % 3 == 0 else outcome)
    is_categorical = np.array([False] * n_features + categorical)
    grouping = GroupingStructure(groups, has_subject_ids=max_rows > 1)
    data = Dataset.from_values(np.column_stack([values, *columns]), target, grouping, is_categorical)
    return replace(data, n_covariates=len(columns))


def _build_linear_terms(data):
    covariates = data.select_covariates()
    columns = zip(covariates.values.T, covariates.categorical, strict=True)
    return np.column_stack(
        [np.ones(data.n_rows), *(x[:, None] == np.unique(x) if is_categorical else x for x, is_categorical in columns)]
    )


def _impute_features(data):
    values = data.drop_covariates().values
    return np.where(np.isnan(values), np.nanmedian(values, axis=0), values)


def _score_after_residualizing(data, table_index):
    """Score a ridge regression after julearn's default confound removal: linear, per feature and per fold."""
    values, terms, target = _impute_features(data), _build_linear_terms(data), data.target
    outputs = np.empty(target.encode_target().shape)
    for training, held_out, _ in make_splits(data, DEFAULT_FOLDS, table_index):
        residuals = values - terms @ np.linalg.lstsq(terms[training], values[training])[0]
        inputs = np.column_stack([np.ones(data.n_rows), residuals / residuals[training].std(axis=0)])
        weighted = inputs[training].T * target.take(training).compute_weights()
        gram = weighted @ inputs[training] + np.diag([0, *[_RIDGE_PENALTY] * values.shape[1]])
        outputs[held_out] = inputs[held_out] @ np.linalg.solve(gram, weighted @ target.encode_target()[training])
    return target.metric.score(target, target.head.make_predictions(outputs))


def _is_peer_significant(data, table_index):
    """Test with permutations that ignore the covariates, as a pipeline's permutation test does."""
    permuter, rng = choose_permuter(data), np.random.default_rng(table_index)
    observed_score = _score_after_residualizing(data, table_index)
    permuted_datasets = (
        replace(data, target=data.target.take(permuter.draw_permutation(rng))) for _ in range(_PERMUTATIONS)
    )
    return all(_score_after_residualizing(permuted, table_index) < observed_score for permuted in permuted_datasets)


def _find_peer_features(data):
    """Test linear partial correlations, on participant means if the outcome is constant within participants."""
    arrays = _impute_features(data), _build_linear_terms(data), data.target.values[:, None].astype(float)
    if data.target.is_constant_within(data.grouping.subjects):
        values, terms, outcomes = (average_by_code(data.grouping.subjects, array) for array in arrays)
    else:
        values, terms, outcomes = arrays
        terms = np.column_stack([terms, data.grouping.subjects[:, None] == np.unique(data.grouping.subjects)])
    values, outcomes = (array - terms @ np.linalg.lstsq(terms, array)[0] for array in (values, outcomes))
    (r,), degrees_of_freedom = compute_correlations(outcomes.T, values), len(terms) - np.linalg.matrix_rank(terms) - 1
    p_values = stats.f.sf(degrees_of_freedom * r**2 / (1 - r**2), 1, degrees_of_freedom)
    return np.flatnonzero(stats.false_discovery_control(p_values) <= ALPHA)


def are_significant(name, select, has_effect, table_index):
    """Return whether netsieve answers Yes, and whether the peer's permutation test is significant."""
    data = simulate_confounded_dataset(
        SCENARIOS[name], _N_FEATURES, has_effect, table_index, make_rng(name, has_effect, table_index)
    )
    return is_verdict_yes(data, select, table_index), _is_peer_significant(data, table_index)


def measure_findings(name, has_effect, table_index):
    """Return, for netsieve and the peer, the true-feature count if `has_effect`, else whether there is any finding."""
    data = simulate_confounded_dataset(
        SCENARIOS[name], _N_FEATURES_FOR_FINDINGS, has_effect, table_index, make_rng(name, has_effect, table_index)
    )
    evidence = run_association_tests(data, choose_permuter(data), 0)
    by_method = [*evidence.discoveries, *(np.inf for _ in evidence.pairs)], _find_peer_features(data)
    return [np.sum(np.less(discoveries, _N_TRUE)) if has_effect else len(discoveries) > 0 for discoveries in by_method]


def generate_report_rows(options):
    yield "design", "false positives", "power", "any false finding", f"true features found, of {_N_TRUE}"
    for name in options.designs or SCENARIOS:
        measurements = [
            (average_over_tables(are_significant, options.tables, name, options.select, False), ".1%"),
            (average_over_tables(are_significant, options.tables // 4, name, options.select, True), ".0%"),
            (average_over_tables(measure_findings, options.tables, name, False), ".1%"),
            (average_over_tables(measure_findings, options.tables // 4, name, True), ".1f"),
        ]
        yield (
            name,
            *(
                f"{netsieve_value:{format_spec}} ({peer_value:{format_spec}})"
                for (netsieve_value, peer_value), format_spec in measurements
            ),
        )
