import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import salzoo
from salzoo.models.tuned import CENTERBIAS_KEY, WEIGHTS_FILE, tuned_folder
from salzoo.scoring.centerbias import centerbias_grid, fit_sigma, histogram
from salzoo.training import loop
from salzoo.training.examples import examples
from salzoo.training.publish import claimed
from salzoo.training.selection import hold_out
from support import cli, command, run

pytestmark = pytest.mark.usefixtures("tiny")
QUICK = {"epochs": 2, "frames": 4}


def weights(record):
    return load_file(tuned_folder(record.label) / WEIGHTS_FILE)


def score(label, study, **options):
    return salzoo.evaluate(label, study, metrics=["ll"], precision="fp32", **options)


def feature_files():
    return sorted((salzoo.home("cache") / "features").glob("*/*.safetensors"))


def copied(study, tmp_path, **splits):
    folder = shutil.copytree(study, tmp_path / "copy")
    for split, numbers in splits.items():
        (folder / "videos" / split).mkdir()
        for number in numbers:
            shutil.move(folder / "videos" / f"clip{number}.mkv", folder / "videos" / split)
    return folder


def move_gaze(study, *videos):
    rows = [row.split(",") for row in (study / "gaze.csv").read_text().splitlines()]
    moved = [[*row[:3], "2", "3"] if row[0] in videos else row for row in rows]
    (study / "gaze.csv").write_text("\n".join(map(",".join, moved)) + "\n")


def test_a_tuned_model_is_registered_and_marked_on_the_videos_it_saw(five_clips):
    result = cli("finetune", "tiny", five_clips, "--name", "a", "--videos", "clip0,clip1,clip2", "--epochs", 6)
    assert result.code == 0, result.err
    assert "tiny:a" in result.out and "Epoch 1" in result.err
    assert "tiny:a" in [model.name for model in salzoo.list_models()]
    unseen, seen = score("tiny:a", five_clips, videos=["clip3", "clip4"]), score("tiny:a", five_clips)
    assert unseen.scores["ig"].value > 2
    assert not unseen.to_dict()["trained_on_scored"] and seen.to_dict()["trained_on_scored"]


def test_the_objective_is_the_evaluators_ll_and_the_best_epoch_is_kept(five_clips):
    record = salzoo.finetune("tiny", five_clips, "a", learning_rate=0.5, patience=2)
    curve, best = record.recipe["held_out_ll"], record.recipe["best_epoch"]
    assert len(curve) == best + 3 and curve[best] == max(curve) > curve[-1] + 0.01
    scored = score(record.label, five_clips, videos=record.recipe["held_out"])
    assert scored.scores["ll"].value == pytest.approx(curve[best], abs=2e-3)  # features are stored in 16 bits


def test_a_video_counts_by_all_its_gaze_however_few_frames_are_sampled(five_clips):
    clip = salzoo.load_dataset(five_clips).clips[0]
    some = examples(clip, [(None, [2], None), (None, [7], None)])
    assert sum(example.n_gaze for example in some) == len(clip.gaze)
    assert (some[1].gaze[0, :, 0] * clip.info.width).int().tolist() == clip.gaze.on([7]).x.astype(int).tolist()


def test_only_the_part_is_trained(five_clips):
    head, whole = (weights(salzoo.finetune("tiny", five_clips, p, part=p, **QUICK)) for p in ("head", "whole"))
    longer = weights(salzoo.finetune("tiny", five_clips, "longer", epochs=3))
    assert head["body.weight"].equal(longer["body.weight"]) and not head["body.weight"].equal(whole["body.weight"])
    assert not head["top.2.weight"].equal(longer["top.2.weight"])
    assert head["top.0.running_var"].equal(torch.ones(4))


def test_the_seed_decides_the_result_and_the_callers_generator_is_untouched(five_clips):
    state = torch.get_rng_state()
    a, b, c = (salzoo.finetune("tiny", five_clips, n, seed=s, **QUICK) for n, s in (("a", 0), ("b", 0), ("c", 1)))
    assert a.sha256 == b.sha256 != c.sha256
    assert torch.get_rng_state().equal(state)


