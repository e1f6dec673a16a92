"""Sorts a dataset's stored results into cohorts of comparable ones, and names each result within its cohort."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import msgspec

from salzoo.core.errors import SalzooError, some
from salzoo.data.dataset import DatasetLike
from salzoo.models.resolve import meanings, means_gold
from salzoo.results.manifest import RunOptions
from salzoo.results.notes import title
from salzoo.results.outdated import stored_results
from salzoo.results.result import Result
from salzoo.results.run_table import GOLD
from salzoo.scoring.protocols import MAP_METRICS, METRICS, find_protocol

Detail = Callable[[Result], str]


class Selection(TypedDict, total=False):
    """Which stored results to read. By default all that are not outdated."""

    split: str | None
    protocol: str | None
    every: int | None
    outdated: bool


@dataclass(frozen=True, eq=False)
class Cohort:
    """Results with the same protocol, baselines and points."""

    title: str
    results: dict[str, Result]
    """The models' results, by a name that no other has, best first."""
    others: tuple[Result, ...] = ()
    """Results on the same points that are not ranked here, but may hold scores of the baselines."""

    @property
    def gold(self) -> Result | None:
        """The gold standard's own result, if `gold` was run."""
        return next((result for result in self.others if result.manifest.is_of_gold), None)

    @property
    def named(self) -> dict[str, Result]:
        """The models' results, and then the gold standard's."""
        return {**self.results, GOLD: self.gold} if self.gold else self.results

    @property
    def first(self) -> Result:
        """The best result, which also stands for what all have in common."""
        return next(iter(self.results.values()))

    @property
    def measure(self) -> str:
        """`ig`, or `ll` where there is no centre bias."""
        return "ll" if self.first.scores["ig"].value is None else "ig"

    def only(self, names: Collection[str]) -> "Cohort":
        """With only those results to be ranked."""
        rest = (result for name, result in self.results.items() if name not in names)
        return Cohort(self.title, {n: r for n, r in self.results.items() if n in names}, (*self.others, *rest))

    def on_videos(self, videos: Sequence[str], category: str) -> "Cohort":
        """With the scores on one category's videos."""
        results = {name: result.only(videos) for name, result in self.results.items()}
        text = f"{title(self.first.only(videos))} · category {category}"
        return Cohort(text, results, tuple(result.only(videos) for result in self.others))


@dataclass(frozen=True)
class SetAside:
    """An outdated result, without its numbers."""

    name: str
    covers: str
    reason: str
    command: str | None
    """What computes it again; None if it was imported, or is of a model in memory."""

    def __str__(self) -> str:
        return f"Set aside as outdated, since {self.reason}: {self.name} ({self.covers})."

    @property
    def advice(self) -> str:
        """How to renew it."""
        return f"To renew {self.name}: {self.command or 'have it scored again where it came from'}"


def stored_cohorts(dataset: DatasetLike, selection: Selection) -> tuple[list[Cohort], list[SetAside]]:
    """At least one cohort, those with most trained models and then most gaze first; and what is outdated."""
    results = _selected(dataset, selection)
    stale = [] if selection.get("outdated") else [result for result in results if result.outdated]
    aside = [_set_aside(old) for old in stale]
    if len(stale) == len(results):
        lines = "".join(f"\n{old}\n{old.advice}" for old in aside)
        raise SalzooError(f"Every stored result for {dataset} is outdated. --outdated shows them all the same.{lines}")
    alike, golds = defaultdict(list), {}
    for result in results:
        if result not in stale and result.manifest.is_of_gold:
            golds[result.comparable] = result
        elif result not in stale:
            alike[result.comparable].append(result)
    if not alike:
        lines = "".join(f"\n{old}\n{old.advice}" for old in aside) or f" Run: {run_command('MODEL', results[-1])}"
        raise SalzooError(f"Only the gold standard has a current result for {dataset}.{lines}")
    latest_first = sorted(alike.values(), key=lambda cohort: -results.index(cohort[-1]))
    ordered = sorted(latest_first, key=lambda cohort: (-_n_trained(cohort), -len(cohort), -cohort[0].n_gaze))
    latest = [cohort[-1] for cohort in ordered]
    titles = told_apart(latest, [coverage(result) for result in latest], _COHORT_DETAILS)
    return [_cohort(text, own, golds.get(own[0].comparable)) for text, own in zip(titles, ordered, strict=True)], aside


def find(model: str | Path, cohorts: Sequence[Cohort]) -> dict[Cohort, str]:
    """The model's name in each cohort that holds it. A name may be shortened with `…`, as tables print it."""
    if means_gold(model):
        return {cohort: GOLD for cohort in cohorts if cohort.gold}
    (titles, location), found = meanings(model), {}
    shortened = re.compile(".*".join(map(re.escape, str(model).split("…"))))
    for cohort in cohorts:
        names = [name for name in cohort.named if shortened.fullmatch(name)] or [
            name
            for name, result in cohort.results.items()
            if result.title in titles and location in (None, result.manifest.model.location)
        ]
        if len(names) > 1:
            raise SalzooError(f"{model} could mean several results. Write one of: {', '.join(map(repr, names))}")
        if names:
            found[cohort] = names[0]
    return found


