"""The manual is complete, and the examples and worksheet links of every release keep working."""

import inspect
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from ids_core import api
from ids_core.monitoring.simulation import simulate_conn_log
from ids_ui import charts
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.flows import make_flows

PUBLIC_OBJECTS = {f"api.{name}": getattr(api, name) for name in api.__all__} | {
    f"charts.{name}": function
    for name, function in inspect.getmembers(charts, inspect.isfunction)
    if function.__module__ == charts.__name__ and not name.startswith("_")
}

# A link with a setting replaces the launch settings, so these must be in the link too.
SMALL_MODEL_QUERY = {"trees": "3", "rounds": "3", "cap": "300", "floor": "100"}

# For each link, the widget values that it selects, by widget type and label. Never remove a link: handouts have them.
WORKSHEET_LINKS = {
    "/?threshold=0.3": {("slider", "IGR threshold"): 0.3},
    "/?heatmap=detected": {("button_group", "What the heatmap shows"): "detected"},
    "/learn?lesson=smote": {("radio", "Lesson"): "smote"},
    "/learn?lesson=gain-ratio&gain-feature=%28random%20numbers%29": {
        ("radio", "Lesson"): "gain-ratio",
        ("selectbox", "Feature"): "(random numbers)",
    },
    "/learn?lesson=best-set&set-size=4": {("radio", "Lesson"): "best-set", ("select_slider", "Number of features"): 4},
    "/learn?lesson=leak": {("radio", "Lesson"): "leak"},
    "/learn?lesson=base-rate&rate-attacks=0.0001": {
        ("radio", "Lesson"): "base-rate",
        ("select_slider", "Attacks in the traffic"): 0.0001,
    },
    "/learn?lesson=travel": {("radio", "Lesson"): "travel"},
    "/mix?aim=budget&budget=2000": {("radio", "Aim"): "budget", ("number_input", "False alerts a day, at most"): 2000},
    "/learn?lesson=paper&paper-table=5": {("radio", "Lesson"): "paper", ("radio", "Table"): "5"},
}


def read_document(path):
    return (REPOSITORY_ROOT / path).read_text(encoding="utf-8")


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """Return a function that executes code beside flows.csv and other.csv, and returns its global variables."""
    monkeypatch.chdir(tmp_path)
    make_flows().to_csv("flows.csv", index=False)
    make_flows(seed=1).to_csv("other.csv", index=False)

    def execute_code(code):
        exec(code, namespace := {})
        return namespace

    return execute_code


def test_current_python_examples_run(run_examples, tmp_path):
    (tmp_path / "quiet-day.log").write_bytes(simulate_conn_log(with_attacks=False))
    (tmp_path / "conn.log").write_bytes(simulate_conn_log())
    blocks = re.findall(r"```python\n(.*?)```", read_document("docs/python.md"), re.DOTALL)
    assert len(run_examples("\n".join(blocks))["verdicts"]) == 720


def test_python_examples_of_release_0_1_0_run_unchanged(run_examples):
    assert len(run_examples(read_document("tests/data/projects/examples-0.1.0.txt"))["verdicts"]) == 720


def test_python_examples_of_release_0_2_0_run_unchanged(run_examples, tmp_path):
    verdicts = run_examples(read_document("tests/data/projects/examples-0.2.0.txt"))["verdicts"]
    assert len(verdicts) == 720
    assert set(verdicts) == {"BENIGN", "Bot", "DoS"}
    assert {"curve.html", "verdicts.csv", "work.flowgain"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_reference_table_lists_public_name(name):
    assert re.search(rf"^\| `{name}[`(]", read_document("docs/python.md"), re.MULTILINE)


@pytest.mark.parametrize("name", [name for name in PUBLIC_OBJECTS if inspect.isfunction(PUBLIC_OBJECTS[name])])
def test_public_docstring_documents_signature(name):
    function = PUBLIC_OBJECTS[name]
    _, parameters, returns = re.split(r"\n(?:Parameters|Returns)\n-+\n", inspect.getdoc(function))
    documented = [name for line in re.findall(r"^(\S.*?) : ", parameters, re.MULTILINE) for name in line.split(", ")]
    assert [name.lstrip("*") for name in documented] == list(inspect.signature(function).parameters)
    assert returns.strip()


@pytest.mark.parametrize("link", WORKSHEET_LINKS)
def test_worksheet_link_selects_its_widget_values(link, launch_app):
    url, expected = urlsplit(link), WORKSHEET_LINKS[link]
    app = launch_app(url.path.strip("/") or "explore", **SMALL_MODEL_QUERY, **dict(parse_qsl(url.query)))
    values = {
        (widget.type, widget.label): widget.value for widget_type, _ in expected for widget in app.get(widget_type)
    }
    assert {key: values.get(key) for key in expected} == expected


def test_every_link_in_the_worksheet_has_expected_values():
    worksheet = read_document("docs/worksheet.md")
    links = set(re.findall(r"\(http://localhost:8501(/[^)]*)\)", worksheet))
    assert links
    assert links <= WORKSHEET_LINKS.keys()
