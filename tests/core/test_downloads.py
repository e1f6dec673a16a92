import hashlib
import io
import os
import struct
import subprocess
import tarfile
import zipfile
import zlib
from pathlib import Path

import inflate64
import pytest
import torch

import fake_hub
import salzoo
from salzoo import SalzooError, Source
from salzoo.core import limits
from salzoo.download import archives, fetch
from support import cli, command

BODY = os.urandom(400_000)
SPEC = salzoo.ModelSpec(name="net", loader="a:b", licence="CC BY-NC 4.0", noncommercial=True)


def checkpoint(**tensors):
    buffer = io.BytesIO()
    torch.save(tensors or {"power": torch.tensor(3.0)}, buffer)
    return buffer.getvalue()


def tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, body in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(body)
            archive.addfile(entry, io.BytesIO(body))
    return buffer.getvalue()


def served(server, body=BODY, **fields):
    server.files["/w.pt"] = body
    return Source(filename="w.pt", url=f"{server.url}/w.pt", **fields)


def with_file(install, source):
    return install("net", fields=f"trained_on=('x',), files=dict(network=salzoo.{source!r})")


def test_downloads_once_and_shows_size_and_licence(server, capsys):
    source = served(server, sha256=hashlib.sha256(BODY).hexdigest(), size=len(BODY))
    assert salzoo.fetch_file(source, SPEC).read_bytes() == salzoo.fetch_file(source, SPEC).read_bytes() == BODY
    assert len(server.requests) == 1
    assert "(400 kB). Licence: CC BY-NC 4.0 (non-commercial" in capsys.readouterr().err


def test_git_blob_checksum(server):
    blob = "ce013625030ba8dba906f756967f9e9ca394464a"  # git hash-object of "hello\n"
    assert salzoo.fetch_file(served(server, b"hello\n", git_sha1=blob), SPEC).read_text() == "hello\n"


@pytest.mark.parametrize(
    ("body", "fields", "cause"),
    [
        (BODY, {"sha256": "0" * 64}, "checksum is wrong"),
        (b" <!DOCTYPE html><p>Quota", {}, "web page"),
        (None, {}, "404"),
    ],
    ids=["checksum", "page", "gone"],
)
def test_failure_says_how_to_get_the_file_by_hand(server, salzoo_home, body, fields, cause):
    source = served(server, body, page="https://example.org/weights", **fields)
    server.files = {path: body for path, body in server.files.items() if body}
    with pytest.raises(SalzooError, match=rf"(?s){cause}.*example.org/weights.*salzoo fetch net --from PATH"):
        salzoo.fetch_file(source, SPEC)
    assert not list(salzoo_home.rglob("*w.pt*part")) + list(salzoo_home.rglob("w.pt"))


def test_a_stored_file_is_verified_again(server):
    source = served(server, sha256=hashlib.sha256(BODY).hexdigest())
    salzoo.fetch_file(source, SPEC).write_bytes(BODY[::-1])
    with pytest.raises(SalzooError, match="checksum is wrong"):
        salzoo.fetch_file(source, SPEC)


@pytest.mark.slow
def test_two_processes_download_once(server, install):
    with_file(install, served(server, checkpoint()))
    processes = [subprocess.Popen(command("fetch", "net"), stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(server.requests) == 1


def test_sharepoint_link_asks_for_the_file(server):
    server.files["/:u:/g/x?e=1&download=1"] = BODY
    assert salzoo.fetch_file(Source(filename="w.pt", url=f"{server.url}/:u:/g/x?e=1"), SPEC).read_bytes() == BODY


def test_one_drive_archive_serves_several_members(drive):
    drive.files["ID"] = tar({"m/Net_S/s_DHF1K.pt": b"s", "m/Net_S/._s_DHF1K.pt": b"", "m/Net_A/a.pt": b"a", "x": b""})

    def member(pattern):
        return salzoo.fetch_file(Source(filename="all.tar.gz", url="gdrive:ID", member=pattern), SPEC)

    assert (member("*net_s/*dhf1k*.pt").read_bytes(), member("*net_a/*.pt").read_bytes()) == (b"s", b"a")
    with pytest.raises(SalzooError, match=r"no file matches '\*ucf\*'.*m/Net_A/a.pt"):
        member("*ucf*")
    with pytest.raises(SalzooError, match="2 files match"):
        member("*.pt")
    assert len(drive.downloads) == 1
    assert len([path for path in salzoo.home("weights").rglob("[!.]*") if path.is_file()]) == 2


@pytest.mark.parametrize("name", ["../outside.pt", "/outside.pt", "a\\..\\..\\outside.pt", "C:outside", "a/C:outside"])
@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name, kind):
    path = tmp_path / f"a.{kind}"
    path.write_bytes(tar({name: b"x"}))
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, b"x")
    with pytest.raises(SalzooError, match="outside its folder"):
        archives.extract(path, tmp_path / "inside")
    assert not list(tmp_path.rglob("*outside*"))


