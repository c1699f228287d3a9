"""Test the classifier registry."""

import subprocess
import sys

import numpy as np
import pytest

from ids_core.api import InputError, Settings, balance, train
from ids_core.config import TreeParams
from ids_core.estimators import CLASSIFIERS, EstimatorConfig
from ids_core.estimators.registry import EstimatorSpec
from ids_core.exceptions import TaskCancelledError
from ids_core.utils import use_monitor
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.flows import SMALL_SETTINGS, load_dataset, make_flows


def test_registered_classifier_needs_only_documented_fields(monkeypatch):
    # This is the example in "Adding a classifier" of docs/architecture.md.
    def build_stump(params):
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(max_depth=1, criterion=params.criterion, random_state=params.seed)

    monkeypatch.setitem(CLASSIFIERS, "stump", EstimatorSpec("Decision stump", TreeParams, build_stump, relative_cost=1))
    split = balance(load_dataset(make_flows()), Settings(resampler="weights"))
    expected = train(split, (0, 1), "dt", Settings(depth=1)).y_pred_test
    np.testing.assert_array_equal(train(split, (0, 1), "stump").y_pred_test, expected)


def test_unknown_classifier_error_names_parameter():
    with pytest.raises(InputError, match=r"'classifier' must be one of knn, .*, not 'svm'"):
        EstimatorConfig.from_name("svm", SMALL_SETTINGS)


@pytest.mark.parametrize("classifier", ["knn", "rf", "et", "gbt", "mlp"])
def test_slow_classifier_can_be_cancelled(small_dataset, classifier):
    split, descriptions = balance(small_dataset), []

    def cancel_on_third_call(size_bytes, description):
        descriptions.append(description)
        if len(descriptions) == 3:
            raise TaskCancelledError

    with use_monitor(cancel_on_third_call), pytest.raises(TaskCancelledError):
        train(split, (0, 1, 2), classifier)


def test_package_import_loads_no_machine_learning_library():
    code = "import sys, ids_core.estimators; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, text=True)
    assert not {"sklearn", "lightgbm", "scipy"} & set(output.split())
