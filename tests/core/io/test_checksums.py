import gzip
import hashlib
import os
import pickle
import threading
import weakref
import zipfile
from contextlib import chdir

import pytest

from ids_core.io import Upload, list_checksums, load_flow_files
from tests.helpers.flows import make_flows

CONTENT = make_flows({"BENIGN": 20, "Bot": 20}).to_csv(index=False).encode()
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def get_digests(checksums):
    return {checksum.path: checksum.compute_sha256() for checksum in checksums}


def test_checksums_cover_the_stored_bytes_of_each_file_that_was_read(tmp_path):
    (tmp_path / "days/monday").mkdir(parents=True)
    (tmp_path / "days/monday/a.csv.gz").write_bytes(gzip.compress(CONTENT))
    (tmp_path / "days/README").write_text("This is not a table.")
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("b.csv", CONTENT)
        archive.writestr("c.csv", CONTENT)
    with chdir(tmp_path):
        flows = load_flow_files(["days", "both.zip"])

    paths = ["days/monday/a.csv.gz", "both.zip"]
    expected = {path: hashlib.sha256((tmp_path / path).read_bytes()).hexdigest() for path in paths}
    assert get_digests(pickle.loads(pickle.dumps(flows)).checksums) == expected
    assert [checksum.input_name for checksum in flows.checksums] == ["days", "both.zip"]
    assert get_digests(list_checksums([tmp_path / "both.zip"])) == {str(tmp_path / "both.zip"): expected["both.zip"]}


def test_loading_does_not_hash_a_path(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_bytes(CONTENT)
    monkeypatch.setattr("ids_core.io.FileChecksum.compute_sha256", pytest.fail)

    assert load_flow_files([path]).checksums


def test_checksum_does_not_retain_an_upload():
    upload = Upload("a.csv", CONTENT)
    checksums, reference = list_checksums([upload]), weakref.ref(upload)
    flows = load_flow_files([Upload("a.csv", CONTENT)])
    del upload

    assert reference() is None
    assert CONTENT not in pickle.dumps(flows.checksums)
    assert get_digests(checksums) == get_digests(flows.checksums) == {"a.csv": SHA256}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_checksum_of_a_pipe_covers_its_content(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=[CONTENT])
    writer.start()
    flows = load_flow_files([path])
    writer.join()

    assert get_digests(flows.checksums) == {"pipe": SHA256}


@pytest.mark.parametrize(
    ("content", "expected"),
    [(CONTENT + CONTENT, SHA256), (CONTENT.replace(b"Bot", b"Dos"), None), (None, None)],
    ids=["appended", "rewritten", "removed"],
)
def test_checksum_never_covers_bytes_that_were_not_read(tmp_path, content, expected):
    (path := tmp_path / "a.csv").write_bytes(CONTENT)
    flows = load_flow_files([path])
    path.write_bytes(content) if content else path.unlink()

    assert get_digests(flows.checksums) == {str(path): expected}
