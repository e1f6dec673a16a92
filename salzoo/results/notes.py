"""The words that go with a table of scores: its title, the marks beside a model's name, and the notes under it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from salzoo.core.errors import counted
from salzoo.results.tables import number
from salzoo.scoring.protocols import MAP_METRICS, METRICS
from salzoo.scoring.statistics import MIN_GROUPS, differs

if TYPE_CHECKING:
    from salzoo.results.result import Result

MARKS = {
    "†": "was trained on videos that it is scored on",
    "‡": "sees future frames",
    "¶": "is given the dataset's centre bias, which it lacks on a video by itself",
    "§": "is calibrated on other videos",
    "*": "weights given by hand, not known to be the published ones",
    "?": "is untrained: its weights are still random",
}

_LEAST_HEADROOM = 0.1
"""Bits of the gold standard's IG below which a share of it means nothing."""


def marks(result: "Result") -> str:
    """The symbols of `MARKS` that apply."""
    manifest, model = result.manifest, result.manifest.model
    sees_future = model.future and not manifest.options.static
    helped = model.trained_on_scored, sees_future, result.given_centerbias, manifest.calibration
    applies = *helped, model.unverified_files, model.random_weights
    return "".join(mark for mark, flag in zip(MARKS, applies, strict=True) if flag)


def marked_title(result: "Result") -> str:
    """The model's name in a table."""
    return f"{result.title} {marks(result)}".rstrip()


def title(result: "Result") -> str:
    """What was scored."""
    options, dataset = result.manifest.options, result.manifest.dataset
    n = len(result.videos)
    parts = [
        dataset.label + (" (synthetic)" if dataset.synthetic else ""),
        f"split {options.split}" + (f", subset {options.subset}" if options.subset else ""),
        f"protocol {options.protocol}",
        f"{counted(n, 'video')}, {result.n_frames:,} frames"
        + (f" (one in {options.every})" if options.every > 1 else "")
        + f", {result.n_gaze:,} gaze points",
    ]
    return " · ".join(parts)


def notes(results: Sequence["Result"], metrics: Sequence[str]) -> list[str]:
    """What stands under a table of comparable results in those metrics."""
    first, in_bits = results[0], {"ll", "ig"}.intersection(metrics)
    return [
        *filter(None, [units_note(metrics), interval_note(first)]),
        *(_gold_note(first) if in_bits or "ige" in metrics else ()),
        *mark_notes(results, metrics),
        *warnings(results, metrics),
        *dataset_notes(first),
    ]


def units_note(metrics: Sequence[str]) -> str:
    """The unit of those metrics that have one; empty if none has."""
    names = [METRICS[metric] for metric in ("ll", "ig") if metric in metrics]
    return f"{_in_words(names)} {'are' if len(names) > 1 else 'is'} in bits per gaze point." if names else ""


def interval_note(result: "Result") -> str:
    """What the ± in a table means, or why there is none."""
    n_groups = len(set(result.groups))
    related = n_groups < len(result.videos)
    if not result.has_intervals:
        return f"Intervals need {MIN_GROUPS} unrelated videos." if related else f"Intervals need {MIN_GROUPS} videos."
    return f"± is the 95% jackknife interval over {f'{n_groups} groups of related videos' if related else 'videos'}."


def mark_notes(results: Sequence["Result"], metrics: Sequence[str]) -> list[str]:
    """The meaning of each mark that any of the results has. Calibration's names those metrics that it changed."""
    used = "".join(map(marks, results))
    meanings = MARKS | {"§": MARKS["§"] + _calibrated(results, metrics)}
    return [f"{mark} {meaning}." for mark, meaning in meanings.items() if mark in used]


def warnings(results: Sequence["Result"], metrics: Sequence[str]) -> Iterator[str]:
    """What a reader of comparable results must know so as not to misread those metrics, or wonder at a gap."""
    models = [result for result in results if not result.manifest.is_of_gold and not result.is_centerbias]
    gains = [gain for result in models if (gain := result.scores["ig"]).value is not None]
    if gains and not any((gain.value or 0) > 0 and differs(gain) is not False for gain in gains):
        surely = any((gain.value or 0) > 0 for gain in gains)
        yield f"No model beats the centre bias in IG{' by more than its interval' if surely else ''}."
    if "ige" in metrics and models and (why := _why_ige_misleads(models)):
        yield f"IGE means nothing here: {why}. Go by IG."
    names = results[0].manifest.protocol.metric_names
    nulls = [(m, why) for r in results for m, why in r.null_reasons.items() if m in metrics and m in r.metrics]
    for reason in dict.fromkeys(why for _, why in nulls):
        yield f"No {', '.join(dict.fromkeys(names[m] for m, why in nulls if why == reason))}: {reason}."


def dataset_notes(result: "Result") -> list[str]:
    """What must be said with every score on a dataset."""
    dataset, synthetic = (
        result.manifest.dataset,
        "Videos and viewers are synthetic: these scores say nothing about real gaze.",
    )
    return [synthetic, *dataset.notes] if dataset.synthetic else list(dataset.notes)


def _why_ige_misleads(results: Sequence["Result"]) -> str | None:
    """IGE is a share of the gold standard's IG, which must therefore be a ceiling, and clearly above zero."""
    headroom = results[0].pooled("gold_ig")
    shares = [share for result in results if (share := result.scores["ige"]).value is not None]
    if headroom.value is None or not shares:
        return None
    is_wide = any(share.ci is None or share.ci[1] - share.ci[0] > 2 for share in shares)
    if headroom.value < _LEAST_HEADROOM or (differs(headroom) is False and is_wide):
        return f"it divides by the gold standard's IG, which at {number(headroom)} is too close to zero"
    if any((share.ci[0] if share.ci else share.value or 0) > 1 for share in shares):
        return "a model beats the gold standard, which is therefore no ceiling"
    return None


def _calibrated(results: Sequence["Result"], metrics: Sequence[str]) -> str:
    """A clause that names the metrics which calibration changed."""
    scopes, names = {result.manifest.calibration for result in results}, results[0].manifest.protocol.metric_names
    everything = [names[metric] for metric in metrics]
    likelihood = [names[metric] for metric in metrics if metric not in MAP_METRICS]
    if "likelihood" not in scopes or likelihood == everything:
        return f", which changes its {_in_words(everything)}"
    clause = (
        f", which changes its {_in_words(likelihood)} only" if likelihood else ", which changes none of these scores"
    )
    rest = _in_words(name for name in everything if name not in likelihood)
    return f"{clause}; if it is named (calibrated), its {rest} too" if "all" in scopes else clause


def _in_words(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _gold_note(result: "Result") -> list[str]:
    manifest, frame_ll = result.manifest, result.pooled("frame_gold").value
    if frame_ll is None:
        return []
    if not manifest.protocol.per_frame_gold:
        return [f"From each frame's own gaze alone, the gold standard's LL is {frame_ll:.3f}."]
    if manifest.gold_model:
        return [f"The gold standard is per frame, with {manifest.gold_model.label} as its fourth component."]
    return ["The gold standard is per frame, with three components and no gold model."]
