"""Print the progress and the results of the `compare` command."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

from ids_core.experiments import Comparison, Experiment, TrafficMatrix, build_summary_tables, format_design
from ids_core.workflow import RunProgressCallback
from ids_ui.cli.output import print_line, print_table, print_warning
from ids_ui.presentation import SCENARIOS_HELP, TRAFFIC_MATRIX_HELP, build_scenario_table

_BAR_FORMAT = "{percentage:3.0f}%|{bar:24}| {n_fmt} of {total_fmt} runs"
_MIN_RUNS_FOR_ESTIMATE = 10
"""The first runs include the splits and rankings of those after them, so they would overestimate the time left."""


@contextmanager
def show_run_progress() -> Iterator[RunProgressCallback]:
    """Yield a callback that draws a progress bar on stderr. Resumed runs have no part in the estimated time."""
    bars: list[Any] = []

    def update_bar(finished_count: int, run_count: int) -> None:
        if not bars:
            if finished_count:
                print_warning(f"Resuming: {finished_count:,} of {run_count:,} runs have already finished.")
            delay = 0 if sys.stderr.isatty() else 1  # A fast command leaves no bar in a log.
            bar = tqdm(total=run_count, initial=finished_count, bar_format=_BAR_FORMAT, delay=delay, smoothing=0)
            bars.append(stack.enter_context(bar))
        bar = bars[0]
        if finished_count - bar.initial >= min(_MIN_RUNS_FOR_ESTIMATE, (run_count - bar.initial) / 4):
            bar.bar_format = _BAR_FORMAT + ", {remaining} left"
        bar.update(finished_count - bar.n)

    with ExitStack() as stack:
        yield update_bar


def build_json_payload(experiment: Experiment, matrix: TrafficMatrix | None) -> dict[str, object]:
    """Return the keys of the JSON output that docs/command-line.md lists for `compare`."""
    config, ranks = experiment.config, experiment.ranks
    references = {name: row for name, comparison in experiment.comparisons.items() if (row := comparison.reference)}
    return {
        "rows": [
            {"dataset": name, **record}
            for name, reference in references.items()
            for record in experiment.comparisons[name].to_records(reference)
        ],
        "reference": next(iter(references.values())).name,
        "seeds": config.seed_count,
        "folds": config.fold_count,
        "metric": config.metric,
        "ranks": ranks and vars(ranks) | {"mean_ranks": ranks.mean_ranks.to_dict()},
        "grid": matrix.to_records() if matrix else [],
    }


def print_experiment(experiment: Experiment, matrix: TrafficMatrix | None) -> None:
    """Print the summary tables. A single dataset also gets its forecasts and its differences by class."""
    tables = [table for table in build_summary_tables(experiment) if table.key != "classes"]
    printed_captions = set()
    for table in sorted(tables, key=lambda table: table.key == "datasets"):  # A terminal shows what is printed last.
        print_table(table.title, table.frame)
        if table.caption not in printed_captions:
            print_line(table.caption)
        printed_captions.add(table.caption)
    if len(experiment.comparisons) == 1:
        _print_comparison(*experiment.comparisons.values())
    if matrix:
        print_line(f"\nEach detector is now tried on each mix. {TRAFFIC_MATRIX_HELP}")
        for scenario_name, cells in matrix.to_frame().items():
            print_line("\n".join([f"\n{scenario_name}", *(f"  {name}: {text}" for name, text in cells.items())]))


def _print_comparison(comparison: Comparison) -> None:
    reference, config = comparison.reference, comparison.config
    assert reference
    suffix = f", as the mean of {format_design(config)} ± the standard deviation" if config.run_count > 1 else ""
    print_table(f"Scenarios{suffix}", build_scenario_table(comparison))
    print_line(f"{SCENARIOS_HELP}\n")
    for row in comparison.rows:
        if row is not reference:
            print_line(f"{row.name}, against {reference.name}: {row.verdict(reference)}")
    differences = comparison.by_class(reference)
    if len(differences.columns):
        title = f"Recall against {reference.name}, as a gain or loss for each class"
        print_table(title, differences.reset_index(names="class", allow_duplicates=True))
