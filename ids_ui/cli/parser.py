"""Declare the commands and their options. This module imports no heavy library, so `--help` is fast."""

import argparse
from collections.abc import Collection
from typing import Any, NamedTuple

_COMMAND_HELP = {
    "serve": "Open the dashboard. This is the default.",
    "inspect": "Show the rows, classes and features that some files hold.",
    "study": "Compare classifiers on larger and smaller groups of features.",
    "mix": "Recommend a detector for your traffic.",
    "compare": "Compare scenarios on one or more data sets: the pins of a project, or the values given with --vary.",
    "score": "Give each new flow a verdict, using a project's detector.",
    "baseline": "Learn what is normal on your network from its logs, which need no labels.",
    "detect": "Find scans, floods, brute force and beacons in logs, and write them as alerts.",
    "export": "Write a project's detector as a scikit-learn estimator.",
    "report": "Write the study as one HTML file.",
}
_TRAINING_COMMANDS = ("study", "mix", "compare", "report")
_TRAFFIC_COMMANDS = ("mix", "compare", "report")
_MONITORING_COMMANDS = ("baseline", "detect")
_INPUT_COMMANDS = ("serve", "inspect", *_TRAINING_COMMANDS)


class SettingOption(NamedTuple):
    """A setting option overrides the setting of the same name from the command line."""

    metavar: str
    commands: tuple[str, ...]
    help: str


