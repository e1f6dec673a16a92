"""On a pretend GPU, no command mixes devices, and each gives the numbers of the CPU."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import salzoo
from checkpoints import MODELS, quick_checkpoint
from kit import BRIGHTNESS, HEADER, write_study
from support import run

TESTS = Path(__file__).parents[1]
STREAM = """
class Net(StreamModel):
    resize, output = Resize((12, 16)), "logits"

    def __init__(self):
        super().__init__()
        nn = torch.nn
        with fixed_seeds():
            self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
            self.top = nn.Linear(4, 1)

    def encode(self, frames):
        return self.body(frames)

    def step(self, features, state):
        return (state := features if state is None else state.lerp(features, 0.5)), state

    def forward(self, states):
        return self.top(states.movedim(1, -1))[..., 0]
"""
ENSEMBLE = """
class Net(Ensemble):
    def combine(self, members):
        return DensityBatch.from_maps(sum(member.raw_maps() for member in members))
"""
COMMANDS = """
import json, sys, salzoo
study, out, *models = sys.argv[1:]
options = dict(every=4, device="cuda", precision="fp32")
results = salzoo.evaluate(models, study, **options)
results += salzoo.evaluate(models[:2], study, static=True, protocol="dhf1k", **options)
salzoo.predict(models, study, f"{out}/npz", **options)
for format in ("png", "mp4"):
    salzoo.predict(models[:2], study, f"{out}/{format}", format=format, videos=["clip0"], every=4, device="cuda")
salzoo.figure(models[:6], study, f"{out}/figure.png", videos=["clip0"], frames=[3], device="cuda", protocol="salzoo")
assert salzoo.check_model("stream", device="cuda")
print(json.dumps([result.to_dict() for result in results]))
"""


def on_pretend_gpu(script, *arguments):
    return run([sys.executable, TESTS / "pretend_cuda.py", script, *arguments], timeout=1800)


@pytest.mark.slow
def test_the_pretend_gpu_refuses_mixed_devices(tmp_path):
    (tmp_path / "mixed.py").write_text("import torch\ntorch.ones(2, device='cuda') + torch.ones(2)")
    assert "tensors on cuda and on cpu" in on_pretend_gpu(tmp_path / "mixed.py").stderr


@pytest.mark.slow
def test_every_kind_of_model_runs_predicts_and_is_drawn(install, tiny, tmp_path):
    study, out = write_study(tmp_path / "study", videos=2, frames=8), tmp_path / "out"
    install("window")
    install("stream", STREAM, "past=None, accelerate=True")
    install("ensemble", ENSEMBLE, "members=('window', 'window')")
    (tmp_path / "loose.py").write_text(HEADER + BRIGHTNESS)
    (tmp_path / "commands.py").write_text(COMMANDS)
    maps = salzoo.predict("itti-motion", study, tmp_path / "maps", format="png")
    models = ["window", "stream", "ensemble", "itti-motion", "centerbias", f"{tmp_path}/loose.py:Net"]
    readout = {"backbone": "test_resnet", "pretrained": False}
    tuned = salzoo.finetune("readout", study, "a", options=readout, frames=2, epochs=1, device="cpu")
    models += [str(maps[0].parent), str(TESTS / "stored/tuned-1"), tuned.label]
    done = on_pretend_gpu(tmp_path / "commands.py", study, out, *models)
    assert done.returncode == 0, done.stderr

    options = {"every": 4, "device": "cpu", "precision": "fp32"}
    expected = salzoo.evaluate(models, study, **options)
    expected += salzoo.evaluate(models[:2], study, static=True, protocol="dhf1k", **options)
    for found, result in zip(json.loads(done.stdout), expected, strict=True):
        assert found["device"] == "cuda"
        scores = {name: score["value"] for name, score in found["scores"].items()}
        assert scores == pytest.approx({name: score.value for name, score in result.scores.items()}, abs=1e-3)
    written = salzoo.predict(models, study, tmp_path / "npz", **options)
    for path in written:
        with np.load(path) as ours, np.load(out / path.relative_to(tmp_path)) as theirs:
            assert theirs["log_density"] == pytest.approx(ours["log_density"], abs=1e-3)
    assert len(written) == 2 * len(models)
    assert list(out.glob("png/**/*.png")) and list(out.glob("mp4/**/*.mp4")) and (out / "figure.png").exists()


@pytest.mark.slow
def test_the_gpu_benchmark_checks_and_times_a_model():
    done = on_pretend_gpu(TESTS.parent / "benchmarks/gpu.py", "--frames", "2", "unisal")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| unisal | ok |" in done.stdout and "Pretend GPU" in done.stdout


AGREES = """
import json, sys, numpy as np, salzoo
from salzoo.data.video import moving_target

def predicted(device):
    model = salzoo.load_model(sys.argv[1], weights=json.loads(sys.argv[2]), device=device, precision="fp32")
    return np.exp(dict(model.predict(moving_target(3), [1]))[1])

print(np.abs(predicted("cuda") - predicted("cpu")).sum() / 2)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_bundled_network_predicts_as_on_the_cpu(name, tmp_path, monkeypatch):
    (tmp_path / "agrees.py").write_text(AGREES)
    weights = {role: str(path) for role, path in quick_checkpoint(tmp_path, monkeypatch, name).items()}
    done = on_pretend_gpu(tmp_path / "agrees.py", name, json.dumps(weights))
    for path in weights.values():
        Path(path).unlink()
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 1e-3


@pytest.mark.slow
def test_the_scorer_sends_few_operations_and_seldom_waits(tmp_path):
    baselines = "import json, salzoo\nsalzoo.evaluate('centerbias', 'demo', device='cuda')\nSENT.clear()\n"
    script = baselines + "n = salzoo.evaluate('uniform', 'demo', device='cuda').n_frames\n"
    (tmp_path / "count.py").write_text(script + "print(json.dumps({key: own / n for key, own in SENT.items()}))")
    per_frame = json.loads(on_pretend_gpu(tmp_path / "count.py").stdout)
    assert 0 < per_frame["operations"] <= 20 and 0 < per_frame["waits"] < 0.25
