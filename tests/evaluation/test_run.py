import hashlib
import json
import sys
from functools import partial

import numpy as np
import pytest
import torch

import salzoo
from kit import BRIGHTNESS, write_study
from salzoo.scoring.split import every_nth
from support import cli, run


def test_json_record_and_table(study):
    (record, other) = json.loads(cli("run", "itti-motion,uniform", study, "--json").out)
    assert (record["model"], record["dataset"], record["split"], record["protocol"]) == (
        "itti-motion",
        "study",
        "all",
        "salzoo",
    )
    assert (record["n_frames"], record["n_gaze"], record["videos"]["clip1"]["n_gaze"]) == (36, 144, 48)
    scores = {name: score["value"] for name, score in record["scores"].items()}
    prior, gold = record["centerbias"]["ll"], record["gold"]
    assert scores["ig"] == pytest.approx(scores["ll"] - prior)
    assert scores["ige"] == pytest.approx(scores["ig"] / (gold["ll"] - prior))
    assert scores["ige_frame"] == pytest.approx(scores["ig"] / (gold["frame_ll"] - prior))
    assert all(score["ci"][0] < score["value"] < score["ci"][1] for score in record["scores"].values())
    assert (other["centerbias"], other["gold"]) == (record["centerbias"], gold)
    constant = {name: other["scores"][name]["value"] for name in ("ll", "auc", "sauc", "nss", "cc")}
    assert constant == pytest.approx({"ll": 0, "auc": 0.5, "sauc": 0.5, "nss": 0, "cc": 0}, abs=1e-6)
    table = cli("run", "itti-motion,uniform", study).out
    assert all(word in table for word in ("sAUC", "centre bias", "gold standard", f"{scores['nss']:.3f} ±"))


def test_python_takes_the_values_that_a_notebook_holds(study):
    plain = salzoo.evaluate("uniform", study, videos=["clip0", "clip2"], every=4, device="cpu")
    options = {"videos": plain.per_video()["video"], "every": np.int64(4), "device": torch.device("cpu")}
    assert salzoo.evaluate("uniform", str(study), **options).to_dict() == plain.to_dict()
    assert salzoo.probe(str(study / "videos/clip0.mkv")) == salzoo.read_folder(str(study)).clips[0].info


def test_a_wrong_argument_from_python_is_named(study):
    with pytest.raises(salzoo.SalzooError, match=r"salzoo\.wrap"):
        salzoo.evaluate(torch.nn.Identity(), study)
    for call in (partial(salzoo.evaluate, "uniform"), salzoo.leaderboard, salzoo.analyze):
        with pytest.raises(salzoo.SalzooError, match="Did you mean every"):
            call(study, evry=4)


def test_demo_is_labelled_synthetic_and_the_centre_bias_gains_nothing():
    result = salzoo.evaluate("centerbias", "demo", metrics=["ig"])
    assert np.abs(result.per_gaze()["ig"]).max() < 1e-5
    assert "synthetic" in str(result)
    assert result.to_dict()["synthetic"]


def test_a_finished_run_imports_no_torch(study):
    salzoo.evaluate("itti-motion", study)
    script = f"import salzoo, sys; salzoo.evaluate('itti-motion', {str(study)!r}); assert 'torch' not in sys.modules"
    assert run([sys.executable, "-c", script]).stderr == ""


@pytest.mark.parametrize(("n", "every", "frames"), [(10, 1, range(10)), (10, 4, [2, 6]), (3, 10, [1]), (1, 2, [0])])
def test_every(n, every, frames):
    assert list(every_nth(n, every)) == list(frames)


def test_a_selection_changes_neither_values_nor_baselines(study, tmp_path, monkeypatch):
    full = salzoo.evaluate("itti-motion", study)
    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "other"))
    part = salzoo.evaluate("itti-motion", study, every=5, videos=["clip1"])
    expected = full.per_gaze().query("video == 'clip1' and frame in (2, 7)").select_dtypes("number")
    assert part.per_gaze().select_dtypes("number").to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)
    assert part.to_dict()["centerbias"]["ll"] == pytest.approx(expected["centerbias"].mean(), abs=1e-5)
    assert part.comparable != full.comparable
    assert part.scores["ll"].ci is None


def test_tables_by_video_frame_and_point_agree(study):
    result = salzoo.evaluate("itti-motion", study)
    frames = result.per_frame()
    assert np.average(frames["nss"], weights=frames["n_gaze"]) == pytest.approx(result.scores["nss"].value)
    assert frames["kld"].mean() == pytest.approx(result.scores["kld"].value)
    assert result.per_gaze()["ig"].mean() == pytest.approx(result.scores["ig"].value)
    assert result.per_video()["ll"].mean() == pytest.approx(result.scores["ll"].value)
    assert "<table>" in result._repr_html_()


