"""Whatever a command or a page shows, its saved project and its report show again."""

import html
import io
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ids_core import api
from ids_core.utils import format_percent
from ids_ui import inputs
from ids_ui.cli.parser import build_parser
from ids_ui.shell import save
from ids_ui.state import create_scenario, store_uploads
from tests.core.persistence.helpers import PROJECTS_DIRECTORY
from tests.helpers.app import open_page, strip_markdown, wait_until_idle
from tests.helpers.cli import run_command, run_failing_command, run_json_command
from tests.helpers.flows import make_flows, make_redundant_flows, make_upload

FAST_OPTIONS = "--set trees=3 --set rounds=3 --set floor=0"
PROJECT = "a.flowgain"


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    """Return a directory with flows, a local capture, and a project that has a tuned detector and one pin."""
    directory = tmp_path_factory.mktemp("round-trip")
    flows = make_flows({"BENIGN": 400, "DoS": 200, "Bot": 120}, class_separation=1.5, feature_count=6)
    flows.to_csv(directory / "flows.csv", index=False)
    make_flows({"BENIGN": 600}, 1, 1.5, 6).drop(columns="Label").to_csv(directory / "own.csv", index=False)
    make_flows({"BENIGN": 90, "Flood": 60}, 2, 1.5, 6).to_csv(directory / "other.csv", index=False)
    families = flows["Label"].map({"BENIGN": "ordinary", "DoS": "loud", "Bot": "quiet"})
    flows.assign(kind=families).to_csv(directory / "kinds.csv", index=False)
    settings = api.Settings(trees=3, rounds=3, floor=0, classifiers=["dt"], thresholds=[None], threshold=0.15)
    tuned_settings = settings.but(classifier="et", size=3, cutoff="aim", detect=0.8, unfamiliar=0.05)
    flows = api.read_flows([directory / "flows.csv"])
    _, result = api.current_detector(api.interpret(flows, tuned_settings), tuned_settings)
    choice = api.Choice(tuned_settings, result.features, result.trial.cutoff)
    project = api.Project(flows, tuned_settings, choice, {"depth=1": settings.but(without=["f0", "f1"])})
    api.save_project(project, directory / PROJECT)
    shutil.copy(PROJECTS_DIRECTORY / "two-benign-classes-flagged-v1.flowgain", directory / "v1.flowgain")
    return directory


@pytest.fixture(autouse=True)
def working_directory(source_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(source_directory, tmp_path / "work"))


def run_and_save(command):
    fast_options = FAST_OPTIONS.split() if "flows.csv" in command else []
    return run_json_command(*command.split(), *fast_options, "--save", PROJECT)


def drop_times(records):
    return [{key: value for key, value in record.items() if not key.endswith("seconds")} for record in records]


def read_report_comparison(content):
    """Return the comparison table of a report without its times, and the text of that section."""
    section = content.decode().split("<h2>Pins</h2>")[1].split("<h2>")[0]
    rows = re.findall("<tr.*?</tr>", section.split("</table>")[0], re.DOTALL)
    header, *cells = ([html.unescape(text) for text in re.findall("<t[hd]>(.*?)</t[hd]>", row)] for row in rows)
    return drop_times(dict(zip(header, row, strict=True)) for row in cells), html.unescape(section)


def render_project_report():
    run_command("report", PROJECT, "--out", "report.html")
    return Path("report.html").read_bytes()


def open_project_page(monkeypatch, page="compare", **query_params):
    monkeypatch.setattr(inputs, "_initial_input", [inputs.load_input([PROJECT])])
    return open_page(page, query_params)


def get_page_table(app):
    return drop_times(app.dataframe[0].value.astype(str).to_dict("records"))


@pytest.mark.parametrize(
    "command",
    [
        "compare flows.csv --classifiers dt --sizes 1,all --seeds 3 --reference size=all",
        'compare flows.csv --classifiers dt --thresholds 0.15 --vary without=[],["f0"] --no-hold',
        "compare flows.csv --classifiers dt --thresholds all --pin-set protocols",
        f"compare {PROJECT} --classifiers dt --thresholds 0.15 --vary depth=2,1 --reference depth=1 --seeds 2",
        f"compare {PROJECT} --set leaf=9",
        "compare v1.flowgain --vary depth=1,2",
    ],
)
def test_saved_comparison_reopens_with_same_figures(command):
    shown, reopened = run_and_save(command), run_json_command("compare", PROJECT)
    assert drop_times(reopened["rows"]) == drop_times(shown["rows"])
    assert (reopened["reference"], reopened["seeds"]) == (shown["reference"], shown["seeds"])


