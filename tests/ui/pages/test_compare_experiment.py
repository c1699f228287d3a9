"""Test the Compare page with folds, tuning and further datasets."""

import io
import secrets
from types import SimpleNamespace

import pandas as pd
import pytest

from ids_core import api
from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.workflow import graph
from ids_ui import inputs, state
from ids_ui.scheduler import get_scheduler, scheduler
from ids_ui.shell import build_experiment_inputs, save
from ids_ui.views import compare_results
from tests.helpers.app import click_button, open_page, strip_markdown, wait_until_idle
from tests.helpers.cli import run_json_command
from tests.helpers.flows import INJECTION_STRINGS, make_flows, make_upload
from tests.ui.pages.helpers import find_widget, load_flows

SETTINGS = api.Settings(threshold=None, classifier="dt", floor=0)
SCENARIOS = {"deep": SETTINGS, "stump": SETTINGS.but(depth=1)}
FIRST_FRAME = make_flows()
OTHER_FRAME = make_flows({"normal": 150, "probe": 90, "r2l": 60}, seed=1, feature_count=3).rename(
    columns={"f0": "bytes", "Label": "class"}
)
UNLABELED_FRAME = make_flows({"a": 60, "bb": 40}).pipe(lambda frame: frame.assign(f8=frame.pop("Label").str.len()))


@pytest.fixture
def open_compare(monkeypatch):
    """Return a function that opens the page with two scenarios, and with the uploads as further datasets."""

    def open_app(*uploads, **query_params):
        loaded = inputs.LoadedInput(load_flows(FIRST_FRAME), SETTINGS, scenarios=SCENARIOS)
        monkeypatch.setattr(inputs, "_initial_input", [loaded])
        app = open_page("compare", query_params)
        for upload in uploads:
            state.add_dataset(app.session_state["session"], [upload])
        return wait_until_idle(app) if uploads else app

    return open_app


def open_dataset_panel(app):
    """Rerun `app` with the panel open. AppTest forgets an expander's state in each run."""
    run = app.run

    def run_with_open_panel():
        app.session_state["datasets"] = True
        return run()

    app.run = run_with_open_panel
    return wait_until_idle(app)


def read_table(app, index=0):
    """Return the text of a summary table, indexed by its first column."""
    table = app.table[index].value.map(strip_markdown).rename(columns=strip_markdown)
    return table.set_index(table.columns[0])


def get_warnings(app):
    return " ".join(strip_markdown(warning.value) for warning in app.warning)


def test_page_matches_command_line_on_two_datasets(open_compare, tmp_path, monkeypatch):
    downloads = {}
    monkeypatch.setattr(
        compare_results, "render_download_button", lambda _, build, name, *__, **___: downloads.update({name: build})
    )
    app = open_compare(make_upload(OTHER_FRAME, "other.csv"), folds="3", tune="leaf=1,9", **{"compare-by": "macro_f1"})
    monkeypatch.chdir(tmp_path)
    FIRST_FRAME.to_csv("flows.csv", index=False)
    OTHER_FRAME.to_csv("other.csv", index=False)
    options = "--vary depth=0,1 --folds 3 --tune leaf=1,9 --metric macro_f1 --set floor=0 --set threshold=all"
    command = f"compare flows.csv --dataset other.csv=other.csv --set classifier=dt {options}"
    expected = [row["macro_f1"] for row in run_json_command(*command.split())["rows"]]
    summary = read_table(app)
    assert list(summary.columns) == ["flows.csv", "other.csv", "mean rank"]
    shown = [float(text.split()[0]) for name in ("flows.csv", "other.csv") for text in summary[name]]
    assert shown == pytest.approx([100 * value for value in expected], abs=0.005)
    runs = pd.read_csv(io.BytesIO(downloads["runs.csv"]()))
    assert runs.groupby(["dataset", "scenario"])["macro_f1"].mean().tolist() == pytest.approx(expected)
    assert (len(runs), set(runs["tuned_leaf"]) <= {1, 9}) == (12, True)
    assert r"\textbf" in downloads["summary.tex"]().decode()
    assert "--folds 3" in downloads["comparison.html"]().decode()
    assert list(read_table(app, 1).columns[1:4]) == ["95% confidence interval", "p", "Holm's p"]


def test_controls_are_kept_in_url_and_reject_invalid_tuning_values(open_compare):
    app = open_compare()
    find_widget(app.selectbox, "Folds").set_value(2)
    find_widget(app.selectbox, "Metric").set_value("mcc")
    find_widget(app.multiselect, "Tune").set_value(["leaf"])
    find_widget(wait_until_idle(app).text_input, "Values of leaf").set_value("1, many")
    assert "leaf must be an integer" in wait_until_idle(app).error[0].value
    find_widget(app.text_input, "Values of leaf").set_value("1, 9")
    wait_until_idle(app).button_group[0].set_value("tuning")
    assert not wait_until_idle(app).error
    assert read_table(app)["fold"].tolist() == ["1", "2", "1", "2"]
    config = inputs.parse_comparison_config(app.session_state["session"].query_params)
    assert (config.fold_count, config.metric, config.tuning) == (2, "mcc", (("leaf", (1, 9)),))


def test_class_table_shows_selected_metric(open_compare):
    app = open_compare(figures="classes", **{"class-figures": "precision"})
    _, result = api.current_detector(api.interpret(load_flows(FIRST_FRAME), SETTINGS), SCENARIOS["deep"])
    expected = dict(zip(result.trial.scores.classes, 100 * result.trial.scores.precision, strict=True))
    assert read_table(app)["deep"].astype(float).to_dict() == pytest.approx(expected, abs=0.005)


