"""A result of 0.1.0 is outdated if its reduced precision covered layers that are now kept in float32."""

import json
import shutil
from pathlib import Path

import pytest

import salzoo


@pytest.mark.parametrize(
    ("model", "precision", "is_outdated"),
    [("tased-net", "bf16", True), ("tased-net", "fp32", False), ("hd2s", "bf16", False)],
)
def test_only_tased_nets_reduced_precision_is_outdated(model, precision, is_outdated, monkeypatch):
    monkeypatch.setattr("salzoo.results.outdated._dataset_at_hand", lambda *_: None)  # the demo is slow to make
    results = shutil.copytree(Path(__file__).parents[1] / "stored" / "results-1" / "results", salzoo.home("results"))
    (path,) = results.glob("runs/*/*.json")
    manifest = json.loads(path.read_text())
    manifest["model"] |= {"label": model, "name": model, "precision": precision}
    path.write_text(json.dumps(manifest))
    (result,) = salzoo.stored_results("demo")
    assert bool(result.outdated) == is_outdated
