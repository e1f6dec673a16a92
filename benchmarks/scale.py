"""How time and memory grow with the data.

python benchmarks/scale.py baselines [TIMES]   centre bias and gold standard, at TIMES SalTempto's size
python benchmarks/scale.py memory              peak memory for clips of 1 and 10 minutes
python benchmarks/scale.py run [TIMES]         a whole run with a light model, at TIMES SalTempto's size
python benchmarks/scale.py clips [CLIPS]       a run on 3,000 short clips, and the commands that read it back
"""

import resource
import sys
import time

import numpy as np
from common import measure, scratch_home, simulated_gaze, write_clip, write_study

import salzoo
from salzoo.evaluation.baselines import baseline_record, fit_baselines
from salzoo.scoring.protocols import find_protocol
from salzoo.scoring.split import Split

SPLITS = {"train": (204, 3), "val": (10, 16)}
"""Clips of a minute, and viewers of each."""


def recordings(times, width, height):
    for split, (clips, subjects) in SPLITS.items():
        for index in range(clips * times):
            yield f"{split}{index}", split, simulated_gaze(1800, width, height, subjects, index + 10**6 * subjects)


def baselines(times=1):
    info = salzoo.VideoInfo(1920, 1080, 1800, 30.0)
    clips = [
        salzoo.Clip(name, info, salzoo.gaze_from_frames(info, frame, x, y, subject), None, split)
        for name, split, (frame, subject, x, y) in recordings(times, 1920, 1080)
    ]
    start = time.perf_counter()
    study = Split(salzoo.Dataset("simulated", tuple(clips)), "val", find_protocol("salzoo"))
    fit = fit_baselines(study)
    points = sum(len(baseline_record(study, fit, clip).points["gold"]) for clip in study.clips)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{sum(len(c.gaze) for c in study.training_clips):,} training points, {points:,} scored")
    print(f"{seconds:.1f} s, {peak:.0f} MB")


def memory():
    for minutes in (1, 10):
        with scratch_home() as folder:
            study = write_study(folder / "study", 1, 1800 * minutes, 640, 360)
            seconds, peak = measure("run", "itti-motion", study)
            print(f"{minutes} min: {seconds:.1f} s, {peak:.0f} MB", flush=True)


def run(times=1):
    """Every clip is one small video, and every tenth frame is scored."""
    with scratch_home() as folder:
        video = write_clip(folder / "clip.mp4", 1800, 320, 180)
        (folder / "study").mkdir()
        with (folder / "study/gaze.csv").open("w") as table:
            print("video,frame,subject,x,y", file=table)
            for name, split, columns in recordings(times, 320, 180):
                (folder / "study/videos" / split).mkdir(parents=True, exist_ok=True)
                (folder / "study/videos" / split / f"{name}.mp4").symlink_to(video)
                np.savetxt(table, np.column_stack(columns), f"{name},%d,%d,%.1f,%.1f")
        for label in ("first", "again"):
            seconds, peak = measure("run", "itti-motion", folder / "study", "--every", "10")
            print(f"{label}: {seconds:.1f} s, {peak:.0f} MB", flush=True)


def clips(count=3000):
    """Each clip has 120 small frames, of which every tenth is scored, and a file of its own."""
    with scratch_home() as folder:
        study = write_study(folder / "study", count, 120, 64, 36, subjects=8)
        for words in ("run uniform --every 10", "run uniform --every 10", "leaderboard"):
            seconds, peak = measure(*words.split(), study)
            print(f"{words}: {seconds:.1f} s, {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    {"baselines": baselines, "memory": memory, "run": run, "clips": clips}[sys.argv[1]](*map(int, sys.argv[2:]))
