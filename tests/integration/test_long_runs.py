"""An experiment gives the same figures on a Dask cluster, after the loss of a worker, and after it is killed."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from functools import wraps
from pathlib import Path

import dask
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier

from ids_core import api
from ids_core.exceptions import InputError, TaskCancelledError
from ids_core.utils import check_cancelled
from ids_core.workflow import create_job_runner, dask_connection, dask_runner, graph, job_runners
from tests.helpers.cli import run_command, run_failing_command
from tests.helpers.flows import make_flows

REPOSITORY_ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 180
CLUSTER_OPTIONS = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 2}
SCENARIOS = {"tree": api.Settings(classifier="dt", floor=100, threshold=None)}
_worker_patches = pytest.MonkeyPatch()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def count_lines(path):
    return path.read_bytes().count(b"\n")


def read_figures(output_directory, file_name="runs.csv"):
    table = pd.read_csv(output_directory / file_name, dtype=str)
    return table.drop(columns=[name for name in table if "seconds" in name or "per_second" in name])


def assert_figures_equal(output_directory, expected_directory):
    for name in ("runs.csv", "classes.csv"):
        pd.testing.assert_frame_equal(read_figures(output_directory, name), read_figures(expected_directory, name))


@pytest.fixture(scope="module")
def compare_arguments(tmp_path_factory):
    input_directory, arguments = tmp_path_factory.mktemp("inputs"), ["compare"]
    for seed, name in enumerate(["lab", "office"]):
        make_flows(seed=seed, class_separation=1.0, feature_count=4 + seed).to_csv(input_directory / name, index=False)
        arguments += ["--dataset", f"{name}={input_directory / name}"]
    return [*arguments, "--vary", "classifier=dt,knn", "--set", "floor=200", "--set", "threshold=0.01", "--folds", "3"]


@pytest.fixture(scope="module")
def local_directory(compare_arguments, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("local")
    run_command(*compare_arguments, "--out", output_directory)
    assert len(read_figures(output_directory)) == 12
    return output_directory


@pytest.fixture(scope="module")
def datasets():
    return {"lab": api.interpret(api.read_flows(make_flows(class_separation=1.0)))}


@pytest.fixture(scope="module")
def cluster():
    # Without a dashboard, the scheduler would still serve its health check on port 8787.
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=2, memory_limit=0, silence_logs=logging.CRITICAL, scheduler_kwargs=scheduler_options,
            **CLUSTER_OPTIONS,
        ) as local_cluster,
    ):  # fmt: skip
        yield local_cluster


@pytest.fixture(autouse=True)
def extend_timeouts(monkeypatch):
    monkeypatch.setattr(dask_connection, "CONNECT_TIMEOUT_SECONDS", TIMEOUT_SECONDS)


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False, timeout=TIMEOUT_SECONDS) as test_client:
        test_client.wait_for_workers(2, TIMEOUT_SECONDS)
        yield test_client
        test_client.run(undo_worker_patches, on_error="ignore")


@pytest.fixture
def empty_cluster():
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp://", silence_logs=logging.CRITICAL,
        scheduler_kwargs=scheduler_options, **CLUSTER_OPTIONS,
    ) as local_cluster:  # fmt: skip
        yield local_cluster


def undo_worker_patches():
    _worker_patches.undo()


def install_job_hook(hook, *arguments):
    """Call `hook` in each job of this worker process, between the ranking and the training."""
    plan_runs = job_runners.plan_runs

    def plan_runs_with_hook(job, failures):
        tasks = plan_runs(job, failures)
        hook(job, *arguments)
        return tasks

    _worker_patches.setattr(job_runners, "plan_runs", plan_runs_with_hook)


def kill_first_worker(job, marker_path):
    """Send SIGKILL to this worker process if `job` is the first of the cluster to reach the hook."""
    try:
        marker_path.touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


def run_until_cancelled(job, marker_path):
    """End the first fold after the second has started. The other folds end only when they are cancelled."""
    if job.fold.index == 0:
        return wait_until(marker_path.exists)
    marker_path.write_text("running")
    try:
        return wait_until(check_cancelled)
    except TaskCancelledError:
        marker_path.write_text("cancelled")
        raise


def forbid_dataset_builds():
    @wraps(graph.build_dataset)  # The task key depends on the function's name.
    def fail(*arguments):
        raise AssertionError("A worker built a dataset.")

    _worker_patches.setattr(graph, "build_dataset", fail)


def count_running_tasks(dask_worker):
    return dask_worker.state.executing_count


def test_cluster_gives_local_figures_without_building_datasets(client, compare_arguments, local_directory, tmp_path):
    client.run(forbid_dataset_builds)
    run_command(*compare_arguments, "--out", tmp_path, "--dask-scheduler", client.scheduler.address)
    assert_figures_equal(tmp_path, local_directory)


def test_cluster_gives_local_figures_for_tuned_holdouts(client, datasets):
    scenarios = api.grid_variants(SCENARIOS["tree"].but(threshold=0.05), resampler=["none", "smote"])
    options = {"seeds": 2, "tune": {"depth": [2, 6]}}
    tables = [
        api.compare_datasets(datasets, scenarios, dask_scheduler=address, **options).runs_table()
        for address in (None, client.scheduler.address)
    ]
    pd.testing.assert_frame_equal(*(table.filter(regex="^(?!.*second)") for table in tables))


def test_cluster_runs_own_methods_that_workers_cannot_import(client, datasets):
    class LocalTree(DecisionTreeClassifier):
        pass

    scenarios = {"own": SCENARIOS["tree"].but(classifier=LocalTree(), ranker=lambda x, y: x.std(axis=0), size=2)}
    tables = [
        api.compare_datasets(datasets, scenarios, folds=2, dask_scheduler=address).runs_table()
        for address in (None, client.scheduler.address)
    ]
    pd.testing.assert_frame_equal(*(table.filter(regex="^(?!.*second)") for table in tables))


def test_missing_package_of_own_method_is_reported(client, datasets):
    client.run(hide_module, LGBMClassifier.__module__)
    scenarios = {"own": SCENARIOS["tree"].but(classifier=LGBMClassifier())}
    with pytest.raises(InputError, match=r"cannot import a method in the settings.*lightgbm"):
        api.compare_datasets(datasets, scenarios, dask_scheduler=client.scheduler.address)


def test_interrupt_cancels_running_jobs(client, cluster, datasets, tmp_path):
    def interrupt(fraction, description):
        if fraction:
            raise KeyboardInterrupt

    marker_path = tmp_path / "marker"
    client.run(install_job_hook, run_until_cancelled, marker_path)
    with pytest.raises(KeyboardInterrupt):
        api.compare_datasets(datasets, SCENARIOS, folds=2, dask_scheduler=cluster.scheduler_address, progress=interrupt)
    wait_until(lambda: marker_path.read_text() == "cancelled")
    wait_until(lambda: not cluster.scheduler.tasks and not any(client.run(count_running_tasks).values()))


def test_failing_scenario_leaves_no_tasks(client, cluster, datasets):
    scenarios = {"empty": SCENARIOS["tree"].but(threshold=0.999)}
    with pytest.raises(InputError, match="empty could not be run"):
        api.compare_datasets(datasets, scenarios, folds=10, dask_scheduler=cluster.scheduler_address)
    wait_until(lambda: not cluster.scheduler.tasks and not any(client.run(count_running_tasks).values()))


def test_worker_with_other_software_is_rejected(client, monkeypatch):
    versions = dask_connection.get_software_versions()
    monkeypatch.setitem(versions, "numpy", "1.0")
    monkeypatch.setitem(versions, "Flowgain source", "edited")
    with pytest.raises(InputError, match=r"numpy \S+ instead of 1\.0, Flowgain source \w+ instead of edited"):
        create_job_runner(client.scheduler.address)


def test_job_rejects_worker_that_joined_with_other_software(client, datasets, monkeypatch):
    monkeypatch.setattr(dask_connection, "validate_cluster", lambda address: None)
    monkeypatch.setitem(dask_connection.get_software_versions(), "numpy", "1.0")
    with pytest.raises(InputError, match=r"numpy \S+ instead of 1\.0"):
        api.compare_datasets(datasets, SCENARIOS, dask_scheduler=client.scheduler.address)


def hide_module(name):
    _worker_patches.setitem(sys.modules, name, None)


def test_worker_without_flowgain_is_rejected(client):
    client.run(hide_module, "ids_core.persistence.software_versions")
    with pytest.raises(InputError, match=r"worker at \S+ cannot import this version of Flowgain"):
        create_job_runner(client.scheduler.address)


def test_killed_worker_changes_no_figure(client, compare_arguments, local_directory, tmp_path):
    process_ids = set(client.run(os.getpid).values())
    client.run(install_job_hook, kill_first_worker, tmp_path / "marker")
    run_command(*compare_arguments, "--out", tmp_path, "--dask-scheduler", client.scheduler.address)
    assert len(process_ids & set(client.run(os.getpid).values())) == 1
    assert_figures_equal(tmp_path, local_directory)


def test_job_that_kills_its_workers_is_reported(client, cluster, datasets, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    client.run(install_job_hook, kill_first_worker, tmp_path / "marker")
    with pytest.raises(InputError, match="Every Dask worker that ran one of the jobs died"):
        api.compare_datasets(datasets, SCENARIOS, dask_scheduler=cluster.scheduler_address)


def test_cluster_without_workers_is_rejected_before_files_are_read(empty_cluster, monkeypatch):
    monkeypatch.setattr(dask_connection, "FIRST_WORKER_TIMEOUT_SECONDS", 0.1)
    assert "has no workers" in run_failing_command(
        "compare", "missing.csv", "--dask-scheduler", empty_cluster.scheduler_address
    )


def test_loss_of_all_workers_is_reported(empty_cluster, datasets, monkeypatch):
    monkeypatch.setattr(dask_connection, "validate_cluster", lambda address: None)
    monkeypatch.setattr(dask_runner, "NO_WORKER_TIMEOUT_SECONDS", 0)
    with pytest.raises(InputError, match="has lost all of its workers"):
        api.compare_datasets(datasets, SCENARIOS, dask_scheduler=empty_cluster.scheduler_address)


def test_address_of_worker_is_rejected(client):
    with pytest.raises(InputError, match="The server is a Dask Worker"):
        create_job_runner(next(iter(client.nthreads())))


@pytest.mark.parametrize("has_silent_server", [False, True])
def test_address_without_scheduler_is_rejected(has_silent_server, monkeypatch):
    monkeypatch.setattr(dask_connection, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # The port is free, and stays reserved.
        if has_silent_server:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        stderr = run_failing_command("compare", "missing.csv", "--dask-scheduler", address)
    assert f"No Dask scheduler answers at {address}." in stderr


@pytest.mark.parametrize("address", ["", "tcp://", "127.0.0.1", "127.0.0.1:port", "127.0.0.1:99999", "x://127.0.0.1:0"])
def test_malformed_address_is_rejected(address):
    assert "tcp://HOST:PORT" in run_failing_command("compare", "missing.csv", "--dask-scheduler", address)


def test_missing_dask_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '".[dask]"' in run_failing_command("compare", "missing.csv", "--dask-scheduler", "tcp://127.0.0.1:0")


BLOCKING_COMMAND = """
import sys, threading
from ids_core.workflow import job_runners
from ids_ui.cli.main import main

