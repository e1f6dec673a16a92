import sys

import pytest

from kit import write_study

# tests/stored/tuned-1 holds weights for this architecture, so what it computes must not change.
TINY = """
import os, signal
from torch import nn

COMPUTED, PRIORS = [], {}


class Net(WindowModel, Trainable):
    resize = Resize((12, 16))
    output = "logits"
    parts = {"head": 0.05, "whole": 0.05}

    def __init__(self, width=4):
        super().__init__()
        self.body = nn.Conv2d(3, width, 1)
        self.top = nn.Sequential(nn.BatchNorm2d(width), nn.Dropout(0.1), nn.Conv2d(width, 1, 1))
        self.steps = 0

    def forward(self, clips):
        return self.top(self.body(clips[:, :, 0]))[:, 0]

    def finish(self, outputs, video):
        return outputs + 0.1 * nn.functional.interpolate(torch.tensor(video.centerbias)[None, None], (12, 16))[0].log()

    def trainable_parameters(self, part):
        return (self if part == "whole" else self.top).parameters()

    def frozen_features(self, video, frames, part):
        assert video.centerbias is None
        COMPUTED.extend((video.name, frame) for frame in frames)
        return (picture if part == "whole" else self.body(picture[None])[0] for picture in self.encoded(video, frames))

    def head(self, features, video, part):
        PRIORS[video.name] = video.centerbias
        self.steps += self.training
        if str(self.steps) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        if str(self.steps) == os.environ.get("STOP_AT"):
            raise KeyboardInterrupt
        return self.finish(self.top(self.body(features) if part == "whole" else features)[:, 0], video)
"""


@pytest.fixture(scope="session")
def five_clips(tmp_path_factory):
    """A study without splits. Copy it before changing it."""
    return write_study(tmp_path_factory.mktemp("training") / "study", videos=5)


@pytest.fixture
def tiny(install):
    """Installs the model `tiny`, and gives its folder."""
    return install("tiny", TINY, "uses_centerbias=True, licence='CC BY-NC 4.0', noncommercial=True")


@pytest.fixture
def spy(tiny):
    """Gives the module in which `tiny` notes what it was asked for, once it has run."""
    return lambda: sys.modules["plugin_tiny.code"]
