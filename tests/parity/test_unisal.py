import json

import numpy as np
import pytest
import torch

import harness
import salzoo
import seeded
from checkpoints_light import unisal_checkpoint
from salzoo_unisal.model import Smoothing, input_size
from support import cli

VARIANTS = ["dhf1k", "hollywood", "ucfsports", "salicon", "mit1003"]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return unisal_checkpoint(tmp_path_factory.mktemp("unisal"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_matches_the_authors_on_seeded_weights(variant, weights, seeded_video, tmp_path):
    frames = (0, 40) if variant in ("salicon", "mit1003") else (0, 7, 40, 79)
    ours = harness.predict_seeded(f"unisal:{variant}", seeded_video, weights, frames, tmp_path)
    fixture = harness.expected("unisal")
    step = int(fixture["step"])
    for frame in frames:
        theirs = fixture[f"{variant}_{frame:04d}"]
        np.testing.assert_allclose(ours[frame][::step, ::step], theirs, rtol=0, atol=2e-3)


def run_on_hevc_eye(shared, model, filename, *options):
    """The JSON record of a run on a published file, at the default precision."""
    data, weights = shared / "data/hevc-eye", shared / "parity/weights" / filename
    result = cli("run", model, "hevc-eye", "--data", data, "--weights", weights, "--json", *options)
    assert result.code == 0, result.err
    (record,) = json.loads(result.out)
    assert record["published_weights"]
    return record


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_matches_the_authors_on_published_weights(variant, shared):
    """The authors resize logits and salzoo resizes probabilities, which the tolerance allows for."""
    model = f"unisal:{variant}"
    theirs = json.loads((shared / "parity/unisal/hevc-eye.json").read_text())[model]
    (every,) = {video["every"] for video in theirs.values()}
    filename = "weights_ft_mit1003.pth" if variant == "mit1003" else "weights_best.pth"
    options = "--videos", ",".join(theirs), "--every", every, "--metrics", "ll,nss"
    ours = run_on_hevc_eye(shared, model, filename, *options)["videos"]
    for name, expected in theirs.items():
        assert ours[name]["n_gaze"] == expected["n_gaze"], name
        assert ours[name]["ll"] == pytest.approx(expected["ll"], abs=0.005), name
        assert ours[name]["nss"] == pytest.approx(expected["nss"], abs=0.005), name


@pytest.mark.slow
def test_likelihood_of_the_published_weights_on_all_clips(shared):
    record = run_on_hevc_eye(shared, "unisal", "weights_best.pth", "--every", 5)
    assert record["scores"]["ll"]["value"] == pytest.approx(1.737, abs=0.001)


def test_mit1003_takes_the_fine_tuned_file(weights, tmp_path, monkeypatch):
    doubled = seeded.state_dict("unisal")
    doubled["smoothing_salicon.weight"] *= 2
    files = {"weights_best.pth": weights["network"], "weights_ft_mit1003.pth": tmp_path / "doubled.pth"}
    torch.save(doubled, files["weights_ft_mit1003.pth"])
    monkeypatch.setattr("salzoo.models.kinds.fetch_file", lambda source, spec, **_: files[source.filename])

    def logits(variant):
        model = salzoo.load_model(f"unisal:{variant}", device="cpu", precision="fp32")
        ((_, log_density),) = model.predict(seeded.clip(1, 90, 160))
        return log_density - log_density.mean()

    np.testing.assert_allclose(logits("mit1003"), 2 * logits("salicon"), atol=1e-4)


@pytest.mark.parametrize(
    ("domain", "video", "expected"),
    [
        ("DHF1K", (360, 640), (224, 384)),
        ("DHF1K", (720, 1280), (256, 416)),
        ("DHF1K", (640, 360), (416, 256)),
        ("SALICON", (360, 640), (256, 416)),
        ("SALICON", (480, 640), (288, 384)),
        ("SALICON", (500, 500), (320, 320)),
        ("Hollywood", (640, 360), (224, 416)),
    ],
)
def test_input_size(domain, video, expected):
    assert input_size(domain, *video) == expected


def test_smoothing_equals_the_full_size_convolution():
    torch.manual_seed(0)
    smoothing, small = Smoothing(41, scale=8).requires_grad_(False), torch.randn(2, 1, 2, 9)
    smoothing.weight.normal_(std=1 / 41)
    padded = torch.nn.functional.pad(torch.nn.functional.interpolate(small, scale_factor=8), [20] * 4, "replicate")
    torch.testing.assert_close(smoothing(small), torch.nn.functional.conv2d(padded, smoothing.weight))
