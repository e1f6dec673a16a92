import pytest

import seeded
from support import write_video


@pytest.fixture(scope="session")
def seeded_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("parity") / "seeded.mkv", seeded.clip())
