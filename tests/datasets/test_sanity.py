import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import salzoo
from salzoo.checks.dataset import Inspection, inspect_dataset, write_contact_sheet


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALZOO_HOME", str(tmp_path_factory.mktemp("demo")))
        return salzoo.load_dataset("demo")


def misread(dataset, fault=lambda *columns: columns, seconds=0):
    """`fault` maps frame, x and y to what a wrong reading gives, and `seconds` delays the gaze."""
    clips = []
    for clip in dataset.clips:
        columns = fault(clip.gaze.frame + seconds * clip.info.fps, clip.gaze.x, clip.gaze.y)
        clips.append(replace(clip, gaze=salzoo.gaze_from_frames(clip.info, *columns, clip.gaze.subject)))
    return replace(dataset, clips=tuple(clips))


def changed(dataset, **fields):
    return replace(dataset, clips=tuple(replace(clip, **fields) for clip in dataset.clips))


def offset(warnings):
    amount, direction = re.search(r"about ([\d.]+) s too (\w+)", warnings[-1]).groups()
    return float(amount) * {"late": 1, "early": -1}[direction]


def test_counts(demo):
    assert inspect_dataset(demo, "val") == Inspection("demo", "val", 4, 4, 288, 8, 2304, 0, 4, (), True)


def test_it_says_when_it_cannot_tell_which_way_is_up(study, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    check = salzoo.check_dataset(study)
    assert check.inspection.is_upright is None
    assert "which way y runs" in " ".join(str(check).split()) and check.sheet in str(check)


@pytest.mark.parametrize("split", ["train", "all"])
def test_demo_is_quiet(demo, split):
    assert inspect_dataset(demo, split).warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hevc-eye", "muvfet", "dhf1k", "diem"])
def test_real_recordings_are_quiet(shared, name):
    inspection = inspect_dataset(salzoo.load_dataset(name, data=shared / "data" / name), "all")
    assert inspection.warnings == ()
    assert (inspection.n_compared > 0) == (inspection.n_videos > 0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda f, x, y: (f, y, x), "keeps to a square.*swapped"),
        (lambda f, x, y: (f, y * 320 / 180, x * 180 / 320), "mirrored.*swapped"),
        (lambda f, x, y: (f, x, 180 - y), "upside down.*bottom-left"),
        (lambda f, x, y: (f, x / 320, y / 180), "from 0 to 1"),
        (lambda f, x, y: (f, x / 2, y / 2), "smaller picture"),
        (lambda f, x, y: (f, x * 1.5, y * 1.5), "larger screen"),
        (lambda f, x, y: (f, x + 800, y + 450), "No gaze falls on the picture of downs"),
        (lambda f, x, y: (f / 1000, x, y), "from 0% to 1%.*unit of time"),
        (lambda f, x, y: (f * 25 / 30, x, y), "to 83%.*frame rate"),
        (lambda f, x, y: (f * 10, x, y), "Only 11%.*unit of time"),
    ],
)
def test_a_planted_fault_is_flagged(demo, fault, message):
    assert re.search(message, inspect_dataset(misread(demo, fault), "all").warnings[0])


def test_a_copied_subject_in_a_plugins_dataset_is_named(demo):
    clip = demo.split("val")[0]
    gaze = clip.gaze
    rows = np.r_[np.arange(len(gaze)), np.flatnonzero(gaze.subject == 0)]
    names = np.where(np.arange(len(rows)) < len(gaze), np.array(gaze.subjects)[gaze.subject[rows]], "twin")
    doubled = salzoo.gaze_from_frames(clip.info, gaze.frame[rows], gaze.x[rows], gaze.y[rows], names)
    dataset = replace(demo, clips=(replace(clip, gaze=doubled),))
    assert inspect_dataset(dataset, "val").warnings == (f"The gaze of twin is a copy of that of 1, on {clip.name}.",)


@pytest.mark.parametrize("seconds", [-1, 1])
def test_an_offset_is_measured(demo, seconds):
    shifted = misread(demo, seconds=seconds)
    assert offset(inspect_dataset(shifted, "all").warnings) == pytest.approx(seconds, abs=0.2)


@pytest.mark.slow
def test_an_offset_is_measured_on_real_gaze(shared):
    dataset = salzoo.load_dataset("hevc-eye", data=shared / "data/hevc-eye")
    small = replace(dataset, clips=tuple(clip for clip in dataset.clips if clip.info.width < 1000))
    shifted = misread(small, seconds=-1.5)
    assert offset(inspect_dataset(shifted, "all").warnings) == pytest.approx(-1.5, abs=0.3)


def test_withheld_gaze_and_missing_videos_are_no_fault(demo):
    withheld, unseen = (inspect_dataset(changed(demo, **{field: None}), "val") for field in ("gaze", "video"))
    assert (withheld.n_gaze, withheld.n_subjects, withheld.warnings) == (0, None, ())
    assert (unseen.n_videos, unseen.n_compared, unseen.warnings) == (0, 0, ())


@pytest.mark.parametrize("fields", [{}, {"video": None}])
def test_the_sheet_shows_gaze_where_it_is(demo, tmp_path, fields):
    still = misread(changed(demo, **fields), lambda f, x, y: (f, 0 * x + 240, 0 * y + 45))
    sheets = []
    for dataset in (still, changed(still, gaze=None)):
        write_contact_sheet(dataset, "val", tmp_path / "new/sheet.png")
        with Image.open(tmp_path / "new/sheet.png") as image:
            sheets.append(np.asarray(image))
    drawn = (sheets[0] != sheets[1]).any(axis=2)
    first_tile = drawn[6:222, 6:390]
    assert np.argwhere(first_tile).mean(axis=0) == pytest.approx((216 / 4, 384 * 3 / 4), abs=1)
    assert drawn.sum() == 16 * first_tile.sum()