def test_gaze_of_the_reported_split_changes_nothing(five_clips, tmp_path):
    study = copied(five_clips, tmp_path, train=[0, 1, 2], val=[3, 4])
    before = salzoo.finetune("tiny", study, "a", **QUICK)
    assert sorted(before.seen) == ["clip0", "clip1", "clip2"] and len(before.recipe["held_out"]) == 1
    move_gaze(study, "clip3", "clip4")
    assert salzoo.finetune("tiny", study, "b", **QUICK).sha256 == before.sha256
    with pytest.raises(salzoo.SalzooError, match="Cannot train on clip3"):
        salzoo.finetune("tiny", study, "c", videos=["clip0", "clip3"])


def test_a_dataset_with_only_reported_splits_is_refused(five_clips, tmp_path):
    with pytest.raises(salzoo.SalzooError, match="no train split"):
        salzoo.finetune("tiny", copied(five_clips, tmp_path, val=[0, 1, 2], test=[3, 4]), "a")


def test_a_centre_bias_holds_only_the_gaze_of_the_other_selected_videos(five_clips, tmp_path, spy):
    study, options = copied(five_clips, tmp_path), {"videos": ["clip0", "clip1", "clip2"], **QUICK}
    before = salzoo.finetune("tiny", study, "a", **options)
    move_gaze(study, "clip3")
    assert salzoo.finetune("tiny", study, "b", **options).sha256 == before.sha256
    clips, priors = salzoo.load_dataset(study).clips[:3], spy().PRIORS | {None: weights(before)[CENTERBIAS_KEY]}
    for name, prior in priors.items():
        others = histogram([clip for clip in clips if clip.name != name], prior.shape)
        assert np.array_equal(prior, centerbias_grid(others, fit_sigma(clips, prior.shape)))
    assert len(priors) == 4


def test_a_single_video_trains_for_all_epochs_on_a_uniform_centre_bias(five_clips, spy, capsys):
    record = salzoo.finetune("tiny", five_clips, "a", videos="clip0", **QUICK)
    assert (record.recipe["held_out"], record.recipe["best_epoch"]) == ([], 2)
    assert spy().PRIORS["clip0"].std() < 1e-9 and "hold out" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(8))
def test_related_footage_is_held_out_together(five_clips, seed):
    clip = salzoo.load_dataset(five_clips).clips[0]
    clips = [replace(clip, name=f"{group}{n}", group=group) for group in "abcdefg" for n in range(2)]
    names = hold_out(clips, seed)
    assert len(names) == 4 and len({name[0] for name in names}) == 2
    assert hold_out(clips[:2], seed) == set() and hold_out(clips[:3], seed) == {"b0"}


def test_features_are_computed_once_and_again_when_their_sources_change(five_clips, tmp_path, tiny, spy):
    study = copied(five_clips, tmp_path)
    salzoo.finetune("tiny", study, "first", **QUICK)

    def computed(name, **options):
        spy().COMPUTED.clear()
        salzoo.finetune("tiny", study, name, **QUICK | options)
        return spy().COMPUTED

    assert not computed("fewer", videos=["clip1", "clip2"], frames=2, learning_rate=0.1)
    feature_files()[0].write_bytes(feature_files()[0].read_bytes()[:-9])
    assert len(computed("damaged")) == 1
    (study / "videos/clip0.mkv").write_bytes((study / "videos/clip0.mkv").read_bytes() + b"\0")
    assert [name for name, _ in computed("video")] == ["clip0"] * 4
    for name, options in {"part": "whole", "options": {"width": 2}}.items():
        assert len(computed(name, **{name: options})) == 5 * 4 + 1  # and one to measure their size
    spy().Net.load_weights = lambda net, files: net.body.bias.data.zero_()  # as if a library's download had changed
    assert len(computed("weights")) == 5 * 4 + 1
    (tiny / "code.py").write_text((tiny / "code.py").read_text() + "\nSCALE = 2\n")
    before = set(feature_files())
    computed("code")  # the edited code runs in a module of its own, which the spy does not see
    assert len(set(feature_files()) - before) == 5 * 4


def test_the_disk_budget_holds(five_clips):
    record = salzoo.finetune("tiny", five_clips, "a", epochs=1, disk_gb=30e-6)
    assert 20e3 < sum(path.stat().st_size for path in feature_files()) <= 30e3
    assert record.recipe["n_frames"] == 4 * 3
    with pytest.raises(salzoo.SalzooError, match="Raise --disk-gb"):
        salzoo.finetune("tiny", five_clips, "b", disk_gb=1e-6)


