import numpy as np
import pytest

from netsieve.validation.folds import choose_default_folds, make_inner_splits, make_splits
from tests.helpers import make_dataset


@pytest.mark.parametrize("seed", range(30))
def test_splits_hold_out_rows_once_and_separate_groups_and_stimuli(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n := rng.integers(6, 30)), rng.integers(1, 12, n))
    labels = rng.integers(3, size=len(groups)) if seed % 2 else rng.integers(3, size=n)[groups]
    data = make_dataset(labels, groups, rng.integers(8, size=len(groups)) if seed % 3 == 0 else None)
    outer = make_splits(data, ["loo", 5][seed % 5 > 0], seed)
    assert sorted(np.concatenate([split.held_out for split in outer])) == list(range(len(groups)))
    training = data.take(outer[0].training)
    for part, splits in (data, outer), (training, make_inner_splits(training, None, seed)):
        for split in splits:
            for unit in [part.grouping.subjects] + [part.grouping.stimuli] * (part.grouping.stimuli is not None):
                assert not set(unit[split.training]) & set(unit[split.held_out])


def test_make_splits_stratifies_and_distributes_rare_class():
    labels = np.repeat([0, 1, 2], [52, 23, 3])
    counts = np.array(
        [np.bincount(labels[split.held_out], minlength=3) for split in make_splits(make_dataset(labels), 5, 0)]
    )
    assert np.ptp(counts, axis=0).tolist() == [1, 1, 1]


def test_make_splits_depends_on_seed_with_unequal_group_sizes():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    first, second = (
        {tuple(split.held_out) for split in make_splits(make_dataset(groups % 2, groups), 5, seed)} for seed in (0, 1)
    )
    assert first != second


@pytest.mark.parametrize(
    ("n_groups", "one_label", "expected"), [(12, False, "loo"), (21, False, 5), (12, True, 5), (4, True, 4)]
)
def test_choose_default_folds_uses_loo_only_for_few_similar_groups(n_groups, one_label, expected):
    groups = np.repeat(np.arange(n_groups), 4)
    assert choose_default_folds(make_dataset((groups if one_label else np.arange(len(groups))) % 2, groups)) == expected
