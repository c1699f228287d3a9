"""Test how a user's classifier, sampler or scoring function is stored in the settings."""

import os
import pickle
import subprocess
import sys
import threading
from functools import partial

import cloudpickle
import numpy as np
import pytest
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from ids_core.api import InputError, Settings
from tests.helpers.browser import REPOSITORY_ROOT

SCRIPT = """
from functools import partial
import numpy as np
from sklearn.feature_selection import mutual_info_classif
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from ids_core.settings import Settings

POWER, NAMES = 2, {"a", "b", "c", "d"}
def compute_spread(X):
    return np.std(X, axis=0) ** POWER
class Bayes(GaussianNB):
    def fit(self, X, y):
        return super().fit(X + 1, y)
settings = Settings(
    classifier=make_pipeline(FunctionTransformer(lambda X: X * 3), Bayes()),
    ranker=lambda X, y, scale=4: scale * compute_spread(X) * len(NAMES) * ("a" in {"a", "x", "y"}),
    candidate_ranker=partial(mutual_info_classif, n_neighbors=5),
)
"""


def run_script(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace


@pytest.mark.parametrize(
    ("setting", "method", "expected"),
    [
        ("classifier", XGBClassifier(max_depth=3), "XGBClassifier(max_depth=3)"),
        ("classifier", make_pipeline(StandardScaler(), XGBClassifier()), "StandardScaler + XGBClassifier"),
        ("resampler", SMOTEENN(smote=SMOTE(k_neighbors=2)), "SMOTEENN(smote=SMOTE(k_neighbors=2))"),
        ("ranker", f_classif, "f_classif"),
        ("ranker", partial(mutual_info_classif, n_neighbors=5), "mutual_info_classif(n_neighbors=5)"),
        ("ranker", lambda X, y: X.std(axis=0), "lambda"),
    ],
)
def test_method_has_readable_name_and_survives_pickling(setting, method, expected):
    settings = Settings(**{setting: method})
    assert settings.serialize_overrides()[setting].partition(" #")[0] == expected
    assert settings == Settings().but(**{setting: method}) == settings.but(seed=1).but(seed=0)
    assert repr(pickle.loads(pickle.dumps(settings))) == repr(settings)


def test_parameters_beyond_displayed_text_change_name():
    weights = np.ones(5000)
    other_weights = np.where(np.arange(5000) == 2500, 2.0, 1.0)
    first, second = (Settings(classifier=XGBClassifier(feature_weights=item)) for item in (weights, other_weights))
    assert first.classifier != second.classifier


def test_digest_is_equal_in_another_process():
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    command = [sys.executable, "-c", SCRIPT + "print(ascii(settings))"]
    output = subprocess.check_output(command, cwd=REPOSITORY_ROOT, env=environment, text=True)
    assert output.strip() == ascii(run_script(SCRIPT)["settings"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 2,", "= 3,"), ("np.std", "np.var"), ("X + 1", "X - 1"), ("X * 3", "X * 5"), ("=4", "=5"), ("=5", "=6")],
)
def test_digest_changes_with_code_and_values(old, new):
    assert run_script(SCRIPT)["settings"] != run_script(SCRIPT.replace(old, new))["settings"]


def test_digest_ignores_line_numbers_and_earlier_use():
    namespace = run_script("\n\n" + SCRIPT)
    expected = Settings(classifier=namespace["Bayes"]())
    cloudpickle.dumps(namespace["Bayes"]().fit(np.eye(2), [0, 1]))
    assert Settings(classifier=namespace["Bayes"]().fit(np.eye(2), [0, 1])) == expected
    assert namespace["settings"] == run_script(SCRIPT)["settings"]


def test_later_mutation_does_not_change_settings():
    tree, factors = DecisionTreeClassifier(max_depth=2), [1]
    settings = Settings(classifier=tree, ranker=lambda X, y: factors[0])
    tree.max_depth, factors[0] = 9, 9
    settings.classifier.instantiate(0).max_depth = 7
    assert (settings.classifier.instantiate(0).max_depth, settings.ranker.instantiate(0)(None, None)) == (2, 1)
    assert tree.random_state is None


def test_only_unset_random_states_receive_seed():
    settings = Settings(
        resampler=SMOTEENN(smote=SMOTE(), random_state=3), ranker=lambda X, y, random_state=None: random_state
    )
    sampler = settings.resampler.instantiate(8)
    assert (sampler.random_state, sampler.smote.random_state, settings.ranker.instantiate(8)(0, 0)) == (3, 8, 8)


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("classifier", LinearRegression(), "must be a scikit-learn classifier or one of knn"),
        ("classifier", DecisionTreeClassifier, "must be a scikit-learn classifier"),
        ("classifier", Settings(ranker=f_classif).ranker, "must be a scikit-learn classifier"),
        ("resampler", StandardScaler(), "must be an imbalanced-learn sampler"),
        ("ranker", SMOTE(), "must be a scoring function"),
        ("ranker", partial(f_classif, threading.Lock()), "cannot be copied into the settings. TypeError"),
    ],
)
def test_unsuitable_object_is_rejected(setting, value, message):
    with pytest.raises(InputError, match=message):
        Settings().but(**{setting: value})


@pytest.mark.parametrize("setting", ["classifier", "classifiers", "resampler", "ranker", "candidate_ranker"])
def test_text_never_parses_to_method(setting):
    name = Settings(ranker=f_classif).ranker
    for text in (str(name), repr(name), "this.s", "this:s", "sklearn.svm.SVC"):
        with pytest.raises(InputError, match="must be one of"):
            Settings().with_overrides({setting: text})
    assert "this" not in sys.modules