@pytest.mark.slow
def test_a_killed_run_leaves_no_model_and_resumes_to_the_same_weights(five_clips):
    arguments = "finetune", "tiny", five_clips, "--epochs", 3, "--json", "--name"
    assert run(command(*arguments, "a"), env=os.environ | {"KILL_AT": "110"}).returncode == -9
    assert "tiny:a" not in [model.name for model in salzoo.list_models()]
    resumed, unbroken = cli(*arguments, "a"), cli(*arguments, "b")
    assert "Resuming after epoch 2" in resumed.err and "Epoch 2:" not in resumed.err
    assert json.loads(resumed.out) == json.loads(unbroken.out) | {"tag": "a"}
    assert not list((salzoo.home("cache") / "training").rglob("*.pt"))


@pytest.mark.parametrize("change", ["nothing", "checkpoint", "setting"])
def test_a_stop_within_an_epoch_resumes_only_from_a_checkpoint_that_fits(five_clips, monkeypatch, change):
    arguments = "finetune", "tiny", five_clips, "--epochs", 2, "--frames", 6, "--json"
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setenv("STOP_AT", "35")
    assert cli(*arguments, "--name", "a").code == 130
    monkeypatch.delenv("STOP_AT")
    if change == "checkpoint":
        (checkpoint,) = (salzoo.home("cache") / "training").rglob("*.pt")
        checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    more = ("--batch", 4) if change == "setting" else ()
    resumed, unbroken = (cli(*arguments, *more, "--name", name) for name in "ab")
    assert ("Resuming" in resumed.err) == (change == "nothing")
    assert json.loads(resumed.out) == json.loads(unbroken.out) | {"tag": "a"}


def test_tuning_again_remembers_the_earlier_videos_and_options(five_clips):
    first = salzoo.finetune("tiny", five_clips, "a", videos=["clip0", "clip1"], options={"width": 2}, **QUICK)
    second = salzoo.finetune("tiny:a", five_clips, "b", videos=["clip2", "clip3"], **QUICK)
    assert (second.base, second.options, len(second.seen)) == ("tiny", {"width": 2}, 4)
    assert weights(first)["body.weight"].equal(weights(second)["body.weight"])


def test_a_name_is_never_taken_twice(five_clips):
    record = salzoo.finetune("tiny", five_clips, "a", **QUICK)
    assert record.options == {"width": 4}
    with pytest.raises(salzoo.SalzooError, match="tiny:a exists"):
        salzoo.finetune("tiny", five_clips, "a", seed=1)
    assert salzoo.load_model("tiny:a", precision="fp32").resolved.record.sha256 == record.sha256
    with claimed("tiny", "b"), pytest.raises(salzoo.SalzooError, match="Another process"):
        salzoo.finetune("tiny", five_clips, "b")
    with pytest.raises(salzoo.SalzooError, match="registered variant"), claimed("tinyhd", "s"):
        pass


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        ("uniform", [], "cannot be fine-tuned"),
        ("tiny", ["--name", "../up"], "cannot be a tag"),
        ("tiny", ["--part", "haed"], "Did you mean head?"),
        ("tiny", ["--option", "widht=2"], "Did you mean width?"),
        ("tiny", ["--option", "width"], "KEY=VALUE"),
        ("tiny", ["--option", "width=two"], "such as 4"),
        ("tiny", ["--videos", "clip9"], "Unknown video"),
        ("tiny", ["--videos", ","], "at least one video"),
        ("tiny", ["--epochs", "0"], "--epochs must be"),
        ("tiny", ["--disk-gb", "nan"], "--disk-gb must be"),
        ("tiny", ["--learning-rate", "1e30"], "lower --learning-rate"),
    ],
)
def test_wrong_input_gets_one_message(five_clips, model, more, message):
    result = cli("finetune", model, five_clips, "--name", "a", *more)
    assert result.code == 2 and message in result.err
    assert not list(salzoo.home("finetuned").rglob("*"))


def test_a_loose_script_is_refused_before_training(five_clips, tiny, tmp_path):
    shutil.copy(tiny / "code.py", tmp_path / "plugin_loose.py")
    with pytest.raises(salzoo.SalzooError, match="new-plugin"):
        salzoo.finetune(f"{tmp_path}/plugin_loose.py:Net", five_clips, "a")
