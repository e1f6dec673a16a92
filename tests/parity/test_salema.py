import gc
import weakref

import pytest

import harness
import salzoo
from checkpoints import checkpoint
from checkpoints_heavy import salema_checkpoint
from salzoo_salema.model import SalEma


@pytest.mark.parametrize(("frames", "prefix"), [([5], "module."), pytest.param([40, 79], "", marks=pytest.mark.slow)])
def test_matches_the_authors_on_seeded_weights(frames, prefix, seeded_video, tmp_path):
    ours = harness.predict("salema", seeded_video, salema_checkpoint(tmp_path, prefix), frames, tmp_path)
    for frame in frames:
        assert harness.map_error(ours[frame], harness.expected("salema"), f"frame_{frame:04d}").max() < 2e-4


@pytest.mark.parametrize("alpha", [0, 1.5])
def test_refuses_a_weight_that_gives_no_average(alpha):
    with pytest.raises(salzoo.SalzooError, match="alpha must be"):
        SalEma(alpha)


def test_a_dropped_model_is_freed_before_a_large_one_is_loaded(tmp_path, request):
    weights = checkpoint(tmp_path, "salema")
    gc.disable()
    request.addfinalizer(gc.enable)
    layer = weakref.ref(salzoo.load_model("salema", weights=weights, precision="fp32").network.encoder[0])
    salzoo.load_model("salema", weights=weights, precision="fp32")
    assert layer() is None
