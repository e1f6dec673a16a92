"""Time and memory to read raw gaze samples from one CSV file, the first time and from the cache.

python benchmarks/gaze_reading.py [MILLIONS OF SAMPLES, default 20]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RATE, SECONDS, SUBJECTS = 500, 60, 3
WIDTH, HEIGHT, FPS = 64, 36, 30
READ = "import salzoo, sys; print(sum(len(clip.gaze) for clip in salzoo.load_dataset(sys.argv[1]).clips))"


def write_study(root: Path, n_clips: int) -> None:
    """One-minute clips, with positions on a full-HD screen."""
    import av
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    (root / "videos").mkdir(parents=True)
    (root / "dataset.yaml").write_text("screen: {width: 1920, height: 1080, video: fit}")
    with av.open(str(root / ".blank.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", FPS, width=WIDTH, height=HEIGHT)
        for _ in range(SECONDS * FPS):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((HEIGHT, WIDTH, 3), np.uint8))))
        container.mux(stream.encode())
    random, n = np.random.default_rng(0), RATE * SECONDS
    with (root / "gaze.csv").open("wb") as file:
        for clip in range(n_clips):
            shutil.copy(root / ".blank.mp4", root / "videos" / f"clip{clip:04}.mp4")
            table = {
                "video": pa.repeat(f"clip{clip:04}", SUBJECTS * n),
                "subject": np.repeat(np.arange(SUBJECTS), n),
                "time_ms": np.tile(np.arange(n) * 1000 / RATE, SUBJECTS),
                "x": random.normal(960, 250, SUBJECTS * n).round(2),
                "y": random.normal(540, 150, SUBJECTS * n).round(2),
            }
            options = pyarrow.csv.WriteOptions(include_header=not clip, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(table), file, options)


def measure(title: str, root: Path) -> None:
    """In a new process, including its start."""
    began = time.monotonic()
    environment = os.environ | {"SALZOO_HOME": str(root.parent / "home")}
    with subprocess.Popen([sys.executable, "-c", READ, root], env=environment, stdout=subprocess.PIPE) as child:
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit("Reading failed.")
        print(
            f"{title}: {time.monotonic() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
            f"{usage.ru_maxrss / 1e6:.2f} GB, {int(child.stdout.read()):,} points"
        )


if __name__ == "__main__":
    per_clip = RATE * SECONDS * SUBJECTS
    clips = -(-int(float(sys.argv[1] if sys.argv[1:] else 20) * 1e6) // per_clip)
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch) / "study"
        write_study(study, clips)
        print(f"{clips * per_clip:,} samples on {clips} clips, {(study / 'gaze.csv').stat().st_size / 1e6:.0f} MB")
        measure("first", study)
        measure("cached", study)