def test_one_video_has_no_centre_bias_and_says_why(tmp_path):
    record = salzoo.evaluate("itti-motion", write_study(tmp_path / "one", videos=1)).to_dict()
    assert set(record["null_reasons"]) == {"ig", "ige", "ige_frame", "sauc"}
    assert record["scores"]["ig"] == {"value": None, "ci": None}
    assert record["gold"]["ll"] > record["scores"]["ll"]["value"] > 0


def test_one_viewer_has_no_gold_standard_and_says_why(tmp_path):
    result = salzoo.evaluate("itti-motion", write_study(tmp_path / "one", subjects=1))
    assert set(result.null_reasons) == {"ige", "ige_frame"}
    assert "No IGE: a gold standard needs" in str(result)


def test_the_papers_protocol_and_its_gold_model(study, install):
    install("net", BRIGHTNESS.replace("self.power + 0.01", "4 + 1e-5"))
    ours = salzoo.evaluate("itti-motion", study).to_dict()
    three = salzoo.evaluate("itti-motion", study, protocol="saltempto")
    four = salzoo.evaluate("itti-motion", study, protocol="saltempto", gold_model="net", precision="fp32")
    assert three.scores["ige"].value == pytest.approx(ours["scores"]["ige_frame"]["value"])
    assert "three components" in str(three)
    assert (four.to_dict()["gold"]["model"], four.to_dict()["gold"]["components"]) == ("net", 4)
    assert four.to_dict()["gold"]["ll"] > three.to_dict()["gold"]["ll"] + 0.02
    assert four.comparable != three.comparable
    assert "--protocol saltempto" in cli("run", "uniform", study, "--gold-model", "net").err


def test_the_leaderboards_protocol_averages_over_frames(study):
    result = salzoo.evaluate("itti-motion", study, protocol="dhf1k")
    assert "auc" not in result.per_gaze()
    assert result.per_frame()["auc"].mean() == pytest.approx(result.scores["auc"].value)
    assert result.scores["auc"].value > salzoo.evaluate("itti-motion", study).scores["auc"].value


def test_static_takes_away_what_depends_on_time(study, install):
    install("net")
    moving, still = (salzoo.evaluate(["itti-motion", "net"], study, static=static) for static in (False, True))
    assert still[0].scores["ll"].value != pytest.approx(moving[0].scores["ll"].value, abs=0.01)
    assert still[1].scores["ll"].value == pytest.approx(moving[1].scores["ll"].value, abs=1e-6)
    assert "itti-motion (static)" in str(still[0])


def test_marks(study, install):
    install("net", fields="future=2, trained_on=('study',)")
    table = str(salzoo.evaluate("net", study))
    assert all(text in table for text in ("net †‡", "† was trained on", "‡ sees future frames"))


def test_a_model_is_marked_where_it_is_given_a_centre_bias(study, install, tmp_path):
    install("net", fields="uses_centerbias=True")
    net, itself = salzoo.evaluate(["net", "centerbias"], study)
    assert "net ¶" in str(net) and "¶ is given the dataset's centre bias" in str(net)
    alone = salzoo.evaluate("net", write_study(tmp_path / "one", videos=1))
    assert [result.to_dict()["given_centerbias"] for result in (net, itself, alone)] == [True, False, False]


def test_an_ige_above_all_is_explained_without_an_interval_too(study, install):
    install("net", BRIGHTNESS.replace("2.0", "4.0").replace("0.01", "0.001"))
    result = salzoo.evaluate("net", write_study(study.with_name("few"), subjects=2), videos=["clip0"])
    assert result.scores["ige"].value > 1 and result.scores["ige"].ci is None
    assert "a model beats the gold standard" in " ".join(str(result).split())


def test_only_the_videos_that_a_model_saw_are_marked(study, install):
    copied = hashlib.sha256((study / "videos/clip1.mkv").read_bytes()).hexdigest()
    install("net", fields=f"seen=dict(study=dict(clip0='re-encoded'), other=dict(renamed='{copied}'))")
    marked = [salzoo.evaluate("net", study, videos=[f"clip{n}"]).to_dict()["trained_on_scored"] for n in range(3)]
    assert marked == [True, True, False]


def test_a_static_control_is_no_further_model_in_the_rankings_agreement(study, tmp_path):
    studies = study, write_study(tmp_path / "other", seed=1)
    for folder in studies:
        salzoo.evaluate(["itti-motion", "uniform"], folder, metrics=["ig"])
        salzoo.evaluate("itti-motion", folder, metrics=["ig"], static=True)
    (agreement,) = salzoo.analyze(studies, decode=False).agreements
    assert sorted(agreement.models) == ["itti-motion", "uniform"]
