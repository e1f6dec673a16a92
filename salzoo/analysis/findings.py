"""The records that `analyze` returns. Times are seconds, and gains are bits per gaze point."""

from dataclasses import dataclass

from salzoo.analysis.estimates import Curve
from salzoo.scoring.intervals import Score


@dataclass(frozen=True, eq=False)
class Residual:
    """Of the gold standard's LL minus the model's, with one value for each frame."""

    mean: Score
    p95: Score
    skewness: Score


@dataclass(frozen=True, eq=False)
class Response:
    """IG against the time since the start of a clip, or since a cut."""

    curve: Curve
    early: Score
    """IG in the first half second, minus IG later in the same clip or shot."""


@dataclass(frozen=True, eq=False)
class Lag:
    """The IG of frame t's prediction on the gaze at t + d, against d."""

    curve: Curve
    peak: Score
    """The best d, if the curve clearly has one. Below zero, the model trails the viewers."""
    asymmetry: Score
    """Mean IG on later gaze, minus that on earlier gaze."""


@dataclass(frozen=True, eq=False)
class ModelFindings:
    """What cannot be measured is None, and the dataset's notes say why."""

    name: str
    """As on the leaderboard."""
    residual: Residual | None
    onset: Response | None
    after_cut: Response | None
    lag: Lag | None


@dataclass(frozen=True, eq=False)
class TimeDependence:
    """What a model loses when each frame is repeated through its context."""

    name: str
    covers: str
    """The title of the board that holds the pair."""
    bits: Score
    share: Score
    """Of the IG that it has on the real video."""


@dataclass(frozen=True, eq=False)
class GoldSwap:
    """The per-frame gold standard with one model as its fourth component."""

    gold_model: str | None
    """None for three components."""
    ceiling: Score
    """Its LL."""
    shift: Score
    """Bits above the ceiling of three components."""
    ige: dict[str, Score]
    """Of each model against this ceiling."""


@dataclass(frozen=True, eq=False)
class Dynamism:
    """How quickly the viewers' gaze moves on."""

    persistence: Curve
    """The IG of one frame's gold density on the gaze of a later frame, against the time between them."""
    divergence: Curve
    """Symmetrised KL between the two frames' gold densities, in bits."""
    any_persistence: Score
    any_divergence: Score
    """The same for any two frames of a video."""


@dataclass(frozen=True, eq=False)
class Inertia:
    """How long gaze stays where the previous shot put it."""

    curve: Curve
    """The IG of the gold density of a shot's last frame on the gaze after the cut. It starts on that last frame."""
    half_life: Score
    """The time after the cut at which that IG has halved; None if it does not."""


@dataclass(frozen=True, eq=False)
class DatasetFindings:
    """The analyses of one dataset's largest board."""

    dataset: str
    title: str
    measure: str
    """What the curves show: `ig`, or `ll` where there is no centre bias."""
    models: tuple[ModelFindings, ...]
    """Best first."""
    gold: ModelFindings | None
    """The gold standard's own `onset` and `after_cut`."""
    time_dependence: tuple[TimeDependence, ...]
    gold_swaps: tuple[GoldSwap, ...]
    dynamism: Dynamism | None
    flow: Score
    """Mean optical-flow magnitude, in longer sides of the picture per second."""
    cuts: dict[str, tuple[int, ...]]
    """For each video that was searched, the first frame of every new shot."""
    inertia: Inertia | None
    notes: tuple[str, ...]
    advice: tuple[str, ...]
    """Commands that would store what is missing."""


@dataclass(frozen=True, eq=False)
class Agreement:
    """Spearman's correlation between two datasets' rankings of the models that they share."""

    first: str
    second: str
    models: tuple[str, ...]
    spearman: Score
