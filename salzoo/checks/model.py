"""The conformance suite for models: what a plugin announces, and how its model behaves on made-up clips."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from unittest import mock

import msgspec
import numpy as np

from salzoo.core.arguments import checked
from salzoo.core.console import progress
from salzoo.core.errors import SalzooError
from salzoo.core.plugins import plugins
from salzoo.core.specs import ModelSpec
from salzoo.core.table import Table
from salzoo.data.decode import Frame
from salzoo.data.video import Grid, Video, moving_target, target_path
from salzoo.models.device import pick_device
from salzoo.models.kinds import MapsFolder, ObjectModel, ScriptModel, TunedModel
from salzoo.models.load import build_as_written, load_models
from salzoo.models.options import Weights
from salzoo.models.resolve import ModelLike, resolve
from salzoo.models.run import Model

_HEIGHT, _WIDTH = 90, 160
_RECURRENT_PAST = 12
_REORDERED_TOLERANCE = 1e-3
"""The share of probability that may move when the same sums are done in another order."""
_REPEATED_TOLERANCE = 1e-5
"""The share of probability that may move when the very same sums are repeated."""
_MIN_TARGET_RATIO = 1.5
"""How many times likelier a place must be with the target there than without."""

_LISTING_SCRIPT = """
import pkgutil, sys
plugin = pkgutil.resolve_name(sys.argv[1])
list(plugin.salzoo_models())
print("\\n" + " and ".join(name for name in ("torch", "numpy") if name in sys.modules))
"""


class Finding(msgspec.Struct, frozen=True):
    """One check. `fault` says what is wrong and how to fix it, and is None if the check passed."""

    check: str
    fault: str | None


class Conformance(msgspec.Struct, frozen=True):
    """Every check of one model. It is true if all passed, so a test can assert it."""

    model: str
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return not any(finding.fault for finding in self.findings)

    def __repr__(self) -> str:
        rows = [[f.check, "FAILED" if f.fault else "ok", f.fault or ""] for f in self.findings]
        verdict = "passes every check" if self else "fails"
        return str(Table(f"{self.model} {verdict}", ["check", "result", ""], rows, labels=3))


@checked
def check_model(
    model: ModelLike, *, weights: Weights = None, published: bool = False, device: str | None = None
) -> Conformance:
    """Check that a model keeps salzoo's contract. In a test: `assert salzoo.check_model("my-model")`.

    With `published`, its published weights are fetched and loaded, and must also follow a moving target.
    """
    if published and weights:
        raise SalzooError("--published checks the published file. Adopt yours with `salzoo fetch NAME --from PATH`.")
    (resolved,) = resolve([model], weights)
    if isinstance(resolved, MapsFolder):
        raise SalzooError(f"{resolved.folder} holds precomputed maps, which `salzoo run` checks as it reads them.")
    behaviour = _Behaviour(load_models([resolved], pick_device(device), "fp32", untrained=True)[0])
    checks: dict[str, Callable[[], str | None]] = {}
    if not isinstance(resolved, ScriptModel | TunedModel | ObjectModel):
        checks["complete metadata"] = partial(_metadata_fault, resolved.spec)
        checks["light to list"] = partial(_listing_fault, resolved.spec)
    checks |= {
        "one density a frame": behaviour.densities,
        "no state between videos": behaviour.state,
        "any subset or batch": behaviour.subsets,
        "short and upright clips": behaviour.shapes,
        "declared future": behaviour.future,
        "declared past": behaviour.past,
    }
    if any(leaf.spec.accelerate for leaf in resolved.leaves):
        checks["same when accelerated"] = behaviour.acceleration
    if published:
        checks["follows a moving target"] = behaviour.following
    findings = []
    with progress(f"Checking {resolved.label}", len(checks), "checks") as advance:
        for name, check in checks.items():
            findings.append(Finding(name, _fault(check)))
            advance(1)
    return Conformance(resolved.label, tuple(findings))


def _metadata_fault(spec: ModelSpec) -> str | None:
    """Users must be able to tell what a model is, whether they may use it, and where its weights come from."""
    absent = [field for field in ("summary", "licence", "citation") if not getattr(spec, field).strip()]
    if spec.files and not spec.trained_on and not spec.seen:
        absent.append("trained_on")
    absent += [f"a url or page for the file '{role}'" for role, s in spec.files.items() if not s.url and not s.page]
    return f"Fill in {', '.join(absent)} in its ModelSpec." if absent else None


def _listing_fault(spec: ModelSpec) -> str | None:
    """Announce the plugin in a new interpreter, and see what that imports."""
    module = next(plugin.module for plugin in plugins() if any(own.name == spec.name for own in plugin.models))
    done = subprocess.run([sys.executable, "-c", _LISTING_SCRIPT, module], capture_output=True, text=True, check=False)
    if done.returncode:
        return f"{module} cannot be imported by itself: {done.stderr.strip().splitlines()[-1]}"
    heavy = done.stdout.splitlines()[-1]
    advice = "Move that code to the module that `loader` names, which is imported only when the model runs."
    return f"Importing {module} imports {heavy}, which slows every salzoo command. {advice}" if heavy else None


class _Behaviour:
    """Checks that run a model on made-up clips, on as few frames as will do, since a model may be heavy.

    Each method returns what is wrong and how to fix it, or None.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._spec = model, model.resolved.spec
        self._frame = 3 + (_RECURRENT_PAST if self._spec.past is None else self._spec.past)
        self._clip = moving_target(self._frame + self._spec.future + 5, _HEIGHT, _WIDTH)

    def densities(self) -> None:
        """The host itself refuses anything but one finite, normalised density for each frame."""
        _ = self._predicted_alone, self._predicted_together

    def state(self) -> str | None:
        """A prediction must not depend on the video before."""
        if _total_variation(self._predicted_alone, self._predicted_again) > _REPEATED_TOLERANCE:
            return (
                "The same frame gave another density after a different video had run. Keep state in local variables"
                " of predict_density, not on self, and use no randomness."
            )
        return None

    def subsets(self) -> str | None:
        """A frame's density must not depend on which other frames are asked for, nor on the batch size."""
        if _total_variation(self._predicted_alone, self._predicted_together[2]) > _REORDERED_TOLERANCE:
            return (
                "A frame's density changes when other frames are asked for with it. Read each frame's context from"
                " the video, not from the list of frames, and compute nothing across a batch."
            )
        if not hasattr(self._model.network, "batch_size"):
            return None
        other = 1 if self._model.network.batch_size != 1 else 2
        with mock.patch.multiple(self._model.network, batch_size=other, encode_batch_size=other):
            batched = self._predict(self._clip, [self._frame - 1, self._frame])
        if _total_variation(self._predicted_together[2], batched[1]) > _REORDERED_TOLERANCE:
            return "A frame's density changes with the batch size. Compute no statistic across a batch."
        return None

    def shapes(self) -> None:
        """A model must cope with a single frame, and with a short upright clip of odd size."""
        self._predict(self._clip[:1], [0])
        self._predict(moving_target(3, 131, 75), [1])

    def future(self) -> str | None:
        """Frames beyond the declared reach must have no effect, at the start of a video as in its middle."""
        for frame, before in ((1, self._predict(self._clip, [1])[0]), (self._frame, self._predicted_alone)):
            altered = self._clip.copy()
            altered[frame + self._spec.future + 1 :] ^= 0xFF
            if _total_variation(before, self._predict(altered, [frame])[0]) > _REPEATED_TOLERANCE:
                return (
                    f"Frame {frame}'s density depends on frames more than {self._spec.future} after it. Stop reading"
                    " them, or raise `future` in the spec, so that tables mark the model."
                )
        return None

    def past(self) -> str | None:
        """Frames before the declared past must have no effect, since `--static` supplies no more than that."""
        if self._spec.past is None:
            return None
        altered = self._clip.copy()
        altered[: self._frame - self._spec.past] ^= 0xFF
        if _total_variation(self._predicted_alone, self._predict(altered, [self._frame])[0]) > _REPEATED_TOLERANCE:
            return (
                f"A density depends on frames more than {self._spec.past} before it. Raise `past` in the spec, or set"
                " it to None for a recurrent model."
            )
        return None

    def acceleration(self) -> str | None:
        """The rewritten layers must compute what the plain ones do, on a first call and on a later one."""
        plain = _Behaviour(build_as_written(self._model.resolved, self._model.device))
        pairs = (self._predicted_alone, plain._predicted_alone), (self._predicted_again, plain._predicted_again)
        moved = max(_total_variation(*pair) if pair[0].shape == pair[1].shape else 1 for pair in pairs)
        if moved > _REORDERED_TOLERANCE:
            return (
                f"With its layers rewritten, {moved:.1%} of the probability lies elsewhere. They keep the settings and"
                " weights that they had at first, so change none as the model runs, or take `accelerate` out of the"
                " spec."
            )
        return None

    def following(self) -> str | None:
        """Trained weights must find a moving target. Each place is its own control, so a centre bias cannot pass."""
        n_frames, height, width, frames = 96, 180, 320, [32, 80]
        early, late = self._predict(moving_target(n_frames, height, width), frames)
        rows, columns = ((np.arange(n) + 0.5) / n for n in early.shape)
        for (x, y), there, gone in zip(
            target_path(n_frames, height, width)[frames], (early, late), (late, early), strict=True
        ):
            near = np.hypot(columns * width - x, rows[:, None] * height - y) < height / 6
            if not there[near].sum() > _MIN_TARGET_RATIO * gone[near].sum():
                return (
                    f"The prediction does not follow a moving target: {there[near].sum():.1%} of it lies on the"
                    f" target, and {gone[near].sum():.1%} on that place when the target is elsewhere. The weights or"
                    " the preprocessing are wrong; please report this."
                )
        return None

    @cached_property
    def _predicted_alone(self) -> Grid:
        return self._predict(self._clip, [self._frame])[0]

    @cached_property
    def _predicted_again(self) -> Grid:
        """The same frame once more, after a different video."""
        _ = self._predicted_alone
        self._predict(255 - self._clip[::-1], [1])
        return self._predict(self._clip, [self._frame])[0]

    @cached_property
    def _predicted_together(self) -> list[Grid]:
        return self._predict(self._clip, [1, self._frame - 1, self._frame])

    def _predict(self, clip: Frame, frames: Sequence[int]) -> list[Grid]:
        video = Video.from_array(clip, centerbias=np.full((9, 16), 1 / 144, np.float32))
        return [np.exp(density) for _, density in self._model.predict(video, frames)]


def _total_variation(first: Grid, second: Grid) -> float:
    return float(np.abs(first - second).sum() / 2)


def _fault(check: Callable[[], str | None]) -> str | None:
    try:
        return check()
    except SalzooError as error:
        return f"{error} It must yield one finite, normalised density for each frame asked for, on any video."
