"""Test the multilayer perceptron against scikit-learn's."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ids_core import api
from ids_core.estimators.perceptron import CancellableMLPClassifier
from tests.helpers.flows import load_dataset, make_flows


def test_mlp_matches_scikit_learn():
    split = api.balance(load_dataset(make_flows(class_separation=0.7)))
    reference = make_pipeline(StandardScaler(), MLPClassifier(tol=1e-3, random_state=5))
    expected = reference.fit(split.train.x, split.train.y).predict(split.test.x)
    np.testing.assert_array_equal(api.train(split, range(4), "mlp", api.Settings(seed=5)).y_pred_test, expected)


def test_mlp_reaches_max_iter_without_warning():
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.warns(ConvergenceWarning):
        expected = MLPClassifier(max_iter=3, random_state=0).fit(X, y).predict_proba(X)
    actual = CancellableMLPClassifier(max_iter=3, random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(actual, expected)
