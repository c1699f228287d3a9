"""Measure the command line and the Python API against the baseline."""

import gzip
import statistics
import sys
import time
import timeit
from argparse import Namespace
from itertools import cycle, islice

import numpy as np
import pandas as pd

from benchmarks import baseline
from benchmarks.measure import (
    DATA_DIRECTORY,
    SAMPLE_PATH,
    SHARED_DIRECTORY,
    format_speedup,
    measure_command,
    measure_medians,
)
from ids_core import api
from ids_core.estimators import CLASSIFIERS
from tests.helpers.browser import FLOWGAIN_COMMAND

BASELINE_COMMAND = [sys.executable, "-m", "benchmarks.baseline"]
PLAIN_STUDY_COMMAND = [sys.executable, SHARED_DIRECTORY / "tools/plain_study.py"]


def _write_small_sample(inputs):
    """Write 450 rows of the sample, and return the path."""
    flows = pd.read_parquet(SAMPLE_PATH).query("Label in ['BENIGN', 'DDoS', 'Bot']")
    path = inputs.temp_directory / "few.csv"
    flows.groupby("Label").sample(150, random_state=0).to_csv(path, index=False)
    return path


def _write_tenfold_sample(inputs):
    """Write ten copies of the sample, with jitter in the durations and rates so that rows are not duplicates."""
    flows = pd.concat([pd.read_parquet(SAMPLE_PATH)] * 10, ignore_index=True)
    jitter = np.random.default_rng(0).lognormal(0, 0.05, len(flows))
    for name in flows.filter(regex="Duration|IAT|/s"):
        flows[name] = flows[name] / jitter if name.endswith("/s") else (flows[name] * jitter).round()
    path = inputs.temp_directory / "tenfold.parquet"
    flows.to_parquet(path)
    return path


def _write_independent_features(inputs):
    """Write 20,000 rows of 40 independent normal features, and return the path."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 20_000)
    flows = pd.DataFrame(rng.normal(0, 0.4, (4, 40))[y] + rng.normal(size=(len(y), 40))).add_prefix("f")
    path = inputs.temp_directory / "space.parquet"
    flows.assign(Label=y).to_parquet(path)
    return path


def benchmark_study(inputs):
    """Measure `flowgain study` against the baselines on inputs of several sizes and layouts."""

    def measure_case(title, arguments, baseline_command=(*BASELINE_COMMAND, "study"), baseline_options=()):
        baseline_usage = measure_command(*baseline_command, *arguments, *baseline_options)
        usage = measure_command(*FLOWGAIN_COMMAND, "study", *arguments)
        return title, baseline_usage, usage, format_speedup(baseline_usage.seconds, usage.seconds)

    yield "input", "baseline", "flowgain study", "faster"
    full_size_arguments = [*inputs.full_size_files, "--protocol", "paper"]
    unsw_arguments = [DATA_DIRECTORY / "unsw-nb15/UNSW_NB15_training-set.zip", "--label", "attack_cat"]
    ids2018_arguments = [DATA_DIRECTORY / "cse-cic-ids2018/per-class.zip"]
    yield measure_case("CIC-IDS2017 sample, against plain_study.py", [SAMPLE_PATH], PLAIN_STUDY_COMMAND)
    yield measure_case("Full size, paper protocol, against plain_study.py", full_size_arguments, PLAIN_STUDY_COMMAND)
    yield measure_case("450 rows", [_write_small_sample(inputs)])
    yield measure_case("Ten times the sample (simulated copies)", [_write_tenfold_sample(inputs)])
    yield measure_case("UNSW-NB15", unsw_arguments, baseline_options=["--drop", "id", "label"])
    yield measure_case("CSE-CIC-IDS2018", ids2018_arguments, baseline_options=["--drop", "Timestamp"])
    yield measure_case("40 independent features (simulated)", [_write_independent_features(inputs)])


def benchmark_screening(inputs):
    """Measure `flowgain mix` and `flowgain report` relative to `flowgain study`."""
    commands = {"study": [], "mix": [], "report": ["--out", inputs.temp_directory / "report.html"]}
    yield "input (median of three)", *commands
    paths = {
        "The sample": SAMPLE_PATH,
        "UNSW-NB15": DATA_DIRECTORY / "unsw-nb15",
        "450 rows": _write_small_sample(inputs),
    }
    for title, path in paths.items():
        durations = [
            [measure_command(*FLOWGAIN_COMMAND, name, path, *options).seconds for name, options in commands.items()]
            for _ in range(3)
        ]
        study_seconds, *other_medians = np.median(durations, axis=0)
        cells = (f"{seconds:.1f} s, {seconds / study_seconds:.2f}x" for seconds in other_medians)
        yield title, f"{study_seconds:.1f} s", *cells


def benchmark_loading(inputs):
    """Measure `flowgain inspect` against the baseline, and its growth from 2.8 to 28 million rows."""
    yield "input (median of three)", "plain_study.py --load-only", "flowgain inspect", "ratio"
    baseline_usage, usage = measure_medians(
        [*PLAIN_STUDY_COMMAND, *inputs.full_size_files, "--load-only"],
        [*FLOWGAIN_COMMAND, "inspect", *inputs.full_size_files],
    )
    yield "2.8 million rows", baseline_usage, usage, f"{format_speedup(baseline_usage.seconds, usage.seconds)} faster"
    large_paths = inputs.generate_full_size_files(10)
    [large_usage] = measure_medians([*FLOWGAIN_COMMAND, "inspect", *large_paths])
    for path in large_paths:
        path.unlink()
    time_ratio, memory_ratio = (
        format_speedup(large_usage.seconds, usage.seconds),
        large_usage.gigabytes / usage.gigabytes,
    )
    yield "28 million rows", "not run", large_usage, f"{time_ratio} the time, {memory_ratio:.2f}x the memory"
    yield _measure_json_loading(inputs)


def _measure_json_loading(inputs):
    """Return a row with the CPU time of pandas and of `read_flows` for 200,000 Suricata events, in this interpreter."""

    def measure_cpu_seconds(function):
        return statistics.median(timeit.repeat(function, timer=time.process_time, number=1, repeat=3))

    path = inputs.temp_directory / "eve.json"
    with gzip.open(DATA_DIRECTORY / "sensors/one-host-suricata.json.gz") as lines:
        path.write_bytes(b"".join(islice(cycle(lines), 200_000)))
    baseline_seconds = measure_cpu_seconds(lambda: pd.read_json(path, lines=True))
    seconds = measure_cpu_seconds(lambda: api.read_flows([path], "proto"))
    cells = f"{baseline_seconds:.1f} s (pandas.read_json)", f"{seconds:.1f} s (read_flows)"
    return "200,000 JSON lines, CPU time", *cells, f"{format_speedup(baseline_seconds, seconds)} faster"


def benchmark_scoring_memory(inputs):
    """Measure `flowgain score` with each classifier on CTU-13's scenario 11, which has many classes."""
    path, project_path = DATA_DIRECTORY / "sensors/ctu13-scenario-11.binetflow.gz", inputs.temp_directory / "a.flowgain"
    output_options = ["--out", inputs.temp_directory / "verdicts.csv"]
    yield "detector, on 107,251 flows", "flowgain score"
    for classifier, spec in CLASSIFIERS.items():
        study_options = ["--classifiers", classifier, "--thresholds", "all", "--save", project_path]
        measure_command(*FLOWGAIN_COMMAND, "study", path, *study_options)
        yield spec.title, measure_command(*FLOWGAIN_COMMAND, "score", project_path, path, *output_options)


