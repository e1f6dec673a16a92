"""Whether a run keeps every core busy: its wall time beside the CPU time of its stages, each run alone.

    python benchmarks/pipeline.py HEVC_EYE_FOLDER TINYHD_M_QUARTER_WEIGHTS

Start-up and the baselines are paid before the clock starts.
"""

import os
import sys
import time

from common import scratch_home

import salzoo
from salzoo.evaluation.plan import Request, make_plan
from salzoo.evaluation.score import video_scorer
from salzoo.results.manifest import RunOptions
from salzoo.scoring.density import Density
from salzoo.scoring.scorer import DeviceGaze

import torch  # isort: skip  (after salzoo, as in the command)

MODEL, VIDEOS = "tinyhd:m-quarter", ("Cactus", "Kimono", "ParkScene", "Simo")
"""All 1080p."""


def stages(plan, model):
    """CPU seconds on one thread, where none is spent waiting."""
    seconds = dict.fromkeys(("decoding", "network", "scoring"), 0.0)
    for task in plan.tasks:
        clock = [time.process_time()]
        with salzoo.Video.open(task.clip.video) as video:
            small = list(video.read(range(video.n_frames), model.network.resize))
        clock.append(time.process_time())
        video.read = lambda frames, resize, small=small: (small[frame] for frame in sorted(frames))
        densities = list(model.predict(video, task.frames))
        clock.append(time.process_time())
        scorer = video_scorer(plan, task, plan.metrics)
        gaze = DeviceGaze(task.clip.gaze, scorer.device)
        for start in range(0, len(densities), scorer.batch_size):
            rows = slice(start, start + scorer.batch_size)
            grids = torch.stack([torch.from_numpy(log_density) for _, log_density in densities[rows]])
            scorer.score(Density(grids.exp(), video.width, video.height), scorer.target(gaze.batch(rows)))
        clock.append(time.process_time())
        for index, stage in enumerate(seconds):
            seconds[stage] += clock[index + 1] - clock[index]
    return seconds


def main(data, weights):
    options = {"data": data, "weights": {"network": weights}, "videos": VIDEOS, "device": "cpu"}
    with scratch_home():
        salzoo.evaluate(MODEL, "hevc-eye", every=1000, **options)
        start = time.perf_counter()
        n_frames = salzoo.evaluate(MODEL, "hevc-eye", **options).n_frames
        wall = time.perf_counter() - start
        torch.set_num_threads(1)
        seconds = stages(
            make_plan(Request((MODEL,), "hevc-eye", RunOptions(**options))),
            salzoo.load_model(MODEL, weights=weights, device="cpu"),
        )
    cores = len(os.sched_getaffinity(0))
    print(", ".join(f"{stage} {1000 * value / n_frames:.1f}" for stage, value in seconds.items()), "CPU ms a frame")
    ratio = wall * cores / sum(seconds.values())
    print(f"wall {1000 * wall / n_frames:.1f} ms a frame: {ratio:.2f} × stages / {cores} cores")


if __name__ == "__main__":
    main(*sys.argv[1:])
