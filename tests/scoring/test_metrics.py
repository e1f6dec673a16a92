import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import salzoo
import scoring_cases as cases
from salzoo.scoring.density import Density
from salzoo.scoring.protocols import MAP_METRICS
from salzoo.scoring.scorer import DeviceGaze, JuddScorer, Scorer

PYSALIENCY = json.loads(Path(__file__).with_name("pysaliency.json").read_text())
CPU = torch.device("cpu")


@pytest.mark.parametrize("name", cases.CASES)
def test_equals_pysaliency(name):
    assert cases.case(*cases.CASES[name]).salzoo_scores() == pytest.approx(PYSALIENCY[name], abs=1e-5)


def test_fixed_width_kde_equals_pysaliency():
    assert cases.salzoo_kde() == pytest.approx(PYSALIENCY["kde"], abs=1e-4)


def scores(grid, x, y, negatives, size, kind=Scorer, empirical=None):
    scorer = kind(*size, 3.0, negatives and cases.counts(*negatives, size), MAP_METRICS, CPU)
    density, gaze = Density(grid[None], *size), cases.gaze_batch(x[None], y[None])
    target = scorer.target(gaze, None if empirical is None else empirical[None])
    found = scorer.score(density, target) | {"ll": density.ll(gaze.x, gaze.y)}
    return {name: float(value.mean()) for name, value in found.items()}


def random_frame(seed):
    random = np.random.RandomState(seed)
    size = tuple(random.randint(9, 90, 2).tolist())
    grid = torch.from_numpy(random.gamma(1, size=random.randint(2, 40, 2))).float()
    x, y, nx, ny = (torch.from_numpy(random.randint(side, size=n)) for n in (12, 300) for side in size)
    return grid, x, y, (nx, ny), size


@pytest.mark.parametrize("seed", range(12))
def test_invariances(seed):
    grid, x, y, (nx, ny), (width, height) = frame = random_frame(seed)
    # One pixel that changes sides by rounding moves a rank by this much.
    expected = pytest.approx(scores(*frame), abs=2 / (12 * min(300, width * height)))
    assert scores(grid * 1e-6, *frame[1:]) == expected
    assert scores(grid.flip(1), width - 1 - x, y, (width - 1 - nx, ny), frame[4]) == expected
    assert scores(grid.T, y, x, (ny, nx), (height, width)) == expected
    assert scores(grid, x.flip(0).repeat(2), y.flip(0).repeat(2), *frame[3:]) == expected


@pytest.mark.parametrize("seed", range(12))
def test_ranks_are_exact_and_the_density_is_normalised(seed):
    grid, x, y, (nx, ny), size = random_frame(seed)
    density = Density(grid[None].round() + 1, *size)
    full = density.full()[0].double()
    scorer = Scorer(*size, 3.0, cases.counts(nx, ny, size), ("auc", "sauc"), CPU)
    found = scorer.score(density, scorer.target(cases.gaze_batch(x[None], y[None])))
    for name, negatives in (("auc", full.flatten()), ("sauc", full[ny, nx])):
        assert found[name][0] == pytest.approx(((full[y, x, None] - negatives).sign().mean(1) + 1) / 2, abs=1e-12)
    assert float(full.mean()) == pytest.approx(1, abs=1e-6)
    assert density.at(x[None], y[None])[0] == pytest.approx(full[y, x], rel=1e-5)
    assert float(density.inverse_deviation) == pytest.approx(1 / float(full.std(correction=0)), rel=1e-5)


@pytest.mark.parametrize(
    ("cells", "size"),
    [((192, 256), (176, 144)), ((50, 51), (50, 51)), ((1, 1), (30, 20)), ((300, 2), (1, 7)), ((56, 96), (1301, 833))],
)
def test_any_grid_keeps_its_plateaus_flat_and_its_ranks_exact(cells, size):
    random = np.random.RandomState(0)
    flat = Density(torch.ones(12, *cells), *size)
    flat.grid = flat.grid * torch.from_numpy(random.uniform(0.1, 9, (12, 1, 1))).float()
    assert flat.full().eq(flat.grid[:, :1, :1]).all()
    density = Density(torch.from_numpy(random.gamma(1, size=(1, *cells))).float(), *size)
    full, (x, y) = density.full()[0].double(), (torch.from_numpy(random.randint(side, size=4)) for side in size)
    scorer = Scorer(*size, 3.0, None, ("auc", "nss"), CPU)
    found = scorer.score(density, scorer.target(cases.gaze_batch(x[None], y[None])))
    assert found["auc"][0] == pytest.approx(((full[y, x, None] - full.flatten()).sign().mean(1) + 1) / 2, abs=1e-12)
    z = ((full[y, x] - full.mean()) / full.std(correction=0)).nan_to_num()
    assert found["nss"][0] == pytest.approx(z, abs=1e-5)


