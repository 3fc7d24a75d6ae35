"""Stability of feature selection across folds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np


def count_selections[Feature: Hashable](subsets: Iterable[Iterable[Feature]]) -> Counter[Feature]:
    """Return the number of `subsets` that contain each feature."""
    return Counter(chain.from_iterable(subsets))


def compute_stability(subsets: Sequence[Sequence[int]], n_features: int) -> float | None:
    """Return Nogueira's stability of `subsets`: 1 if they are identical, and about 0 if they are random.

    Each subset lists the feature indices, out of `n_features`, that one fold selected. The result is None for fewer
    than two subsets, or if all are empty or all contain every feature.
    """
    if (n_subsets := len(subsets)) < 2:
        return None
    selection_rates = np.array(list(count_selections(subsets).values())) / n_subsets  # of the features ever selected
    mean_rate = selection_rates.sum() / n_features
    null_variance = mean_rate * (1 - mean_rate)  # of a feature's selection indicator, if subsets were random
    if null_variance < 1e-12:
        return None
    mean_variance = n_subsets / (n_subsets - 1) * (selection_rates * (1 - selection_rates)).sum() / n_features
    return float(1 - mean_variance / null_variance)


def compute_mean_stability(subsets_by_repeat: Sequence[Sequence[Sequence[int]]], n_features: int) -> float | None:
    """Return the mean of `compute_stability` over the repeats for which it is defined, or None if there are none.

    Repeats are not pooled. Training sets of different repeats overlap more than those of one repeat, which would make
    the observed stability higher than that of a permutation, which has a single repeat.
    """
    stabilities = [compute_stability(subsets, n_features) for subsets in subsets_by_repeat]
    defined = [stability for stability in stabilities if stability is not None]
    return float(np.mean(defined)) if defined else None
