"""What differs on Windows and on clusters, imitated here."""

import errno
import io
import json
import os
import platform
import subprocess
import sys
import tarfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from filelock import Timeout

import salzoo
from salzoo.core import files
from salzoo.core.table import Table
from salzoo.training.publish import claimed
from support import cli, command, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates other systems with Linux's means")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp932"])
@pytest.mark.parametrize("arguments", [["list"], ["run", "--help"], ["info", "dg-mr", "--json"]], ids=" ".join)
def test_piped_output_is_utf8_whatever_the_locale(encoding, arguments):
    plain, other = (
        run(command(*arguments), env=os.environ | {"PYTHONIOENCODING": name}, encoding="utf-8")
        for name in ("utf-8", encoding)
    )
    assert not plain.stdout.isascii()
    assert (other.returncode, other.stdout) == (0, plain.stdout)


@pytest.mark.slow
def test_a_study_in_other_letters_goes_from_scores_to_report_without_a_default_encoding(study, tmp_path):
    study = study.rename(tmp_path / "étude 映像")
    env = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONWARNDEFAULTENCODING": "1"}
    outputs = []
    for arguments in (
        ["run", "uniform", study, "--json"],
        ["leaderboard", study],
        ["predict", "uniform", study, "-o", "maps"],
        ["report", study, "-o", "report"],
        ["new-plugin", "mine"],
    ):
        done = run(command(*arguments), env=env, encoding="utf-8", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        warned = [line.partition(":")[0] for line in done.stderr.splitlines() if "EncodingWarning" in line]
        assert not [path for path in warned if Path(path).parent.is_relative_to(Path(salzoo.__file__).parent)]
        outputs.append(done.stdout)
    assert json.loads(outputs[0])[0]["dataset"] == study.name
    assert study.name in outputs[1]


def test_a_script_can_print_a_table_under_cp1252(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer := io.BytesIO(), "cp1252", write_through=True))
    print(Table("映", ["Model", "LL"], [["net †", "−1.0 ±0.1"]]))
    assert buffer.getvalue().decode("cp1252").split() == [
        "\\u6620",
        "Model",
        "LL",
        "-" * 16,
        "net",
        "†",
        "-1.0",
        "±0.1",
    ]


@pytest.fixture
def windows(monkeypatch):
    """A file that this process has open, or mapped into memory, cannot be deleted, moved or replaced."""

    def in_use():
        paths = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text("utf-8").splitlines()}
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                paths.add(str(descriptor.readlink()))
        return paths

    def refusing(action):
        def guarded(*paths, **options):
            folder = Path(f"/proc/self/fd/{options['dir_fd']}").readlink() if options.get("dir_fd") else Path.cwd()
            if in_use() & {str(folder / os.fsdecode(path)) for path in paths}:
                raise PermissionError(errno.EACCES, "The file is being used", paths[0])
            return action(*paths, **options)

        return guarded

    files.has_flock()  # its probe is a temporary file, which each system deletes in its own way
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


def test_a_write_waits_for_a_reader(windows, tmp_path):
    salzoo.write_json(tmp_path / "a.json", 1)
    with (tmp_path / "a.json").open("rb") as reader:
        threading.Timer(0.2, reader.close).start()
        salzoo.write_json(tmp_path / "a.json", 2)
    assert salzoo.read_json(tmp_path / "a.json", int) == 2


@pytest.fixture
def archive(tmp_path):
    torch.save({"power": torch.tensor(3.0)}, tmp_path / "w.pt")
    with tarfile.open(tmp_path / "all.tar", "w") as packed:
        packed.add(tmp_path / "w.pt", "w.pt")
    return tmp_path / "all.tar"


def test_adopting_running_and_clearing_touch_no_open_file(windows, install, archive, study):
    install("net", fields="files=dict(network=salzoo.Source(filename='w.pt'))")
    assert cli("fetch", "net", "--from", archive).code == 0
    assert not list(salzoo.home("downloads").iterdir())
    for more in ([], ["--force"]):
        assert cli("run", "net", study, "--precision", "fp32", *more).code == 0
    assert cli("cache", "--clear", "results,cache").code == 0


def test_a_damaged_archive_is_closed_before_it_is_deleted(windows, server, archive, salzoo_home):
    server.files["/all.tar"] = archive.read_bytes()[:2000]
    source = salzoo.Source(filename="all.tar", url=f"{server.url}/all.tar", member="w.pt")
    with pytest.raises(salzoo.SalzooError, match="not a whole archive"):
        salzoo.fetch_file(source, salzoo.ModelSpec(name="net", loader="a:b"))
    assert not list(salzoo_home.rglob("all.tar"))


def test_no_file_is_named_as_windows_forbids(install, study, tmp_path, salzoo_home):
    install("net", fields="variant='big'")
    assert cli("run", "net:big", study).code == 0
    assert cli("predict", "net:big,uniform", study, "-o", tmp_path / "out").code == 0
    names = [path.name for folder in (salzoo_home, tmp_path / "out") for path in folder.rglob("*")]
    assert "net-big" in names
    assert not [name for name in names if set(name) & set('<>:"|?*\\')]


OTHER_NODE = """
import errno, fcntl, socket, sys
from salzoo.core import files

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname, files.LEASE_SECONDS = flock, lambda: "other-node", 1.0
with files.lock(sys.argv[1]):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def other_node(request, monkeypatch):
    """On a file system without flock, starts a process on another node that holds a lock."""

    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    def hold(name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", OTHER_NODE, name], **pipes)
        assert process.stdout.readline() == b"held\n"
        return process

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(files, "LEASE_SECONDS", 1.0)
    return hold


def test_without_flock_a_lock_lasts_exactly_as_long_as_its_holder(other_node):
    with other_node("video") as holder:
        with pytest.raises(Timeout):
            salzoo.lock("video").acquire(timeout=1.5)
        holder.kill()
    with salzoo.lock("video").acquire(timeout=20) as held:
        assert held.is_locked


def test_without_flock_a_killed_training_can_be_resumed(other_node):
    folder = salzoo.home("finetuned") / "net" / "mine"
    with other_node(str(folder)) as holder:
        holder.kill()
    with claimed("net", "mine") as ours:
        assert ours == folder
