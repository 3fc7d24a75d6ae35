from pathlib import Path

import numpy as np
import pandas as pd

from netsieve import FeedForwardClassifier
from netsieve.common.grouping_structure import GroupingStructure
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.roles.assignment import assign_roles
from netsieve.targets.class_target import ClassTarget
from netsieve.validation.dataset import Dataset

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
FAST_OPTIONS = {"target": "label", "group": "person", "select": "none", "permutations": 0, "repeats": 1, "folds": 2}


def make_classification_table(
    n_people=8, rows=8, features=6, effect=2.0, planted=2, classes=2, one_label=False, seed=0
):
    """Return a table with columns person, label, x0, ...; the first `planted` features depend on the label."""
    rng = np.random.default_rng(seed)
    subject_index = np.repeat(np.arange(n_people), rows)
    label = (
        subject_index % classes
        if one_label
        else rng.permuted(np.tile(np.arange(rows) % classes, (n_people, 1)), axis=1).ravel()
    )
    values = (
        rng.normal(size=(len(subject_index), features)) + 0.5 * rng.normal(size=(n_people, features))[subject_index]
    )
    values[:, :planted] += effect * label[:, None]
    columns = {f"x{i}": column for i, column in enumerate(values.round(4).T)}
    return pd.DataFrame({"person": [f"p{i}" for i in subject_index], "label": label, **columns})


def make_regression_table(n_people=10, rows=6, features=6, effect=1.0, one_score=False, seed=0):
    """Return a table like `make_classification_table`'s, with a continuous label (mean 50) that x0 and x1 depend on."""
    rng = np.random.default_rng(seed)
    table = make_classification_table(n_people, rows, features, effect=0, seed=seed + 1)
    score = np.repeat(rng.normal(size=n_people), rows) + (not one_score) * rng.normal(size=len(table))
    return table.assign(
        label=(50 + 10 * score).round(2), x0=table["x0"] + effect * score, x1=table["x1"] - effect * score
    )


def make_arrays(**options):
    table = make_classification_table(**options)
    return table.iloc[:, 2:], table["label"], table["person"]


def make_dataset(labels, groups=None, stimuli=None):
    labels = np.asarray(labels)
    groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
    target = ClassTarget.from_codes(labels, labels.max() + 1)
    return Dataset.from_values(
        np.zeros((len(labels), 1)), target, GroupingStructure(groups, stimuli), np.zeros(1, bool)
    )


def make_small_network(**options):
    return FeedForwardClassifier(**{"hidden": 3, "max_epochs": 60, "learning_rate": 0.05, **options})


def dump_without_timings(results):
    return results.model_dump(exclude={"arms": {"__all__": {"seconds"}}, "baselines": {"__all__": {"seconds"}}})


def make_patient_table(n_people=60, rows=2, adds=0.0, seed=0, sites=("York", "Leeds"), share=0.4):
    """Return a table whose `label` and `score` depend on age, as do x2 and x3.

    x0 and x1 carry the part of the target that is independent of age, scaled by `adds`. `share` is the prevalence of
    the class "ill".
    """
    rng = np.random.default_rng(seed)
    age, residual = rng.normal(size=(2, n_people))
    subject_index, severity = np.repeat(np.arange(n_people), rows), 1.5 * age + residual
    values = rng.normal(size=(len(subject_index), 6))
    values[:, :2] += adds * residual[subject_index, None]
    values[:, 2:4] += 2 * age[subject_index, None]
    subject_columns = {
        "person": [f"p{seed}-{i}" for i in range(n_people)],
        "label": np.where(severity > np.quantile(severity, 1 - share), "ill", "well"),
        "score": (30 + 5 * severity).round(2),
        "age": (60 + 10 * age).round(),
        "sex": rng.choice(["f", "m"], n_people),
        "site": rng.choice(sites, n_people),
    }
    columns = {f"x{i}": column for i, column in enumerate(values.round(4).T)}
    return pd.DataFrame(subject_columns).iloc[subject_index].reset_index(drop=True).assign(**columns)


def assign_roles_or_raise(table, roles):
    """Return the study table after one round of checks, even if it has leaks. Raise on any other diagnostic."""
    assignment = assign_roles(table, roles)
    if assignment.study_table is None:
        raise TableError.from_diagnostics(*assignment.diagnostics)
    return assignment.study_table
