"""Print Markdown tables for `python -m benchmarks [PART...]`. The machine must otherwise be idle."""

import sys
import tempfile
from pathlib import Path

from benchmarks import adaptation, commands, dashboard, experiment, features, multiuser, quality, scoring
from benchmarks.measure import BenchmarkInputs

PARTS = {
    "study": commands.benchmark_study,
    "load": commands.benchmark_loading,
    "scoring": scoring.benchmark_scoring,
    "classes": commands.benchmark_scoring_memory,
    "python": commands.benchmark_python_api,
    "experiment": experiment.benchmark_experiment,
    "experiment-all": experiment.benchmark_experiment_on_all_features,
    "experiment-memory": experiment.benchmark_experiment_memory,
    "quality": quality.benchmark_model_quality,
    "paper": quality.benchmark_reproduction,
    "rankers": features.benchmark_rankers,
    "search": features.benchmark_forward_search,
    "mix": quality.benchmark_recommendation,
    "race": commands.benchmark_screening,
    "network": adaptation.benchmark_adaptation,
    "checks": quality.benchmark_diagnostics,
    "browser": dashboard.benchmark_interactions,
    "what-if": dashboard.benchmark_scenarios,
    "start": dashboard.benchmark_startup,
    "pages": dashboard.benchmark_pages,
    "crowd": dashboard.benchmark_concurrent_clients,
    "upload": dashboard.benchmark_upload,
    "class": multiuser.benchmark_concurrent_uploads,
    "turns": multiuser.benchmark_scheduler_fairness,
}

part_names = sys.argv[1:] or list(PARTS)
if not set(part_names) <= PARTS.keys():
    sys.exit(f"The parts are {', '.join(PARTS)}.")
with tempfile.TemporaryDirectory() as temp_directory:
    inputs = BenchmarkInputs(Path(temp_directory))
    for part_name in part_names:
        print(f"\n## {part_name}\n", flush=True)
        # Each benchmark yields the header of its table, followed by the rows.
        for row_index, row in enumerate(PARTS[part_name](inputs)):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if row_index == 0:
                print(f"{'|---' * len(row)}|", flush=True)
