"""The whole pipeline on published weights and real gaze."""

import json

import pytest

import salzoo
from support import cli


def main_job(shared, *options):
    weights = shared / "parity/weights/d123m_rc4_rc1T.pth"
    result = cli(
        "run",
        "tinyhd:m-quarter",
        "hevc-eye",
        "--data",
        shared / "data/hevc-eye",
        "--weights",
        weights,
        "--json",
        *options,
    )
    assert result.code == 0, result.err
    return json.loads(result.out)[0]


def assert_matches(found, expected):
    assert found["n_gaze"] == pytest.approx(expected["n_gaze"], rel=1e-3)
    assert (found["ll"], found["nss"]) == pytest.approx((expected["ll"], expected["nss"]), abs=0.01)
    assert found["auc"] == pytest.approx(expected["auc"], abs=0.002)


@pytest.fixture
def reference(shared):
    return json.loads((shared / "parity/tinyhd-m-quarter/hevc-eye.json").read_text())


@pytest.mark.slow
def test_one_clip_matches_the_reference(shared, reference):
    record = main_job(shared, "--precision", "fp32", "--videos", "PeopleOnStreet")
    assert_matches(record["videos"]["PeopleOnStreet"], reference["videos"]["PeopleOnStreet"])
    assert record["published_weights"]
    assert "20 of" in record["notes"][0]


@pytest.mark.slow
def test_all_clips_match_the_reference_in_either_precision(shared, reference):
    record = main_job(shared, "--precision", "fp32")
    assert record["videos"].keys() == reference["videos"].keys()
    for name, expected in reference["videos"].items():
        assert_matches(record["videos"][name], expected)
    assert_matches({name: score["value"] for name, score in record["scores"].items()} | record, reference["pooled"])
    assert (record["centerbias"]["ll"], record["centerbias"]["sigma"]) == pytest.approx((0.97, 0.05), abs=0.01)
    assert 2.75 < record["gold"]["frame_ll"] < 2.85 < record["gold"]["ll"] < 3.0
    reduced = main_job(shared, "--metrics", "ll")
    for name, video in record["videos"].items():
        assert reduced["videos"][name]["ll"] == pytest.approx(video["ll"], abs=0.005)


@pytest.mark.slow
def test_the_real_dhf1k_clip_is_marked_as_trained_on(shared):
    weights = shared / "parity/weights/d123s_rc4_rc1T.pth"
    options = {"data": shared / "data/dhf1k", "split": "train", "every": 60, "precision": "fp32"}
    result = salzoo.evaluate("tinyhd:s-quarter", "dhf1k", weights=weights, **options)
    assert result.scores["auc"].value > 0.85
    assert "tinyhd:s-quarter †" in str(result)
