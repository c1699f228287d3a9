"""Test formula-safe CSV output."""

import pandas as pd
import pyarrow as pa

from ids_core.io import encode_csv_rows, to_csv


def test_to_csv_escapes_spreadsheet_formulas():
    frame = pd.DataFrame({"=head": ["=1+1", "@x", "-2+3", "-1", "-", None], "n": [-1.5] * 6})
    expected_lines = ["'=head,n", "'=1+1,-1.5", "'@x,-1.5", "'-2+3,-1.5", "-1,-1.5", "-,-1.5", ",-1.5"]
    assert to_csv(frame).decode().split() == expected_lines


def test_encode_csv_rows_escapes_formulas_in_every_chunk():
    sliced_chunk = pa.array(["=skipped", "", "-1", None, "-1+2"])[1:]
    column = pa.chunked_array([["-1", "-2"], [], ["", None], sliced_chunk, ["@a"]], pa.string())
    lines = encode_csv_rows(pa.table([column, range(9)], ["text", "index"])).decode().split()
    assert lines == ["-1,0", "-2,1", ",2", ",3", ",4", "-1,5", ",6", "'-1+2,7", "'@a,8"]
