"""On a real one-node Slurm that the test starts for itself."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from kit import BRIGHTNESS, Net
from support import cli, command, run

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=tiny Nodes={host} Default=YES State=UP
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def cluster(monkeypatch):
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd"))) or os.geteuid():
        pytest.skip("needs Slurm and munge, and root to start them")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short enough for a socket's path
        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        (root / "slurm.conf").write_text(CONFIGURATION.format(host=host, ports=ports, root=root))
        (root / "key").write_bytes(os.urandom(128))
        monkeypatch.setenv("SLURM_CONF", str(root / "slurm.conf"))

        def start(*arguments):
            log = stack.enter_context((root / f"{arguments[0]}.log").open("w"))
            daemon = stack.enter_context(subprocess.Popen(arguments, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        files = (f"--{option}-file={root}/{option}" for option in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={root}/munge.socket", *files)
        wait_until((root / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: run(["sinfo", "--noheader", "--format=%t"]).stdout.strip() == "idle")
        yield
        run(["scancel", "--me"])


@pytest.mark.slow
def test_a_killed_task_loses_only_its_video(cluster, install, tmp_path, study, monkeypatch):
    net = Net(install, tmp_path, study, monkeypatch)
    slurm = "--slurm", "--gpus", "0", "--cpus", "1", "--tasks", "2", "--partition", "tiny", "--time", "5"
    first = net.start("clip2", *slurm)  # the first task has clip0 and clip2
    wait_until(lambda: len(run(["squeue", "--noheader", "--array"]).stdout.splitlines()) == 1)
    run(["scancel", "--me", "--full", "--signal=KILL"])
    _, err = first.communicate(timeout=120)
    assert (first.returncode, "1 of 3 videos were not finished: clip2" in err) == (2, True)

    net.log.write_text("")
    second = run(command(*net.arguments, *slurm))
    assert "Submitted 1 video(s)" in second.stderr
    assert net.log.read_text().split() == ["clip2"]

    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "local"))
    (local,), (remote,) = json.loads(cli(*net.arguments).out), json.loads(second.stdout)
    for name, score in local["scores"].items():
        assert remote["scores"][name]["value"] == pytest.approx(score["value"], abs=1e-6)


SHOWS_ITS_STEP = (
    BRIGHTNESS
    + """
    def predict_density(self, video, frames):
        import os, subprocess, sys
        step = f"{os.environ['SLURM_JOB_ID']}.{os.environ['SLURM_STEP_ID']}"
        with open(os.environ["LOG"], "a") as log:
            print(sys.executable, file=log, flush=True)
            subprocess.run(["scontrol", "show", "step", step], stdout=log, check=True)
        return super().predict_density(video, frames)
"""
)


@pytest.mark.slow
@pytest.mark.parametrize("tasks", [1, 2], ids=["job", "array"])
def test_tasks_get_their_cpus_and_paths_may_hold_spaces(cluster, install, tmp_path, study, monkeypatch, tasks):
    install("net", SHOWS_ITS_STEP)
    (tmp_path / "my python").symlink_to(sys.prefix)
    python = tmp_path / "my python" / Path(sys.executable).relative_to(sys.prefix)
    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "my store"))
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    slurm = "--slurm", "--gpus", 0, "--cpus", 2, "--tasks", tasks, "--precision", "fp32"
    done = run([python, *command("run", "net", study, *slurm)[1:]])
    assert done.returncode == 0, done.stderr
    log = (tmp_path / "log").read_text()
    assert log.count(str(python)) == 3
    (script, *_) = (tmp_path / "my store").rglob("*_submission.sh")
    assert re.search(r"^srun .*--cpus-per-task=2 ", script.read_text(), re.MULTILINE)
    assert re.findall(r"\bCPUs=(\d+)", log) == ["2"] * 3


def test_without_slurm_there_is_one_message(study, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("run", "uniform", study, "--slurm")
    assert (result.code, "Slurm did not take the job" in result.err) == (2, True)
