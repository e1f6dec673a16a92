"""What a run is asked to do."""

from dataclasses import dataclass

from salzoo.core.errors import SalzooError, require_known
from salzoo.models.choice import Weights
from salzoo.scoring.protocols import METRICS, find_protocol


@dataclass(frozen=True)
class Request:
    """The options of `salzoo run`, which `salzoo.evaluate` describes."""

    models: tuple[str, ...]
    dataset: str
    data: str | None = None
    split: str | None = None
    weights: Weights = None
    videos: tuple[str, ...] | None = None
    every: int = 1
    subset: str | None = None
    metrics: tuple[str, ...] = tuple(METRICS)
    protocol: str = "salzoo"
    calibrate: bool | None = None
    static: bool = False
    gold_model: str | None = None
    device: str | None = None
    precision: str = "auto"

    def __post_init__(self) -> None:
        for name, values in (("model", self.models), ("metric", self.metrics)):
            if not values:
                raise SalzooError(f"Name at least one {name}.")
        require_known("metric", self.metrics, METRICS)
        if self.gold_model and not find_protocol(self.protocol).per_frame_gold:
            raise SalzooError("--gold-model belongs to the paper's gold standard; add --protocol saltempto.")


def every_nth(n_frames: int, every: int) -> range:
    """Frames N // 2, N // 2 + N, …, or a short clip's middle one. Frame 0 would oversample the centred onset."""
    if every < 1:
        raise SalzooError(f"--every must be at least 1, not {every}.")
    return range(every // 2, n_frames, every) or range(n_frames // 2, n_frames // 2 + 1)
