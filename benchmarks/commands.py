"""Times every command on a small and a large study, from the shell and from Python.

    python benchmarks/commands.py [small] [large]

Each column starts from an empty store. The shell's times include starting Python and importing; Python's do not.
"""

import contextlib
import io
import os
import sys
import time
from pathlib import Path

from common import measure, scratch_home, write_study

import salzoo

STUDIES = {"small": (4, 60, 640, 360), "large": (6, 600, 1920, 1080)}
"""Videos, and the frames, width and height of each."""

CLIP = "../study/videos/v0.mp4"
STUDY = "../study"
READOUT = {"backbone": "resnet18", "pretrained": False}
COMMANDS = {
    "list": ("list", salzoo.list_models),
    "info": ("info unisal", lambda: salzoo.info("unisal")),
    "fetch": ("fetch demo", lambda: salzoo.fetch("demo")),
    "run": (f"run itti-motion,centerbias {STUDY}", lambda: salzoo.evaluate(["itti-motion", "centerbias"], STUDY)),
    "run, again": (f"run itti-motion {STUDY}", lambda: str(salzoo.evaluate("itti-motion", STUDY))),
    "leaderboard": (f"leaderboard {STUDY}", lambda: str(salzoo.leaderboard(STUDY))),
    "compare": (f"compare itti-motion centerbias {STUDY}", lambda: salzoo.compare("itti-motion", "centerbias", STUDY)),
    "analyze": (f"analyze {STUDY}", lambda: salzoo.analyze(STUDY)),
    "analyze, again": (f"analyze {STUDY}", lambda: salzoo.analyze(STUDY)),
    "report": (f"report {STUDY} -o site", lambda: salzoo.write_report(STUDY, "site")),
    "figure": (f"figure itti-motion {STUDY} -o a.pdf", lambda: salzoo.figure("itti-motion", STUDY, "a.pdf")),
    "results list": (f"results list {STUDY}", lambda: str(salzoo.list_results(STUDY))),
    "results export": (f"results export {STUDY} -o r.zip", lambda: salzoo.export_results(STUDY, "r.zip")),
    "results import": ("results import r.zip", lambda: salzoo.import_results("r.zip")),
    "predict, npz": (f"predict itti-motion {CLIP} -o a.npz", lambda: salzoo.predict("itti-motion", CLIP, "a.npz")),
    "predict, mp4": (f"predict itti-motion {CLIP} -o a.mp4", lambda: salzoo.predict("itti-motion", CLIP, "a.mp4")),
    "predict, png": (f"predict itti-motion {CLIP} -o a", lambda: salzoo.predict("itti-motion", CLIP, "a")),
    "predict, grey-mp4": (
        f"predict itti-motion {CLIP} -o grey --format grey-mp4",
        lambda: salzoo.predict("itti-motion", CLIP, "grey", format="grey-mp4"),
    ),
    "check MODEL": ("check itti-motion", lambda: salzoo.check_model("itti-motion")),
    "check DATASET": (f"check {STUDY}", lambda: salzoo.check_dataset(STUDY)),
    "finetune": (
        f"finetune readout {STUDY} --name t --epochs 3 --option backbone=resnet18 --option pretrained=false",
        lambda: salzoo.finetune("readout", STUDY, "t", epochs=3, options=READOUT),
    ),
    "export": ("export readout:t -o t", lambda: salzoo.export_model("readout:t", "t")),
    "new-plugin": ("new-plugin mine", lambda: salzoo.new_plugin("mine")),
    "doctor": ("doctor", salzoo.doctor),
    "cache": ("cache", salzoo.cache_usage),
}


def from_shell(line, _):
    return measure(*line.split())[0]


def from_python(_, call):
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        call()
    return time.perf_counter() - start


def main():
    import timm  # noqa: F401  (with torch, as a running session would have)

    for name in dir(salzoo):
        getattr(salzoo, name)
    columns = {}
    for size in sys.argv[1:] or STUDIES:
        with scratch_home() as folder:
            write_study(folder / "study", *STUDIES[size])
            for way, timer in (("shell", from_shell), ("Python", from_python)):
                (folder / way).mkdir()
                with contextlib.chdir(folder / way):
                    os.environ["SALZOO_HOME"] = str(Path("home").absolute())
                    columns[f"{size}, {way}"] = [timer(*command) for command in COMMANDS.values()]
    print(f"| seconds | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for name, *seconds in zip(COMMANDS, *columns.values(), strict=True):
        print(f"| {name} | {' | '.join(f'{s:.2f}' if s < 1 else f'{s:.1f}' for s in seconds)} |")


if __name__ == "__main__":
    main()