def test_the_deviation_is_right_for_every_ratio_of_cells_to_pixels():
    values = torch.from_numpy(np.random.RandomState(0).gamma(1, size=(1, 2, 300))).float()
    for cells, pixels in itertools.product([2, 3, 17, 64, 99, 100, 101, 128, 199, 256, 300], [2, 33, 98, 100, 255]):
        density = Density(values[..., :cells], pixels, 3)
        expected = 1 / float(density.full().double().std(correction=0))
        assert float(density.inverse_deviation) == pytest.approx(expected, rel=1e-5), (cells, pixels)


@pytest.mark.parametrize("kind", [Scorer, JuddScorer])
def test_a_frame_scores_the_same_in_any_batch(kind):
    random, size = np.random.RandomState(0), (150, 70)
    frame = np.repeat(np.arange(5), [1, 9, 3, 30, 2])
    gaze = salzoo.gaze_from_frames(salzoo.VideoInfo(*size, 5, 30.0), frame, *random.randint(size, size=(45, 2)).T, None)
    grids = torch.from_numpy(random.gamma(1, size=(5, 9, 14))).float()
    grids[2], grids[3] = 1, grids[3].round()
    scorer = kind(*size, 3.0, cases.counts(torch.arange(70), torch.arange(70), size), MAP_METRICS, CPU)

    def scored(rows):
        points = DeviceGaze(gaze, CPU).batch(rows)
        found = scorer.score(Density(grids[rows], *size), scorer.target(points))
        return {name: values[points.valid] if values.dim() == 2 else values for name, values in found.items()}

    alone = [scored(slice(row, row + 1)) for row in range(5)]
    for name, together in scored(slice(0, 5)).items():
        assert together == pytest.approx(torch.cat([own[name] for own in alone]), abs=1e-6)


def leaderboard_scores(saliency, fixated, empirical, draws):
    """The DHF1K leaderboard's definitions, with its tie-breaking noise drawn `draws` times."""
    areas = []
    for seed in range(draws):
        noisy = saliency + np.random.RandomState(seed).uniform(0, 1e-7, saliency.shape)
        thresholds = np.sort(noisy[fixated])[::-1]
        hits = np.arange(1, len(thresholds) + 1)
        above = noisy.size - np.searchsorted(np.sort(noisy.ravel()), thresholds)
        areas.append(np.trapezoid([0, *hits / len(hits), 1], [0, *(above - hits) / (~fixated).sum(), 1]))
    a, b = ((m - m.min()) / (m - m.min()).sum() for m in (saliency, empirical))
    return {
        "auc": np.mean(areas),
        "nss": ((saliency - saliency.mean()) / saliency.std(ddof=1))[fixated].mean(),
        "cc": np.corrcoef(saliency.ravel(), empirical.ravel())[0, 1],
        "sim": np.minimum(a, b).sum(),
    }


def judd(saliency, fixated, empirical, negatives=None):
    y, x = (torch.from_numpy(index).repeat(2) for index in np.nonzero(fixated))
    grid, image = (torch.from_numpy(m).float() for m in (saliency, empirical))
    return scores(grid, x, y, negatives, saliency.shape[::-1], JuddScorer, image)


@pytest.mark.parametrize("frame", [2, 11, 20])
def test_leaderboard_definitions_on_real_annotation(shared, frame):
    def image(kind, number):
        return np.asarray(Image.open(shared / f"data/dhf1k/annotation/0601/{kind}/{number:04}.png").convert("L"), float)

    saliency = image("maps", 5) + np.random.RandomState(0).randint(0, 4000, (360, 640)) / 200
    fixated, empirical = image("fixation", frame) > 0, image("maps", frame)
    expected, found = leaderboard_scores(saliency, fixated, empirical, 1), judd(saliency, fixated, empirical)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_auc_judd_is_the_mean_over_the_leaderboards_noise():
    random = np.random.RandomState(0)
    saliency, fixated = random.randint(0, 3, (20, 30)).astype(float), random.uniform(size=(20, 30)) < 0.02
    expected = leaderboard_scores(saliency, fixated, saliency, 3000)["auc"]
    assert judd(saliency, fixated, saliency)["auc"] == pytest.approx(expected, abs=2e-3)


def test_leaderboard_sauc_uses_thresholds_a_tenth_apart():
    random = np.random.RandomState(0)
    saliency, fixated = random.uniform(size=(20, 30)), random.uniform(size=(20, 30)) < 0.05
    nx, ny = random.randint(30, size=200), random.randint(20, size=200)
    scaled = (saliency - saliency.min()) / np.ptp(saliency)
    rates = [[0, *((v >= t / 10).mean() for t in range(10, -1, -1))] for v in (scaled[fixated], scaled[ny, nx])]
    found = judd(saliency, fixated, saliency, (torch.from_numpy(nx), torch.from_numpy(ny)))
    assert found["sauc"] == pytest.approx(np.trapezoid(*rates), abs=1e-9)
