import pytest

from support import write_video

from . import spots


@pytest.fixture(scope="session")
def bright(tmp_path_factory):
    return spots.write_model(tmp_path_factory.mktemp("model"), "bright_for_export")


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "clip.mp4", spots.pictures(), spots.FPS)


@pytest.fixture
def study(tmp_path):
    return spots.write_study(tmp_path / "study")
