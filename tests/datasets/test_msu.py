"""CrowdSAL, NTIRE 2026 and AViMoS through a stand-in for the hub: what is read, and what is downloaded for it."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest

import msu_files as files
import salzoo
from fake_hub import FakeHub
from msu_files import CLIPS, HEIGHT, WIDTH
from salzoo.evaluation.plan import Request, make_plan
from salzoo.results.manifest import RunOptions
from salzoo_msu import gaze as msu_gaze
from support import cli

SPECS = {spec.name: spec for spec in salzoo.bundled_datasets("salzoo_msu")}
LAYOUTS = {"crowdsal": files.single_files, "ntire26": files.archived, "avimos": lambda: files.archived(suffix="")}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return files.register(tmp_path_factory.mktemp("registry"))


@pytest.fixture(autouse=True)
def small_clips(registry, monkeypatch):
    monkeypatch.setenv("SALZOO_REGISTRY", str(registry))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with FakeHub(tmp_path / "hf") as hub:
        hub.patch(monkeypatch)
        for name, layout in LAYOUTS.items():
            hub.add(SPECS[name].options["repo"], layout())
        yield hub


def error(*arguments, **options):
    with pytest.raises(salzoo.SalzooError) as caught:
        salzoo.load_dataset(*arguments, **options)
    return str(caught.value)


def assert_read_right(dataset):
    for clip in dataset:
        rows = [(frame, x, y) for frame, own in enumerate(files.points(clip.name)) for y, x in own]
        assert list(zip(clip.gaze.frame, clip.gaze.x, clip.gaze.y, strict=True)) == sorted(rows)
        assert (clip.info.n_frames, clip.info.width, clip.info.height) == CLIPS[clip.name][1:]
        assert (len(clip.gaze), clip.gaze.subject, clip.gaze.dropped) == (len(rows), None, 0)


def extracted():
    return sorted(path.name for path in salzoo.home("datasets").rglob("*.mp4"))


@pytest.mark.parametrize(
    ("name", "protocol", "covers"),
    [
        ("crowdsal", "salzoo", "split test · protocol salzoo · 4 videos, 19 frames"),
        ("ntire26", "ntire", "split val · protocol ntire · 3 videos, 16 frames"),
        ("avimos", "ntire", "split val · protocol ntire · 3 videos, 16 frames"),
    ],
)
def test_from_the_hub_to_the_table(hub, name, protocol, covers):
    run = cli("run", "uniform", name, "--protocol", protocol)
    assert (run.code, run.out.startswith(f"{name} · {covers}")) == (0, True), run.err
    assert re.search(r"^uniform +-?0\.000", run.out, re.MULTILINE)
    assert "mouse positions, and name no viewer, so there is no gold standard" in run.out
    assert "Partial" not in run.out
    assert not re.search("^gold standard", run.out, re.MULTILINE)
    (result,) = salzoo.stored_results(name)
    assert (result.outdated, result.scores["ige"].value) == (None, None)
    assert "who looked where" in result.null_reasons["ige"]
    assert result.manifest.dataset.revision == hub.repos["dataset", SPECS[name].options["repo"]].revision


@pytest.mark.parametrize("name", LAYOUTS)
def test_points_are_row_then_column_and_clips_may_be_upright(hub, name):
    dataset = salzoo.load_dataset(name, split="all", videos=())
    assert_read_right(dataset)
    later = ["test"] * 4 if name == "crowdsal" else ["val", "val", "val", "test"]
    assert [clip.split for clip in dataset] == ["train", "train", *later]
    assert dataset.empirical_sigma == (0.03 if name == "crowdsal" else 0.02)
    assert not any(path.endswith(".mp4") for path in hub.sent)
    assert not extracted()


def test_full_hd_is_told_from_the_points(tmp_path):
    gaze = {"0001": [[[1079, 1919]], [[1080, 3]]], "0002": [[[1919, 1079]], []]}
    root = files.write(tmp_path, {f"Fixations/{name}.json": json.dumps(own).encode() for name, own in gaze.items()})
    dataset = SPECS["crowdsal"].load()(salzoo.DatasetRequest(SPECS["crowdsal"], root))
    assert [clip.info for clip in dataset] == [salzoo.VideoInfo(1920, 1080, 2, 30), salzoo.VideoInfo(1080, 1920, 2, 30)]
    assert [clip.gaze.dropped for clip in dataset] == [1, 0]
    assert "of 2,000 test clips, it has the gaze of 0 and the videos of 0" in dataset.notes[-1]


@pytest.mark.parametrize("point", [[1000, 1000], [719, 1279], [1279, 719], [1079, 1439], [799, 1919], [2159, 3839]])
def test_a_size_that_neither_the_points_nor_a_video_tell_is_not_guessed(tmp_path, point):
    root = files.write(tmp_path, {"Fixations/0001.json": json.dumps([[point]]).encode()})
    with pytest.raises(salzoo.SalzooError, match="Cannot place the gaze of 0001"):
        SPECS["crowdsal"].load()(salzoo.DatasetRequest(SPECS["crowdsal"], root))


def test_a_smaller_training_clip_is_placed_by_its_videos_header(hub):
    smaller = {
        "Train/Fixations/0001.json": b"[[[35, 63]]]",
        "Train/Videos/0001.mp4": files.encoded([np.zeros((36, 64))]),
    }
    hub.add("ANDRYHA/CrowdSAL", files.single_files() | smaller)
    assert salzoo.load_dataset("crowdsal", videos=())["0001"].info == salzoo.VideoInfo(64, 36, 1, 30)


def test_the_video_tells_the_shape_where_the_points_do_not(hub):
    corner = json.dumps([[[5, 5]]] * 3).encode()
    hub.add("ANDRYHA/CrowdSAL", files.single_files() | {"Train/Fixations/0002.json": corner})
    assert salzoo.load_dataset("crowdsal", videos=())["0002"].info == salzoo.VideoInfo(HEIGHT, WIDTH, 3, 30)
    assert "Train/Videos/0002.mp4" not in hub.downloaded


def test_single_files_are_downloaded_only_as_asked_for(hub):
    salzoo.load_dataset("crowdsal", split="train", videos=["0002"])
    assert sorted(hub.sent) == ["Train/Fixations/0001.json", "Train/Fixations/0002.json", "Train/Videos/0002.mp4"]
    hub.sent.clear()
    dataset = salzoo.load_dataset("crowdsal", videos=["3002"], annotation=True)
    gaze = [f"Test/Fixations/300{number}.json" for number in (1, 2, 3, 4)]
    assert sorted(hub.sent) == [*gaze, "Test/Saliency/3002.mp4", "Test/Videos/3002.mp4"]
    assert [clip.name for clip in dataset if clip.video or clip.empirical_maps] == ["3002"]


def test_of_archives_only_the_members_asked_for_are_downloaded(hub):
    published = files.archived()
    salzoo.load_dataset("ntire26", split="train", videos=["0002"])
    assert sorted(hub.sent) == ["FixationsTrain.zip", "TrainTestSplit.json", "Videos.zip"]
    assert extracted() == ["0002.mp4"]
    dataset = salzoo.load_dataset("ntire26", videos=["3002"], annotation=True)
    assert [clip.name for clip in dataset] == ["0001", "0002", "3001", "3002", "3003"]
    assert (dataset["3002"].video.read_bytes(), dataset["3002"].empirical_maps.read_bytes()) == (
        files.clip_files("3002")[::2]
    )
    assert extracted() == ["0002.mp4", "3002.mp4", "3002.mp4"]
    assert hub.downloaded == ["TrainTestSplit.json"]
    assert hub.sent["FixationsTest.zip"] < len(published["FixationsTest.zip"]) / 20
    assert not {"SaliencyTrain.zip", "SampleSubmission.zip"} & hub.sent.keys()


def test_calibration_downloads_only_the_videos_that_it_uses(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("salzoo.evaluation.plan._CALIBRATION_VIDEOS", 2)
    (tmp_path / "maps").mkdir()
    for name in files.scored():
        np.save(tmp_path / "maps" / f"{name}.npy", files.predictions(name, "coarse"))
    plan = make_plan(Request((str(tmp_path / "maps"),), "crowdsal", RunOptions(videos=("3001",))))
    assert list(plan.calibration(plan.models[0]).videos) == ["3001", "3003"]
    assert [path for path in hub.downloaded if path.endswith(".mp4")] == [
        "Test/Videos/3001.mp4",
        "Test/Videos/3003.mp4",
    ]


def test_training_clips_do_without_the_owners_maps_and_say_so(tmp_path):
    root = files.write(tmp_path / "copy", {p: data for p, data in files.unpacked().items() if "SaliencyTrain" not in p})
    dataset = salzoo.load_dataset("ntire26", data=root, split="train", annotation=True)
    assert dataset.notes[-1] == "Blurred gaze stands in for the owners' missing maps of 0001, 0002."


def test_a_large_download_is_announced_once(hub, monkeypatch, capsys):
    monkeypatch.setattr("salzoo.download.fetch._LARGE_BYTES", 1)
    for name in ("crowdsal", "ntire26"):
        salzoo.load_dataset(name, videos=["3001"])
        assert re.search(rf"Downloading 1 file of {name} \(\d+ kB\)\. Licence: CC BY 4\.0\.", capsys.readouterr().err)
        salzoo.load_dataset(name, videos=["3001"])
        assert "Downloading" not in capsys.readouterr().err


@pytest.mark.parametrize("name", ["crowdsal", "ntire26"])
def test_no_json_is_read_twice_and_no_points_until_they_are_used(hub, name, monkeypatch):
    parsed, parse = [], msu_gaze._parse
    monkeypatch.setattr(msu_gaze, "_parse", lambda file, *rest: parsed.append(file.name) or parse(file, *rest))
    salzoo.load_dataset(name, split="train", videos=())
    salzoo.load_dataset(name, videos=["3001"], annotation=True)
    first = salzoo.load_dataset(name, split="all")
    assert len(parsed) == len(set(parsed)) == len(CLIPS)
    hub.sent.clear()
    with monkeypatch.context() as patch:
        patch.setattr(np, "load", lambda *_: pytest.fail("points were read"))
        again = salzoo.load_dataset(name, split="all")
        summaries = [(len(clip.gaze), clip.gaze.digest, clip.gaze.subject) for clip in again]
        assert len(pickle.dumps(again["3002"].gaze)) < 1000
    assert (len(parsed), hub.sent) == (len(CLIPS), {})
    whole = [clip.gaze.on(range(clip.info.n_frames)) for clip in first]
    assert summaries == [(len(gaze), gaze.digest, None) for gaze in whole]
    assert_read_right(pickle.loads(pickle.dumps(again)))


def test_a_damaged_cache_and_changed_gaze_are_read_again(hub):
    salzoo.load_dataset("crowdsal", split="train", videos=())
    for path in (salzoo.home("cache") / "gaze").glob("*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    assert_read_right(salzoo.load_dataset("crowdsal", split="train", videos=()))
    hub.add("ANDRYHA/CrowdSAL", files.single_files() | {"Train/Fixations/0001.json": b"[[[2, 90]], [], [], []]"})
    assert salzoo.load_dataset("crowdsal", split="train", videos=())["0001"].gaze.x.tolist() == [90]


@pytest.mark.parametrize("name", ["crowdsal", "ntire26"])
def test_offline(hub, name):
    salzoo.load_dataset(name, videos=["3001"])
    hub.stop()
    assert_read_right(salzoo.load_dataset(name, videos=["3001"]))
    assert "Try again online" in error(name, videos=["3002"])


@pytest.mark.parametrize("name", ["crowdsal", "ntire26"])
def test_reading_results_never_asks_the_hub(hub, name, monkeypatch):
    repo, changed = SPECS[name].options["repo"], json.dumps(files.points("0001")[::-1]).encode()
    salzoo.evaluate("uniform", name, videos=["3001"], metrics=["ll"])
    hub.add(repo, files.single_files() | {"Train/Fixations/0001.json": changed})
    monkeypatch.setattr("salzoo.download.fetch._LARGE_BYTES", 1)
    hub.requests.clear()
    for cleared in ([], [salzoo.home("cache")], [hub.home, salzoo.home("datasets"), salzoo.home("cache")]):
        for folder in cleared:
            shutil.rmtree(folder, ignore_errors=True)
        shown = cli("leaderboard", name)
        assert (shown.code, shown.err, hub.requests) == (0, "", [])
        assert [run.state for run in salzoo.list_results(name).runs] == ["current"]


def test_a_result_is_outdated_once_newer_gaze_has_been_downloaded(hub):
    salzoo.evaluate("uniform", "crowdsal", videos=["3001"], metrics=["ll"])
    changed = json.dumps(files.points("0001")[::-1]).encode()
    hub.add("ANDRYHA/CrowdSAL", files.single_files() | {"Train/Fixations/0001.json": changed})
    salzoo.load_dataset("crowdsal", videos=())
    assert [result.outdated for result in salzoo.stored_results("crowdsal")] == ["the gaze has changed"]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("crowdsal", files.single_files),
        ("ntire26", files.archived),
        ("avimos", files.unpacked),
        ("avimos", lambda: files.archived() | files.unpacked()),
    ],
)
def test_a_copy_reads_as_the_hub_does(hub, tmp_path, name, layout):
    root = files.write(tmp_path / "copy" / "VideoSaliencyChallenge", layout()).parent
    copy = salzoo.load_dataset(name, data=root, annotation=True)
    assert not hub.requests
    assert_read_right(copy)
    assert all(clip.video and clip.empirical_maps for clip in copy if clip.split != "train")
    online = salzoo.load_dataset(name, videos=())
    assert [(c.name, c.split, c.info, c.gaze.digest) for c in copy] == [
        (c.name, c.split, c.info, c.gaze.digest) for c in online
    ]
    assert copy.notes == online.notes


def test_a_copy_without_test_gaze_says_so_and_can_be_predicted(tmp_path):
    kept = {path: data for path, data in files.unpacked().items() if "Test/" not in path}
    root = files.write(tmp_path / "copy", kept)
    assert (
        "of 3 val clips, it has the gaze of 0 and the videos of 3"
        in salzoo.load_dataset("ntire26", data=root).notes[-1]
    )
    assert "withheld" in cli("run", "uniform", "ntire26", "--data", root, "--split", "val").err
    written = salzoo.predict("centerbias", "ntire26", tmp_path / "out", format="grey-mp4", data=root, split="val")
    assert [(path.name, salzoo.probe(path).n_frames) for path in written] == [
        (f"{name}.mp4", CLIPS[name][1]) for name in files.scored()
    ]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"FixationsTest/Test/3001/fixations.json": b"[[[1, 2, 3]]]"}, r"3001/fixations.json is not a list of each"),
        (
            {"FixationsTest/Test/3001/fixations.json": b"[[[90, 5]], [], []]"},
            r"3001.mp4 is 96×54, and the points of .* fit it only with rows and columns swapped",
        ),
        (
            {"FixationsTest/Test/3001/fixations.json": b"[[[90, 50]], [], []]"},
            r"3001.mp4 has 3 frames of 96×54 at 30 fps, and its gaze is for 3 frames of 54×96.*leave out 3001",
        ),
        ({"Videos/3001.mp4": files.clip_files("3003")[0]}, r"Videos/3001.mp4 has 5 frames.* for 3 frames"),
        ({"Videos/3001.mp4": files.encoded([np.zeros((HEIGHT, WIDTH))] * 3, fps=25)}, "at 25 fps, and its gaze"),
        ({"SaliencyTest/Test/3001.mp4": files.clip_files("3003")[2]}, r"SaliencyTest/Test/3001.mp4 has 5 frames"),
        ({"SaliencyTest/Test/3001.mp4": None}, "owners' map videos, and .* has none under Saliency for 3001"),
        ({"Videos/again/3001.mp4": b""}, "could be the video of 3001"),
        ({"TrainTestSplit.json": None}, "does not look like ntire26: it has no TrainTestSplit.json"),
        ({"TrainTestSplit.json": b"[]"}, "does not list clips by split"),
        ({"TrainTestSplit.json": b'{"Train": []}'}, "lists Train, where train, public_test, private_test are"),
        ({"Videos.zip": b"cut off"}, "Videos.zip is cut off, damaged or not an archive"),
    ],
    ids=range(12),
)
def test_files_that_do_not_fit_are_refused(tmp_path, changed, message):
    root = files.write(
        tmp_path / "copy", {p: data for p, data in (files.unpacked() | changed).items() if data is not None}
    )
    assert re.search(message, error("ntire26", data=root, annotation=True))


def test_a_clip_that_does_not_fit_can_be_left_out(tmp_path):
    root = files.write(tmp_path / "copy", files.unpacked() | {"Videos/3001.mp4": files.clip_files("3003")[0]})
    dataset = salzoo.load_dataset("ntire26", data=root, videos=["3002"])
    assert [clip.name for clip in dataset if not clip.video] == ["3001"]


def test_wrong_names_are_refused_before_any_gaze_is_downloaded(hub, tmp_path):
    assert "public test is val" in error("ntire26", split="public_test")
    assert "It has train, test and all." in error("crowdsal", split="val")
    assert "Not in the val split of ntire26: 3004" in error("ntire26", videos=["3004"])
    assert not list(salzoo.home("datasets").rglob("*.json"))
    (tmp_path / "empty").mkdir()
    assert "does not look like crowdsal" in error("crowdsal", data=tmp_path / "empty")
