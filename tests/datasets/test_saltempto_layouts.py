"""`salzoo run MODEL saltempto` against a stand-in for the hub, in each layout that the real gaze files might have."""

import json

import pytest

import saltempto_files as files
import salzoo
from fake_hub import FakeHub
from support import cli

CLEAR = [
    files.csv_per_recording,
    files.csv_per_subject_with_pandas_index,
    files.csv_beside_samples_that_have_frames,
    files.one_table_of_samples,
    files.parquet_per_split,
    files.parquet_with_lists_per_frame,
    files.parquet_with_objects_per_frame,
    files.json_per_subject,
    files.json_nested_per_frame,
    files.json_with_subjects_as_keys_per_frame,
    files.json_with_samples_inside,
    files.npz_per_clip,
    files.npz_with_samples_inside,
    files.hdf5_with_samples_inside,
]
AMBIGUOUS = {
    files.npz_of_subjects_by_frames: (
        ["No table has x, y and a frame", "gaze[0], gaze[1]"],
        'columns: {x: "gaze[0]", y: "gaze[1]", frame: axis1}',
    ),
    files.json_of_pairs_by_frame_and_subject: (
        ["No table has x, y and a frame", "level0, level1, array, array[0], array[1]"],
        'columns: {x: "array[0]", y: "array[1]", frame: level0}',
    ),
    files.json_of_pairs_with_nulls: (
        ["No table has x, y and a frame", "gaze[0], gaze[1]"],
        'columns: {x: "gaze[0]", y: "gaze[1]", frame: axis0}',
    ),
    files.parquet_with_a_row_per_recording: (
        ["No table has x, y and a frame", "gaze[0], gaze[1]"],
        'columns: {x: "gaze[0]", y: "gaze[1]", frame: axis0}',
    ),
    files.hdf5_as_pysaliency_fixations: (["times have no unit", "columns: {frame: NAME}"], "columns: {frame: n}"),
    files.csv_with_frames_from_one: (["first_frame: 1"], "first_frame: 1"),
    files.csv_with_fractions: (["no larger than about 1", "units: fraction"], "units: fraction"),
    files.csv_with_coded_subjects: (
        ["Nothing says whose gaze", 'gaze: "data/gaze/{video}/{subject}.csv"'],
        'gaze: "data/gaze/{video}/{subject}.csv"',
    ),
}
"""For each layout, what the message must say, and the settings that settle it."""


def run():
    return cli("run", "centerbias", "saltempto", "--metrics", "ll,ig,ige,auc,nss", "--json")


def scores(result):
    assert result.code == 0, result.err
    (record,) = json.loads(result.out)
    values = {name: score["value"] for name, score in record["scores"].items()}
    assert not any(note.startswith("Partial copy") for note in record["notes"])
    return values | {"n_gaze": record["n_gaze"], "gold": record["gold"]["ll"]}


@pytest.fixture(scope="module")
def publish(tmp_path_factory):
    """Serves a layout, under a registry with the stand-in's numbers of clips."""
    folder = tmp_path_factory.mktemp("saltempto")
    stand_in = files.made_up(folder)
    with FakeHub(folder / "hf") as hub, pytest.MonkeyPatch.context() as patch:
        hub.patch(patch)
        files.register(folder, patch)
        yield lambda layout: hub.add(files.REPO, files.write_repository(folder / layout.__name__, layout, *stand_in))
    assert not list(folder.glob("*/loader-ran"))


@pytest.fixture(scope="module")
def clean(publish, tmp_path_factory):
    publish(files.csv_per_clip)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALZOO_HOME", str(tmp_path_factory.mktemp("home")))
        found = scores(run())
    assert found["gold"] > found["ll"] > 0
    return pytest.approx(found, abs=1e-6)  # the subjects' names set the order of sums in float32


@pytest.mark.slow
@pytest.mark.parametrize("layout", CLEAR)
def test_a_clear_layout_scores_as_the_clean_one(publish, clean, layout):
    publish(layout)
    assert scores(run()) == clean


@pytest.mark.slow
@pytest.mark.parametrize("layout", AMBIGUOUS)
def test_an_ambiguous_layout_stops_until_settings_settle_it(publish, clean, layout):
    repo = publish(layout)
    said, settled_by = AMBIGUOUS[layout]
    settings = salzoo.home("datasets") / "saltempto.yaml"
    stopped = run()
    assert stopped.code == 2
    for text in (*said, str(settings), f"/datasets/{files.REPO}/blob/{repo.revision}/dataloader.py"):
        assert text in stopped.err
    settings.write_text(settled_by)
    assert scores(run()) == clean
