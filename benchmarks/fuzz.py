"""Fuzz one of the project's parsers: `python -m benchmarks.fuzz TARGET DIRECTORY [LIBFUZZER_OPTION...]`.

This needs `pip install atheris`. DIRECTORY receives the corpus, and the smallest input and the traceback of each
fault. A fault is any exception other than `InputError`. The run continues after one, and then exits with status 1.
"""

import io
import os
import sys
import traceback
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=[f"ids_core.{name}" for name in ("io", "config", "datasets", "estimators", "persistence")]
):
    from ids_core import api
    from ids_core.exceptions import InputError
    from ids_core.io import Upload
    from ids_core.persistence import write_project

DATA_DIRECTORY = Path(__file__).parents[1] / "tests/data"
MAX_SEED_BYTES = 6000
VALUE_ROW_COUNT = 32
"""A table of values has this many rows, which is enough for the rules that look at values."""
NUMBER_SEEDS = ["1\n-2.5\n1e9\ninf", "1,5\n1.234,5", "1,234.5\n(12)\n12-", "0x1F\n1.2 M\n00:00:04.096", "12 ms\n-\n?"]
TIMESTAMP_SEEDS = [
    "2024-01-13T12:50:01.123+0100\n2024-01-13T12:50:02Z",
    "13/01/2024 01:50:01 PM\n7/7/2017 3:30",
    "2011/08/18 15:40:53.826372",
    "1705150201.5\n1705150202000",
    "12:50:01.5\n50:01.5",
    "Sat Jan 13 12:50:01 2024",
]


def read_text_seeds(*suffixes):
    """Return the first lines of each synthetic file that has one of `suffixes`."""
    paths = sorted(path for path in (DATA_DIRECTORY / "synthetic").rglob("*") if path.suffix in suffixes)
    return [path.read_bytes()[:MAX_SEED_BYTES].rpartition(b"\n")[0] + b"\n" for path in paths]


def read_project_members():
    """Return the members of each small stored project, and of the same project in the current format."""
    contents = [path.read_bytes() for path in sorted(DATA_DIRECTORY.glob("projects/*.flowgain"))]
    contents = [content for content in contents if len(content) < 20_000]
    for content in contents.copy():
        write_project(api.open_project(Upload("a.flowgain", content)), stream := io.BytesIO())
        contents.append(stream.getvalue())
    archives = [zipfile.ZipFile(io.BytesIO(content)) for content in contents]
    return [{name: archive.read(name) for name in archive.namelist()} for archive in archives]


def fuzz_file(content):
    """Interpret `content` as labeled flows, or as the user's own flows if that fails."""
    upload = Upload("flows", content)
    try:
        api.interpret(api.read_flows(upload))
    except InputError:
        api.interpret(api.read_own([upload, Upload("other", content)]))


def make_values_file(column_names, content):
    """Return a table whose `column_names` each cycle through the lines of `content`."""
    values = [b'"%b"' % line.replace(b'"', b'""') for line in content.split(b"\n")]
    rows = (
        [b"%d" % (index % 5), *[values[index % len(values)]] * len(column_names), (b"BENIGN", b"DoS")[index % 2]]
        for index in range(VALUE_ROW_COUNT)
    )
    return Upload("flows", b"\n".join(map(b",".join, [[b"packets", *column_names, b"Label"], *rows])) + b"\n")


def fuzz_numbers(content):
    """Interpret the lines of `content` as a measure, a duration and a port."""
    api.interpret(api.read_flows(make_values_file([b"bytes", b"duration", b"Dst Port"], content)))


def fuzz_timestamps(content):
    """Interpret the lines of `content` as a timestamp feature, and as the order of the holdout."""
    flows = api.read_flows(make_values_file([b"Timestamp"], content))
    settings = api.Settings(put_back=["Timestamp"], hold_out="later", resampler="none")
    api.balance(api.interpret(flows, settings), settings)


def create_project_target():
    """Return the function and seeds for project.json. An input's first byte selects the project's tables."""
    projects = read_project_members()

    def fuzz_project(content):
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, member in projects[sum(content[:1]) % len(projects)].items():
                archive.writestr(name, content[1:] if name == "project.json" else member)
        project = api.open_project(Upload("a.flowgain", stream.getvalue()))
        api.interpret(project.flows, project.effective_settings)

    return fuzz_project, [bytes([index]) + members["project.json"] for index, members in enumerate(projects)]


def create_detector_target():
    """Return the function and seeds for a project's fitted detector: detector.json, a zero byte, and detector.bin."""
    directory = DATA_DIRECTORY / "projects/fitted-v3"
    archives = [zipfile.ZipFile(path) for path in sorted(directory.glob("*.flowgain"))]

    def fuzz_detector(content):
        detector_json, _, arrays = content[1:].partition(b"\0")
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            archive.writestr("project.json", archives[sum(content[:1]) % len(archives)].read("project.json"))
            archive.writestr("detector.json", detector_json)
            archive.writestr("detector.bin", arrays)
        detector = api.load_detector(Upload("a.flowgain", stream.getvalue()))
        api.score_files(detector, [directory / "input.csv"], io.BytesIO())

    return fuzz_detector, [
        bytes([index]) + archive.read("detector.json") + b"\0" + archive.read("detector.bin")
        for index, archive in enumerate(archives)
    ]


TARGETS = {
    "delimited": lambda: (fuzz_file, read_text_seeds(".csv", ".txt", ".binetflow")),
    "zeek": lambda: (fuzz_file, read_text_seeds(".log", ".labeled")),
    "json": lambda: (fuzz_file, read_text_seeds(".json", ".ndjson")),
    "arff": lambda: (fuzz_file, read_text_seeds(".arff")),
    "numbers": lambda: (fuzz_numbers, list(map(str.encode, NUMBER_SEEDS))),
    "timestamps": lambda: (fuzz_timestamps, list(map(str.encode, TIMESTAMP_SEEDS))),
    "project": create_project_target,
    "project-detector": create_detector_target,
}


def record_fault(directory, content, error):
    """Store `content` and the traceback under the type and location of `error`, unless a smaller input is there."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "ids_core" in frame.filename]
    location = f"{Path(frames[-1].filename).stem}-{frames[-1].lineno}" if frames else "harness"
    path = directory / f"fault-{location}-{type(error).__name__}"
    if not path.exists() or len(content) < path.stat().st_size:
        path.write_bytes(content)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="replace")


def run_target(target_name, directory, options):
    """Fuzz the target in a child process, because libFuzzer never returns, and then list the faults."""
    (corpus_directory := directory / "corpus").mkdir(parents=True, exist_ok=True)
    if process_id := os.fork():
        status = os.waitpid(process_id, 0)[1]
        fault_paths = sorted(directory.glob("fault-*.txt"))
        print(f"{target_name}: {len(fault_paths)} faults", *fault_paths, sep="\n")
        sys.exit(1 if status or fault_paths else 0)
    fuzz_target, seeds = TARGETS[target_name]()
    for index, seed in enumerate(seeds):
        (corpus_directory / f"seed-{index}").write_bytes(seed)

    def run_input(content):
        try:
            fuzz_target(content)
        except InputError:
            pass
        except Exception as error:
            record_fault(directory, content, error)

    defaults = ["-max_total_time=600", "-timeout=30", "-rss_limit_mb=2048", f"-artifact_prefix={directory}/"]
    atheris.Setup([sys.argv[0], *defaults, *options, str(corpus_directory)], run_input)
    atheris.Fuzz()


if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
run_target(sys.argv[1], Path(sys.argv[2], sys.argv[1]), sys.argv[3:])
