"""Paired differences and stability compare equal numbers of repeats."""

from itertools import batched

import numpy as np
import pytest

from netsieve import study
from netsieve.inference.selection_stability import compute_stability
from netsieve.presentation.table_registry import build_tables
from tests.helpers import make_classification_table, make_regression_table

OPTIONS = {"target": "label", "group": "person", "permutations": 0}


@pytest.mark.parametrize("make_table", [make_classification_table, make_regression_table])
def test_identical_models_have_zero_difference_despite_unequal_repeats(make_table):
    results = study(make_table(40, 2, effect=0.5), **OPTIONS, model="logistic")
    (same_model,) = (baseline for baseline in results.baselines if baseline.name.endswith(" regression"))
    assert same_model.score != pytest.approx(results.headline.score)
    assert same_model.difference_from_headline.value == pytest.approx(0, abs=1e-9)
    assert not any(f"plain {same_model.name} did better" in remark for remark in results.remarks)
    assert results.metric.format_value(same_model.score) in build_tables(results)["scores"].note


@pytest.mark.usefixtures("skip_slow_steps")
def test_stability_is_mean_of_per_repeat_indices():
    results = study(
        make_classification_table(30, 1, features=30, effect=0, one_label=True),
        **OPTIONS,
        select="auto",
        max_features=3,
    )
    subsets = batched(results.headline.fold_subsets, 5, strict=True)
    assert results.headline.stability == pytest.approx(np.mean([compute_stability(repeat, 30) for repeat in subsets]))
