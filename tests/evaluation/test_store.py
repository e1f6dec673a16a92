"""No finished work is lost, and no stale or partial number is shown."""

import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import salzoo
from kit import BRIGHTNESS, Net, write_study
from support import cli, run

CLIPS = ["clip0", "clip1", "clip2"]


@pytest.fixture
def net(install, tmp_path, study, monkeypatch):
    return Net(install, tmp_path, study, monkeypatch)


def in_place(path, change):
    """Even the modification time stays as it was."""
    before = path.stat()
    change(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_text(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new, 1))


def test_a_finished_run_predicts_nothing_again(net):
    ll, predicted = net.run()
    assert predicted == CLIPS
    assert net.run() == net.run("--metrics", "ll,nss") == net.run("--protocol", "saltempto") == (ll, [])
    assert net.run("--videos", "clip1")[1] == []


@pytest.mark.parametrize("option", ["--every 2", "--static", "--precision bf16", "--protocol dhf1k"])
def test_an_option_that_can_change_a_number_misses(net, option):
    net.run()
    assert sorted(set(net.run(*option.split())[1])) == CLIPS


@pytest.mark.parametrize("what", ["weights", "plugin", "video", "gaze"])
def test_a_change_in_place_misses_and_outdates(net, tmp_path, what):
    before, _ = net.run()
    if what == "weights":
        in_place(net.weights, lambda path: torch.save({"power": torch.tensor(3.0)}, path))
    elif what == "plugin":
        in_place(net.package / "code.py", replace_text("0.01", "0.09"))
    elif what == "video":
        other = write_study(tmp_path / "other", seed=1) / "videos/clip1.mkv"
        in_place(net.study / "videos/clip1.mkv", lambda path: shutil.copyfile(other, path))
    else:
        in_place(net.study / "gaze.csv", replace_text("clip0,s0,0,", "clip0,s9,9,"))
    assert what in salzoo.stored_results(net.study)[0].outdated
    after, predicted = net.run()
    assert after != before
    assert predicted == (["clip1"] if what == "video" else CLIPS)
    assert [result.outdated for result in salzoo.stored_results(net.study)] == [None]


def test_a_changed_gold_model_outdates_the_results_that_rest_on_it(net):
    salzoo.evaluate("uniform", net.study, protocol="saltempto", gold_model="net", weights=net.weights)
    assert salzoo.stored_results(net.study)[0].outdated is None
    torch.save({"power": torch.tensor(3.0)}, net.weights)
    assert "gold model" in salzoo.stored_results(net.study)[0].outdated


@pytest.mark.slow
def test_a_video_replaced_during_a_run_is_not_stored_as_the_old_one(net, tmp_path):
    video, process = net.study / "videos/clip1.mkv", net.start("clip0")
    original = video.read_bytes()
    shutil.copyfile(write_study(tmp_path / "other", seed=1) / "videos/clip1.mkv", video)
    Path(f"{net.log}.go").touch()
    assert "changed during the run" in process.communicate(timeout=60)[1]
    video.write_bytes(original)
    assert net.run()[1] == ["clip1", "clip2"]


def test_a_loose_files_own_weights_and_helpers_are_in_the_key(study, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    code = BRIGHTNESS.replace("torch.tensor(2.0)", f"torch.load({str(tmp_path / 'p.pt')!r})").replace("0.01", "FLOOR")
    (tmp_path / "loose_net.py").write_text("import torch\nfrom salzoo import *\nfrom loose_floor import FLOOR\n" + code)
    lls = []
    for power, floor in ((2.0, 0.01), (3.0, 0.01), (3.0, 0.5)):
        torch.save(torch.tensor(power), tmp_path / "p.pt")
        (tmp_path / "loose_floor.py").write_text(f"FLOOR = {floor}")
        lls.append(salzoo.evaluate(f"{tmp_path}/loose_net.py:Net", study, precision="fp32").scores["ll"].value)
    assert len(set(lls)) == 3


@pytest.mark.parametrize("pattern", ["records/*/*.npz", "records/*/*.npy", "baselines/*.json", "runs/*.json"])
def test_a_record_cut_short_is_never_shown_and_is_made_again(net, pattern):
    ll, _ = net.run()
    for path in salzoo.home("results").glob(pattern):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert [result.scores["ll"].value for result in salzoo.stored_results(net.study)] in ([], [ll])
    assert net.run() == (ll, CLIPS if pattern.startswith("records") else [])


def test_a_failure_keeps_finished_videos(net, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "clip2")
        result = cli(*net.arguments)
    assert (result.code, result.out) == (2, "")
    assert "net failed on clip2: RuntimeError: planted (in code.py, line" in result.err
    assert salzoo.stored_results(net.study) == []
    assert net.run()[1] == ["clip2"]


def test_a_full_disk_loses_nothing(net, monkeypatch):
    net.run("--videos", "clip0")

    def fill(path, **_):
        Path(path).write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill)
        result = cli(*net.arguments)
    assert (result.code, "Free some space" in result.err) == (2, True)
    assert not list(salzoo.home("results").rglob(".partial*"))
    assert net.run()[1] == ["clip1", "clip2"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes(net, how):
    process = net.start("clip1")
    process.send_signal(how)
    out, err = process.communicate(timeout=30)
    assert out == ""
    if how == signal.SIGINT:
        assert (process.returncode, "repeat the command to resume" in err, "Traceback" in err) == (130, True, False)
    assert net.run()[1] == ["clip1", "clip2"]


@pytest.mark.slow
def test_two_runs_of_one_command_share_the_videos(net):
    first = net.start("clip0")
    second = net.start("clip2")
    Path(f"{net.log}.go").touch()
    outputs = [json.loads(process.communicate(timeout=60)[0]) for process in (first, second)]
    assert outputs[0] == outputs[1]
    assert net.log.read_text().split() == CLIPS


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
@pytest.mark.parametrize(("own", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_idle_threads_give_way_to_a_second_run(own, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = run([sys.executable, "-c", "import salzoo, torch"], env=environment | own | {"OMP_DISPLAY_ENV": "verbose"})
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
