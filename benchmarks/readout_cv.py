"""Cross-validates `readout` by video on hevc-eye, and prints its pooled IG on unseen clips.

python benchmarks/readout_cv.py HEVC_EYE_FOLDER [--every N] [--backbone NAME]
"""

import argparse
import math
import statistics
import time

from common import scratch_home
from scipy import stats

import salzoo

# Fixed before any tuning. Clips that show one scene, or that look as if they came from one shoot, share a fold.
FOLDS = (
    ("BasketballDrill", "BasketballDrive", "FourPeople", "Johnny"),
    ("BlowingBubbles", "PartyScene", "Simo", "Yan"),
    ("BQSquare", "BQTerrace", "Female", "Male"),
    ("RaceHorsesC", "Vidyo1", "Vidyo3", "Vidyo4"),
    ("Cactus", "Kimono", "ParkScene", "PeopleOnStreet"),
)


def score_fold(fold, arguments):
    """The result on one fold of a model trained on the others."""
    others = [name for other in FOLDS if other != fold for name in other]
    options = {"backbone": arguments.backbone} if arguments.backbone else {}
    began = time.perf_counter()
    tuned = salzoo.finetune("readout", "hevc-eye", fold[0].lower(), data=arguments.data, videos=others, options=options)
    seconds = time.perf_counter() - began
    result = salzoo.evaluate(
        tuned.label, "hevc-eye", data=arguments.data, videos=fold, every=arguments.every, metrics=["ig"]
    )
    assert not result.to_dict()["trained_on_scored"]
    print(f"{', '.join(fold)}: IG {result.scores['ig'].value:.3f} after {seconds:.0f} seconds of training", flush=True)
    return result


def pooled(ratios):
    """The mean over gaze points, and the half-width of its 95% leave-one-video-out jackknife interval."""
    bits, points = (sum(column) for column in zip(*ratios, strict=True))
    without = [(bits - own) / (points - count) for own, count in ratios]
    degrees = len(ratios) - 1
    return bits / points, stats.t.ppf(0.975, degrees) * math.sqrt(degrees * statistics.pvariance(without))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="where hevc-eye lies")
    parser.add_argument("--every", type=int, default=1, help="score only every Nth frame")
    parser.add_argument("--backbone", help="a timm name in place of the default")
    arguments = parser.parse_args()
    with scratch_home():
        results = [score_fold(fold, arguments) for fold in FOLDS]
    ratios = [ratio for result in results for ratio in result.ratios("ig")]
    value, margin = pooled(ratios)
    print(
        f"IG {value:.3f} bit [{value - margin:.3f}, {value + margin:.3f}] on {len(ratios)} unseen clips,"
        f" {sum(r.n_frames for r in results)} frames and {sum(r.n_gaze for r in results)} gaze points"
    )


if __name__ == "__main__":
    main()
