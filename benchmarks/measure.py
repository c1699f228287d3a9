"""Locate the benchmark inputs, and measure the time and memory of a process."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from tests.helpers.browser import REPOSITORY_ROOT

SHARED_DIRECTORY = Path(os.environ.get("FLOWGAIN_SHARED", REPOSITORY_ROOT.parent / "shared"))
DATA_DIRECTORY = SHARED_DIRECTORY / "data"
SAMPLE_PATH = DATA_DIRECTORY / "cicids2017/sample.parquet"


@dataclass
class BenchmarkInputs:
    """The benchmarks of one run share these generated input files."""

    temp_directory: Path

    def generate_full_size_files(self, scale):
        """Write CSV files with `scale` times as many rows as CIC-IDS2017, and return their paths."""
        output_directory = self.temp_directory / f"full-{scale}"
        script_path = SHARED_DIRECTORY / "tools/make_full_size.py"
        subprocess.run([sys.executable, script_path, output_directory, f"--times={scale}"], check=True)
        return sorted(output_directory.iterdir())

    @cached_property
    def full_size_files(self):
        """Return the paths of CSV files with as many rows as CIC-IDS2017."""
        return self.generate_full_size_files(1)


@dataclass
class ResourceUsage:
    """A measurement records the wall time and the peak resident memory of a process and its descendants."""

    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def sum_resident_bytes(process):
    """Return the resident memory of `process` and its descendants. Shared pages count once for each process."""
    total_bytes = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total_bytes += member.memory_info().rss
    return total_bytes


def measure_command(*command):
    """Run `command` in a new process, and return its `ResourceUsage`. Memory is sampled every 50 ms."""
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as executor:
        start_time, peak_bytes = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), cwd=REPOSITORY_ROOT, stdout=subprocess.DEVNULL, stderr=log)
        exit_future = executor.submit(process.communicate)  # It returns at the exit, not at the next sample.
        while wait([exit_future], timeout=0.05).not_done:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, sum_resident_bytes(process))
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return ResourceUsage(time.perf_counter() - start_time, peak_bytes / 1e9)


def measure_medians(*commands):
    """Run `commands` in turn three times, and return for each the `ResourceUsage` of its run with the median time."""
    rounds = [[measure_command(*command) for command in commands] for _ in range(3)]
    return [sorted(usages, key=lambda usage: usage.seconds)[1] for usages in zip(*rounds, strict=True)]


def get_resident_gigabytes(process):
    """Return the current resident memory of `process`."""
    return psutil.Process(process.pid).memory_info().rss / 1e9


def format_speedup(slow_seconds, fast_seconds):
    """Format the ratio of two durations, such as `2.5x`."""
    return f"{slow_seconds / fast_seconds:.1f}x"
