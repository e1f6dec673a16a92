"""The identity of a result: one record of all that can change a number in it.

A result's key is the hash of its identity, and a result is outdated when its identity differs from today's.
Paths, descriptions and the versions of libraries are no part of it.
"""

from collections.abc import Callable, Mapping
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from salzoo.core.errors import some
from salzoo.core.files import digest
from salzoo.data.dataset import Clip
from salzoo.data.gaze import Ints
from salzoo.data.probe import content_digest
from salzoo.models.fingerprint import MAPS, Fingerprint
from salzoo.models.kinds import ResolvedModel
from salzoo.scoring.protocols import Convention

Scope = Literal["all", "likelihood"]
"""Which metrics see a calibrated density."""


class VideoIdentity(msgspec.Struct, frozen=True, kw_only=True):
    """Digests of what is particular to one video."""

    file: str
    frames: str | None = None
    """The numbers of the frames scored; None for a video that serves to calibrate."""
    empirical_maps: str | None = None
    """The dataset's own gaze maps, where the protocol scores against them."""
    inputs: str | None = None
    """Its precomputed maps, or whatever else the model was seen to read while it predicted the video."""

    @classmethod
    def of(cls, clip: Clip, frames: Ints | None = None) -> Self:
        """The identity of a clip's files as they are now, without any model's inputs."""
        maps = clip.empirical_maps if frames is not None else None
        return cls(
            file=content_digest(clip.require_video()),
            frames=None if frames is None else frames_digest(frames),
            empirical_maps=content_digest(maps) if maps else None,
        )

    @property
    def task(self) -> str:
        """A digest of what a model is asked to predict."""
        return digest(self.file, self.frames)


class CalibrationIdentity(msgspec.Struct, frozen=True, kw_only=True):
    """How a model's maps were calibrated, and on which videos."""

    scope: Scope
    version: int
    videos: dict[str, VideoIdentity]
    """Empty in a result converted from format 1, which did not keep them."""


class Identity(msgspec.Struct, frozen=True, kw_only=True):
    """All that can change a number of one model on some videos."""

    prediction_version: int
    protocol_version: int
    convention: Convention
    model: Fingerprint
    precision: str
    device: str
    """The type of device."""
    static: tuple[int | None, int] | None
    """With `--static`, the frames of past and of future through which each frame is repeated."""
    gaze: str
    """A digest of all the gaze behind the scores, the baselines and sAUC's negatives."""
    groups: str | None
    empirical_sigma: float
    calibration: CalibrationIdentity | None
    videos: dict[str, VideoIdentity]
    gold_model: "Identity | None" = None

    @property
    def key(self) -> str:
        """The hash under which the numbers are stored."""
        return digest(self)

    def record_key(self, video: str) -> str:
        """The key of the model's record for one video, which runs on other selections of videos share."""
        return replace(self, videos={video: self.videos[video]}, gold_model=None).key

    def task(self, video: VideoIdentity) -> str:
        """What a model's inputs for a video are noted under. Runs that share no record never share such a note."""
        calibration = self.calibration and self.calibration.scope
        return digest(replace(self, videos={}, calibration=None, gold_model=None), calibration, video.task)

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """The name and the `task` of each video scored, and of each behind the calibration."""
        videos = [*self.videos.items(), *(self.calibration.videos.items() if self.calibration else ())]
        return [(name, self.task(video)) for name, video in videos]

    def read_by(self, model: ResolvedModel) -> Self:
        """This identity with the model's inputs for each video, as they are now."""
        return self.each_video(lambda name, video: replace(video, inputs=model.inputs_digest(name, self.task(video))))

    def each_video(self, change: Callable[[str, VideoIdentity], VideoIdentity]) -> Self:
        """This identity with each of the videos scored, and of those behind its calibration, changed."""

        def changed(videos: Mapping[str, VideoIdentity]) -> dict[str, VideoIdentity]:
            return {name: change(name, video) for name, video in videos.items()}

        calibration = self.calibration and replace(self.calibration, videos=changed(self.calibration.videos))
        return replace(self, videos=changed(self.videos), calibration=calibration)

    def changes(self, now: "Identity") -> list[str]:
        """A clause for each part in which `now` differs. Only the videos that both cover are compared."""
        gold_changes = self.gold_model.model_changes(now.gold_model) if self.gold_model and now.gold_model else []
        return [*self.model_changes(now), *self._data_changes(now), *(_GOLD_MODEL if gold_changes else ())]

    def model_changes(self, now: "Identity") -> list[str]:
        """The clauses of `changes` that concern the model and how it was run."""
        old, new = self.model, now.model
        declared = {
            "its plugin's code has changed": old.code != new.code,
            "its options have changed": old.options != new.options,
            "its weights have changed": old.weights != new.weights,
        }
        held = {
            "the weights that it loads have changed": old.tensors != new.tensors,
            "the settings that it holds have changed": old.settings != new.settings,
        }
        inputs = "its maps have changed" if old == MAPS else "the files that it reads have changed"
        # The first of these to differ would explain the others.
        model = _holding(declared) or _holding(held)[:1] or _holding({inputs: self._inputs_differ(now)})
        return model + _holding(
            {
                "salzoo's way of running models has changed": self.prediction_version != now.prediction_version,
                f"the precision was {self.precision} and is {now.precision}": self.precision != now.precision,
                f"the device was {self.device} and is {now.device}": self.device != now.device,
                "its static context has changed": self.static != now.static,
                "its calibration has changed": not model and self._calibration_differs(now),
            }
        )

    def _data_changes(self, now: "Identity") -> list[str]:
        def differing(part: str) -> list[str]:
            pairs = ((name, own, now.videos.get(name, own)) for name, own in self.videos.items())
            return [name for name, old, new in pairs if getattr(old, part) != getattr(new, part)]

        files, same_gaze = differing("file"), self.gaze == now.gaze
        if self.convention != now.convention:
            return ["the protocol is another"]
        return _holding(
            {
                "the protocol has been revised": self.protocol_version != now.protocol_version,
                f"the video file of {some(files, 2)} has changed": bool(files),
                "the gaze has changed": not same_gaze,
                "the groups of related videos have changed": same_gaze and self.groups != now.groups,
                "the empirical sigma has changed": self.empirical_sigma != now.empirical_sigma,
                "the dataset's gaze maps have changed": bool(differing("empirical_maps")),
                "other frames are selected": same_gaze and bool(differing("frames")),
            }
        )

    def _calibration_differs(self, now: "Identity") -> bool:
        old, new = self.calibration, now.calibration
        return old != (replace(new, videos={}) if old and new and not old.videos else new)

    def _inputs_differ(self, now: "Identity") -> bool:
        pairs = ((own, now.videos.get(name, own)) for name, own in self.videos.items())
        return any(old.inputs != new.inputs and old.task == new.task for old, new in pairs)


_GOLD_MODEL = ("its gold model has changed",)


def frames_digest(frames: Ints) -> str:
    """What stands for some frame numbers in a `VideoIdentity`."""
    return digest(frames.tolist())


def _holding(clauses: dict[str, bool]) -> list[str]:
    return [clause for clause, holds in clauses.items() if holds]
