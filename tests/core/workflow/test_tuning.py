import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from ids_core.api import read_own
from ids_core.exceptions import InputError
from ids_core.experiments import build_tuning_grid
from ids_core.preprocessing import RESAMPLERS, Fold, build_validation_split
from ids_core.settings import Settings
from ids_core.workflow import LocalExecutor, TaskGraph, TaskInput, Workflow, plan_tuning, tune_settings
from tests.helpers.flows import load_dataset, make_flows, make_upload, make_xor_flows

KNN_SETTINGS = Settings(classifier="knn", resampler="none", threshold=None)
FOLD = Fold(1, 3)


@pytest.fixture(scope="module")
def dataset():
    return load_dataset(make_flows({"BENIGN": 500, "DoS": 200, "Bot": 120}, class_separation=0.8))


def build_workflow(dataset, settings, fold=FOLD, executor=None):
    graph = TaskGraph(TaskInput.with_unique_key(dataset), settings, fold=fold)
    return Workflow(graph, executor or LocalExecutor())


def tune(workflow, metric="macro_recall", **values):
    return tune_settings(workflow, build_tuning_grid(values), metric)


def predict_with_pipeline(split, neighbor_count):
    """Return the true and predicted test classes of a plain scikit-learn pipeline on the unscaled rows of `split`."""
    x, y, train, test = split.dataset.x, split.dataset.y, split.train.row_indices, split.test.row_indices
    pipeline = make_pipeline(MinMaxScaler(), KNeighborsClassifier(neighbor_count))
    return y[test], pipeline.fit(x[train], y[train]).predict(x[test])


def test_fold_agrees_with_scikit_learn_pipeline(dataset):
    workflow = build_workflow(dataset, KNN_SETTINGS.but(neighbours=1))
    _, expected = predict_with_pipeline(workflow.run_task(workflow.graph.split), 1)
    assert workflow.evaluate_detector().trial.y_pred_test.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("metric", "compute_score"),
    [
        ("macro_recall", metrics.balanced_accuracy_score),
        ("mcc", metrics.matthews_corrcoef),
        ("false_positive_rate", lambda y_true, y_pred: metrics.recall_score(y_true, y_pred, pos_label=0)),
    ],
)
def test_tune_settings_agrees_with_scikit_learn_on_inner_split(metric, compute_score):
    dataset = load_dataset(make_flows({"BENIGN": 600, "DoS": 150}, class_separation=0.5))
    workflow, counts = build_workflow(dataset, KNN_SETTINGS), [1, 5, 15, 75]
    inner_split = build_validation_split(workflow.run_task(workflow.graph.split))
    scores = [compute_score(*predict_with_pipeline(inner_split, count)) for count in counts]
    assert len(set(scores)) > 2
    assert tune(workflow, metric, neighbours=counts) == {"neighbours": counts[np.argmax(scores)]}


def test_tune_settings_selects_features_and_classifier_that_the_data_requires():
    workflow = build_workflow(load_dataset(make_xor_flows(row_count=800)), Settings(resampler="none"))
    chosen = tune(workflow, classifier=["nb", "dt"], size=[1, "all"], depth=[1, 0])
    assert chosen == {"classifier": "dt", "size": "all", "depth": 0}


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_tune_settings_ignores_values_and_labels_of_test_rows(dataset, protocol):
    workflow = build_workflow(dataset, Settings(protocol=protocol, floor=300, classifier="dt"))
    grid = build_tuning_grid({"classifier": ["dt", "knn"], "depth": [2, 0], "size": [1, 3], "ranker": ["igr", "mi"]})
    split, rng = workflow.run_task(workflow.graph.split), np.random.default_rng(0)

    def score_candidates(rows):
        x, y = split.dataset.x.copy(), split.dataset.y.copy()
        x[rows], y[rows] = rng.normal(0, 100, x[rows].shape), rng.integers(0, 3, len(rows))
        test = replace(split.test, x=split.test.x + 7, y=rng.permutation(split.test.y))
        executor = LocalExecutor()
        executor._results[workflow.graph.split.key] = replace(
            split, dataset=replace(split.dataset, x=x, y=y), test=test
        )
        changed = replace(workflow, executor=executor)
        confusions = [scores.confusion.tolist() for scores in executor(plan_tuning(changed, grid, "mcc"))]
        return confusions, tune_settings(changed, grid, "mcc")

    expected = [scores.confusion.tolist() for scores in workflow.executor(plan_tuning(workflow, grid, "mcc"))]
    assert score_candidates(split.test.real_row_indices) == (expected, tune_settings(workflow, grid, "mcc"))
    assert score_candidates(split.train.real_row_indices[:50])[0] != expected


def test_tune_settings_breaks_tie_by_feature_count_and_then_by_grid_order():
    workflow = build_workflow(load_dataset(make_flows(class_separation=300)), KNN_SETTINGS)
    assert tune(workflow, size=[3, 1, 2], neighbours=[9, 5, 7]) == {"size": 1, "neighbours": 9}


def test_tune_settings_omits_settings_that_the_detector_ignores(dataset):
    workflow = build_workflow(dataset, KNN_SETTINGS)
    grid = build_tuning_grid({"depth": [1, 2], "ranker": ["igr", "mi"]})
    assert (plan_tuning(workflow, grid, "mcc"), tune_settings(workflow, grid, "mcc")) == ([], {})
    assert list(tune(workflow, depth=[1, 2], neighbours=[1, 9])) == ["neighbours"]


