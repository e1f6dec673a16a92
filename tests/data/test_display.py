"""The picture is the one that viewers saw."""

import struct
import subprocess
import zlib
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import salzoo
from footage import by_ffmpeg, needs_ffmpeg, pan, read, remux, write
from salzoo import SalzooError
from salzoo.data.decode import decode_grey
from salzoo.data.probe import content_digest
from salzoo.models.precomputed import maps_digest
from support import cli

PICTURE = pan(1)[0]
DEEP = np.random.RandomState(0).randint(65536, size=(48, 64)).astype(np.uint16)
LOSSLESS = {"codec": "libx264rgb", "options": {"qp": "0"}, "pix_fmt": "rgb24"}
MATRICES = [(degrees, mirrored) for degrees in (0, 90, 180, 270) for mirrored in (False, True)]


def turned(path, degrees, mirrored=False, **picture):
    return write(
        path, [PICTURE], prepare=lambda stream: stream.set_display_rotation(degrees, mirrored), **LOSSLESS, **picture
    )


def folder_of(tmp_path, image, suffix="png", **options):
    (folder := tmp_path / "frames").mkdir()
    image.save(folder / f"0.{suffix}", **options)
    return folder


def grey(path):
    return next(decode_grey(path, salzoo.probe(path), [0]))


@pytest.mark.parametrize(("degrees", "mirrored"), MATRICES)
def test_display_matrices(tmp_path, degrees, mirrored):
    path = turned(tmp_path / "a.mp4", degrees, mirrored)
    shown = np.rot90(PICTURE, degrees // 90)
    assert np.array_equal(read(path)[0], shown[:, ::-1] if mirrored else shown)
    assert bool(salzoo.probe(path).adjustments) == mirrored


@needs_ffmpeg
@pytest.mark.parametrize(("degrees", "mirrored"), MATRICES)
def test_display_matrices_against_ffmpeg(tmp_path, degrees, mirrored):
    path = turned(tmp_path / "a.mp4", degrees, mirrored)
    assert np.array_equal(read(path).ravel(), by_ffmpeg(path))


def test_results_of_maps_are_outdated_only_if_the_maps_are_mirrored(tmp_path):
    plain = turned(tmp_path / "a.mp4", 90), folder_of(tmp_path, Image.fromarray(DEEP))
    assert [maps_digest(path) for path in plain] == [content_digest(path) for path in plain]
    mirrored = turned(tmp_path / "b.mp4", 0, mirrored=True)
    assert maps_digest(mirrored) != content_digest(mirrored)


def test_an_oblique_turn_is_refused(tmp_path):
    with pytest.raises(SalzooError, match="turned by 30°"):
        salzoo.probe(turned(tmp_path / "a.mp4", 30))


def cropped_and_turned(tmp_path):
    """An MP4 whose clean aperture, 40×30, lies 4 pixels right of the centre and 1 above."""
    data = bytearray(turned(tmp_path / "a.mp4", 90).read_bytes())
    aperture = struct.pack(">I4s8i", 40, b"clap", 40, 1, 30, 1, 4, 1, -1, 1)
    start = data.index(b"moov")
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(box, start) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(aperture)).to_bytes(4)
    at = data.index(b"avcC", start) - 4
    (tmp_path / "a.mp4").write_bytes(data[:at] + aperture + data[at:])
    return tmp_path / "a.mp4"


def test_cropping_comes_before_turning(tmp_path):
    path = cropped_and_turned(tmp_path)
    assert np.array_equal(read(path)[0], np.rot90(PICTURE[8:38, 16:56]))
    assert salzoo.probe(path).adjustments == ("cropped",)


@needs_ffmpeg
def test_cropping_against_ffmpeg(tmp_path):
    if b"apply_cropping" not in subprocess.run(["ffmpeg", "-h", "long"], capture_output=True, check=True).stdout:
        pytest.skip("ffmpeg follows a container's cropping only from version 7.1")
    path = cropped_and_turned(tmp_path)
    assert np.array_equal(read(path).ravel(), by_ffmpeg(path))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_exif_orientation(tmp_path, suffix, orientation):
    image = Image.fromarray(PICTURE[..., 0])
    image.getexif()[0x0112] = orientation
    options = {"jpg": {"quality": 100}, "webp": {"lossless": True}}.get(suffix, {})
    folder = folder_of(tmp_path, image, suffix, exif=image.getexif(), **options)
    shown = np.asarray(ImageOps.exif_transpose(image)).astype(int)
    assert np.abs(read(folder)[0, ..., 1] - shown).max() <= 2
    assert np.abs(grey(folder) - shown).max() <= 2


