from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from netsieve.learners.base import FitJobs, PreparedFold, PreparedRows
from netsieve.learners.linear_export import to_linear_network
from netsieve.learners.sklearn_adapter import SklearnClassifier, SklearnLearner, SklearnRegressor
from netsieve.targets.class_target import ClassTarget
from netsieve.targets.continuous_target import ContinuousTarget


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "in a pipeline"])
def test_one_vs_one_margins_are_not_read_as_class_scores(n_classes, wrap):
    codes = np.arange(60) % n_classes
    inputs = codes + np.random.default_rng(0).normal(0, 0.1, (1, 60))
    rows = PreparedRows(inputs, ClassTarget.from_codes(codes, n_classes))
    fold = PreparedFold(np.arange(1), rows, rows)
    jobs = FitJobs(np.ones((1, 1), bool), np.zeros(1, np.uint64))
    learner = SklearnLearner(wrap(SVC(decision_function_shape="ovo")))

    (fitted,), _ = learner.fit(fold, jobs)
    assert np.array_equal(fitted.predict_outputs(inputs).argmax(axis=1), codes)
    (outputs,) = learner.cross_predict([fold], jobs).predictions.outputs
    assert np.array_equal(outputs.argmax(axis=1), codes)


@pytest.mark.parametrize("model", [SVC(), SVR()])
def test_to_linear_network_rejects_nonlinear_model_with_few_probes(model):
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(3000, 20)), np.arange(20) % 2
    is_regressor = isinstance(model, SVR)
    rows = PreparedRows(
        inputs, ContinuousTarget(labels.astype(float)) if is_regressor else ClassTarget.from_codes(labels, 2)
    )
    fitted = (SklearnRegressor if is_regressor else SklearnClassifier)(model, rows)
    predict_outputs = Mock(wraps=fitted.predict_outputs)
    assert to_linear_network(predict_outputs, fitted.predict_values, inputs) is None
    assert sum(call.args[0].shape[1] for call in predict_outputs.call_args_list) < 100


@pytest.mark.parametrize("alpha", [1e-6, 1, 1e4])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_to_linear_network_matches_linear_model_at_any_regularisation(alpha, n_classes):
    labels = np.arange(40) % n_classes
    inputs = np.random.default_rng(0).normal(size=(300, 40)) + labels
    fitted = SklearnClassifier(
        LogisticRegression(alpha=alpha, max_iter=1000), PreparedRows(inputs, ClassTarget.from_codes(labels, n_classes))
    )
    network = to_linear_network(fitted.predict_outputs, fitted.predict_values, inputs)
    np.testing.assert_allclose(network.predict_outputs(inputs), fitted.predict_outputs(inputs), atol=1e-4)