def test_unreadable_file_is_reported_and_can_be_removed(open_compare):
    app = open_compare(make_upload(OTHER_FRAME, "other.csv"), make_upload(b"PAR1 damaged", "bad.parquet"))
    assert "bad.parquet is left out of the comparison" in get_warnings(app)
    assert list(read_table(app).columns) == ["flows.csv", "other.csv", "mean rank"]
    next(button for button in open_dataset_panel(app).button[::-1] if "remove-dataset" in (button.key or "")).click()
    assert not wait_until_idle(app).warning
    assert [stored.name for stored in app.session_state["session"].workspace.datasets] == ["other.csv"]


def test_selected_label_benign_class_and_name_survive_in_project(open_compare, monkeypatch):
    app = open_dataset_panel(open_compare(make_upload(UNLABELED_FRAME, "unlabeled.csv")))
    find_widget(app.selectbox, "Label column").set_value("f8")
    assert "Which class is ordinary traffic?" in get_warnings(wait_until_idle(app))
    find_widget(app.multiselect, "Benign classes").set_value(["1"])
    find_widget(wait_until_idle(app).text_input, "Name").set_value(INJECTION_STRINGS[1])
    assert not wait_until_idle(app).warning
    expected, session = read_table(app), app.session_state["session"]
    assert expected.columns[1] == INJECTION_STRINGS[1]
    save._write_project(session, session.create_blocking_workflow(), stream := io.BytesIO())
    loaded = inputs.load_input([Upload("a.flowgain", stream.getvalue())])
    assert (loaded.datasets[0].settings.label, loaded.datasets[0].settings.benign_classes) == ("f8", ("1",))
    monkeypatch.setattr(inputs, "_initial_input", [loaded])
    assert read_table(open_page("compare", {})).equals(expected)


def test_finished_runs_are_not_recomputed_after_eviction(open_compare, monkeypatch):
    monkeypatch.setattr(scheduler, "_singleton", [scheduler.Scheduler(worker_count=1)])
    app = open_compare(folds="4")
    expected = read_table(app)
    get_scheduler()._cache._entries.clear()
    monkeypatch.setattr(graph, "run_trial", lambda *arguments: 1 / 0)
    assert read_table(wait_until_idle(app)).equals(expected)


def test_grid_pins_every_combination(open_compare):
    app = open_compare()
    app.session_state[app.session_state["session"].get_widget_key("grid")] = True
    find_widget(app.run().button_group, "Classifiers").set_value(["dt", "nb"])
    find_widget(app.button_group, "Resamplers").set_value(["none"])
    app.session_state[app.session_state["session"].get_widget_key("grid")] = True
    names = click_button(app, "pin-grid").dataframe[0].value["pin"].tolist()
    assert names == [*SCENARIOS, "Decision tree, None", "Naive Bayes, None"]


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setattr(scheduler, "_singleton", [scheduler.Scheduler(worker_count=1, memory_budget=2_000_000)])
    monkeypatch.setattr(inputs, "_initial_input", [inputs.load_input([make_upload(FIRST_FRAME)])])
    return state.Session(secrets.token_hex(), SETTINGS)


def test_add_dataset_refuses_files_that_do_not_fit(session):
    state.add_dataset(session, [make_upload(bytes(700_000))])
    with pytest.raises(InputError, match=r"only 0\.3 MB are free"):
        state.add_dataset(session, [make_upload(bytes(400_000))])
    assert [stored.name for stored in session.workspace.datasets] == ["flows.csv*"]


def test_selected_benign_class_applies_to_scenario_with_other_reading_settings(session):
    state.add_dataset(session, [make_upload(OTHER_FRAME, "other.csv")])
    state.select_dataset_benign(session, "other.csv", ["probe"])
    session.update_settings(benign="DoS")
    _, other = build_experiment_inputs(session, session.create_blocking_workflow(), SCENARIOS)
    assert other.scenarios["deep"].benign_classes == ("probe",)


def test_split_dataset_makes_one_dataset_per_file(session):
    state.add_dataset(session, [make_upload(FIRST_FRAME, "a.csv"), make_upload(FIRST_FRAME, "b.csv")])
    (stored,) = session.workspace.datasets
    assert len(state.load_dataset_flows(session.create_blocking_workflow(), stored).rows) == 2 * len(FIRST_FRAME)
    state.split_dataset(session, stored.name)
    assert [stored.name for stored in session.workspace.datasets] == ["a.csv", "b.csv"]


def test_remove_dataset_discards_its_results(session):
    state.add_dataset(session, [make_upload(OTHER_FRAME, "other.csv")])
    state.load_dataset_workflow(session.create_blocking_workflow(), session.workspace.datasets[0])
    state.remove_dataset(session, "other.csv")
    assert (get_scheduler().user_data.size_bytes, get_scheduler()._cache.get_size_bytes({})) == (0, 0)
    state.remove_dataset(session, "other.csv")
    assert "removed or renamed in another tab" in session.validation_message.text


def test_datasets_remain_when_first_dataset_is_replaced(session):
    state.add_dataset(session, [make_upload(OTHER_FRAME, "other.csv")])
    state.replace_workspace(session, inputs.load_input([make_upload(make_flows(seed=5), "new.csv")]))
    assert [stored.name for stored in session.workspace.datasets] == ["other.csv"]


def test_run_timer_ignores_runs_that_had_already_finished(monkeypatch):
    timer = state.RunTimer("key", start_time=100, start_count=20)
    monkeypatch.setattr("ids_ui.state.session.time", SimpleNamespace(monotonic=lambda: 130))
    assert [timer.estimate_seconds_left(count, 50) for count in (20, 30)] == [None, 60]
