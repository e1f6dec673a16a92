"""ViNet-S, ViNet-A, ViNet-E, ViNet, TASED-Net and HD2S against their authors' code."""

import functools

import cv2
import pytest

import harness
from checkpoints_s3d import checkpoint


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return functools.cache(functools.partial(checkpoint, tmp_path_factory.mktemp("s3d")))


@pytest.fixture
def errors(weights, seeded_video, tmp_path):
    def errors(label, frames, later=0, predict=harness.predict_seeded):
        """By the fixture's frame, which is compared with our frame `later` frames on."""
        model = label.partition(":")[0]
        ours = predict(label, seeded_video, weights(model), [n + later for n in frames], tmp_path)
        fixture = harness.expected(model)
        return {n: harness.map_error(ours[n + later], fixture, f"frame_{n:04d}") for n in frames}

    return errors


def assert_close_to_2025_fixture(errors):
    """Only frame 40 is stored in float32."""
    for frame, error in errors.items():
        assert error.max() < (1e-4 if frame == 40 else 1e-3), frame


@pytest.mark.slow
@pytest.mark.parametrize("model", ["vinet-s", "vinet-a"])
def test_2025_vinets(model, errors):
    assert_close_to_2025_fixture(errors(model, [0, 5, 40, 79]))


@pytest.mark.slow
def test_vinet_e(errors):
    assert_close_to_2025_fixture(errors("vinet-e", [0, 5, 40, 79], predict=harness.predict))


@pytest.mark.slow
@pytest.mark.parametrize(
    "label",
    [f"vinet-{size}:{variant}" for size in "sae" for variant in ("hollywood2", "ucf-sports")] + ["vinet-s:diem"],
)
def test_variants_that_differ_only_in_weights(label, errors):
    assert_close_to_2025_fixture(errors(label, [40], predict=harness.predict))


@pytest.mark.slow
def test_vinet_a_for_diem_has_its_window_one_frame_earlier(errors):
    assert_close_to_2025_fixture(errors("vinet-a:diem", [40], later=1))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["vinet", "hd2s"])
def test_vinet_and_hd2s(model, errors):
    """HD2S's frame 5 is the authors' network under the repaired start rule.

    Without AVX-512, OpenCV's cubic resize rounds some ties the other way than it did for the fixture. That alone moves
    HD2S's frame 79 by 1.1e-4, so there that frame is held only to its golden values.
    """
    found = errors(model, [5, 40, 79])
    if model == "hd2s" and "AVX-512" not in cv2.ipp.getIppVersion():
        del found[79]
    for frame, error in found.items():
        assert error.max() < 1e-4, frame


@pytest.mark.slow
def test_tased_net(errors):
    """Rounding can move a pool's maximum and so change a small patch, which is why the mean is tested."""
    for frame, error in errors("tased-net", [5, 40, 79]).items():
        assert error.mean() < 2e-3, frame
