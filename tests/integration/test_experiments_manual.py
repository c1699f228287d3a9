"""The commands of docs/experiments.md lead from flow files to a compiled LaTeX document."""

import re
import shlex
import zipfile

import pandas as pd
import pytest

from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.cli import run_command
from tests.helpers.flows import make_flows
from tests.helpers.latex import compile_latex

MANUAL = (REPOSITORY_ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")
CLASS_NAME = "R&D_50% #1 {x}"


def list_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """Enter a directory with invented flows, each with its own columns, under the file names of the manual."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("MachineLearningCSV.zip", "w") as archive:
        archive.writestr("Monday.csv", make_flows({"BENIGN": 200, CLASS_NAME: 60}).to_csv(index=False))
    make_flows({"Normal": 150, "Worms": 50}, 1, feature_count=3).to_csv("UNSW_NB15_training-set.csv", index=False)
    make_flows({"normal": 150, "smurf": 50}, 2, feature_count=5).to_csv("KDDTrain+.txt", index=False)
    return tmp_path


def test_commands_lead_to_latex_document(directory):
    *commands, latex_command = (shlex.split(block.replace("\\\n", "")) for block in list_blocks("sh"))
    for program, *arguments in commands:
        assert program == "flowgain"
        run_command(*arguments)
    assert len(pd.read_csv("results/runs.csv")) == 3 * 4 * 5
    assert pd.read_csv("tuned/runs.csv")["tuned_size"].notna().all()
    assert all(
        (directory / "results" / name).exists() for name in re.findall(r"^\| `(\w+\.\w+)`", MANUAL, re.MULTILINE)
    )

    assert latex_command == ["pdflatex", "thesis"]
    preamble, body = re.fullmatch(r"(?s)(.*)\\begin{document}(.*)\\end{document}\n", list_blocks("latex")[0]).groups()
    assert preamble == "\\documentclass{article}\n\\usepackage{booktabs}\n"  # `compile_latex` adds these lines.
    text = compile_latex(body, directory)
    mean = pd.read_csv("results/summary.csv")["macro_f1"][0]
    assert f"{100 * mean:.2f} ±" in text
    assert "50% #1" in text


def test_python_example_runs(directory):
    exec(list_blocks("python")[0], {})
    assert len(pd.read_csv("from-python/runs.csv")) == 2 * 2 * 5
