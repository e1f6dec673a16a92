"""The benchmarks use salzoo's inner names, which can change under them."""

import sys
from pathlib import Path

import pytest

from support import run

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.slow
def test_every_benchmark_imports():
    names = sorted({path.stem for path in BENCHMARKS.glob("*.py")} - {"scoring"})  # which needs pysaliency
    done = run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=BENCHMARKS)
    assert done.returncode == 0, done.stderr
