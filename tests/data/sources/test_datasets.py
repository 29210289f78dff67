"""Downloads, from a server on loopback."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ozonelab.data.load import load
from ozonelab.data.sources.datasets import download
from ozonelab.errors import DataError

CONTENT = b"time,o3\n2024-01-01,40\n"
CHECKSUMS = {"a.csv": hashlib.sha256(CONTENT).hexdigest()}


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.csv").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(address, tmp_path, capsys):
    [path] = download(address, CHECKSUMS, tmp_path / "cache")
    assert "Downloading a.csv" in capsys.readouterr().err
    path.write_text("damaged")
    download(address, CHECKSUMS, tmp_path / "cache")
    (tmp_path / "a.csv").unlink()
    assert download(address, CHECKSUMS, tmp_path / "cache")[0].read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "cause"), [("a.csv", "checksum"), ("gone.csv", "HTTPError")])
def test_a_failure_says_what_to_fetch_and_where_to_put_it(address, tmp_path, name, cause):
    with pytest.raises(DataError, match=cause) as error:
        download(address, {name: "0" * 64}, tmp_path / "cache")
    assert address + name in str(error.value)
    assert str(tmp_path / "cache") in str(error.value)
    assert not list((tmp_path / "cache").iterdir())


def test_a_path_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load(["demo"]).simulated
    (tmp_path / "demo").write_bytes(CONTENT)
    assert load(["demo"]).table["o3"].tolist() == [40]


def test_files_put_there_by_hand_are_used_and_credited(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("OZONELAB_HOME", str(tmp_path))
    shutil.copytree(real_data / "california", tmp_path / "data" / "california", copy_function=shutil.copyfile)
    assert "National Park Service" in load(["california"]).credits[0]