@pytest.mark.parametrize(("suffix", "order"), [("png", "<"), ("tif", "<"), ("tif", ">")])
def test_sixteen_bits_are_scaled_for_models_and_kept_for_maps(tmp_path, suffix, order):
    folder = folder_of(tmp_path, Image.fromarray(DEEP.astype(f"{order}u2")), suffix)
    assert np.array_equal(read(folder)[0], np.rint(DEEP / 257)[..., None].repeat(3, 2))
    assert np.array_equal(grey(folder), DEEP)
    assert salzoo.probe(folder).adjustments


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_sixteen_bits_in_several_channels(tmp_path, suffix, channels):
    layers = [DEEP, DEEP, DEEP, np.full_like(DEEP, 65535)]
    cv2.imwrite(tmp_path / f"0.{suffix}", np.dstack(layers[:channels]))
    assert np.array_equal(read(tmp_path)[0, ..., 0], DEEP >> 8)
    assert np.array_equal(grey(tmp_path), DEEP)


def test_a_sixteen_bit_video_of_maps_keeps_its_precision(tmp_path):
    assert np.array_equal(grey(write(tmp_path / "a.mkv", [DEEP], "ffv1", pix_fmt="gray16le")), DEEP)


def test_floating_point_frames_run_from_0_to_1(tmp_path):
    folder = folder_of(tmp_path, Image.fromarray(PICTURE[..., 0] / np.float32(255)), "tif")
    assert np.array_equal(read(folder)[0, ..., 2], PICTURE[..., 0])
    Image.fromarray(DEEP.astype(np.float32)).save(folder / "0.tif")
    assert np.array_equal(grey(folder), DEEP)
    with pytest.raises(SalzooError, match="does not say which is white"):
        read(folder)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("P", "png"), ("RGBA", "png"), ("LA", "png"), ("1", "png"), ("CMYK", "tif"), ("CMYK", "jpg")]
)
def test_other_image_modes(tmp_path, mode, suffix):
    halves = np.kron([[0, 255]], np.ones((16, 16))).astype(np.uint8)
    folder = folder_of(tmp_path, Image.fromarray(halves).convert(mode), suffix)
    assert np.array_equal(read(folder)[0], halves[..., None].repeat(3, 2))
    assert np.array_equal(grey(folder), halves)


@pytest.mark.parametrize(("matrix", "red", "blue"), [(6, 0.299, 0.114), (1, 0.2126, 0.0722), (9, 0.2627, 0.0593)])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("bits", [8, 10])
def test_colour_follows_the_stated_matrix_and_range(tmp_path, matrix, red, blue, full, bits):
    colour = np.array([220, 40, 90])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = np.array([(colour[2] - luma) / (2 - 2 * blue), (colour[0] - luma) / (2 - 2 * red)])
    coded = [luma, *(128 + chroma)] if full else [16 + luma * 219 / 255, *(128 + chroma * 224 / 255)]
    with av.open(tmp_path / "a.mkv", "w") as container:
        pixels = "yuv420p" if bits == 8 else "yuv420p10le"
        stream = container.add_stream("ffv1", 25, width=32, height=32, pix_fmt=pixels)
        frame = av.VideoFrame(32, 32, pixels)
        frame.colorspace = stream.codec_context.colorspace = matrix
        frame.color_range = stream.codec_context.color_range = 1 + full
        for plane, value in zip(frame.planes, coded, strict=True):
            np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)[:] = round(value * 2 ** (bits - 8))
        container.mux(stream.encode(frame) + stream.encode())
    assert np.abs(read(tmp_path / "a.mkv") - colour).max() <= 3


@pytest.mark.parametrize(("transfer", "hdr"), [("smpte2084", True), ("arib-std-b67", True), ("bt709", False)])
def test_hdr_is_recognised(tmp_path, transfer, hdr):
    assert salzoo.probe(write(tmp_path / "a.mp4", [PICTURE], options={"color_trc": transfer})).hdr == hdr


def test_hdr_is_noted_with_scores_and_predictions(study, tmp_path):
    path = study / "videos/clip1.mkv"
    write(path, read(path), options={"color_trc": "smpte2084"}, rate=round(salzoo.probe(path).fps))
    assert "paler than viewers did: clip1." in cli("run", "uniform", study).out
    assert "HDR footage" in cli("predict", "uniform", path, "-o", tmp_path / "a.npz").err


