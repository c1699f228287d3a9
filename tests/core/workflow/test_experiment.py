"""Test the runner of experiments through `api.compare_datasets`."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from ids_core import api
from ids_core.preprocessing import RESAMPLERS, Fold, build_split
from ids_core.workflow import run_comparison
from tests.core.experiments.helpers import ALL_FEATURES_SETTINGS, FLOWS, make_workflow
from tests.helpers.flows import load_dataset, make_flows

SETTINGS = ALL_FEATURES_SETTINGS.but(classifier="dt")
VARIANTS = api.grid_variants(SETTINGS, depth=[0, 1, 3])
OTHER_FLOWS = make_flows({"normal": 500, "probe": 200}, seed=1, feature_count=3).rename(columns={"f0": "duration"})
TIME_COLUMNS = ["fit_seconds", "predict_seconds"]


@pytest.fixture(scope="module")
def datasets():
    return {"first": load_dataset(FLOWS), "second": load_dataset(OTHER_FLOWS)}


@pytest.fixture(scope="module")
def experiment(datasets):
    return api.compare_datasets(datasets, VARIANTS, folds=3, seeds=2, metric="macro_f1")


def test_runs_table_has_row_for_each_dataset_scenario_seed_and_fold(experiment):
    keys = experiment.runs_table()[["dataset", "depth", "seed", "fold"]].itertuples(index=False, name=None)
    assert list(keys) == list(pd.MultiIndex.from_product([["first", "second"], ["0", "1", "3"], [0, 1], [1, 2, 3]]))


def test_run_metrics_match_scikit_learn(datasets, experiment):
    split = build_split(datasets["first"], SETTINGS.but(seed=1), Fold(2, 3))
    y_true, y_pred = split.test.y, api.train(split, range(4), "dt", SETTINGS.but(seed=1, depth=3)).y_pred_test
    run = experiment.runs_table().query("dataset == 'first' and depth == '3' and seed == 1 and fold == 3").iloc[0]
    assert run["macro_f1"] == pytest.approx(metrics.f1_score(y_true, y_pred, average="macro"))
    assert run["mcc"] == pytest.approx(metrics.matthews_corrcoef(y_true, y_pred))
    assert run["test_rows"] == len(y_true)


def test_summary_table_aggregates_runs_table(experiment):
    expected = experiment.runs_table().groupby(["dataset", "depth"])["roc_auc"].agg(["mean", "std"])
    np.testing.assert_allclose(experiment.summary_table()[["roc_auc", "roc_auc_std"]], expected)


def test_class_table_averages_to_macro_f1(experiment):
    means = experiment.class_table().groupby(["dataset", "depth"])["f1"].mean()
    np.testing.assert_allclose(means, experiment.summary_table()["macro_f1"])


def test_p_value_is_that_of_corrected_t_test(datasets):
    experiment = api.compare_datasets({"first": datasets["first"]}, VARIANTS, folds=3, seeds=2, metric="roc_auc")
    values = experiment.runs_table().pivot(index=["seed", "fold"], columns="depth", values="roc_auc")
    differences = values[["1", "3"]].sub(values["0"], axis=0)
    t_values = differences.mean() / np.sqrt(differences.var() * (1 / 6 + 1 / 2))
    p_values = 2 * stats.t.sf(t_values.abs(), 5)
    summary = experiment.summary_table()[1:]
    np.testing.assert_allclose(summary["p_value"], p_values)
    expected_holm = np.maximum.accumulate(np.sort(p_values) * [2, 1]).clip(max=1)
    np.testing.assert_allclose(np.sort(summary["holm_p_value"]), expected_holm)


def test_mean_ranks_follow_the_metric(experiment):
    means = experiment.runs_table().pivot_table("macro_f1", "dataset", "scenario")
    expected = means.rank(axis=1, ascending=False).mean()
    assert experiment.ranks.mean_ranks.to_dict() == pytest.approx(expected.to_dict())


def test_page_runner_gives_same_figures_as_concurrent_runner(datasets, experiment):
    comparison = run_comparison(make_workflow(datasets["first"], SETTINGS), VARIANTS, experiment.config)
    expected = experiment.comparisons["first"]
    assert [row.verdict(comparison.rows[0]) for row in comparison.rows[1:]] == [
        row.verdict(expected.rows[0]) for row in expected.rows[1:]
    ]
    pd.testing.assert_frame_equal(comparison.table().drop(columns="seconds"), expected.table().drop(columns="seconds"))


def test_fold_takes_fixed_feature_count_from_its_own_training_rows(small_dataset):
    settings = SETTINGS.but(threshold=0.35)
    variants = api.grid_variants(settings, binning=["distinct", "mdl"])
    runs = api.compare_datasets({"a": small_dataset}, variants, folds=2, seeds=2).runs_table()
    splits = [build_split(small_dataset, settings.but(seed=seed), Fold(i, 2)) for seed in (0, 1) for i in (0, 1)]
    expected = [len(api.rank(split, settings).select_by_threshold(0.35)) for split in splits]
    assert runs["n_features"].tolist() == expected * 2


def test_tuned_value_is_reported_and_used_for_each_fold(datasets):
    variants = api.grid_variants(SETTINGS, classifier=["dt", "nb"])
    tuned = api.compare_datasets({"a": datasets["first"]}, variants, folds=2, tune={"depth": [1, 4]}).runs_table()
    fixed = api.compare_datasets({"a": datasets["first"]}, {"a": SETTINGS.but(depth=4)}, folds=2).runs_table()
    assert tuned["tuned_depth"].tolist() == ["4", "4", "", ""]
    assert tuned["macro_recall"][:2].tolist() == fixed["macro_recall"].tolist()


def test_shuffled_triplicated_labels_score_at_chance_with_every_resampler():
    flows = make_flows({"BENIGN": 400, "DoS": 130, "Bot": 70})
    flows["Label"] = np.random.default_rng(0).permutation(flows["Label"])
    variants = api.grid_variants(SETTINGS.but(cap=1200, floor=900), resampler=list(RESAMPLERS))
    variants["leaky"] = SETTINGS.but(protocol="paper")
    dataset = load_dataset(pd.concat([flows] * 3))
    experiment = api.compare_datasets({"a": dataset}, variants, folds=3, tune={"depth": [3, 0], "size": [2, "all"]})
    *recalls, leaky_recall = experiment.summary_table()["macro_recall"]
    assert recalls == pytest.approx([1 / 3] * len(RESAMPLERS), abs=0.07)
    assert leaky_recall > 0.7


def test_each_dataset_keeps_its_reading_settings(datasets):
    renamed = load_dataset(OTHER_FLOWS, rename={"probe": "scan"})
    experiment = api.compare_datasets({"a": datasets["first"], "b": renamed}, {"tree": SETTINGS})
    assert set(experiment.class_table().query("dataset == 'b'")["class"]) == {"normal", "scan"}


def test_name_that_one_dataset_lacks_is_dropped_with_note(datasets):
    experiment = api.compare_datasets(datasets, {"tree": SETTINGS.but(without=["duration", "f1"])})
    assert experiment.runs_table()["n_features"].tolist() == [3, 1]
    assert [note.text.split(" was")[0] for note in experiment.notes if "dropped" in note.code] == ["first: duration"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"variants": {"a": SETTINGS.but(without=["f9"])}}, "f9, which fits none"),
        ({"variants": {"a": SETTINGS.but(targets={"Worms": 9})}}, "Worms, which fits none"),
        ({"variants": {"a": SETTINGS.but(threshold=1.0)}}, "a could not be run on first. No feature"),
        ({"variants": [SETTINGS]}, "'variants' must be a dict"),
        ({"datasets": {"a": FLOWS}}, "'datasets' must be a dict"),
        ({"folds": 1}, "folds must be an integer from 2"),
        ({"metric": "f2"}, "metric must be one of"),
        ({"reference": "depth=9"}, "reference must be one of"),
        ({"tune": {"cap": [10, 20]}}, "cannot be tuned"),
        ({"tune": {"depth": [1, 2]}}, "'depth' is both varied and tuned"),
    ],
)
def test_compare_datasets_error_names_cause(datasets, arguments, cause):
    with pytest.raises(api.InputError, match=cause):
        api.compare_datasets(**{"datasets": datasets, "variants": VARIANTS} | arguments)


def test_finished_experiment_keeps_little_memory_per_run(datasets):
    def measure_retained_bytes(seed_count):
        tracemalloc.start()
        experiment = api.compare_datasets({"a": datasets["first"]}, {"a": SETTINGS}, folds=2, seeds=seed_count)
        gc.collect()
        size_bytes = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(experiment.runs_table()) == 2 * seed_count
        return size_bytes

    measure_retained_bytes(1)
    assert (measure_retained_bytes(6) - measure_retained_bytes(1)) / 10 < datasets["first"].x.nbytes / 4


class InterruptedRunError(Exception):
    pass


def run_into(directory, dataset, variants=VARIANTS, max_fraction=1, **options):
    """Run an experiment, and return runs.csv and the fraction of its runs that were resumed."""
    fractions = []

    def report_progress(fraction, description):
        fractions.append(fraction)
        if fraction > max_fraction:
            raise InterruptedRunError

    options = {"folds": 2, "output_directory": directory, "progress": report_progress} | options
    api.compare_datasets({"a": dataset}, variants, **options)
    return pd.read_csv(directory / "runs.csv"), fractions[0]


def test_resumed_experiment_equals_uninterrupted_one(tmp_path):
    run_into(tmp_path / "a", load_dataset(FLOWS))
    expected = (tmp_path / "a" / "summary.tex").read_text()
    for path in sorted((tmp_path / "a" / "finished-runs").iterdir())[:2]:
        path.write_bytes(path.read_bytes()[:100])
    assert run_into(tmp_path / "a", load_dataset(FLOWS))[1] == 4 / 6
    assert (tmp_path / "a" / "summary.tex").read_text() == expected


def test_interrupted_experiment_leaves_only_its_own_runs(tmp_path, datasets):
    run_into(tmp_path, datasets["second"])
    with pytest.raises(InterruptedRunError):
        run_into(tmp_path, datasets["first"], max_fraction=0)
    assert set(pd.read_csv(tmp_path / "runs.csv")["n_features"]) == {4}
    assert not (tmp_path / "summary.tex").exists()


def test_more_seeds_and_scenarios_reuse_finished_runs(tmp_path, datasets):
    first_runs, _ = run_into(tmp_path, datasets["first"])
    runs, fraction = run_into(tmp_path, datasets["first"], api.grid_variants(SETTINGS, depth=[0, 1, 3, 5]), seeds=2)
    assert fraction == 6 / 16
    pd.testing.assert_frame_equal(runs.query("seed == 0 and depth < 5").reset_index(drop=True), first_runs)


@pytest.mark.parametrize(
    "changes",
    [
        {"dataset": FLOWS.assign(f0=FLOWS["f0"].mask(FLOWS.index == 7, 0.5))},
        {"variants": api.grid_variants(SETTINGS.but(k=3), depth=[0, 1, 3])},
        {"folds": 3},
        {"tune": {"leaf": [1, 9]}},
    ],
    ids=["value", "setting", "folds", "tuning"],
)
def test_changed_experiment_resumes_no_run(tmp_path, changes):
    run_into(tmp_path, load_dataset(FLOWS))
    assert run_into(tmp_path, **changes | {"dataset": load_dataset(changes.get("dataset", FLOWS))})[1] == 0


def test_run_is_repeated_if_its_feature_count_has_another_source(tmp_path, small_dataset):
    held = SETTINGS.but(threshold=0.35, binning="mdl")
    run_into(tmp_path, small_dataset, {"first": held.but(binning="distinct"), "held": held})
    assert run_into(tmp_path, small_dataset, {"held": held})[1] == 0


def test_tuned_setting_that_no_detector_reads_gets_note(datasets):
    experiment = api.compare_datasets(datasets, {"tree": SETTINGS}, tune={"neighbours": [1, 3], "depth": [1, 2]})
    assert [note.text.split("'")[1] for note in experiment.notes if note.code == "ignored"] == ["neighbours"]
