"""A model's scores on a dataset, pooled from its records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from salzoo.core.errors import some
from salzoo.core.files import digest
from salzoo.core.table import Table
from salzoo.results.manifest import FORMAT, Manifest
from salzoo.results.published import published_scores
from salzoo.results.run_table import scores_table
from salzoo.results.scored_video import Ratio, Reader, ScoredVideo, read_video
from salzoo.results.store import HELD_POINTS, read_record
from salzoo.results.tables import plain
from salzoo.scoring.protocols import GOLD_METRICS, MAP_METRICS, METRICS
from salzoo.scoring.statistics import MIN_GROUPS, Score, jackknife

if TYPE_CHECKING:
    from pandas import DataFrame


def _with_gold_on_all_or_none(videos: Mapping[str, ScoredVideo]) -> Mapping[str, ScoredVideo]:
    """Nobody predicts a lone viewer, so with one the ceiling would sink towards the centre bias and inflate IGE."""
    if not any(video.one_viewer for video in videos.values()):
        return videos
    return {name: video.without_gold() for name, video in videos.items()}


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
    _as_stored: Mapping[str, ScoredVideo] = field(kw_only=True)
    """The videos with their gold standard, even where one with a lone viewer keeps that out of `videos`."""

    @classmethod
    def read(
        cls,
        manifest: Manifest,
        metrics: Iterable[str] = METRICS,
        outdated: str | None = None,
        read: Reader = read_record,
        is_stored: bool = True,
    ) -> "Result | None":
        """None unless every record is whole, so that a partial number is never shown.

        If the records are in the store, the points beyond the first `HELD_POINTS` are left there.
        """
        protocol, videos, n_points = manifest.protocol, {}, 0
        for entry in manifest.videos:
            video = read_video(entry, protocol, read)
            if video is None:
                return None
            n_points += video.n_points
            videos[entry.name] = video.left_in_store(protocol) if is_stored and n_points > HELD_POINTS else video
        shown = tuple(metric for metric in METRICS if metric in set(metrics))
        return cls(manifest, _with_gold_on_all_or_none(videos), shown, outdated, _as_stored=videos)

    @property
    def model(self) -> str:
        """The model's name."""
        return self.manifest.model.label

    @property
    def title(self) -> str:
        """The model's name, with how it was run if that tells it from its plain run."""
        static = " (static)" if self.manifest.options.static else ""
        calibrated = " (calibrated)" if self.manifest.calibration == "all" else ""
        return self.model + static + calibrated

    @property
    def n_frames(self) -> int:
        """Frames scored."""
        return sum(len(video.frames["frame"]) for video in self.videos.values())

    @property
    def n_gaze(self) -> int:
        """Gaze points scored."""
        return sum(video.n_points for video in self.videos.values())

    @property
    def groups(self) -> list[str]:
        """Each video's group of related footage, which is the unit of every interval."""
        return [video.entry.footage for video in self.videos.values()]

    @property
    def has_intervals(self) -> bool:
        """Whether it has enough unrelated videos for an interval."""
        return len(set(self.groups)) >= MIN_GROUPS

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Each metric with its interval."""
        return {name: self.pooled(name) for name in SCORES}

    @cached_property
    def is_centerbias(self) -> bool:
        """Whether the model predicts the centre bias itself, going by its LL at every point."""
        return all(video.is_centerbias for video in self.videos.values())

    @property
    def given_centerbias(self) -> bool:
        """Whether the model had the dataset's centre bias as an input, and is more than that centre bias."""
        has_one = self.manifest.baselines.sigma is not None
        return self.manifest.model.uses_centerbias and has_one and not self.is_centerbias

    def only(self, videos: Iterable[str]) -> "Result":
        """The scores on some of its videos, against the same baselines."""
        manifest = self.manifest.only(set(videos))
        kept = {entry.name: self._as_stored[entry.name] for entry in manifest.videos}
        return replace(self, manifest=manifest, videos=_with_gold_on_all_or_none(kept), _as_stored=kept)

    @cached_property
    def comparable(self) -> str:
        """Equal for results with the same protocol, baselines and points, which alone may be ranked together."""
        identity = self.manifest.identity
        points = [(name, video.file, video.frames, video.empirical_maps) for name, video in identity.videos.items()]
        data = identity.gaze, identity.groups, identity.empirical_sigma
        return digest(self.manifest.protocol.name, identity.protocol_version, data, points, identity.gold_model)

    @property
    def null_reasons(self) -> dict[str, str]:
        """Why each score that is None could not be computed."""
        return {name: self._why_null(name) for name, score in self.scores.items() if score.value is None}

    @property
    def why_no_gold(self) -> str | None:
        """Why these videos have no gold standard; None if they have one."""
        if self.manifest.baselines.gold is None:
            return "a gold standard needs to know who looked where, and two or more viewers"
        if lone := [name for name, video in self.videos.items() if video.one_viewer]:
            return f"a gold standard needs two or more viewers on each video; use --videos to leave out {some(lone)}"
        return None

    def ratios(self, name: str) -> list[Ratio]:
        """Each video's share of a score; or of `centerbias`, `gold`, `frame_gold`, `gold_ig` or `centerbias_METRIC`."""
        return [video.ratios[name] for video in self.videos.values() if name in video.ratios]

    def pooled(self, name: str) -> Score:
        """The estimate and interval of anything that `ratios` knows."""
        ratios = self.ratios(name)
        if len(ratios) < len(self.videos):
            return Score()
        sums, counts = zip(*ratios, strict=True)
        return jackknife(sums, counts, self.groups)

    def to_dict(self) -> dict[str, Any]:
        """The record that `salzoo run --json` prints."""
        manifest = self.manifest
        model, dataset, options, identity = manifest.model, manifest.dataset, manifest.options, manifest.identity
        gold = manifest.baselines.gold_under(manifest.protocol)
        record = {
            "format": FORMAT,
            "model": model.label,
            "dataset": dataset.label,
            "split": options.split,
            "protocol": options.protocol,
            "protocol_version": identity.protocol_version,
            "every": options.every,
            "subset": options.subset,
            "n_frames": self.n_frames,
            "n_gaze": self.n_gaze,
            "n_groups": len(set(self.groups)),
            "scores": self.scores,
            "null_reasons": self.null_reasons,
            "centerbias": {
                "ll": self.pooled("centerbias").value,
                **{name: self.pooled(f"centerbias_{name}").value for name in MAP_METRICS},
                "sigma": manifest.baselines.sigma,
            },
            "gold": {
                "ll": self.pooled("gold").value,
                "frame_ll": self.pooled("frame_gold").value,
                "model": manifest.gold_model.label if manifest.gold_model else None,
                "components": len(gold.weights) if gold else None,
                "parameters": gold,
            },
            "synthetic": dataset.synthetic,
            "notes": dataset.notes,
            "published_weights": model.published_weights,
            "published_scores": published_scores(manifest),
            "random_weights": model.random_weights,
            "trained_on_scored": model.trained_on_scored,
            "future_frames": model.future,
            "given_centerbias": self.given_centerbias,
            "static": options.static,
            "calibration": manifest.calibration,
            "imported": manifest.imported,
            "command": manifest.exact_command,
            "options": manifest.exact_options,
            "model_options": model.options,
            "plugin": {"name": model.plugin, "version": model.plugin_version},
            "weights_sha256": identity.model.weights,
            "revision": dataset.revision,
            "empirical_sigma": identity.empirical_sigma,
            "precision": identity.precision,
            "device": identity.device,
            "versions": manifest.versions,
            "key": identity.key,
            "identity": identity,
            "videos": {name: _video_scores(video) for name, video in self.videos.items()},
        }
        return dict(plain(record))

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
        baselines, alone = self.manifest.baselines, "there is no unrelated video with gaze"
        if name in MAP_METRICS and name not in GOLD_METRICS and self.manifest.is_of_gold:
            return "it compares with all viewers' gaze at once, so none can be left out of the gold standard"
        if name in MAP_METRICS:
            asked = name in self.metrics and name in self.manifest.options.metrics
            return alone if asked and name == "sauc" else "it was not asked for"
        if baselines.sigma is None:
            return f"{alone} to fit a centre bias on"
        return self.why_no_gold or "the gold standard does no better than the centre bias"


def _video_scores(video: ScoredVideo) -> dict[str, Any]:
    counts = {"n_frames": len(video.frames["frame"]), "n_gaze": video.n_points}
    ratios = {name: video.ratios.get(name, (0, 0)) for name in SCORES}
    scores = {name: total / count if count > 0 else None for name, (total, count) in ratios.items()}
    return {**counts, **scores, "n_dropped": video.entry.dropped, "grid": video.grid}


def _data_frame(tables: Mapping[str, Mapping[str, Any]]) -> "DataFrame":
    import pandas as pd

    joined = pd.concat([pd.DataFrame({"video": name, **table}) for name, table in tables.items()], ignore_index=True)
    return joined.assign(ig=joined["ll"] - joined["centerbias"]) if "centerbias" in joined else joined


def difference(first: Result, second: Result, metric: str) -> Score:
    """First minus second, paired by video, with an interval over groups. The two must be comparable."""
    ours, theirs = (np.array(result.ratios(metric)) for result in (first, second))
    if not len(ours) == len(theirs) == len(first.videos):
        return Score()
    return jackknife(ours[:, 0] - theirs[:, 0], ours[:, 1], first.groups)
