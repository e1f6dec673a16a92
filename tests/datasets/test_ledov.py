import csv
import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.io import savemat

import salzoo
from dataset_files import LEDOV_ROWS, write_late_video, write_ledov_clip
from salzoo_beihang.ledov import MetaBenchmark
from support import write_video


@pytest.fixture
def root(tmp_path):
    """With a made-up index of three clips."""
    folder = tmp_path / "download"
    folder.mkdir()
    savemat(folder / "VideoNameList.mat", {"VideoNameList": np.array(["ant", "bee", "cat"], dtype=object)})
    savemat(folder / "namelist.mat", {"trainlist": [3, 3], "vaildlist": [1], "testlist": [2]})
    return folder


@pytest.mark.parametrize("hdf5", [False, True])
def test_fixations_in_either_kind_of_file(root, hdf5):
    write_ledov_clip(root / "LEDOV", "ant", hdf5=hdf5)
    write_ledov_clip(root / "LEDOV", "cat", fps=29, rows=LEDOV_ROWS[:1], hdf5=hdf5)
    write_video(root / "LEDOV/ant/ant.mp4", np.zeros((10, 48, 64, 3), np.uint8), fps=25)
    dataset = salzoo.load_dataset("ledov", data=root)
    ant, cat = dataset.clips
    assert (ant.split, ant.gaze.frame.tolist(), ant.gaze.dropped) == ("val", [0, 0, 1, 1, 2], 1)
    assert (ant.gaze.x.tolist(), ant.gaze.y.tolist()) == ([10, 40, 10, 40, 10], [20, 5, 20, 5, 20])
    assert (cat.split, cat.video, cat.info) == ("train", None, salzoo.VideoInfo(64, 48, 10, 30000 / 1001))
    assert "2 of the 3 clips" in dataset.notes[0]


def test_gaze_time_is_the_containers(root):
    write_ledov_clip(root, "ant", rows=[[1, 0, 100, 5, 5], [1, 440, 40, 10, 20]])
    write_late_video(root / "ant/ant.mp4", 10, first=10)
    (clip,) = salzoo.load_dataset("ledov", data=root).clips
    assert (clip.gaze.frame.tolist(), clip.gaze.dropped) == ([1], 1)


def test_other_columns_are_refused(root):
    write_ledov_clip(root, "ant", rows=[[1, 1, 0, 100, 10, 20]])
    with pytest.raises(salzoo.SalzooError, match="fixdata has 6 columns"):
        salzoo.load_dataset("ledov", data=root)


def test_the_subset_is_fetched_only_when_used(root, monkeypatch):
    table = root.parent / "table.csv"
    table.write_text("video,frame,mask\n" + "".join(f"ant,{n},{n >= 6}\n" for n in range(12)))
    fetched = []
    monkeypatch.setattr(salzoo, "fetch_file", lambda source, _: fetched.append(source.filename) or table)
    write_ledov_clip(root, "ant")
    write_video(root / "ant/ant.mp4", np.zeros((10, 48, 64, 3), np.uint8), fps=25)
    subsets = salzoo.load_dataset("ledov", data=root).subsets
    assert (list(subsets), fetched) == (["meta-benchmark"], [])
    assert dict(subsets["meta-benchmark"]) == {"ant": [5, 6, 7, 8, 9]}
    assert fetched == ["mask-ledov-val-30hz.csv"]


@pytest.mark.parametrize(
    ("info", "expected", "warns"),
    [
        (salzoo.VideoInfo(64, 48, 30, 30.0), [15, 16, 17], False),
        (salzoo.VideoInfo(64, 48, 60, 60.0), [30, 31, 32, 33, 34, 35], False),
        (salzoo.VideoInfo(64, 48, 15, 15.0), [7, 8], False),
        (salzoo.VideoInfo(64, 48, 18, 30.0, start=0.4, lead=0.4), [3, 4, 5], False),
        (salzoo.VideoInfo(64, 48, 18, 30.0), [15, 16, 17], True),
    ],
)
def test_the_subset_in_a_clips_own_frames(tmp_path, capsys, info, expected, warns):
    table = tmp_path / "table.csv"
    table.write_text("video,frame,mask\n" + "".join(f"ant,{n},{15 <= n < 18}\n" for n in range(30)))
    assert MetaBenchmark([salzoo.Clip("ant", info, None, tmp_path, "val")], lambda _: table)["ant"] == expected
    assert ("may be shifted" in capsys.readouterr().err) == warns


@pytest.mark.slow
def test_the_published_split_and_subset(shared, tmp_path, capsys):
    root = shutil.copytree(shared / "data/ledov-index", tmp_path / "ledov", copy_function=shutil.copyfile)
    root.chmod(0o755)
    lists = {s: (shared / f"data/splits/ledov_{s}.txt").read_text().split() for s in ("train", "val", "test")}
    for name in (name for names in lists.values() for name in names):
        write_ledov_clip(root, name)
    with (root / "meta-benchmark/mask-ledov-val-30hz.csv").open() as file:
        mask = [row[2] == "True" for row in csv.reader(file) if row[0] == "animal_bear05"]
    write_video(root / "animal_bear05/animal_bear05.mp4", np.zeros((len(mask), 48, 64, 3), np.uint8), fps=30)

    dataset = salzoo.load_dataset("ledov", data=root)
    assert [len(names) for names in lists.values()] == [461, 36, 41]
    for split, names in lists.items():
        assert [clip.name for clip in dataset.split(split)] == sorted(names)
    assert Counter(clip.category for clip in dataset) == {"human": 260, "animal": 156, "manmade": 122}
    assert any(mask)
    assert dict(dataset.subsets["meta-benchmark"]) == {"animal_bear05": np.flatnonzero(mask).tolist()}
    assert "shifted" not in capsys.readouterr().err