def test_links_in_an_archive_are_not_made(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/file"))
    archives.extract(tmp_path / "a.tar", tmp_path / "inside")
    assert (tmp_path / "inside/up/file").exists()
    assert not (tmp_path / "file").exists()


def test_an_archive_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 1000)
    (tmp_path / "a.tgz").write_bytes(tar({"big": bytes(2000)}))
    with pytest.raises(SalzooError, match="beyond salzoo's limit"):
        archives.extract(tmp_path / "a.tgz", tmp_path / "inside")
    assert not (tmp_path / "inside").exists()


def zip_of(stored, contents, method, flags=0):
    """A zip file whose one member claims that `stored` is `contents`, compressed by `method`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("deep/w.pt", stored)
    data = bytearray(buffer.getvalue())
    for start in (6, data.rindex(b"PK\1\2") + 8):
        struct.pack_into("<HH4xIII", data, start, flags, method, zlib.crc32(contents), len(stored), len(contents))
    return bytes(data)


def deflate64(contents):
    deflater = inflate64.Deflater()
    return deflater.deflate(contents) + deflater.flush()


def test_a_deflate64_zip_is_unpacked(server):
    contents = BODY[:50_000] * 5 + bytes(3_000_000)  # repeats from further back than plain Deflate can look
    server.files["/a.zip"] = zip_of(deflate64(contents), contents, method=9)
    source = Source(filename="a.zip", url=f"{server.url}/a.zip", member="*.pt")
    assert salzoo.fetch_file(source, SPEC).read_bytes() == contents


@pytest.mark.parametrize("stored", [deflate64(BODY)[:-999], deflate64(BODY[::-1]), b"\xff" * 99], ids=range(3))
def test_a_damaged_deflate64_member_is_refused(tmp_path, stored):
    (tmp_path / "a.zip").write_bytes(zip_of(stored, BODY, method=9))
    with pytest.raises(SalzooError, match="damaged"):
        archives.extract(tmp_path / "a.zip", tmp_path / "inside")
    assert not list(tmp_path.rglob("*.pt"))


@pytest.mark.parametrize(("method", "flags", "cause"), [(98, 0, "method"), (0, 1, "password")])
def test_a_zip_that_cannot_be_unpacked_is_kept_for_the_user(server, salzoo_home, method, flags, cause):
    server.files["/a.zip"] = zip_of(b"x", b"x", method, flags)
    with pytest.raises(SalzooError, match=f"{cause}.*Unpack it yourself"):
        salzoo.fetch_file(Source(filename="a.zip", url=f"{server.url}/a.zip", member="*.pt"), SPEC)
    assert list(salzoo_home.rglob("a.zip"))


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_tar_cut_after_a_whole_member_is_discarded(server, salzoo_home, name):
    whole = tar({"a.pt": bytes(512), "b": BODY})
    server.files["/a"] = whole[:-4] if name.endswith("gz") else zlib.decompress(whole, 31)[:1024]
    with pytest.raises(SalzooError, match="not a whole archive"):
        salzoo.fetch_file(Source(filename=name, url=f"{server.url}/a", member="a.pt"), SPEC)
    assert not [*salzoo_home.rglob(name), *salzoo_home.rglob("*.pt")]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with fake_hub.FakeHub(tmp_path / "hf") as hub:
        hub.patch(monkeypatch)
        yield hub


def test_an_archive_on_the_hub_is_verified(hub):
    archive = tar({"a.pt": b"a"})
    hub.add("lab/net", {"all.tgz": archive}, kind="model")
    fields = {"filename": "all.tgz", "url": "hf:lab/net/all.tgz", "member": "a.pt"}
    with pytest.raises(SalzooError, match="checksum is wrong"):
        salzoo.fetch_file(Source(**fields, sha256="0" * 64), SPEC)
    assert salzoo.fetch_file(Source(**fields, sha256=hashlib.sha256(archive).hexdigest()), SPEC).read_bytes() == b"a"


def test_a_download_from_the_hub_shows_its_size_and_licence_once(hub, capsys):
    hub.add("lab/net", {"w.pt": BODY}, kind="model")
    for expected in (1, 0):
        salzoo.fetch_file(Source(filename="w.pt", url="hf:lab/net/w.pt", size=len(BODY)), SPEC)
        assert capsys.readouterr().err.count("Downloading w.pt (400 kB). Licence: CC BY-NC 4.0") == expected


def test_a_busy_hub_is_waited_out(hub, monkeypatch):
    hub.add("lab/net", {"w.pt": BODY}, kind="model")
    answer, refusals = fake_hub._Handler.do_GET, [429]

    def answer_later(handler):
        if refusals:
            handler._send(refusals.pop(), b"", {"Retry-After": 1})
        else:
            answer(handler)

    monkeypatch.setattr(fake_hub._Handler, "do_GET", answer_later)
    assert salzoo.fetch_file(Source(filename="w.pt", url="hf:lab/net/w.pt"), SPEC).read_bytes() == BODY


def test_a_damaged_archive_in_the_hubs_cache_is_fetched_again(hub):
    hub.add("lab/net", {"all.tgz": tar({"a.pt": BODY})}, kind="model")
    source = Source(filename="all.tgz", url="hf:lab/net/all.tgz", member="a.pt")
    os.truncate(fetch.fetch_archive(source, SPEC), 999)
    with pytest.raises(SalzooError, match="not a whole archive"):
        salzoo.fetch_file(source, SPEC)
    assert salzoo.fetch_file(source, SPEC).read_bytes() == BODY


def test_only_what_came_from_the_link_counts_as_published(server, tmp_path):
    source = served(server)
    assert fetch.is_published(source, SPEC, salzoo.fetch_file(source, SPEC))
    (tmp_path / "mine").write_bytes(b"mine")
    assert not fetch.is_published(source, SPEC, fetch.store(source, SPEC, tmp_path / "mine"))


def test_a_file_adopted_while_a_download_waits_is_not_published(server, tmp_path, monkeypatch):
    source, lock = served(server), fetch.lock
    (tmp_path / "mine").write_bytes(b"mine")
    monkeypatch.setattr(fetch, "lock", lambda name: fetch.store(source, SPEC, tmp_path / "mine") and lock(name))
    assert not fetch.is_published(source, SPEC, salzoo.fetch_file(source, SPEC))


def test_a_download_is_published_even_if_the_process_dies_as_it_lands(server, monkeypatch):
    source, replace = served(server), Path.replace

    def die_after(path, target):
        replace(path, target)
        if target.name == "w.pt":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die_after)
        salzoo.fetch_file(source, SPEC)
    assert fetch.is_published(source, SPEC, salzoo.fetch_file(source, SPEC))


def test_a_dead_link_is_shown_beforehand_and_in_the_error(server, install):
    with_file(install, Source(filename="w.pt", url=f"{server.url}/gone", dead="Reported dead in 2025."))
    for name in ("net", "hd2s"):
        assert "dead link" in next(line for line in cli("list").out.splitlines() if line.startswith(f"{name} "))
        assert "Dead link" in cli("info", name).out
    assert "404 Not Found.\nReported dead in 2025." in cli("fetch", "net").err


@pytest.mark.parametrize("given", ["anything.bin", "all.tar.gz", "folder"])
def test_adopts_a_file_an_archive_or_a_folder(install, tmp_path, given):
    with_file(install, Source(filename="w.pt", page="https://example.org"))
    assert "it has no direct link" in cli("fetch", "net").err
    (tmp_path / "folder/deep").mkdir(parents=True)
    for path in ("anything.bin", "folder/deep/w.pt"):
        (tmp_path / path).write_bytes(checkpoint())
    (tmp_path / "all.tar.gz").write_bytes(tar({"deep/w.pt": checkpoint()}))
    assert cli("fetch", "net", "--from", tmp_path / given).code == 0
    assert salzoo.info("net").downloaded
    assert salzoo.load_model("net", precision="fp32").network.power.item() == 3


class _Payload:
    def __reduce__(self):
        return print, ("ran",)


@pytest.mark.parametrize(
    ("body", "fields", "cause"),
    [
        (checkpoint(), {"sha256": "0" * 64}, "not the published w.pt"),
        (checkpoint(power=torch.ones(2)), {}, "1 of another shape"),
        (checkpoint(other=torch.ones(())), {}, "1 missing (power); 1 unexpected (other)"),
        (checkpoint(power=_Payload()), {}, "only running its code could load"),
        (checkpoint()[:300], {}, "is cut off"),
    ],
    ids=["checksum", "shape", "keys", "pickle", "cut"],
)
def test_does_not_adopt_the_wrong_file(install, tmp_path, body, fields, cause):
    with_file(install, Source(filename="w.pt", page="https://example.org", **fields))
    (tmp_path / "w.pt").write_bytes(body)
    result = cli("fetch", "net", "--from", tmp_path / "w.pt")
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert not salzoo.info("net").downloaded


LOADER = """
def load(request):
    return read_folder(request.root)
"""


def test_a_dataset_is_downloaded_from_a_pinned_tree(server, install, study):
    bodies = {path.relative_to(study).as_posix(): path.read_bytes() for path in study.rglob("*.*")}
    blobs = {name: hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest() for name, body in bodies.items()}
    install("set", LOADER, f"tree=salzoo.Tree(url='{server.url}/', blobs={blobs})", kind="dataset")
    server.files = {f"/{name}": body for name, body in bodies.items() if name != "videos/clip2.mkv"}
    assert "Cannot download clip2.mkv" in cli("fetch", "set").err
    assert salzoo.info("set").folder is None
    server.files = {f"/{name}": body for name, body in bodies.items()}
    assert len(salzoo.load_dataset("set").clips) == 3
    assert len(server.requests) == len(bodies) + 1


def test_an_adopted_dataset_stays_where_it_is_and_outlives_the_cache(install, study):
    install("set", LOADER, "archives=(salzoo.Source(filename='set.rar', page='here'),)", kind="dataset")
    assert salzoo.fetch("set", study) == [study]
    salzoo.clear_cache("datasets", "downloads", "cache", "results", "weights")
    assert len(salzoo.load_dataset("set").clips) == 3
