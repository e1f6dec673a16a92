"""Related videos count as one: in intervals, in the centre bias and among sAUC's negatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import salzoo
from kit import write_study
from salzoo.scoring.centerbias import fit_sigma
from salzoo.scoring.protocols import find_protocol
from salzoo.scoring.split import Split
from salzoo.scoring.statistics import jackknife, leave_one_out, rank_correlation


def covers(score, truth):
    return round(score.ci[0], 9) <= truth <= round(score.ci[1], 9)


@pytest.mark.parametrize("sizes", [[4] * 6, [3] * 20, [1, 1, 1, 1, 2, 2, 3, 4, 6]])
def test_intervals_cover_the_truth_on_related_videos(sizes):
    random, groups = np.random.RandomState(0), np.repeat(np.arange(len(sizes)), sizes)
    grouped, apart = [], []
    for _ in range(1500):
        counts = random.randint(50, 150, len(groups))
        sums = counts * (random.normal(size=len(sizes))[groups] + 0.3 * random.normal(size=len(groups)))
        grouped.append(covers(jackknife(sums, counts, groups.astype(str)), 0))
        apart.append(covers(jackknife(sums, counts, np.arange(len(groups)).astype(str)), 0))
    assert np.mean(apart) < 0.8 and 0.925 < np.mean(grouped) < 0.97


def test_any_statistic_gets_the_same_interval_over_groups():
    values, groups = [1.0, 1.2, 4.0, 4.4, 9.0, 2.0], "aabbcd"
    assert leave_one_out(np.mean, values, groups).ci == pytest.approx(jackknife(values, [1] * 6, groups).ci)
    assert leave_one_out(np.mean, values, "aaabbb").ci is None


@pytest.mark.parametrize(("n_models", "n_groups", "noise"), [(4, 4, 0.1), (5, 6, 2.0), (12, 10, 1.0)])
def test_spearmans_interval_has_width_and_covers(n_models, n_groups, noise):
    random, these, any_models = np.random.RandomState(0), [], []
    for _ in range(120):
        quality = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n_models).T
        first, second = (own + noise * random.normal(size=(n_groups, n_models)) for own in quality)
        score = rank_correlation(first, second)
        assert score.value == pytest.approx(stats.spearmanr(first.sum(0), second.sum(0)).statistic)
        assert score.ci[1] - score.ci[0] > 0.1
        these.append(covers(score, round(stats.spearmanr(*quality).statistic, 9)))
        any_models.append(covers(score, 6 / np.pi * np.arcsin(0.8 / 2)))
    assert min(np.mean(these), np.mean(any_models)) > 0.93


def test_copies_in_a_group_teach_the_centre_bias_nothing_about_each_other(study):
    alone = salzoo.load_dataset(study)
    copies = [replace(clip, name=f"{clip.name}-{n}", group=clip.name) for clip in alone.clips for n in range(2)]
    once, twice = (Split(own, "all", find_protocol("salzoo")) for own in (alone, replace(alone, clips=tuple(copies))))
    assert fit_sigma(twice.clips, twice.shape) == fit_sigma(once.clips, once.shape)
    assert np.allclose(twice.centerbias(copies[0], 0.05), once.centerbias(alone.clips[0], 0.05))
    assert np.array_equal(twice.negatives(copies[0]), 2 * once.negatives(alone.clips[0]))


def test_negatives_are_the_other_videos_gaze_at_this_ones_size():
    def clip(name, width, height, *points):
        info = salzoo.VideoInfo(width, height, 1, 30.0)
        return salzoo.Clip(
            name, info, salzoo.gaze_from_frames(info, [0] * len(points), *zip(*points, strict=True), None), None
        )

    small, large = clip("small", 4, 2, (1.6, 0.2), (3.9, 1.9)), clip("large", 8, 6, (2.5, 0), (3, 1), (7, 5))
    split = Split(salzoo.Dataset("two", (small, large)), "all", find_protocol("salzoo"))
    for _ in range(2):
        assert split.negatives(small).tolist() == [[0, 2, 0, 0], [0, 0, 0, 1]]
        assert np.argwhere(split.negatives(large)).tolist() == [[0, 3], [5, 7]]


def test_a_large_split_draws_a_fixed_sample_of_negatives(study, monkeypatch):
    dataset = salzoo.load_dataset(study)

    def negatives():
        return Split(dataset, "all", find_protocol("salzoo")).negatives(dataset[0])

    whole = negatives()
    assert whole.sum() == sum(len(clip.gaze) for clip in dataset.clips[1:])
    monkeypatch.setattr("salzoo.scoring.split.MOST_NEGATIVES", sum(len(clip.gaze) for clip in dataset) // 2)
    sample = negatives()
    assert np.array_equal(sample, negatives())
    assert (sample >= 0).all() and (sample <= whole).all()
    assert 0.4 < sample.sum() / whole.sum() < 0.6


def test_a_run_and_its_analyses_count_groups(tmp_path):
    study = write_study(tmp_path / "study", videos=4, frames=6)
    (study / "dataset.yaml").write_text("groups: {pair: [clip0, clip1]}")
    result, _ = salzoo.evaluate(["itti-motion", "uniform"], study, precision="fp32")
    sums, counts = np.transpose(result.ratios("ig"))
    assert result.scores["ig"] == jackknife(sums, counts, "zzab")
    assert "over 3 groups of related videos" in str(result)

    (study / "dataset.yaml").write_text("groups: {pair: [clip0, clip1], other: [clip2, clip3]}")
    assert salzoo.stored_results(study)[0].outdated == "the groups of related videos have changed"
    salzoo.evaluate(["itti-motion", "uniform"], study, precision="fp32")
    shown = [salzoo.leaderboard(study), salzoo.compare("itti-motion", "uniform", study), salzoo.analyze(study)]
    assert all("±" not in str(each) and "3 unrelated videos" in str(each) for each in shown)

    (study / "dataset.yaml").write_text("groups: {all: ['clip*']}")
    reasons = salzoo.evaluate("uniform", study).null_reasons
    assert all("no unrelated video" in reasons[metric] for metric in ("ig", "sauc"))