def not_stored(model: str | Path, cohorts: Sequence[Cohort], aside: Sequence[SetAside]) -> SalzooError:
    """The error for a model that is in none of a dataset's cohorts, with the command that would store it."""
    stored = ", ".join(map(repr, dict.fromkeys(name for cohort in cohorts for name in cohort.results)))
    like, plain = cohorts[0].first, str(model).removesuffix(" (static)")
    advice = [f"{old}\n{old.advice}" for old in aside if old.name in meanings(model)[0]]
    if means_gold(model) and not advice:
        advice = [gold_advice(like)]
    advice = advice or [f"Run: {run_command(plain, like, static=plain != str(model))}"]
    problem = f"No result of {model} is stored for {like.manifest.dataset.label}. There are: {stored}."
    return SalzooError("\n".join([problem, *advice]))


def gold_advice(like: Result) -> str:
    """The command that scores the gold standard on the points of `like`, or why there is none."""
    if why := like.manifest.options.why_gold_is_refused or like.why_no_gold:
        return f"The gold standard has no AUC, sAUC or NSS here: {why}."
    return f"For the gold standard's AUC, sAUC and NSS: {run_command('gold', like)}"


def run_command(model: Result | str, like: Result, static: bool | None = None) -> str:
    """The command that scores a model, or a stored result's model, on exactly the points of `like`."""
    points, gold = like.manifest.options, like.manifest.gold_model
    own = model.manifest.options if isinstance(model, Result) else RunOptions()
    weights = model.manifest.model.weights if isinstance(model, Result) else {}
    options = msgspec.structs.replace(
        points,
        weights=weights | (gold.weights if gold else {}),
        option=own.option,
        metrics=own.metrics,
        calibrate=own.calibrate,
        static=own.static if static is None else static,
        device=own.device,
        precision=own.precision,
    )
    return like.manifest.command(options, model.manifest.model.location if isinstance(model, Result) else model)


def outdated_notes(cohort: Cohort) -> list[str]:
    """Why each of the outdated results that were asked for is so."""
    return [f"{name}: {result.outdated}." for name, result in cohort.results.items() if result.outdated]


def _n_trained(results: Sequence[Result]) -> int:
    return sum(not result.manifest.model.random_weights for result in results)


def _set_aside(result: Result) -> SetAside:
    command = result.manifest.command() if result.manifest.is_repeatable else None
    return SetAside(result.title, coverage(result), str(result.outdated), command)


def _selected(dataset: DatasetLike, selection: Selection) -> list[Result]:
    if protocol := selection.get("protocol"):
        find_protocol(protocol)
    stored = stored_results(dataset)
    if not stored:
        command = f"salzoo run MODEL {shlex.quote(str(dataset))}"
        raise SalzooError(f"No results are stored for {dataset}. Score a model first: {command}")

    def matches(result: Result) -> bool:
        options = result.manifest.options
        return all(selection.get(name) in (None, getattr(options, name)) for name in ("split", "protocol", "every"))

    if not any(map(matches, stored)):
        covered = "".join(f"\n    {text}" for text in dict.fromkeys(map(coverage, stored)))
        raise SalzooError(f"No stored result for {dataset} fits those options. The stored ones cover:{covered}")
    return list(filter(matches, stored))


def _metrics(result: Result) -> tuple[str, ...]:
    return tuple(name for name in METRICS if name not in MAP_METRICS or result.scores[name].value is not None)


def coverage(result: Result) -> str:
    """What a result was scored on, in one line."""
    gold_model, videos = result.manifest.gold_model, result.manifest.options.videos
    parts = [
        title(result),
        videos and f"only {some(result.videos, 3)}",
        gold_model and f"gold model {gold_model.label}",
    ]
    return " · ".join(part for part in parts if part)


def _cohort(text: str, results: Sequence[Result], gold: Result | None) -> Cohort:
    ranked = [replace(r, metrics=_metrics(r)) for r in sorted(results, key=lambda r: -(r.scores["ll"].value or 0))]
    return Cohort(text, dict(zip(model_names(ranked), ranked, strict=True)), (gold,) if gold else ())


def model_names(results: Sequence[Result]) -> list[str]:
    """A name for each result that no other has."""
    titles = [f"{result.title} (outdated)" if result.outdated else result.title for result in results]
    return told_apart(results, titles, _MODEL_DETAILS)


def told_apart(results: Sequence[Result], names: Sequence[str], details: Sequence[Detail]) -> list[str]:
    """Equal names gain each detail in turn in which their results differ."""
    for detail in details:
        values = [detail(result) for result in results]
        variants = defaultdict(set)
        for name, value in zip(names, values, strict=True):
            variants[name].add(value)
        names = [f"{n} [{v}]" if v and len(variants[n]) > 1 else n for n, v in zip(names, values, strict=True)]
    return list(names)


def _created(result: Result) -> str:
    return f"run {result.manifest.created}"


_COHORT_DETAILS: tuple[Detail, ...] = (
    lambda result: result.manifest.options.data or "",
    lambda result: ", ".join(result.videos),
    _created,
)
_MODEL_DETAILS: tuple[Detail, ...] = (
    lambda result: "imported" if result.manifest.imported else "",
    lambda result: ", ".join(Path(path).name for path in result.manifest.model.weights.values()),
    lambda result: ", ".join(checksum[:8] for checksum in result.manifest.identity.model.weights.values()),
    lambda result: Path(result.manifest.model.location).parent.name,
    lambda result: result.manifest.model.location,
    lambda result: "LL calibrated" if result.manifest.calibration == "likelihood" else "",
    lambda result: result.manifest.identity.precision,
    lambda result: result.manifest.identity.device,
    _created,
)
