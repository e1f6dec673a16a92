"""`salzoo run vinet-e saltempto` from an empty store, against stand-ins for the hub and the weights' archive."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import yaml

import salzoo
from checkpoints import checkpoint
from fake_hub import FakeHub
from salzoo.core import download
from salzoo.data.synthetic import moving_target
from support import cli, write_video

CLIPS = {"train": ["a", "b", "c"], "val": ["d", "e", "f"], "test": ["g"]}
SUBJECTS = {"train": 3, "val": 16}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Publishes a small SalTempto whose gaze scatters by `spread` of the picture, and a registry to match."""

    def publish(spread):
        random, root = np.random.RandomState(0), tmp_path / "repo"
        for split, names in CLIPS.items():
            for name in names:
                write_video(root / "videos" / split / f"{name}.mp4", moving_target(40, 90, 160), codec="libx264")
                frame, subject = np.mgrid[:40, : SUBJECTS.get(split, 0)].reshape(2, -1)
                gaze = random.normal(0.5, spread, (len(frame), 2)).clip(0.01, 0.99) * (160, 90)
                if len(frame):
                    (root / "gaze").mkdir(exist_ok=True)
                    table = np.c_[subject, frame, gaze]
                    np.savetxt(
                        root / "gaze" / f"{name}.csv", table, "%d,%d,%.2f,%.2f", header="subject,frame,x,y", comments=""
                    )
        registry = yaml.safe_load((Path(__file__).parents[2] / "registry.yaml").read_text("utf-8"))
        options = registry["datasets"]["saltempto"]["options"]
        options["clips"] = {split: len(names) for split, names in CLIPS.items()}
        (tmp_path / "registry.yaml").write_text(yaml.safe_dump(registry, sort_keys=False))
        monkeypatch.setenv("SALZOO_REGISTRY", str(tmp_path / "registry.yaml"))
        return hub.add(options["repo"], root)

    with FakeHub(tmp_path / "hf") as hub:
        hub.patch(monkeypatch)
        yield publish


@pytest.mark.slow
def test_from_downloads_to_the_table(publish, server, tmp_path, monkeypatch):
    repo, buffer = publish(spread=0.15), io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as archive:
        for member, path in checkpoint(tmp_path, "vinet-e").items():
            k = member[-1]
            archive.add(path, f"final_models/ViNet_{k.upper()}/vinet_{k}_visual_dataset_models/vinet_{k}_dhf1k.pt")
    monkeypatch.setattr(download, "DRIVE_URL", server.url + "/{}")
    server.files["/" + salzoo.info("vinet-s").spec.files["network"].url.removeprefix("gdrive:")] = buffer.getvalue()

    result = cli("run", "vinet-e", "saltempto", "--every", "40")

    assert result.code == 0, result.err
    assert all(text in result.out for text in ("split val", "vinet-e:dhf1k ‡", "gold standard", "not verified"))
    assert "non-commercial" in result.err
    assert len(server.requests) == 1
    (record,) = json.loads(cli("run", "vinet-e", "saltempto", "--every", "40", "--json").out)
    assert (record["revision"], record["n_gaze"], len(record["weights_sha256"])) == (repo.revision, 48, 2)
