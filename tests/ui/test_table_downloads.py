"""Test the files that a table's download buttons build."""

from contextlib import nullcontext

import pandas as pd

from ids_ui.presentation import Provenance
from ids_ui.widgets import render_csv_download


def test_latex_download_has_percentages_and_caveats(monkeypatch):
    files = {}
    monkeypatch.setattr("ids_ui.widgets.tables.st.container", lambda **_: nullcontext())
    monkeypatch.setattr(
        "ids_ui.widgets.tables.render_download_button",
        lambda _label, build_content, file_name, *_, **__: files.update({file_name: build_content().decode()}),
    )
    table, provenance = pd.DataFrame({"class": ["a_b"], "recall": [0.125]}), Provenance(True, True)

    render_csv_download("pins", table, provenance, percent_columns=["recall"], latex_caption="Recall.")

    assert files["pins-simulated-inflated.csv"] == "class,recall (%)\na_b,12.5\n"
    assert r"a\_b & 12.50 \\" in files["pins-simulated-inflated.tex"]
    assert (
        r"\caption{Recall. Simulated data. Inflated by the paper's protocol.}" in files["pins-simulated-inflated.tex"]
    )
