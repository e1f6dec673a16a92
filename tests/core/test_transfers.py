"""Downloads from servers that break off, are busy, or state no length."""

import email.utils
import gzip
import io
import os
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import salzoo
from salzoo import SalzooError, Source
from salzoo.download import attempts
from salzoo.download.offline import offline

BLOCK = 1 << 16
BODY = os.urandom(40 * BLOCK + 5)
SPEC = salzoo.ModelSpec(name="net", loader="a:b")


class _Unreliable(BaseHTTPRequestHandler):
    """Each entry of `script` spoils one answer: it is the most bytes to send, or a status and its Retry-After."""

    def do_GET(self):
        host = self.server
        host.ranges.append(self.headers.get("Range"))
        step = host.script.pop(0) if host.script else None
        etag = f'"{hash(host.body)}"'
        unchanged = self.headers.get("If-Range") == etag or not host.obeys_if_range
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.resumes and unchanged else 0
        if isinstance(step, tuple):
            self._send(step[0], {"Retry-After": step[1]}, b"")
        elif start >= len(host.body) > 0:
            self._send(416, {"Content-Range": f"bytes */{len(host.body)}"}, b"")
        else:
            body = gzip.compress(host.body) if host.compresses else host.body[start:]
            total = len(host.body) if host.states_length else "*"
            headers = {
                "ETag": etag,
                "Content-Encoding": "gzip" if host.compresses else None,
                "Content-Length": len(body) if host.states_length else None,
                "Content-Range": f"bytes {start}-{len(host.body) - 1}/{total}" if start else None,
            }
            self._send(206 if start else 200, headers, body[:step])

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Unreliable) as running:
        running.body, running.script, running.ranges = BODY, [], []
        running.resumes = running.states_length = running.obeys_if_range = True
        running.compresses = False
        running.handle_error = lambda *_: None
        url = f"http://127.0.0.1:{running.server_port}/w.pt"
        running.fetch = lambda **fields: fetched(url, **fields)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that downloads would have waited."""
    waited = []
    monkeypatch.setattr(attempts, "sleep", waited.append)
    return waited


def fetched(url, **fields):
    return salzoo.fetch_file(Source(filename="w.pt", url=url, **fields), SPEC).read_bytes()


def test_goes_on_while_bytes_arrive(host, pauses):
    host.script = [2 * BLOCK, 0] * 20
    assert host.fetch() == BODY
    assert (len(host.ranges), pauses) == (41, [1] * 20)


def test_gives_up_when_none_do_and_resumes_in_a_later_call(host, pauses):
    host.script = [2 * BLOCK] + [0] * 8
    with pytest.raises(SalzooError, match=r"(?s)connection failed.*repeating the command resumes"):
        host.fetch()
    assert sum(pauses) == 120
    assert host.fetch() == BODY
    assert host.ranges == [None] + [f"bytes={2 * BLOCK}-"] * 9


def test_a_server_that_sends_nothing_is_soon_reported(host, pauses):
    host.script = [0] * 99
    with pytest.raises(SalzooError, match="connection failed"):
        host.fetch()
    assert pauses == [1, 2]


def test_a_server_that_cannot_resume_is_not_asked_for_ever(host):
    host.resumes, host.script = False, [BLOCK, 2 * BLOCK] * 50
    with pytest.raises(SalzooError, match="connection failed"):
        host.fetch()
    assert len(host.ranges) == 10


@pytest.mark.parametrize("obeys_if_range", [True, False])
def test_starts_over_if_the_file_changed_during_the_break(host, obeys_if_range):
    host.obeys_if_range, host.script = obeys_if_range, [2 * BLOCK] + [0] * 8
    with pytest.raises(SalzooError):
        host.fetch()
    host.body = BODY[::-1]
    assert host.fetch() == BODY[::-1]


def test_waits_as_long_as_a_busy_server_asks(host, pauses, capsys):
    date = email.utils.formatdate(time.time() + 300, usegmt=True)
    host.script = [(429, 45), (503, date), (503, None), (429, "soon"), BLOCK, (429, 7)]
    assert host.fetch() == BODY
    assert pauses == [45, pytest.approx(300, abs=20), 4, 8, 7]
    assert "429 Too Many Requests. Trying again in 45 s." in capsys.readouterr().err


def test_does_not_wait_for_hours(host, pauses):
    host.script = [(429, 7200)]
    with pytest.raises(SalzooError, match="come back in 2:00:00"):
        host.fetch()
    assert not pauses


@pytest.mark.parametrize("resumes", [True, False])
@pytest.mark.parametrize("script", [[], [1000], [1000, 5000, 300]], ids=str)
def test_without_a_length_the_end_is_confirmed(host, pauses, resumes, script):
    host.states_length, host.resumes, host.script = False, resumes, list(script)
    assert host.fetch() == BODY


def test_a_file_that_always_stops_short_of_its_size_is_not_kept(host, salzoo_home):
    host.states_length, host.resumes, host.script = False, False, [100_000] * 99
    with pytest.raises(SalzooError, match=r"stops after 100 kB of about 2\.6 MB"):
        host.fetch(size=len(BODY))
    assert not list(salzoo_home.rglob("w.pt"))


@pytest.mark.parametrize("kept", [0, 100_000])
def test_a_checkpoint_that_the_server_holds_cut_off_is_not_kept(host, salzoo_home, kept):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.pkl", BODY)
    host.body = buffer.getvalue()[:kept]
    with pytest.raises(SalzooError, match="empty or cut off"):
        host.fetch()
    assert not list(salzoo_home.rglob("*w.pt*"))


def test_a_file_compressed_for_the_way(host):
    host.compresses, host.script = True, [3 * BLOCK]
    assert host.fetch() == BODY


def test_drive_resumes_behind_its_warning_page(drive):
    drive.files["ID"], drive.most = BODY, 600_000
    assert fetched("gdrive:ID") == BODY
    assert len([start for start in drive.downloads if start]) == 4


def test_a_spent_drive_quota_is_named(drive, salzoo_home):
    drive.files["ID"], drive.refusal = BODY, "Too many users have viewed or downloaded this file recently."
    with pytest.raises(SalzooError, match=r"refused it: Too many users .* recently\.\nGet it .*/file/d/ID/view"):
        fetched("gdrive:ID")
    assert not list(salzoo_home.rglob("*w.pt*"))


def test_nothing_is_downloaded_within_an_offline_block(server):
    server.files["/index"] = b"names"
    source = salzoo.Source(filename="index", url=f"{server.url}/index")
    spec = salzoo.DatasetSpec(name="set", loader="set:load")
    with offline(), pytest.raises(salzoo.SalzooError, match="only files on disk"):
        salzoo.fetch_file(source, spec)
    assert not server.requests
    assert salzoo.fetch_file(source, spec).read_bytes() == b"names"