SETTING_OPTIONS = {
    "label": SettingOption(
        "COLUMN", _INPUT_COMMANDS, 'Take the classes from this column. Give "(file name)" if each file holds one class.'
    ),
    "benign": SettingOption(
        "CLASS", _INPUT_COMMANDS, "Take this class as benign. Repeat the option for each benign class."
    ),
    "protocol": SettingOption(
        "holdout|paper",
        ("study", "compare", "report"),
        "Choose how to test. holdout tests on unseen flows; paper reproduces the paper, and inflates the scores.",
    ),
    "classifiers": SettingOption(
        "knn,dt,rf",
        _TRAINING_COMMANDS,
        "Train these classifiers: knn (nearest neighbours), dt (decision tree), rf (random forest), et (extra trees), "
        "gbt (boosted trees), two (two-step detector), lr (logistic regression), nb (naive Bayes) or mlp "
        "(multilayer perceptron).",
    ),
    "thresholds": SettingOption(
        "0.5,0.4,all",
        _TRAINING_COMMANDS,
        "For each threshold, try the features whose information gain ratio (IGR) is above it.",
    ),
    "sizes": SettingOption(
        "3,5,10,all", _TRAINING_COMMANDS, "Try these numbers of the best features, in place of thresholds."
    ),
    "seed": SettingOption("N", _TRAINING_COMMANDS, "Use this seed for every random choice."),
    "flows_per_day": SettingOption("N", _TRAFFIC_COMMANDS, "Say how many flows your network sees in a day."),
    "attack_share": SettingOption("S", _TRAFFIC_COMMANDS, "Say what share of your flows are attacks, from 0 to 1."),
    "detect": SettingOption(
        "S",
        _TRAFFIC_COMMANDS,
        "Aim to detect this share of attacks, from 0 to 1, with as few false alerts as possible.",
    ),
    "budget": SettingOption(
        "N", _TRAFFIC_COMMANDS, "Aim to detect as many attacks as possible within N false alerts a day."
    ),
    "most_features": SettingOption("N", _TRAFFIC_COMMANDS, "Recommend only detectors that use at most N features."),
}


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all commands."""
    parser = argparse.ArgumentParser("flowgain", description="Choose a network intrusion detector from labelled flows.")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: subparsers.add_parser(name, help=help_text, description=help_text)
        for name, help_text in _COMMAND_HELP.items()
    }

    def add_argument(command_names: Collection[str], argument: str, help_text: str, **kwargs: Any) -> None:
        for name in command_names:
            commands[name].add_argument(argument, help=help_text, **kwargs)

    add_argument(["score", "export"], "project", "Use the detector of this project.", metavar="X.flowgain")
    help_text = "Read these flow files or folders."
    add_argument(["inspect", "score", *_MONITORING_COMMANDS], "files", help_text, nargs="+", metavar="FILE")
    help_text = "Read these flow files or folders, or a project. Without any, the simulated demo is used."
    add_argument(["serve", *_TRAINING_COMMANDS], "files", help_text, nargs="*", metavar="FILE")

    for setting, option in SETTING_OPTIONS.items():
        action = "append" if setting == "benign" else "store"
        add_argument(
            option.commands, f"--{setting.replace('_', '-')}", option.help, action=action, metavar=option.metavar
        )
    output_commands = ["score", "export", "report", *_MONITORING_COMMANDS]
    add_argument(output_commands, "--out", "Write to this file.", required=True, metavar="FILE")
    add_argument(
        _MONITORING_COMMANDS,
        "--clock",
        "Say how to read times that have no AM or PM: 24h as they are, or daytime if hours 1 to 7 are afternoons.",
        choices=["unknown", "24h", "daytime"],
        default="unknown",
    )
    _add_detect_options(commands["detect"])
    add_argument(
        _INPUT_COMMANDS, "--set", "Change any other setting.", action="append", default=[], metavar="NAME=VALUE"
    )
    help_text = "Save a project, which contains the sampled flows."
    add_argument(["study", "mix", "compare"], "--save", help_text, metavar="X.flowgain")
    add_argument(
        _TRAFFIC_COMMANDS,
        "--own",
        "Also learn from these captures of your ordinary traffic.",
        action="extend",
        nargs="+",
        metavar="FILE",
    )
    help_text = "Also test the detector on these labelled flows."
    add_argument(["study", "report"], "--test", help_text, action="extend", nargs="+", metavar="FILE")
    add_argument(
        ["score"], "--retrain", "If the files lack features, train on those that they can give.", action="store_true"
    )
    help_text = "Try each of these values. With several settings, every combination is tried."
    add_argument(["compare"], "--vary", help_text, action="extend", nargs="+", default=[], metavar="SETTING=A,B")
    _add_experiment_options(commands["compare"])
    _add_comparison_options(commands["compare"])
    _add_comparison_options(commands["report"])
    _add_serve_options(commands["serve"])
    add_argument(
        _COMMAND_HELP.keys() - {"serve"}, "--json", "Print the result as one JSON object.", action="store_true"
    )
    return parser


def _add_detect_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--baseline",
        metavar="FILE",
        help="Compare with this file from `flowgain baseline`. Without it, hosts are compared with each other.",
    )
    command.add_argument("--project", metavar="X.flowgain", help="Add the alerts of this project's detector.")
    command.add_argument("--allowlist", metavar="FILE", help="Suppress the incidents that this CSV file describes.")


def _add_experiment_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--dataset",
        action="append",
        nargs="+",
        default=[],
        metavar="NAME=PATH",
        help="Run the comparison on this data set too. Give a setting for it alone as --set NAME:SETTING=VALUE.",
    )
    command.add_argument(
        "--out",
        metavar="DIRECTORY",
        help="Write the runs, the summary as CSV and LaTeX, and a report here. The same command resumes from it.",
    )
    command.add_argument("--dask-scheduler", metavar="ADDRESS", help="Send the runs to this Dask cluster.")


def _add_comparison_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--pin-set",
        metavar="NAME",
        help="Compare all pins of the project (own), or a ready-made set: classifiers, resamplers, shortcuts, "
        "protocols, rankers or mixes.",
    )
    command.add_argument("--seeds", metavar="N", help="Repeat the comparison with N seeds.")
    command.add_argument("--folds", metavar="K", help="Cross-validate with K folds, in place of one holdout (none).")
    command.add_argument(
        "--tune",
        action="extend",
        nargs="+",
        default=[],
        metavar="SETTING=A,B",
        help="In each run, choose among these values on a split of the training rows.",
    )
    command.add_argument(
        "--metric",
        metavar="NAME",
        help="Tune, rank and test by this metric, such as macro_f1 or mcc (default: macro_recall).",
    )
    command.add_argument("--reference", metavar="NAME", help="Compare the other rows with this one.")
    command.add_argument(
        "--hold",
        action=argparse.BooleanOptionalAction,
        help="Give rows that share a threshold as many features as the first of them, or let each keep its own number.",
    )


def _add_serve_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--port", type=int, metavar="N", help="Listen on this port.")
    command.add_argument("--host", metavar="H", help="Listen on this address (default: 127.0.0.1).")
    command.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="Let visitors reach the server by this name."
    )
    command.add_argument(
        "--memory", metavar="GB", help="Use at most this much memory for uploads, results and work (default: 1)."
    )
    command.add_argument("--no-browser", action="store_true", help="Do not open a browser.")