def benchmark_python_api(inputs):
    """Measure `ids_core.api` in this interpreter, which excludes the start of a process."""

    def measure_seconds(function, *arguments):
        start_time = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start_time

    def run_study(path):
        api.run_study(api.interpret(api.read_flows([path])))

    yield "in a running interpreter", "baseline", "Flowgain", "faster"
    paths = {"450 rows": _write_small_sample(inputs), "the sample": SAMPLE_PATH}
    for title, path in paths.items():
        options = Namespace(files=[str(path)], drop=[], label="Label", protocol="holdout")
        baseline_seconds, seconds = measure_seconds(baseline.run_study, options), measure_seconds(run_study, path)
        speedup = format_speedup(baseline_seconds, seconds)
        yield f"Study of {title}", f"{baseline_seconds:.1f} s", f"{seconds:.1f} s", speedup
    for title, path in paths.items():
        dataset = api.interpret(api.read_flows([path]))
        for description, operation in _build_api_operations(dataset, pd.read_parquet(SAMPLE_PATH)).items():
            yield f"{description}, on {title}", "", f"{measure_seconds(operation):.1f} s", ""


def _build_api_operations(dataset, new_flows):
    """Return the calls to time by their descriptions. They must run in order, as later ones use earlier results."""
    settings, state = api.Settings(), {}

    def recommend_detector():
        study = api.mix_study(dataset)
        recommendation = api.recommend(study.split, study.results)
        state.update(split=study.split, choice=api.Choice.of(study.split, recommendation.chosen.result, settings))

    def compare_resamplers():
        api.compare(dataset, api.resampling_variants(settings.but(classifier="dt")))

    return {
        "A recommendation": recommend_detector,
        "Building that detector": lambda: state.update(detector=api.build_detector(state["split"], state["choice"])),
        "Its verdicts on 77,081 flows": lambda: state["detector"].verdicts(new_flows),
        "Comparing eight resamplers": compare_resamplers,
        "IGR over MDL bins": lambda: api.rank(state["split"], settings.but(binning="mdl")),
    }