def test_plan_tuning_runs_equal_candidates_once_with_small_results(dataset):
    workflow = build_workflow(dataset, KNN_SETTINGS)
    grid = build_tuning_grid({"classifier": ["knn", "dt"], "depth": [1, 2, 3], "size": [50, "all"]})
    results = workflow.executor(plan_tuning(workflow, grid, "mcc"))
    assert len(results) == 1 + 3
    assert max(len(pickle.dumps(result)) for result in results) < 2_000


def test_tune_settings_skips_candidates_that_cannot_run(dataset):
    assert tune(build_workflow(dataset, KNN_SETTINGS), threshold=[0.99, None]) == {"threshold": None}
    attacks = load_dataset(make_flows({"DoS": 100, "Bot": 100}), benign="")
    assert tune(build_workflow(attacks, KNN_SETTINGS), classifier=["two", "nb"]) == {"classifier": "nb"}


def test_tune_settings_raises_if_no_candidate_can_be_scored(dataset):
    with pytest.raises(InputError, match=r"could not score any candidate.*No feature has an IGR above"):
        tune(build_workflow(dataset, KNN_SETTINGS), threshold=[0.98, 0.99])
    attacks = load_dataset(make_flows({"DoS": 100, "Bot": 100}), benign="")
    with pytest.raises(InputError, match="'roc_auc' is undefined"):
        tune(build_workflow(attacks, KNN_SETTINGS), "roc_auc", neighbours=[1, 3])
    with pytest.raises(InputError, match="'metric' must be one of accuracy"):
        tune(build_workflow(dataset, KNN_SETTINGS), "f2", neighbours=[1, 3])


def test_tune_settings_scores_candidates_at_a_fixed_cutoff(dataset):
    workflow = build_workflow(dataset, KNN_SETTINGS.but(cutoff=0.0))
    # At this cutoff one attack among the neighbors raises an alert, so more neighbors raise more false positives.
    assert tune(workflow, "false_positive_rate", neighbours=[45, 1]) == {"neighbours": 1}
    assert tune(workflow.with_settings(KNN_SETTINGS), "false_positive_rate", neighbours=[45, 1]) == {"neighbours": 45}


def test_tuned_fold_keeps_local_holdout_rows_out_of_training(dataset):
    local_flows = read_own([make_upload(make_flows({"BENIGN": 600}, 5, 0.8).drop(columns="Label"))])
    workflow = build_workflow(dataset, KNN_SETTINGS.but(suspects="in", cutoff="aim")).with_local_flows(local_flows)
    split = workflow.run_task(workflow.graph.split)
    inner_split = build_validation_split(split)
    assert (split.fold, split.local_holdout_mask.sum()) == (FOLD, 300)
    assert sorted([*inner_split.train.row_indices, *inner_split.test.row_indices]) == sorted(split.train.row_indices)
    tuned = workflow.with_settings(workflow.settings.but(**tune(workflow, neighbours=[1, 9])))
    assert tuned.evaluate_detector().trial.scores.excludes_tuning_rows


def test_tune_settings_submits_all_candidates_together_to_a_nonblocking_executor(dataset):
    local_executor, finished_keys, batches = LocalExecutor(), set(), []

    def submit_tasks(tasks):
        if pending := [task for task in tasks if task.key not in finished_keys]:
            batches.append(pending)
            raise BlockingIOError
        return local_executor(tasks)

    workflow = build_workflow(dataset, KNN_SETTINGS, executor=submit_tasks)
    for _ in range(2):
        with pytest.raises(BlockingIOError):
            tune(workflow, neighbours=[1, 3, 9])
        finished_keys.update(task.key for task in batches[-1])
    assert tune(workflow, neighbours=[1, 3, 9]) == tune(build_workflow(dataset, KNN_SETTINGS), neighbours=[1, 3, 9])
    assert [len(batch) for batch in batches] == [1, 3]


@pytest.fixture(scope="module")
def shuffled_dataset():
    """Return flows whose labels are independent of the features, with every row three times."""
    frame = make_flows({"BENIGN": 360, "DoS": 120, "Bot": 60}, class_separation=0)
    return load_dataset(frame.loc[frame.index.repeat(3)])


def cross_validate_with_tuning(dataset, settings):
    workflow, recalls = build_workflow(dataset, settings), []
    for index in range(3):
        fold_workflow = workflow.with_fold(Fold(index, 3))
        values = tune(fold_workflow, classifier=["knn", "dt"], neighbours=[1, 5], size=[2, "all"])
        recalls.append(
            fold_workflow.with_settings(settings.but(**values)).evaluate_detector().trial.scores.macro_recall
        )
    return np.mean(recalls)


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_tuned_folds_score_at_chance_on_shuffled_tripled_rows(shuffled_dataset, resampler):
    # The standard error of chance is 0.027 on these 540 distinct rows.
    assert cross_validate_with_tuning(shuffled_dataset, Settings(resampler=resampler)) == pytest.approx(1 / 3, abs=0.08)


def test_paper_protocol_scores_above_chance_on_shuffled_tripled_rows(shuffled_dataset):
    assert cross_validate_with_tuning(shuffled_dataset, Settings(protocol="paper")) > 0.6
