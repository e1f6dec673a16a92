import numpy as np
import pytest

import harness
import salzoo
import seeded
from checkpoints_light import tinyhd_checkpoint

FRAMES = (5, 40, 79)


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["s", "m", "s-quarter", "m-quarter"])
def test_matches_the_authors_on_seeded_weights(variant, seeded_video, tmp_path):
    weights = tinyhd_checkpoint(tmp_path, variant)
    ours = harness.predict_seeded(f"tinyhd:{variant}", seeded_video, weights, FRAMES, tmp_path)
    fixture = harness.expected(f"tinyhd-{variant}")
    for frame in FRAMES:
        assert harness.map_error(ours[frame], fixture, f"frame_{frame:04d}").max() < 1e-4


@pytest.mark.parametrize("kind", ["s", "m"])
def test_matches_the_authors_on_published_weights(kind, shared, seeded_video, tmp_path):
    weights = {"network": shared / "parity" / "weights" / f"d123{kind}_rc4_rc1T.pth"}
    ours = harness.predict(f"tinyhd:{kind}-quarter", seeded_video, weights, FRAMES, tmp_path)
    with np.load(shared / "parity" / f"tinyhd-{kind}-quarter" / "expected_real.npz") as maps:
        for frame in FRAMES:
            theirs = maps[f"frame_{frame:04d}"].astype(np.float64)
            assert np.abs(np.exp(ours[frame]) * theirs.sum() - theirs).max() < 5e-6


def log_likelihood(model, clip, frames):
    """In bits, at the nearest cell of the model's grid, less a constant."""
    maps = np.stack([density for _, density in model.predict(clip.video, frames)])
    gaze = clip.gaze.on(frames)
    rows = (gaze.y * maps.shape[1] / clip.info.height).astype(int)
    columns = (gaze.x * maps.shape[2] / clip.info.width).astype(int)
    return maps[gaze.frame - frames[0], rows, columns].mean(dtype=np.float64) / np.log(2)


@pytest.mark.slow
def test_bfloat16_keeps_the_likelihood_of_real_gaze(shared):
    weights = shared / "parity" / "weights" / "d123m_rc4_rc1T.pth"
    exact, rounded = (
        salzoo.load_model("tinyhd:m-quarter", weights=weights, device="cpu", precision=precision)
        for precision in ("fp32", "bf16")
    )
    clips = salzoo.load_dataset("hevc-eye", data=shared / "data" / "hevc-eye").clips
    clips = [clip for clip in clips if clip.video and clip.info.height <= 480]
    assert clips
    for clip in clips:
        expected = log_likelihood(exact, clip, range(48, 64))
        assert log_likelihood(rounded, clip, range(48, 64)) == pytest.approx(expected, abs=0.005), clip.name


def test_another_variants_file_is_named(shared):
    with pytest.raises(salzoo.SalzooError, match="the published file of tinyhd:m-quarter"):
        salzoo.load_model("tinyhd", weights=shared / "parity" / "weights" / "d123m_rc4_rc1T.pth")


@pytest.fixture
def predict_blocks(tmp_path):
    weights = tinyhd_checkpoint(tmp_path, "m-quarter")
    model = salzoo.load_model("tinyhd:m-quarter", weights=weights, device="cpu", precision="fp32")
    return lambda clip: np.stack([density for _, density in model.predict(clip)])


def test_last_block_replaces_the_maps_that_it_overlaps(predict_blocks):
    clip = seeded.clip(21, 90, 160)
    whole, first, last = predict_blocks(clip), predict_blocks(clip[:16]), predict_blocks(clip[5:])
    np.testing.assert_array_equal(whole[:5], first[:5])
    np.testing.assert_array_equal(whole[5:], last)
    assert np.abs(whole[5:16] - first[5:]).max() > 0.01


def test_last_frame_fills_a_short_block(predict_blocks):
    clip = seeded.clip(21, 90, 160)
    np.testing.assert_array_equal(predict_blocks(clip[:3]), predict_blocks(clip[[0, 1] + [2] * 14])[:3])