def test_report_and_page_show_saved_comparison(monkeypatch):
    grid = '--vary without=["f0"],[] --seeds 3 --reference without=[]'
    shown = run_and_save(f"compare {PROJECT} --classifiers dt --thresholds 0.15 {grid}")
    table, text = read_report_comparison(render_project_report())
    assert [(row["pin"], row["features used"], row["macro recall"].split(" ± ")[0]) for row in table] == [
        (row["name"], str(row["n_features"]), f"{row['macro_recall']:.2%}") for row in shown["rows"]
    ]
    sentence = shown["rows"][0]["sentence"]
    assert all(part in text for part in (sentence, "against without=[]", "mean of 3 seeds", "these pins: depth=1"))
    app = open_project_page(monkeypatch)
    assert get_page_table(app) == table
    assert any(sentence in strip_markdown(element.value) for element in app.markdown)


@pytest.mark.parametrize(
    "query_params",
    [{"repeat": "2", "hold": "off", "reference": "Current settings"}, {"pin-set": "protocols", "reference": "paper"}],
    ids=["pins", "preset"],
)
def test_page_saves_comparison_that_it_shows(query_params, monkeypatch):
    app = open_project_page(monkeypatch, **query_params)
    session = app.session_state["session"]
    create_scenario(session, "tuned")
    session.update_settings(classifier="dt", threshold=0.15, cutoff="own")
    expected, workflow = get_page_table(wait_until_idle(app)), session.create_blocking_workflow()
    save._write_report(session, workflow, report := io.BytesIO())
    with Path(PROJECT).open("wb") as stream:
        save._write_project(session, workflow, stream)
    table, text = read_report_comparison(report.getvalue())
    assert table == expected == get_page_table(open_project_page(monkeypatch))
    assert f"against {query_params['reference']}." in text
    reopened = run_json_command("compare", PROJECT)
    assert [row["name"] for row in reopened["rows"]] == [row["pin"] for row in expected]
    assert reopened["reference"] == query_params["reference"]


def test_page_saves_test_on_other_files(monkeypatch):
    app = open_project_page(monkeypatch, "checks", check="elsewhere")
    session = app.session_state["session"]
    store_uploads(session, "test", [make_upload(Path("other.csv").read_bytes(), "other.csv")])
    expected, workflow = strip_markdown(wait_until_idle(app).info[0].value), session.create_blocking_workflow()
    save._write_report(session, workflow, report := io.BytesIO())
    with Path(PROJECT).open("wb") as stream:
        save._write_project(session, workflow, stream)
    assert expected == run_json_command("study", PROJECT)["test"]["sentence"]
    assert expected in html.unescape(report.getvalue().decode())
    assert expected == strip_markdown(open_project_page(monkeypatch, "checks", check="elsewhere").info[0].value)


def test_options_override_saved_comparison():
    run_and_save(f"compare {PROJECT} --vary leaf=1,5 --seeds 2 --no-hold --reference leaf=5")
    run_and_save(f"compare {PROJECT} --seeds 1 --hold --reference leaf=1 --pin-set own")
    config = api.open_project(PROJECT).comparison
    assert (config.seed_count, config.fix_feature_count, config.reference_name) == (1, True, "leaf=1")
    assert config.excluded_names == ()


@pytest.mark.parametrize("options", ["", "--classifiers dt,nb", "--set depth=2 --budget 5", "--pin-set classifiers"])
def test_compare_keeps_project_detector_settings_and_scenarios(options):
    before = api.open_project(PROJECT)
    run_and_save(f"compare {PROJECT} {options}")
    after = api.open_project(PROJECT)
    assert (after.detector, after.settings) == (before.detector, before.settings)
    assert after.pins.items() >= before.pins.items()


@pytest.mark.parametrize(
    ("command", "expected_title"),
    [
        ("study flows.csv --classifiers dt --set threshold=0.1575", "Decision tree on 2 features"),
        ("study flows.csv --classifiers dt --set threshold=0.15 --set ranker=mi", r".* by mutual information"),
        ("study flows.csv --classifiers dt --sizes 2 --set ranker=mi", "Decision tree on 2 features by mutual.*"),
        (f"study {PROJECT}", "Extra trees on 3 features, alerting above .*"),
        (f"study {PROJECT} --classifiers nb", "Extra trees on 3 features, alerting above .*"),
        (f"study {PROJECT} --set ranker=mi", "Extra trees on 3 features by mutual information, .*"),
        ("study v1.flowgain", "Decision tree on 4 features"),
    ],
)
def test_study_saves_specified_detector(command, expected_title):
    shown, reopened = run_and_save(command), run_json_command("study", PROJECT)
    assert re.fullmatch(expected_title, api.open_project(PROJECT).detector.title)
    assert drop_times([reopened["detector"], *reopened["results"]]) == drop_times(
        [shown["detector"], *shown["results"]]
    )


