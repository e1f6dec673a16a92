import pytest

import salzoo
from kit import BRIGHTNESS
from support import cli

DEFECTS = {
    "complete metadata": {"fields": "licence=''"},
    "light to list": {"before": "import numpy"},
    "one density a frame": {"code": BRIGHTNESS.replace("+ 0.01", "- 0.2")},
    "no state between videos": {
        "code": BRIGHTNESS.replace("return clips", "self.last = clips = clips + self.last[-1:] / 2; return clips")
        + "    last = torch.zeros(1)"
    },
    "any subset or batch": {
        "code": BRIGHTNESS.replace("return clips", "return (clips * len(clips)).exp()") + "    batch_size = 4"
    },
    "short and upright clips": {
        "code": BRIGHTNESS + "    def window(self, frame, n): return [max(frame, 2)]",
        "fields": "future=2",
    },
    "declared future": {"code": BRIGHTNESS + "    offsets = (0, 1)"},
    "declared past": {"code": BRIGHTNESS + "    offsets = (-2, 0)", "fields": "past=1"},
}


def faults(model, **options):
    return {finding.check: finding.fault for finding in salzoo.check_model(model, **options).findings if finding.fault}


@pytest.mark.parametrize("check", DEFECTS)
def test_each_check_fails_on_its_defect(install, check):
    install("net", **DEFECTS[check])
    found = faults("net")
    assert check in found
    assert len(found) == 1 or check in ("one density a frame", "no state between videos")


def test_future_frames_at_the_start_alone_are_found(install):
    install(
        "net", BRIGHTNESS + "    def window(self, frame, n): return [min(frame + 3, n - 1) if frame < 2 else frame]"
    )
    assert list(faults("net")) == ["declared future"]


def test_the_command_exits_with_1_and_says_how_to_fix_it(install):
    install("net", **DEFECTS["declared future"])
    result = cli("check", "net")
    assert (result.code, "raise `future`" in " ".join(result.out.split())) == (1, True)


def test_only_a_model_that_looks_follows_the_target():
    assert faults("itti-motion", published=True) == {}
    assert (
        list(faults("centerbias", published=True))
        == list(faults("uniform", published=True))
        == ["follows a moving target"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "file"), [("m-quarter", "d123m_rc4_rc1T.pth"), ("s-quarter", "d123s_rc4_rc1T.pth")]
)
def test_published_weights_pass(shared, variant, file):
    salzoo.fetch(f"tinyhd:{variant}", shared / "parity/weights" / file)
    assert salzoo.check_model(f"tinyhd:{variant}", published=True)


def test_checking_a_dataset(study, tmp_path):
    result = cli("check", "demo", "-o", tmp_path / "sheet.png")
    assert (result.code, "centre bias" in result.out, (tmp_path / "sheet.png").exists()) == (0, True, True)
    assert salzoo.check_dataset(study).baselines["gold"] == pytest.approx(
        salzoo.evaluate("uniform", study).to_dict()["gold"]["ll"]
    )


CHANGING = """
class Net(WindowModel):
    resize, output, calls = Resize((12, 16)), "logits", 0

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 1, 3, padding=1, bias=False)
        self.conv.weight.data.fill_(0.2)

    def forward(self, clips):
        first = self.conv(clips[:, :, 0])
        {change}
        return first + self.conv(clips[:, :, 0])
"""


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("pass", []),
        ("self.conv.weight.data.fill_(0.5)", ["same when accelerated"]),
        ("self.conv.dilation = self.conv.padding = (2, 2)", ["same when accelerated"]),
    ],
)
def test_an_accelerated_network_is_compared_with_the_plain_one(install, change, found):
    install("net", CHANGING.format(change=change), "accelerate=True")
    assert list(faults("net")) == found
