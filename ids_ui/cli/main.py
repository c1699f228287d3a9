"""The entry point runs a command, and turns invalid input into one error message and exit status 2."""

import atexit
import gc
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout

from ids_ui.cli.parser import build_parser


class _TerminatedError(KeyboardInterrupt):
    """SIGTERM is raised as this exception, so that temporary files are removed while the stack unwinds."""


def _raise_terminated(*_: object) -> None:
    raise _TerminatedError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return the exit status."""
    argv = list(sys.argv[1:] if arguments is None else arguments)
    if not argv or (argv[0].startswith("--") and argv[0] != "--help"):
        argv.insert(0, "serve")
    options = build_parser().parse_args(argv)
    options.arguments = argv  # A report quotes them.
    previous_handler = signal.signal(signal.SIGTERM, _raise_terminated)
    try:
        if arguments is None:  # The process runs only this command.
            _preload_handler(options.command)
        return _run_command(options)
    except KeyboardInterrupt as interrupt:
        # A normal exit would join the worker threads, and a single fit can take minutes.
        os._exit(128 + (signal.SIGTERM if isinstance(interrupt, _TerminatedError) else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _import_handler(command: str) -> Callable[[Namespace], None]:
    """Import only the module that handles `command`, since the imports are much of a short run's time."""
    if command in ("baseline", "detect"):
        from ids_ui.cli.detect import run_baseline_command, run_detect_command

        return run_baseline_command if command == "baseline" else run_detect_command
    from ids_ui.cli.commands import COMMAND_HANDLERS

    return COMMAND_HANDLERS[command]


def _preload_handler(command: str) -> None:
    """Import the handler of `command` without garbage collection, then or at exit, which takes a quarter second."""
    gc.disable()
    _import_handler(command)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _run_command(options: Namespace) -> int:
    gc.set_threshold(50_000)  # At the default threshold, garbage collection takes a fifth of the import time.
    from ids_core.exceptions import InputError
    from ids_core.io import is_standard_output
    from ids_ui.cli.output import print_error

    output_path = getattr(options, "out", None) or getattr(options, "save", None)
    writes_to_stdout = output_path is not None and is_standard_output(output_path)
    try:
        if writes_to_stdout and options.json:
            raise InputError(f"--json and {output_path} would both be written to stdout. Give another output file.")
        with redirect_stdout(sys.stderr if writes_to_stdout else sys.stdout):  # A summary would corrupt the output.
            _import_handler(options.command)(options)
    except InputError as error:
        print_error(str(error))
        return 2
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would retry the unwritten output at exit.
        if not isinstance(error, BrokenPipeError):  # A closed pipe, as after `| head`, is not an error.
            print_error(f"{error.filename or 'The output'}: {error.strerror or error}.")
            return 2
    return 0