@pytest.mark.parametrize("ranker", ["igr", "mi", "forest"])
def test_saved_compact_recommendation_reopens_with_same_candidates(ranker):
    make_redundant_flows(row_count=1200, noise_feature_count=1).to_csv("flows.csv", index=False)
    shown = run_and_save(f"mix flows.csv --most-features 3 --sizes 1 --classifiers dt --set ranker={ranker}")
    assert shown["candidates"][0]["ranker"] in ("search", "alarm")
    assert run_json_command("mix", PROJECT)["candidates"] == shown["candidates"]


DATA_OPTIONS = "kinds.csv --label kind --benign ordinary --seed 3 --set leaf=4"
TRAFFIC_OPTIONS = "--flows-per-day 5000 --attack-share 0.2"
OPTION_COMMANDS = [
    f"study {DATA_OPTIONS} --classifiers dt,nb --sizes 2,4 --protocol paper",
    'study flows.csv --classifiers dt --thresholds 0.15,all --test other.csv --set same_as={"Flood":"DoS"}',
    f"mix {DATA_OPTIONS} {TRAFFIC_OPTIONS} --classifiers nb --sizes 2,4 --detect 0.8 --most-features 3",
    "mix flows.csv --classifiers dt --thresholds 0.15,all --budget 20000 --own own.csv",
    f"compare {DATA_OPTIONS} {TRAFFIC_OPTIONS} --classifiers dt,nb --sizes 2 --protocol paper --detect 0.8 --seeds 2",
    "compare flows.csv --classifiers dt --thresholds 0.05 --vary leaf=1,9 --reference leaf=9 --no-hold --own own.csv",
    "compare flows.csv --classifiers dt --sizes 3 --pin-set mixes --budget 20000 --most-features 3",
    "compare flows.csv --dataset b=other.csv --classifiers dt,nb --sizes 3 --folds 2 --tune leaf=1,9 --metric mcc",
    f"report {DATA_OPTIONS} {TRAFFIC_OPTIONS} --classifiers nb --sizes 2 --set size=2 --detect 0.8 --most-features 2",
    "report flows.csv --classifiers dt --thresholds all --set threshold=all --protocol paper --test other.csv "
    "--pin-set protocols --seeds 2 --reference paper --no-hold",
    "report flows.csv --classifiers dt --thresholds all --budget 20000 --own own.csv",
    "report flows.csv --classifiers dt --thresholds all --folds 2 --tune leaf=1,9 --metric mcc",
]
"""Together, these commands use every option of each command that saves a project or writes a report."""


def drop_nested_times(value):
    """Return a JSON `value` without the processor times, at any depth."""
    if isinstance(value, dict):
        return {key: drop_nested_times(item) for key, item in value.items() if not key.endswith("seconds")}
    return list(map(drop_nested_times, value)) if isinstance(value, list) else value


def read_report_text(path):
    """Return the text of a report up to its trials, without scripts and the comparison's processor times."""
    content = Path(path).read_text(encoding="utf-8").split("<h1>Flowgain report")[1].split("<h2>Results by")[0]
    content = re.sub("<script>.*?</script>", "", content, flags=re.DOTALL)
    head, separator, tail = content.partition("<h2>Pins</h2>")
    return html.unescape(head + separator + re.sub(r"(?s)<details>.*?</details>|<td>[^<]*</td>\s*</tr>", "", tail))


def list_expected_texts(payload):
    """Return the names, sentences and figures of a command's JSON `payload` that its project's report must contain."""
    if "candidates" in payload:
        return [candidate["name"] for candidate in payload["candidates"]] + payload["sentence"].split(". ")
    if "rows" in payload:
        return [row.get("sentence") or row["name"] for row in payload["rows"]]
    detector = payload["detector"]
    texts = [f"The detector: {detector['name']}", format_percent(detector["macro_recall"])]
    if test := payload.get("test"):
        texts += [test["sentence"], *(f"{100 * row['recall']:.2f}" for row in test["classes"])]
    return texts


