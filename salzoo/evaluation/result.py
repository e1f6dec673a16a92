"""A model's scores on a dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from salzoo.core.files import digest
from salzoo.core.table import Table
from salzoo.evaluation.joined import Ratio, ScoredVideo, join
from salzoo.evaluation.manifest import Manifest
from salzoo.evaluation.table import scores_table
from salzoo.scoring.intervals import Score, jackknife
from salzoo.scoring.protocols import MAP_METRICS, METRICS, find_protocol

if TYPE_CHECKING:
    from pandas import DataFrame

SCORES = ("ll", "ig", "ige", "ige_frame", *MAP_METRICS)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Pooled scores, and the values behind them for each video, frame and gaze point."""

    manifest: Manifest
    videos: Mapping[str, ScoredVideo]
    metrics: tuple[str, ...] = tuple(METRICS)
    """Those that tables show."""
    outdated: str | None = None
    """For a stored result, what has changed since it was computed."""

    @classmethod
    def read(cls, manifest: Manifest, metrics: Iterable[str] = METRICS) -> "Result | None":
        """None unless every record is whole, so that a partial number is never shown."""
        per_frame_gold = find_protocol(manifest.protocol).per_frame_gold
        videos = {entry.name: video for entry in manifest.videos if (video := join(entry, per_frame_gold))}
        shown = tuple(metric for metric in METRICS if metric in set(metrics))
        return cls(manifest, videos, shown) if len(videos) == len(manifest.videos) else None

    @property
    def model(self) -> str:
        """The model's name."""
        return self.manifest.model.label

    @property
    def title(self) -> str:
        """The model's name, with how it was run if that tells it from its plain run."""
        model = self.manifest.model
        return (
            self.model + (" (static)" if model.static else "") + (" (calibrated)" if model.calibration == "all" else "")
        )

    @property
    def n_frames(self) -> int:
        """Frames scored."""
        return sum(len(video.frames["frame"]) for video in self.videos.values())

    @property
    def n_gaze(self) -> int:
        """Gaze points scored."""
        return sum(len(video.points["frame"]) for video in self.videos.values())

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Each metric with its interval."""
        return {name: self.pooled(name) for name in SCORES}

    @cached_property
    def comparable(self) -> str:
        """Equal for results with the same protocol, baselines and points, which alone may be ranked together."""
        m = self.manifest
        points = [
            (v.entry.digest, v.entry.baselines, v.entry.gold, v.frames["frame"].tolist()) for v in self.videos.values()
        ]
        return digest(m.protocol, m.protocol_version, m.dataset.empirical_sigma, points)

    @property
    def null_reasons(self) -> dict[str, str]:
        """Why each score that is None could not be computed."""
        return {name: self._why_null(name) for name, score in self.scores.items() if score.value is None}

    def ratios(self, name: str) -> list[Ratio]:
        """Each video's share of a score; or of `centerbias`, `gold`, `frame_gold` or `gold_ig`."""
        return [video.ratios[name] for video in self.videos.values() if name in video.ratios]

    def pooled(self, name: str) -> Score:
        """The estimate and interval of anything that `ratios` knows."""
        ratios = self.ratios(name)
        return jackknife(*zip(*ratios, strict=True)) if len(ratios) == len(self.videos) else Score()

    def to_dict(self) -> dict[str, Any]:
        """The record that `salzoo run --json` prints."""
        m, model, dataset = self.manifest, self.manifest.model, self.manifest.dataset
        gold = m.baselines.frame_gold if find_protocol(m.protocol).per_frame_gold else m.baselines.gold
        record = {
            **{"format": m.format, "model": model.label, "dataset": dataset.label, "split": dataset.split},
            **{"protocol": m.protocol, "n_frames": self.n_frames, "n_gaze": self.n_gaze},
            **{"scores": self.scores, "null_reasons": self.null_reasons},
            "centerbias": {"ll": self.pooled("centerbias").value, "sigma": m.baselines.sigma},
            "gold": {
                **{"ll": self.pooled("gold").value, "frame_ll": self.pooled("frame_gold").value},
                **{"model": m.gold_model, "components": gold and len(gold.weights), "parameters": gold},
            },
            **{"every": dataset.every, "subset": dataset.subset, "synthetic": dataset.synthetic},
            **{"revision": dataset.revision, "notes": dataset.notes, "weights_sha256": model.sha256},
            **{"published_weights": model.published_weights, "trained_on_scored": model.trained_on_scored},
            **{"future_frames": model.future, "static": model.static, "calibration": model.calibration},
            **{"precision": model.precision, "device": model.device, "versions": m.versions},
            "videos": {name: _video_scores(video) for name, video in self.videos.items()},
        }
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(record))
        return plain

    def per_video(self) -> "DataFrame":
        """A row for each video."""
        import pandas as pd

        return pd.DataFrame([{"video": name, **_video_scores(video)} for name, video in self.videos.items()])

    def per_frame(self) -> "DataFrame":
        """A row for each frame scored. The baselines' columns hold their LL."""

        def columns(video: ScoredVideo) -> dict[str, Any]:
            means = {n: video.by_frame(n) for n in video.points if n not in ("frame", "x", "y", "subject")}
            time = video.entry.info.edges()[video.frames["frame"]]
            return {
                "frame": video.frames["frame"],
                "time": time,
                "n_gaze": video.n_gaze,
                **means,
                **video.frames,
            }

        return _data_frame({name: columns(video) for name, video in self.videos.items()})

    def per_gaze(self) -> "DataFrame":
        """A row for each gaze point scored. The baselines' columns hold their LL."""
        return _data_frame({name: video.points for name, video in self.videos.items()})

    def table(self) -> Table:
        """The scores beside the baselines."""
        return scores_table([self])

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table().html()

    def _why_null(self, name: str) -> str:
        baselines, alone = self.manifest.baselines, "there is no other video with gaze"
        if name in MAP_METRICS:
            asked = name in self.metrics and name in self.manifest.metrics
            return alone if asked and name == "sauc" else "it was not asked for"
        if baselines.sigma is None:
            return f"{alone} to fit a centre bias on"
        if baselines.gold is None:
            return "a gold standard needs to know who looked where, and two or more viewers"
        return "the gold standard does no better than the centre bias"


def _video_scores(video: ScoredVideo) -> dict[str, Any]:
    counts = {"n_frames": len(video.frames["frame"]), "n_gaze": len(video.points["frame"])}
    ratios = {name: video.ratios.get(name, (0, 0)) for name in SCORES}
    scores = {name: total / count if count > 0 else None for name, (total, count) in ratios.items()}
    return {**counts, **scores, "n_dropped": video.entry.dropped, "grid": video.grid}


def _data_frame(tables: Mapping[str, Mapping[str, Any]]) -> "DataFrame":
    import pandas as pd

    joined = pd.concat([pd.DataFrame({"video": name, **table}) for name, table in tables.items()], ignore_index=True)
    return joined.assign(ig=joined["ll"] - joined["centerbias"]) if "centerbias" in joined else joined
