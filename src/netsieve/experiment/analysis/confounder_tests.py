"""Tests likely confounders for association with the target, in a study without covariates."""

from dataclasses import replace

import numpy as np

from ...inference.feature_tests import run_association_tests
from ...inference.permutation_schemes import choose_permuter
from ...tables.roles.confounder_candidates import ConfounderCandidate
from ...validation.column_store import ColumnStore
from ...validation.dataset import Dataset


def find_associated_confounders(candidates: list[ConfounderCandidate], data: Dataset, seed: int) -> list[str]:
    """Return the names of the `candidates` that are associated with the target, by the same tests as the features.

    A numeric candidate's absolute deviation from its median is tested too, to detect a non-monotonic association.
    """
    if not candidates:
        return []
    numeric = (column for column in candidates if not column.is_category)
    deviations = (column._replace(values=np.abs(column.values - np.nanmedian(column.values))) for column in numeric)
    names, values, is_categorical = zip(*candidates, *deviations, strict=True)
    as_features = replace(data, columns=ColumnStore(np.transpose(values)), categorical=np.array(is_categorical))
    evidence = run_association_tests(as_features, choose_permuter(data), seed)
    significant = {names[index] for index in evidence.discoveries}
    return [column.name for column in candidates if column.name in significant]
