"""The baselines' scores in the metrics that need a whole map."""

import re

import numpy as np
import pytest
import torch
from scipy.stats import norm

import salzoo
from kit import write_study
from salzoo.evaluation import baseline_metrics, slurm
from salzoo.scoring import gold_metrics
from salzoo.scoring.fitting import WINDOWS
from salzoo.scoring.protocols import MAP_METRICS
from salzoo.scoring.split import Split
from support import cli, write_video

WIDTH, HEIGHT, FPS = 64, 48, 30


@pytest.fixture
def uneven(tmp_path):
    """A study in which s0 has a second viewing, s1 misses frames, and s2 is alone on frame 6."""
    study = write_study(tmp_path / "study", frames=16, subjects=5)
    rows = [line.split(",") for line in (study / "gaze.csv").read_text().splitlines()[1:]]
    kept = [row for row in rows if (row[1] == "s2" or row[2] != "6") and (row[1] != "s1" or int(row[2]) % 3)]
    lines = [f"{video},{'s0,b' if who == 's4' else f'{who},a'},{','.join(rest)}" for video, who, *rest in kept]
    (study / "gaze.csv").write_text("\n".join(["video,subject,viewing,frame,x,y", *lines]))
    return study


def kernels(x, y, sigmas):
    """The mean of Gaussians at every pixel, relative to uniform, each normalised over the picture."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    total = np.zeros((HEIGHT, WIDTH))
    for cx, cy, sigma in zip(x, y, np.maximum(sigmas, 1), strict=True):
        inside = np.diff(norm.cdf([-0.5, WIDTH - 0.5], cx, sigma)) * np.diff(norm.cdf([-0.5, HEIGHT - 0.5], cy, sigma))
        total += np.exp(-((columns - cx) ** 2 + (rows - cy) ** 2) / (2 * sigma**2)) / (2 * np.pi * sigma**2 * inside)
    return total * WIDTH * HEIGHT / len(x)


def map_without(subject, frame, gaze, gold, prior):
    """The gold standard at every pixel, from a table from which the subject has been deleted."""
    others = gaze.subject != subject
    x, y, frames = np.floor(gaze.x[others]), np.floor(gaze.y[others]), gaze.frame[others]
    parts, now = [np.ones_like(prior), prior, prior], frames == frame
    if now.any():
        distances = np.hypot(x[now, None] - x[now], y[now, None] - y[now])
        pilot = np.exp(-0.5 * (distances / (gold.pilot * WIDTH)) ** 2).sum(1)
        parts[2] = kernels(x[now], y[now], gold.width * WIDTH * np.sqrt(np.exp(np.log(pilot).mean()) / pilot))
    for seconds, width in zip(WINDOWS, gold.window_widths, strict=False):
        near = np.abs(frames - frame) <= round(seconds * FPS)
        parts.append(kernels(x[near], y[near], np.full(near.sum(), width * WIDTH)))
    return np.tensordot(gold.weights, parts, 1)


def brute_force(result, study, name):
    baselines, protocol = result.manifest.baselines, result.manifest.protocol
    split = Split(dataset := salzoo.load_dataset(study), "all", protocol)
    clip, gold = dataset[name], baselines.frame_gold if protocol.per_frame_gold else baselines.gold
    grid = torch.from_numpy(split.centerbias(clip, baselines.sigma))[None, None]
    prior = torch.nn.functional.interpolate(grid, (HEIGHT, WIDTH), mode="bilinear")[0, 0].double().numpy()
    elsewhere = [other.gaze for other in dataset if other is not clip]
    shuffled = tuple(np.concatenate([getattr(gaze, axis) for gaze in elsewhere]).astype(int) for axis in "yx")
    scored, rows = clip.gaze.on(result.videos[name].frames["frame"]), []
    for subject, frame, x, y in zip(scored.subject, scored.frame, scored.x, scored.y, strict=True):
        density = map_without(subject, frame, clip.gaze, gold, prior / prior.mean())
        value = density[int(y), int(x)]
        auc, sauc = (np.mean((own < value) + 0.5 * (own == value)) for own in (density, density[shuffled]))
        rows.append((np.log2(value), auc, sauc, (value - density.mean()) / density.std()))
    return dict(zip(("ll", "auc", "sauc", "nss"), np.transpose(rows), strict=True))


def test_gold_leaves_out_each_viewer_with_all_their_viewings(uneven):
    for protocol in ("salzoo", "saltempto"):  # in one store, where neither may be taken for the other
        result = salzoo.evaluate("gold", uneven, every=4, protocol=protocol)
        assert 6 in result.videos["clip1"].frames["frame"] and result.scores["ige"].value == pytest.approx(1)
        for metric, expected in brute_force(result, uneven, "clip1").items():
            np.testing.assert_allclose(result.videos["clip1"].points[metric], expected, atol=1e-4, err_msg=metric)
        assert "none can be left out" in result.null_reasons["cc"]


def test_on_a_large_picture_the_grid_stands_for_every_pixel(tmp_path, monkeypatch):
    random, rows = np.random.RandomState(0), ["video,subject,frame,x,y"]
    for video in range(3):
        write_video(tmp_path / "large" / "videos" / f"v{video}.mkv", np.zeros((4, 360, 640, 3), np.uint8))
        looks = random.normal((280 + 40 * video, 180), 35, (12, 4, 2))
        rows += [
            f"v{video},s{who},{frame},{x:.1f},{y:.1f}" for who in range(12) for frame, (x, y) in enumerate(looks[who])
        ]
    (tmp_path / "large" / "gaze.csv").write_text("\n".join(rows))
    coarse = salzoo.evaluate("gold", tmp_path / "large", metrics=["ll"]).scores
    monkeypatch.setattr(gold_metrics, "_LEAST_CELLS", 640)
    exact = salzoo.evaluate("gold", tmp_path / "large", metrics=["ll"], force=True).scores
    for metric in ("auc", "sauc", "nss"):
        assert coarse[metric].value != exact[metric].value
        assert coarse[metric].value == pytest.approx(exact[metric].value, abs=2e-3)


@pytest.mark.parametrize("protocol", ["salzoo", "dhf1k", "ntire"])
def test_the_centre_bias_scores_as_it_does_when_run_as_a_model(uneven, protocol):
    uniform, model = salzoo.evaluate(["uniform", "centerbias"], uneven, every=2, protocol=protocol)
    for metric in MAP_METRICS:
        expected = model.scores[metric]
        assert uniform.to_dict()["centerbias"][metric] == pytest.approx(expected.value, abs=1e-5)
        assert uniform.pooled(f"centerbias_{metric}").ci == pytest.approx(expected.ci, abs=1e-5)


def test_baselines_are_scored_once_and_keep_their_metrics(study, monkeypatch):
    salzoo.evaluate(["uniform", "gold"], study, metrics=["nss"])
    salzoo.evaluate("uniform", study, metrics=["cc"])
    monkeypatch.setattr(baseline_metrics, "write_record", None)
    result, _ = salzoo.evaluate(["centerbias", "gold"], study, metrics=["nss", "cc"])
    assert [metric for metric in MAP_METRICS if result.pooled(f"centerbias_{metric}").value] == ["nss", "cc"]


def test_on_a_cluster_the_tasks_score_the_baselines(study, monkeypatch):
    def submit_array(request, videos, *_):
        slurm._Share()(request, videos)
        return {"1": videos}

    monkeypatch.setattr(slurm, "_submit_array", submit_array)
    monkeypatch.setattr(slurm, "_queued", lambda _: [])
    monkeypatch.setattr(slurm, "_POLL_SECONDS", 0)
    salzoo.evaluate("uniform", study, every=6, metrics=["ll"], device="cpu")
    (gold,) = salzoo.evaluate(["gold"], study, every=6, slurm=salzoo.Slurm(gpus=0))
    assert gold.scores["nss"].value > gold.pooled("centerbias_nss").value


def test_gold_is_a_baseline_in_every_table_and_travels_with_the_results(study, tmp_path, monkeypatch):
    shown = cli("run", "gold,uniform", study, "--static").out
    assert [line.split("  ")[0] for line in shown.splitlines()[4:7]] == [
        "uniform (static)",
        "centre bias",
        "gold standard",
    ]
    (board,) = salzoo.leaderboard(study).boards
    assert [row.name for row in board.rows] == ["uniform (static)"]
    assert board.baselines["gold standard"].keys() == {"ll", "ig", "ige", "auc", "sauc", "nss"}
    assert salzoo.compare("gold", "uniform (static)", study).metrics["nss"].better == "a"
    file = salzoo.export_results(study, tmp_path / "results.zip")
    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "elsewhere"))
    salzoo.import_results(file)
    assert salzoo.leaderboard(study).boards[0].baselines == board.baselines
    salzoo.remove_results(study, "gold")
    assert "nss" not in salzoo.leaderboard(study).boards[0].baselines["gold standard"]


def test_the_leaderboard_names_the_run_that_gold_needs(study):
    assert cli("run", "gold", study, "--every", 3).code == 0
    assert "Only the gold standard" in cli("leaderboard", study).err
    salzoo.evaluate("uniform", study, every=4)
    shown = cli("leaderboard", study, "--models", "uniform,gold", "--format", "latex")
    assert re.search(r"AUC, sAUC and NSS: salzoo run gold \S+ --split all --every 4\n", shown.err)


@pytest.mark.parametrize(("protocol", "subjects", "why"), [("dhf1k", 2, "one map"), ("salzoo", 1, "two or more")])
def test_no_run_of_gold_is_advised_that_would_be_refused(tmp_path, protocol, subjects, why):
    study = write_study(tmp_path / "few", videos=1, frames=2, subjects=subjects)
    salzoo.evaluate("uniform", study, protocol=protocol, metrics=["ll"])
    ranked = cli("leaderboard", study, "--models", "uniform,gold", "--format", "csv")
    for shown in (ranked, cli("compare", "gold", "uniform", study)):
        assert why in shown.err and "salzoo run gold" not in shown.err


def test_gold_is_refused_where_no_viewer_can_be_left_out(study, tmp_path):
    for protocol, why in (("dhf1k", "one map"), ("ntire", "one map"), ("saltempto --gold-model uniform", "gold model")):
        assert why in cli("run", "gold", study, "--protocol", *protocol.split()).err
    assert "two or more viewers" in cli("run", "gold", write_study(tmp_path / "lone", subjects=1)).err
    assert "is no model" in cli("predict", "gold", study, "-o", tmp_path / "out").err
    (study / "gaze.csv").write_text(re.sub(r",(subject|s\d)", "", (study / "gaze.csv").read_text()))
    assert "who looked where" in cli("run", "gold", study).err
