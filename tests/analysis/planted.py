"""Tiny studies in which the viewers' behaviour, and each model's fault, is known exactly."""

import numpy as np

import salzoo
from support import write_video

WIDTH, HEIGHT, FPS, N_FRAMES, N_VIEWERS = 96, 54, 20, 90, 8
CUT = 50
SIGMA = 3.0
"""Pixels by which gaze scatters around the target."""
PAN = 1
"""Pixels a frame by which a moving study's picture slides."""


def target(video, moving, frames, cut=CUT):
    """Its x and y. A moving one circles once in 12 s, and reappears opposite at the cut."""
    frames = np.asarray(frames)
    angle = 1.7 * video + moving * (2 * np.pi * frames / (12 * FPS) + np.pi * (frames >= cut))
    return np.stack([WIDTH / 2 + 32 * np.cos(angle), HEIGHT / 2 + 17 * np.sin(angle)], -1)


def texture(seed, width=WIDTH):
    coarse = np.random.RandomState(seed).uniform(0, 200, (HEIGHT // 6, width // 6, 3))
    return np.kron(coarse, np.ones((6, 6, 1))).astype(np.uint8)


def pictures(video, moving):
    """A white dot on a texture, which is another one from the cut on."""
    shots = [texture(2 * video + shot, 2 * WIDTH) for shot in range(2)]
    frames = np.stack([shots[n >= CUT][:, moving * PAN * n :][:, :WIDTH] for n in range(N_FRAMES)])
    for frame, (x, y) in zip(frames, target(video, moving, range(N_FRAMES)).astype(int), strict=True):
        frame[y - 2 : y + 3, x - 2 : x + 3] = 255
    return frames


def write_study(folder, moving=True, linger=0, n_videos=4, subjects=True):
    """After the cut, the viewers keep to the old target's path for `linger` frames."""
    random, rows = np.random.RandomState(0), ["video,subject,frame,x,y" if subjects else "video,frame,x,y"]
    for video in range(n_videos):
        write_video(folder / "videos" / f"v{video}.mp4", pictures(video, moving), FPS)
        for viewer in range(N_VIEWERS):
            gaze = target(video, moving, range(N_FRAMES), CUT + linger) + random.normal(0, SIGMA, (N_FRAMES, 2))
            who = f"s{viewer}," * subjects
            rows += [f"v{video},{who}{frame},{x:.2f},{y:.2f}" for frame, (x, y) in enumerate(gaze)]
    (folder / "gaze.csv").write_text("\n".join(rows))
    return folder


def write_maps(folder, moving=True, n_videos=4, delay=0, cut=CUT, sigma=SIGMA, blind=lambda video: ()):
    """A blob on the target as it was `delay` frames before; uniform on the frames that `blind` names."""
    folder.mkdir(parents=True, exist_ok=True)
    y, x = np.ogrid[1:HEIGHT:2, 1:WIDTH:2]
    for video in range(n_videos):
        at = target(video, moving, np.arange(N_FRAMES) - delay, cut)[:, :, None, None]
        maps = np.exp(-((x - at[:, 0]) ** 2 + (y - at[:, 1]) ** 2) / (2 * sigma**2)) + 1e-3
        maps[list(blind(video))] = 1
        np.save(folder / f"v{video}.npy", maps.astype(np.float32))
    return folder


def score(models, study, **options):
    return salzoo.evaluate(models, study, **{"metrics": ["ll"], **options})


def holds(score, value):
    return score.ci[0] <= value <= score.ci[1]