plan_runs = job_runners.plan_runs
job_runners.plan_runs = lambda job, *rest: threading.Event().wait() if job.fold.index else plan_runs(job, *rest)
main(sys.argv[1:])
"""
"""This is the `flowgain` command, except that it blocks after the first fold, so that it cannot finish unkilled."""


def test_killed_command_resumes_without_repeating_runs(compare_arguments, local_directory, tmp_path):
    arguments, runs_path = [*compare_arguments, "--out", str(tmp_path)], tmp_path / "runs.csv"
    with subprocess.Popen([sys.executable, "-c", BLOCKING_COMMAND, *arguments], cwd=REPOSITORY_ROOT) as process:
        try:
            wait_until(lambda: process.poll() is not None or (runs_path.exists() and count_lines(runs_path) == 5))
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    finished_runs = pd.read_csv(runs_path, dtype=str)

    resumed = subprocess.run(
        [sys.executable, "-m", "ids_ui", *arguments], cwd=REPOSITORY_ROOT, capture_output=True, text=True, check=True
    )
    assert "Resuming: 4 of 12 runs" in resumed.stderr
    columns = ["dataset", "classifier", "fold", "fit_seconds"]
    assert len(pd.read_csv(runs_path, dtype=str).merge(finished_runs, on=columns)) == 4
    assert_figures_equal(tmp_path, local_directory)
