import random
import re
import string
import unicodedata

import numpy as np
import pandas as pd
import pytest

from ids_core.io import format_latex_table
from tests.helpers.latex import compile_latex

SPECIAL_NAMES = [
    "[1cm] bracket", "*star", "(lr) parenthesis", "100% & #1 $5 {a}_b ^ ~", r"\input{missing}\\ \end{tabular}", "^^M",
    '<a>|"b"', "a--b---c", "!`?` ``x'' ,,y", "line\n\nbreak\r\x00\x1b\x7f", "Dénî de sérvïçe Łódź ß ą đ ệ",
    "Web Attack \ufffd XSS", "Web Attack – XSS", "Επίθεση λ Ω", "Атака", "攻击", "🔥", "\ud800\ue000\u202e", "", " ",
    "W" * 5000, "long name " * 40,
]  # fmt: skip


def format_names(names, **options):
    return format_latex_table(pd.DataFrame({"class": pd.Series(names, dtype=object), "rows": 1}), **options)


def test_table_has_booktabs_rules_aligned_numbers_and_bold_cells():
    frame = pd.DataFrame({"scenario": ["a_b", "c"], "F1": ["91.2 ± 0.3", "-0.5 ± 0.1"], "p": [0.25, np.nan]})
    frame["rows"] = [1200, -3]

    source = format_latex_table(frame, caption="50% off", label="tab:a b%", bold=frame == "91.2 ± 0.3")

    assert source.splitlines()[3:5] == [r"\caption{50\% off}", r"\label{tab:a-b-}"]
    assert source.splitlines()[6:-2] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"scenario & F1 & p & rows \\",
        r"\midrule",
        r"a\_b & \textbf{91.2 \ensuremath{\pm} 0.3} & 0.25 & 1,200 \\",
        r"c & \ensuremath{-}0.5 \ensuremath{\pm} 0.1 & \textendash{} & \ensuremath{-}3 \\",
        r"\bottomrule",
    ]


def test_special_names_compile_and_stay_text(tmp_path):
    source = format_names(SPECIAL_NAMES, caption=" ".join(SPECIAL_NAMES[:-1]), label=SPECIAL_NAMES[3])

    text = unicodedata.normalize("NFC", compile_latex(source, tmp_path))

    assert source.isascii()
    for expected in ["[1cm] bracket", "*star", "(lr) parenthesis", "100% & #1 $5 {a}", r"\input{missing}", '<a>|"b"']:
        assert expected in text
    for expected in ["a--b---c", "line break", "Web Attack ? XSS", "Web Attack – XSS", "Ataka", "GongJi", ":fire:"]:
        assert expected in text


def test_special_names_compile_as_headers(tmp_path):
    frame = pd.DataFrame([range(len(SPECIAL_NAMES))], columns=pd.Index(SPECIAL_NAMES, dtype=object))

    assert "*star" in compile_latex(format_latex_table(frame, bold=frame >= 0), tmp_path)


def test_random_unicode_names_compile(tmp_path):
    generator = random.Random(0)
    characters = [*map(chr, range(0x2200)), *map(chr, range(0x2200, 0x20000, 97)), *string.punctuation * 30]
    generator.shuffle(characters)
    names = ["".join(characters[start : start + 12]) for start in range(0, len(characters), 12)]

    compile_latex(format_names(names, caption="All scripts."), tmp_path)


def test_names_that_look_alike_stay_distinct():
    names = ["Ataka", "Атака", "他", "她", "a b", "a  b", "a\nb", "a b ", "x" * 200 + "1" + "x" * 200, "x" * 401]

    rows = format_names(names).split("\\midrule\n")[1].splitlines()[: len(names)]

    assert len(set(rows)) == len(names)


def test_wide_and_long_table_keeps_every_cell_on_the_page(tmp_path):
    keys = [(f"dataset {dataset}", f"scenario {index}") for dataset in "AB" for index in range(40)]
    frame = pd.DataFrame(keys, columns=["dataset", "scenario"])
    for index in range(12):
        frame[f"weighted precision {index} (%)"] = [f"{row}.{index:02} ± 0.50" for row in range(len(keys))]

    source = format_latex_table(frame, caption="Results.", label="tab:results")
    text = compile_latex(source, tmp_path)

    assert source.count(r"\caption") == source.count(r"\label") == 1
    assert "Table 1 (continued)" in text
    for row, (dataset, scenario) in enumerate(keys):
        lines = " ".join(re.findall(rf"{dataset} +{scenario} .*", text))
        assert re.findall(r"(\d+\.\d+) ±", lines) == [f"{row}.{index:02}" for index in range(12)]


@pytest.mark.parametrize("font_size", ["10pt", "11pt", "12pt"])
def test_summary_of_three_datasets_fits_in_one_tabular(tmp_path, font_size):
    frame = pd.DataFrame({"scenario": ["resampler=borderline, classifier=knn", "resampler=smote, classifier=rf"]})
    frame[["CIC-IDS2017", "UNSW-NB15", "NSL-KDD"]], frame["mean rank"] = "89.59 ± 0.17", "1.75"

    source = format_latex_table(frame, bold=frame == "89.59 ± 0.17")

    assert source.count(r"\toprule") == 1
    compile_latex(source, tmp_path, font_size=font_size)


def test_empty_tables_compile(tmp_path):
    source = format_names([]) + format_latex_table(pd.DataFrame())

    assert "class" in compile_latex(source, tmp_path)


def test_bold_mask_of_another_shape_is_rejected():
    with pytest.raises(ValueError, match=r"shape of bold is \(1, 1\)"):
        format_names(["a"], bold=pd.DataFrame([[True]]))
