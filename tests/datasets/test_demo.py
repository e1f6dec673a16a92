import subprocess
import sys

import numpy as np
import pytest

import salzoo


def test_clips_and_viewers():
    dataset = salzoo.load_dataset("demo")
    assert dataset.synthetic
    assert (len(dataset.split("train")), len(dataset.split("val"))) == (4, 4)
    for clip in dataset.clips:
        assert salzoo.probe(clip.video) == clip.info
        assert (len(clip.gaze), len(clip.gaze.subjects)) == (8 * clip.info.n_frames, 8)
        opening = clip.gaze.on([0])
        assert np.hypot(opening.x - 160, opening.y - 90).max() < 20


def test_a_validation_clip_has_a_cut():
    clip = next(clip for clip in salzoo.load_dataset("demo").split("val") if clip.name == "ridge")
    with salzoo.Video.open(clip.video) as video:
        pictures = np.stack(list(video.read(range(video.n_frames)))).astype(np.int16)
    assert np.flatnonzero(np.abs(np.diff(pictures, axis=0)).mean(axis=(1, 2, 3)) > 10).tolist() == [35]


def test_two_first_uses_at_once_agree_and_are_kept():
    code = "import salzoo; print(*(clip.gaze.digest for clip in salzoo.load_dataset('demo').clips))"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in "ab"]
    printed = [process.communicate(timeout=300)[0].split() for process in processes]
    made = {path: path.stat().st_mtime_ns for path in salzoo.home("datasets").glob("demo/*/*")}
    clips = salzoo.load_dataset("demo").clips
    assert printed == [[clip.gaze.digest for clip in clips]] * 2
    assert made == {clip.video: clip.video.stat().st_mtime_ns for clip in clips}


def test_it_takes_no_folder(tmp_path):
    with pytest.raises(salzoo.SalzooError, match="is generated"):
        salzoo.load_dataset("demo", data=tmp_path)
