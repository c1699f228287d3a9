"""Measure `flowgain score` and `flowgain detect` against fast_score.py, which needs Polars."""

import compileall
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import DATA_DIRECTORY, SAMPLE_PATH, SHARED_DIRECTORY, measure_command, measure_medians
from tests.helpers.browser import FLOWGAIN_COMMAND, REPOSITORY_ROOT

FAST_SCORE_COMMAND = [sys.executable, SHARED_DIRECTORY / "tools/fast_score.py"]
FRIDAY_DIRECTORY = DATA_DIRECTORY / "cicids2017/friday"
CLOCK_OPTIONS = ["--clock", "daytime"]
SCAN_ADDRESS_COUNT = 1_000_000


def _write_csv(flows, path):
    """Write `flows` without quotes, as CICFlowMeter does, and return `path`."""
    pyarrow.csv.write_csv(flows, path, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    return path


def _write_ten_days(friday_path):
    """Write ten copies of Friday, each with another date, and return their paths."""
    content, paths = friday_path.read_bytes(), []
    for day in range(13, 23):
        paths.append(friday_path.with_name(f"day-{day}.csv"))
        paths[-1].write_bytes(content.replace(b",7/7/2017 ", b",%d/7/2017 " % day))
    return paths


def _build_distributed_scan(friday):
    """Return the flows of Friday's port scan, repeated in order, with another source address in every row."""
    scan = friday.filter(pc.equal(friday["Label"], "PortScan"))
    scan = scan.take(np.arange(SCAN_ADDRESS_COUNT) * len(scan) // SCAN_ADDRESS_COUNT)
    addresses = [f"100.{64 + (index >> 16)}.{index >> 8 & 255}.{index & 255}" for index in range(len(scan))]
    return scan.set_column(scan.column_names.index("Source IP"), "Source IP", pa.array(addresses))


def benchmark_scoring(inputs):
    """Measure the time and the peak memory of scoring and of detection, on Friday and on larger inputs."""
    for package_name in ("ids_core", "ids_ui"):  # pip compiles what it installs, whatever PYTHONDONTWRITEBYTECODE is.
        compileall.compile_dir(REPOSITORY_ROOT / package_name, quiet=1)
    directory = inputs.temp_directory
    tables = [pyarrow.parquet.read_table(path) for path in sorted(FRIDAY_DIRECTORY.iterdir())]
    friday = pa.concat_tables(tables, promote_options="permissive")
    friday_path = _write_csv(friday, directory / "friday.csv")
    small_path = _write_csv(friday.take(np.arange(450) * (len(friday) // 450)), directory / "friday-450.csv")
    model_path, baseline_path = directory / "model.txt", directory / "baseline.json"
    recommended_path, forest_path = directory / "recommended.flowgain", directory / "forest.flowgain"
    measure_command(*FAST_SCORE_COMMAND, "fit", SAMPLE_PATH, model_path)
    measure_command(*FLOWGAIN_COMMAND, "mix", SAMPLE_PATH, "--save", recommended_path)
    forest_options = ["--classifiers", "rf", "--thresholds", "all", "--save", forest_path]
    measure_command(*FLOWGAIN_COMMAND, "study", SAMPLE_PATH, *forest_options)
    morning_path = FRIDAY_DIRECTORY / "1-morning.parquet"
    measure_command(*FLOWGAIN_COMMAND, "baseline", morning_path, *CLOCK_OPTIONS, "--out", baseline_path)

    output_path = directory / "output"
    commands = {
        "score, recommended detector": [*FLOWGAIN_COMMAND, "score", "--out", output_path, recommended_path],
        "score, forest": [*FLOWGAIN_COMMAND, "score", "--out", output_path, forest_path],
        "detect": [*FLOWGAIN_COMMAND, "detect", "--baseline", baseline_path, *CLOCK_OPTIONS, "--out", output_path],
    }
    yield "command", "input", "fast_score.py", "Flowgain", "ratio of times"
    for title, path in {"Friday": friday_path, "450 rows": small_path}.items():
        fast_command = [*FAST_SCORE_COMMAND, "score", model_path, path, output_path]
        fast_usage, *usages = measure_medians(fast_command, *([*command, path] for command in commands.values()))
        for name, usage in zip(commands, usages, strict=True):
            yield name, title, fast_usage, usage, f"{usage.seconds / fast_usage.seconds:.2f}x"

    large_inputs = {
        "Ten times Friday": _write_ten_days(friday_path),
        "A scan from a million addresses": [_write_csv(_build_distributed_scan(friday), directory / "scan.csv")],
    }
    for title, paths in large_inputs.items():
        for name in ("score, recommended detector", "detect"):
            yield name, title, "not run", measure_command(*commands[name], *paths), ""
        for path in paths:
            path.unlink()
    output_path.unlink()
