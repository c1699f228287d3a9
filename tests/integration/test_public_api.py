"""Test the Python API with built-in and scikit-learn classifiers."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ids_core import api
from tests.helpers.flows import load_dataset, make_flows

FLOWS = make_flows(class_separation=1)
SCIKIT_LEARN_CLASSIFIERS = [SVC(), RidgeClassifier(), make_pipeline(StandardScaler(), KNeighborsClassifier())]


@pytest.mark.parametrize(
    ("classifier", "reference"),
    [
        ("nb", GaussianNB()),
        ("lr", make_pipeline(StandardScaler(), LogisticRegression())),
        *((classifier, classifier) for classifier in SCIKIT_LEARN_CLASSIFIERS),
    ],
)
def test_train_matches_scikit_learn_on_named_features(classifier, reference):
    split = api.balance(load_dataset(FLOWS), api.Settings(floor=0, threshold=None))
    trial = api.train(split, ["F2", "f0"], classifier)
    expected = clone(reference).fit(split.train.x[:, [0, 2]], split.train.y).predict(split.test.x[:, [0, 2]])
    assert (trial.y_pred_test == expected).mean() > 0.99
    assert not hasattr(classifier, "classes_")


@pytest.fixture(scope="module")
def imbalanced_splits():
    dataset = load_dataset(make_flows({"BENIGN": 3000, "Bot": 320}, class_separation=0.5))
    return {resampler: api.balance(dataset, api.Settings(resampler=resampler)) for resampler in ("none", "weights")}


@pytest.mark.parametrize(
    "classifier", ["lr", "nb", "mlp", KNeighborsClassifier(), make_pipeline(StandardScaler(), SVC())]
)
def test_class_weights_raise_minority_recall(imbalanced_splits, classifier):
    recall = {
        name: api.train(split, range(4), classifier).scores.recall[1] for name, split in imbalanced_splits.items()
    }
    assert recall["weights"] > recall["none"] + 0.2


@pytest.mark.parametrize(
    ("columns", "classifier", "cause"),
    [
        (["f0"], OneVsOneClassifier(SVC()), "no sample_weight"),
        (["nope", 9], "dt", "'columns' contains features that are not in the dataset: nope, 9"),
        (["f0"], LinearRegression(), "must be a scikit-learn classifier"),
        (["f0"], "svm", "must be one of"),
    ],
)
def test_train_error_names_invalid_argument(imbalanced_splits, columns, classifier, cause):
    with pytest.raises(api.InputError, match=cause):
        api.train(imbalanced_splits["weights"], columns, classifier)


@pytest.fixture(scope="module", params=["lr", "nb", "two"])
def mixed_type_detector(request):
    """Return a detector trained on categories, missing values and infinities, with its result and its test flows."""
    protocols = np.random.default_rng(0).choice(["tcp", "udp", "icmp"], len(FLOWS))
    flows = FLOWS.assign(proto=protocols, f1=FLOWS["f1"] * 1000 + 9000)
    flows.loc[::9, "f2"], flows.loc[::7, "f3"] = np.nan, np.inf
    settings = api.Settings(classifier=request.param, threshold=None, cutoff="aim", floor=300)
    split, result = api.current_detector(load_dataset(flows), settings)
    return api.build_detector(split, api.Choice.of(split, result, settings)), result, api.balanced_frames(split)[1]


def test_built_detector_reproduces_trial_accuracy(mixed_type_detector):
    detector, result, test_flows = mixed_type_detector
    scored_flows = test_flows[result.trial.evaluation_rows.test_mask]  # The other rows tuned the cutoff.
    assert detector.score(scored_flows, scored_flows["Label"]) == result.trial.scores.accuracy


def test_built_detector_normalizes_probabilities_of_extreme_flows(mixed_type_detector):
    detector, _, test_flows = mixed_type_detector
    np.testing.assert_allclose(detector.predict_proba(test_flows.assign(f0=1e300, proto="new")).sum(axis=1), 1)


@pytest.mark.parametrize("save", [api.save_baseline, api.save_alerts])
def test_save_refuses_other_object(save, tmp_path):
    with pytest.raises(api.InputError, match="must be a result of"):
        save("conn.log", tmp_path / "out.json")
