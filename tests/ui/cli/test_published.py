"""Test that `study --protocol paper` shows the published figures."""

import re

import pytest

from tests.helpers.cli import run_command, run_json_command
from tests.helpers.flows import make_flows

OPTIONS = ["--classifiers", "dt,nb", "--thresholds", "0.5,0.45", "--set", "cap=1000", "--set", "floor=100"]


@pytest.fixture
def sample_path(real_data_directory):
    return real_data_directory / "cicids2017/sample.parquet"


def test_study_json_has_published_figures_for_matching_trials(sample_path):
    output = run_json_command("study", sample_path, "--protocol", "paper", *OPTIONS)

    published = output["published"]
    (row,) = published["results"]
    (result,) = (result for result in output["results"] if (result["threshold"], result["classifier"]) == (0.5, "dt"))
    expected = {key: result[key] for key in ("threshold", "classifier", "n_features", "accuracy", "macro_recall")}
    assert row == expected | {"paper_n_features": 4, "paper_accuracy": 0.9144, "paper_macro_recall": 0.8548}
    assert published["differing_settings"] == {"cap": "1000", "floor": "100"}
    assert not published["is_full_dataset"]
    assert {"paper-sample", "paper-settings"} <= {note["code"] for note in output["notes"]}


def test_study_prints_published_figures(sample_path):
    text = run_command("study", sample_path, "--protocol", "paper", *OPTIONS)

    assert re.search(r"0\.5 +dt +\d+ +4 +[\d.]+ +91\.44 +[\d.]+ +85\.48", text)
    assert "a sample of CIC-IDS2017: it has 77,027 rows with finite rates, and the paper has 2,827,876" in text


def test_study_omits_published_figures_for_other_protocols_and_data(sample_path, tmp_path):
    make_flows({"BENIGN": 60, "Bot": 60}).to_csv(other_path := tmp_path / "CIC-IDS2017.csv", index=False)

    for arguments in ([sample_path], ["--protocol", "paper"], [other_path, "--protocol", "paper"]):
        assert "published" not in run_json_command("study", *arguments, *OPTIONS, "--thresholds", "0.1")
