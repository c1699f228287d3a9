"""Start a dashboard server and drive it in Chromium. The benchmarks use these helpers too."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

REPOSITORY_ROOT = Path(__file__).parents[2]
FLOWGAIN_COMMAND = [sys.executable, "-m", "ids_ui"]
TIMEOUT_MILLISECONDS = 90_000
expect.set_options(timeout=TIMEOUT_MILLISECONDS)


def find_chromium():
    """Return the path of a Chromium executable, or None if there is none."""
    names = (os.environ.get("FLOWGAIN_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def open_browser():
    """Yield a headless Chromium with its background networking disabled."""
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


def find_free_port():
    """Return a TCP port that is unused on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_port_open(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def start_server_process(command, port, cwd=REPOSITORY_ROOT):
    """Run `command`, and yield its process once it listens, with the added attributes `url`, `port` and `log()`."""
    with tempfile.NamedTemporaryFile() as log_file:

        def read_log():
            return Path(log_file.name).read_text(encoding="utf-8")  # A seek in `log_file` would move the writer too.

        process = subprocess.Popen(command, cwd=cwd, stdout=log_file, stderr=log_file)
        process.url, process.port, process.log = f"http://127.0.0.1:{port}", port, read_log
        try:
            deadline = time.monotonic() + 120
            while not _is_port_open(port):
                assert process.poll() is None, read_log()
                assert time.monotonic() < deadline, f"The server did not listen on port {port} within 120 seconds."
                time.sleep(0.02)
            yield process
        finally:
            process.kill()
            process.wait()


def start_dashboard(*files, command=FLOWGAIN_COMMAND, port=None, cwd=REPOSITORY_ROOT):
    """Return a context manager that runs `flowgain serve` on `files`, as `start_server_process` does."""
    port = port or find_free_port()
    return start_server_process([*command, "serve", *map(str, files), "--port", str(port), "--no-browser"], port, cwd)


def navigate_to_page(tab, page_title):
    """Click the navigation link with `page_title`."""
    tab.get_by_test_id("stTopNavLink").filter(has_text=page_title).last.click()


def upload_files(tab, *files, name=""):
    """Send `files` to the uploader called `name`, or else to the only one on the page."""
    uploader = tab.locator(f"[class*=st-key-upload-{name}] input[type=file]")
    expect(tab.locator("[data-stale=true]")).to_have_count(0)  # The current run may be about to replace the uploader.
    expect(uploader).to_have_count(1)  # A used uploader briefly coexists with its replacement.
    uploader.set_input_files(files)


def locate_chart(tab, key):
    """Return the locator of the Plotly element that `render_chart` created for `key`."""
    return tab.locator(f".st-key-chart-{key} .js-plotly-plot")


def move_slider(tab, step_count):
    """Move the page's first slider with the arrow keys, to the left if `step_count` is negative."""
    slider = tab.get_by_role("slider").first
    for _ in range(abs(step_count)):
        slider.press("ArrowRight" if step_count > 0 else "ArrowLeft")


def pin_scenario(tab, name=None):
    """Create a scenario with the Pin button, under `name` or else the suggested name."""
    tab.locator(".st-key-bar").get_by_role("button", name="Pin").first.click()
    if name:
        tab.get_by_label("Name for these settings").fill(name)
    tab.get_by_role("button", name="Pin them").click()
    expect(tab.get_by_text(f"Pinned as {name or ''}")).to_be_visible()


@contextmanager
def open_tab(browser, url, viewport_size=(1280, 900), color_scheme="light"):
    """Yield a tab at `url` with no cookies, and assert on exit that it had no error and made no external request."""
    tab = browser.new_page(viewport={"width": viewport_size[0], "height": viewport_size[1]}, color_scheme=color_scheme)
    tab.set_default_timeout(TIMEOUT_MILLISECONDS)
    violations = []
    allowed_prefixes = (url[: url.find("/", 8)], "data:", "blob:")
    tab.on("request", lambda request: request.url.startswith(allowed_prefixes) or violations.append(request.url))
    tab.on("pageerror", violations.append)
    tab.goto(url)
    yield tab
    assert not violations
    assert not tab.get_by_test_id("stException").count()
    tab.close()


class ThrottlingProxy:
    """A TCP proxy forwards to the local `port` and limits each connection's upload rate to `bytes_per_second`.

    Once `latency_seconds` is set, everything that the client sends is delayed by at least that long.
    """

    def __init__(self, port, bytes_per_second=float("inf")):
        self._port, self._bytes_per_second = port, bytes_per_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self.bytes_sent, self.is_down, self.latency_seconds = [], 0, False, 0
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.drop_connections()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def drop_connections(self):
        """Close all connections, and refuse new ones until `is_down` is cleared."""
        self.is_down = True
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as connection:
                connection.shutdown(socket.SHUT_RDWR)

    def _accept_connections(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if self.is_down:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [client, server]
                for arguments in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._forward_bytes, args=arguments, daemon=True).start()

    def _forward_bytes(self, source, destination, is_upload):
        try:
            while chunk := source.recv(1 << 18):
                time.sleep(self.latency_seconds if is_upload else 0)
                destination.sendall(chunk)
                if is_upload:
                    self.bytes_sent += len(chunk)
                    time.sleep(len(chunk) / self._bytes_per_second)
            destination.shutdown(socket.SHUT_WR)
        except OSError:
            # The server resets a connection if a request arrives just as its keep-alive timeout expires. A browser
            # repeats the request when it receives the reset, and would otherwise wait for a response forever.
            reset_connection(source)
            reset_connection(destination)


def reset_connection(connection):
    """Close the socket `connection` with a TCP reset."""
    with suppress(OSError), connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_RD)  # A thread that is blocked in `recv` would keep the socket open.