@pytest.mark.parametrize("name", ["study", "mix", "compare", "report"])
def test_option_commands_cover_every_option(name):
    used = {word.replace("--no-", "--") for text in OPTION_COMMANDS if text.startswith(name) for word in text.split()}
    options = vars(build_parser().parse_args([name, *(["--out", "x"] if name == "report" else [])]))
    names = options.keys() - {"command", "files", "json", "save", "out", "dask_scheduler"}  # These change no figure.
    assert {f"--{option.replace('_', '-')}" for option in names} <= used


@pytest.mark.parametrize("command", OPTION_COMMANDS)
def test_every_option_is_shown_again(command):
    name, *arguments = [*command.split(), *FAST_OPTIONS.split()]
    if name == "report":  # A report has no project, so the command that it prints must repeat it.
        run_command(name, *arguments, "--out", "first.html")
        printed = re.search("<pre>flowgain (.*)</pre>", Path("first.html").read_text(encoding="utf-8"))[1]
        run_command(*shlex.split(html.unescape(printed)))
        assert read_report_text("report.html") == read_report_text("first.html")
        return
    shown = run_json_command(name, *arguments, "--save", PROJECT)
    assert drop_nested_times(run_json_command(name, PROJECT)) == drop_nested_times(shown)
    render_project_report()
    report_text = read_report_text("report.html")
    assert [text for text in list_expected_texts(shown) if text not in report_text] == []


def test_test_flows_survive_other_commands_that_save():
    shown = run_and_save(f"study {PROJECT} --test other.csv")
    Path("other.csv").unlink()
    run_and_save(f"compare {PROJECT} --vary depth=2,3")
    assert run_json_command("study", PROJECT)["test"] == shown["test"]


def test_datasets_survive_other_commands_that_save():
    shown = run_and_save(f"compare {PROJECT} --vary depth=2,3 --dataset other=other.csv --set other:benign=Flood")
    Path("other.csv").unlink()
    run_and_save(f"study {PROJECT}")
    reopened = run_json_command("compare", PROJECT)
    assert [row["dataset"] for row in reopened["rows"]][2:] == ["other", "other"]
    assert drop_nested_times(reopened["rows"]) == drop_nested_times(shown["rows"])


def test_stored_test_flows_that_lack_features_give_warning():
    make_flows({"BENIGN": 50, "DoS": 50}, 2, 1.5, 2).to_csv("narrow.csv", index=False)
    run_and_save(f"study {PROJECT} --test narrow.csv" + ' --set features=["f0"]')
    assert "could not be tested" in run_command("report", PROJECT, "--set", "size=all", "--out", "r.html", "--json")
    assert "could not be tested" in read_report_text("r.html")
    assert "f5" in run_failing_command("study", PROJECT, "--set", "size=all", "--test", "narrow.csv")


def test_mix_result_survives_other_commands_that_save():
    shown = run_and_save(f"mix {PROJECT} --budget 20000 --own own.csv" + ' --set same_as={"Flood":"DoS"}')
    run_and_save(f"compare {PROJECT} --vary depth=2,3")
    run_and_save(f"study {PROJECT}")
    reopened = run_json_command("mix", PROJECT)
    assert (reopened["candidates"], reopened["own"]) == (shown["candidates"], shown["own"])
    detector = api.open_project(PROJECT).detector
    assert detector.title == shown["recommended"]["name"]
    assert (detector.settings.unfamiliar, detector.settings.same_as) == (0.05, (("Flood", "DoS"),))


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (f"mix {PROJECT} --set classifier=nb", "no effect: classifier"),
        (f"compare {PROJECT} --vary budget=1,2", "'budget' has no effect, because aim is not budget"),
        (f"study {PROJECT} --set size=2 --set threshold=0.1", "'threshold' has no effect"),
    ],
)
def test_ignored_setting_is_reported(command, text):
    assert any(text in note["text"] for note in run_json_command(*command.split())["notes"])


def test_study_reports_stored_detector_that_differs_from_settings():
    project = api.open_project(PROJECT)
    api.save_project(replace(project, detector=replace(project.detector, cutoff=0.123)), PROJECT)
    assert "changed-detector" in [note["code"] for note in run_json_command("study", PROJECT)["notes"]]


@pytest.mark.parametrize(("text", "expected"), [("on", 5), ("off", 1), ("1", 1), ("20", 20), ("21", 1), ("2.5", 1)])
def test_repeat_parameter_selects_seed_count(text, expected):
    assert inputs.parse_comparison_config({"repeat": text}).seed_count == expected
