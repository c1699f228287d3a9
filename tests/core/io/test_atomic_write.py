"""Test atomic file replacement."""

import os
import stat
import subprocess
import threading
import zipfile

import pytest

from ids_core.exceptions import InputError
from ids_core.io import check_writable, open_atomic


def write_atomically(path):
    with open_atomic(path) as stream:
        stream.write(b"new")


@pytest.fixture(params=[0o600, 0o664], ids=oct)
def mode(request):
    return request.param


@pytest.fixture
def symlink(tmp_path, mode):
    """Return a symlink to an existing file that has the permissions `mode` and a name near the length limit."""
    (target := tmp_path / ("x" * 250)).write_bytes(b"old")
    target.chmod(mode)
    (link := tmp_path / "link").symlink_to(target)
    return link


def test_open_atomic_preserves_permissions(symlink, mode):
    write_atomically(symlink)
    assert stat.S_IMODE(symlink.stat().st_mode) == mode


def test_open_atomic_writes_through_symlink(symlink):
    target = symlink.resolve()
    write_atomically(symlink)
    assert (symlink.is_symlink(), target.read_bytes()) == (True, b"new")


def test_open_atomic_leaves_no_temporary_file(symlink, tmp_path):
    write_atomically(symlink)
    assert len(list(tmp_path.iterdir())) == 2


def test_open_atomic_writes_to_pipe_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=write_atomically, args=[pipe])).start()
    assert (pipe.read_bytes(), pipe.is_fifo()) == (b"new", True)
    writer.join()


@pytest.mark.parametrize(
    "name",
    ["", "missing/a", "file/a", "x" * 300, "loop"],
    ids=["directory", "missing parent", "file as parent", "name too long", "symlink loop"],
)
def test_open_atomic_translates_file_system_errors(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(InputError, match="cannot be written"):
        write_atomically(tmp_path / name)


@pytest.fixture
def log_path(tmp_path):
    (path := tmp_path / "log").write_bytes(b"old ")
    return path


@pytest.mark.parametrize("template", ["/dev/fd/{}", "/proc/self/fd/{}", "/proc/thread-self/fd/{}", "descriptors/{}"])
@pytest.mark.parametrize("open_mode", ["ab", "r+b"])
def test_open_atomic_continues_open_descriptor(tmp_path, log_path, template, open_mode):
    (tmp_path / "descriptors").symlink_to("/dev/fd")
    with log_path.open(open_mode, buffering=0) as log:
        log.seek(0, os.SEEK_END)
        (link := tmp_path / "link").symlink_to(template.format(log.fileno()))
        write_atomically(link)
        log.write(b" end")
    assert log_path.read_bytes() == b"old new end"


def test_open_atomic_appends_to_descriptor_of_other_process(log_path):
    with log_path.open("ab") as log, subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as process:
        write_atomically(f"/proc/{process.pid}/fd/1")
    assert log_path.read_bytes() == b"old new"


def test_open_atomic_adds_nothing_to_descriptor_on_failure(log_path):
    def write_and_fail(path):
        with open_atomic(path) as stream:
            stream.write(bytes(100_000))
            raise InputError("The input is invalid.")

    with log_path.open("ab") as log, pytest.raises(InputError, match="invalid"):
        write_and_fail(f"/dev/fd/{log.fileno()}")
    assert log_path.read_bytes() == b"old "


def test_open_atomic_writes_valid_zip_to_append_mode_descriptor(log_path):
    with (
        log_path.open("ab") as log,
        open_atomic(f"/dev/fd/{log.fileno()}") as stream,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        archive.writestr("member", b"new")
    with zipfile.ZipFile(log_path) as archive:
        assert (log_path.read_bytes()[:4], archive.read("member")) == (b"old ", b"new")


@pytest.mark.parametrize("use_path", [write_atomically, check_writable])
def test_read_only_descriptor_is_rejected(log_path, use_path):
    with log_path.open("rb") as log, pytest.raises(InputError, match="is not open for writing"):
        use_path(f"/dev/fd/{log.fileno()}")
    assert log_path.read_bytes() == b"old "
