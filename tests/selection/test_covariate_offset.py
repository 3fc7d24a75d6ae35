"""The covariates' regression as an offset of the default model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from netsieve import evaluate, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.running.protocols import UNPERMUTED, WorkItem
from netsieve.targets.class_target import ClassTarget

pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning"),
]
OPTIONS = {
    "target": "y",
    "group": None,
    "covariates": "baseline,sex",
    "select": "auto",
    "permutations": 0,
    "repeats": 1,
}


def simulate_table(class_count, effect=0.0, row_count=80, seed=0):
    """Return a table whose outcome mostly follows `baseline`. It is continuous if `class_count` is 0."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 20))).add_prefix("x")
    table = table.assign(baseline=rng.normal(size=row_count), sex=rng.choice(["F", "M"], row_count))
    latent = table["baseline"] + effect * table["x0"] + 0.6 * rng.normal(size=row_count)
    return table.assign(y=pd.qcut(latent, class_count, labels=False) if class_count else 50 + 10 * latent)


def test_overlap_weights_estimate_the_logits_that_add_to_the_offset():
    rng = np.random.default_rng(0)
    covariate, feature = rng.normal(size=(2, 40_000))
    labels = (rng.random(40_000) < expit(2 * covariate + 0.8 * feature)).astype(int)
    offset = expit(1.5 * covariate)
    weights = ClassTarget.from_codes(labels, 2).remove_offset(np.column_stack([1 - offset, offset])).compute_weights()
    model = LogisticRegression(alpha=1e-9).fit(np.column_stack([covariate, feature]), labels, sample_weight=weights)
    np.testing.assert_allclose(model.coef_[0], [0.5, 0.8], atol=0.06)


@pytest.mark.parametrize("class_count", [0, 2])
def test_useless_features_do_not_dilute_the_covariates(class_count):
    gains = [study(simulate_table(class_count, seed=seed), **OPTIONS).gain_over_covariates.value for seed in range(6)]
    assert abs(np.mean(gains)) < 0.02


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("select", ["auto", "none"])
def test_saved_model_predicts_as_the_fitted_one(class_count, select, tmp_path):
    table, options = simulate_table(class_count, effect=0.6), OPTIONS | {"select": select}
    study(table, **options, out=tmp_path)
    plan, model = prepare_study(table, **options).plan, load_model(tmp_path)
    fit = plan.arms[0].procedure.fit_predictor(plan.data, plan.derive_item_seed(WorkItem(0, UNPERMUTED, 0, None)))
    expected = fit.predictor.predict(plan.data.values).predicted_values
    np.testing.assert_allclose(model.predict(table[table.columns[::-1]]), expected, rtol=1e-5)
    stored = json.loads((tmp_path / "model.json").read_text("utf-8"))
    assert stored["offset"] == stored["reference"] is not None


def test_other_models_read_the_covariates_without_an_offset(tmp_path):
    results = study(simulate_table(2), **OPTIONS | {"select": "none"}, model="logistic", out=tmp_path)
    assert not results.design.has_covariate_offset and load_model(tmp_path).offset is None


def test_class_that_is_absent_from_a_training_fold_is_never_predicted():
    table = simulate_table(2, effect=0.6)
    table.loc[0, "y"] = 2
    assert study(table, **OPTIONS).predictions.probabilities[0][2][0] < 1e-6


@pytest.mark.parametrize("class_count", [0, 2])
def test_evaluate_tests_the_features_given_the_covariates(class_count, tmp_path):
    study(simulate_table(class_count, effect=0.7, row_count=150), **OPTIONS, out=tmp_path)
    with_effect, without = (
        evaluate(tmp_path, simulate_table(class_count, effect, row_count=200, seed=1), group=None)
        for effect in (0.7, 0)
    )
    assert (with_effect.answer, with_effect.comparison.p_value < 0.01) == ("Yes", True)
    assert without.answer != "Yes" and without.comparison.p_value > 0.05