@pytest.mark.parametrize(("degrees", "size"), [(0, (96, 48)), (90, (48, 96))])
def test_overlays_have_the_shape_that_is_shown(tmp_path, degrees, size):
    path = turned(tmp_path / "a.mp4", degrees, sample_aspect_ratio=Fraction(3, 2))
    assert salzoo.probe(path).pixel_aspect == pytest.approx(2 / 3 if degrees else 1.5)
    overlay = salzoo.probe(salzoo.predict("uniform", path, tmp_path / "overlay.mp4")[0])
    assert (overlay.width, overlay.height, overlay.pixel_aspect) == (*size, 1)


@pytest.mark.parametrize(("codec", "suffix", "pixels"), [("png", "png", "rgb24"), ("mjpeg", "jpg", "yuvj420p")])
def test_extracted_frames_keep_the_pixels_shape(tmp_path, codec, suffix, pixels):
    write(tmp_path / f"frames/0.{suffix}", [PICTURE], codec, pix_fmt=pixels, sample_aspect_ratio=Fraction(32, 27))
    assert salzoo.probe(tmp_path / "frames").pixel_aspect == pytest.approx(32 / 27)


def with_streams(path, *streams):
    """Each stream is its frames, and whether it is marked as the default."""
    with av.open(path, "w", options={"default_mode": "passthrough"}) as container:
        added = [container.add_stream("ffv1", 25, pix_fmt="bgr0") for _ in streams]
        for stream, (pictures, default) in zip(added, streams, strict=True):
            stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
            stream.disposition = av.stream.Disposition(default)
        for stream, (pictures, _) in zip(added, streams, strict=True):
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("n_frames", "default"), [(1, True), (1, False), (9, False)])
def test_the_stream_that_plays_is_read(tmp_path, n_frames, default):
    path = with_streams(tmp_path / "a.mkv", (pan(n_frames, 64, 96), default), (pan(9), n_frames > 1))
    assert np.array_equal(read(path), pan(9))


def test_streams_between_which_players_differ_are_named(tmp_path):
    path = with_streams(tmp_path / "a.mkv", (pan(9), False), (pan(9, 64, 96), False))
    with pytest.raises(SalzooError, match=r"video streams 0 \(64×48\), 1 \(96×64\)"):
        salzoo.probe(path)


def test_a_change_of_resolution_is_scaled_away(tmp_path):
    small, large = (np.kron([[0, 255]], np.ones((2 * n, n))).astype(np.uint8)[..., None].repeat(3, 2) for n in (16, 32))
    parts = [write(tmp_path / f"{len(picture)}.ts", [picture] * 20, options={"bf": "0"}) for picture in (small, large)]
    joined = remux(tmp_path / "a.ts", (parts[0], 0, 0), (parts[1], 0, Fraction(20, 25)))
    assert np.array_equal(read(joined) > 127, [small > 127] * 40)
    assert np.array_equal(read(joined, [30]), read(joined)[[30]])


def test_images_of_two_sizes_are_refused_before_any_run(tmp_path):
    folder = folder_of(tmp_path, Image.new("L", (8, 6)))
    Image.new("L", (4, 3)).save(folder / "1.png")
    with pytest.raises(SalzooError, match=r"1\.png is 4×3 and 0\.png is 8×6"):
        salzoo.probe(folder)


@pytest.mark.parametrize("pattern", ["{n}_1080p", "clip2_{n:04}_v3", "{n}_at_{ms}ms", "take7_{n}"])
def test_images_are_ordered_by_the_number_that_runs_on(tmp_path, pattern):
    names = [pattern.format(n=n, ms=40 * n) for n in range(12)]
    for name in names:
        (tmp_path / f"{name}.png").touch()
    assert [path.stem for path in salzoo.numbered_images(tmp_path)] == names
    (tmp_path / f"{names[5]}.png").unlink()
    with pytest.raises(SalzooError, match=f"from {names[4]}.png to {names[6]}.png"):
        salzoo.numbered_images(tmp_path)


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_a_huge_image_meets_the_limit(tmp_path, recwarn, side):
    path = folder_of(tmp_path, Image.new("L", (8, 8))) / "0.png"
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])
    with pytest.raises(SalzooError, match="limit of 8,192"):
        salzoo.probe(path.parent)
    assert not recwarn
