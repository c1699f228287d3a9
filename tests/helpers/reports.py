"""Read an HTML report, and run the command in it."""

import html
import re
import shlex
from contextlib import chdir

from tests.helpers.cli import run_command


def get_report_body(content):
    return content.decode().split("<h1>Flowgain")[1]


def parse_checksums(body):
    return {html.unescape(path): sha256 for path, sha256 in re.findall(r"<td>(.*)</td><td><code>(\w{64})</code>", body)}


def parse_command(body):
    program, *arguments = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", body, re.DOTALL)[1]))
    assert program == "flowgain"
    return arguments


def run_report_command(body, directory):
    with chdir(directory):
        run_command(*parse_command(body))
