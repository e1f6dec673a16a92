"""Chooses among the stored results of one or more datasets, and sets out their boards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from salzoo.core.arguments import checked, listed
from salzoo.core.errors import SalzooError, counted, require_known
from salzoo.core.table import Table
from salzoo.data.dataset import DatasetLike, dataset_name
from salzoo.models.resolve import meanings, means_gold
from salzoo.results.board import Board, make_board, metrics_at_hand
from salzoo.results.cohorts import Cohort, Selection, SetAside, find, gold_advice, not_stored, stored_cohorts
from salzoo.results.outdated import split_at_hand
from salzoo.results.result import SCORES
from salzoo.results.side_by_side import default_metrics, side_by_side
from salzoo.results.tables import Formatted, chosen_metrics
from salzoo.scoring.protocols import METRICS

_APART = "These boards differ in protocol, baselines, points or training, so their numbers are not comparable."
_NO_CATEGORY = "no category"


class Options(Selection, total=False):
    """The keyword arguments of `leaderboard`."""

    models: Sequence[str | Path] | Path | None
    metrics: Sequence[str] | None
    sort: str | None
    by: str | None
    intervals: bool


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Formatted):
    """One dataset's boards, the largest first; or, side by side, a board for each dataset or category."""

    dataset: str
    boards: tuple[Board, ...]
    set_aside: tuple[SetAside, ...]
    is_side_by_side: bool
    csv_metrics: tuple[str, ...]
    intervals: bool
    """Whether its tables show them."""
    hints: tuple[str, ...]
    """What else is stored, and was left out."""
    gold_advice: tuple[str, ...]
    """If `gold` was asked for, the runs that would fill its row, or why none can."""

    def tables(self) -> list[Table]:
        boards = [table for board in self.boards for table in board.tables()]
        *earlier, last = [side_by_side(self.boards)] if self.is_side_by_side else boards
        notes = [*last.notes, _APART] if earlier else last.notes
        tables = [*earlier, replace(last, notes=notes, hints=[*self.hints, *map(str, self.set_aside)])]
        return tables if self.intervals else [table.without_margins() for table in tables]

    def advice(self) -> list[str]:
        return [*self.gold_advice, *(old.advice for old in self.set_aside)]

    def to_dict(self) -> dict[str, Any]:
        boards = [board.to_dict() for board in self.boards]
        return {"dataset": self.dataset, "boards": boards, "set_aside": [vars(old) for old in self.set_aside]}

    def flat_rows(self) -> list[dict[str, object]]:
        numbered = enumerate(self.boards, 1)
        return [{"board": number, **row} for number, board in numbered for row in board.flat_rows(self.csv_metrics)]


@checked
def leaderboard(dataset: DatasetLike | Sequence[DatasetLike], **options: Unpack[Options]) -> Leaderboard:
    """Rank the stored results of a dataset. Results on different points or protocols get separate boards.

    Args:
        dataset: A name or a folder. Of several, the largest board of each is shown, side by side.
        models: Only these: models as `evaluate` takes them, or names on the leaderboard.
        metrics: Only these, in this order.
        sort: The metric to rank by. By default IG if it is shown, or else the first.
        by: `category` also scores each category of videos by itself.
        intervals: False leaves the intervals out of the tables.
        split: Only results on this split.
        protocol: Only results under this protocol.
        every: Only results of runs with this `every`.
        outdated: Also rank results whose model, videos or gaze have changed since.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    names = listed(dataset)
    if not names or len(set(map(dataset_name, names))) < len(names):
        raise SalzooError("Name one or more datasets, each once.")
    metrics = chosen_metrics(given["metrics"]) if "metrics" in given else None
    (sort,) = chosen_metrics(given["sort"]) if "sort" in given else (None,)
    require_known("value of --by", [given.get("by", "category")], ["category"])
    stored = [stored_cohorts(name, options) for name in names]
    if "models" in given:
        stored = _only(listed(given["models"]), stored)
    by_dataset = [_untrained_apart(cohorts) for cohorts, _ in stored]
    asks_gold = any(map(means_gold, listed(given.get("models", ()))))
    is_side_by_side = len(names) > 1 or "by" in given
    if is_side_by_side:
        boards, hints = _boards_side_by_side(by_dataset, metrics, sort, "by" in given)
    else:
        boards, hints = [make_board(cohort, metrics, sort) for cohort in by_dataset[0]], []
    results = [row.result for board in boards for row in board.rows]
    if sort and sort not in metrics_at_hand(results):
        raise SalzooError(f"Cannot sort by {METRICS[sort]}: {results[0].null_reasons[sort]}.")
    if metrics and not set(metrics) & set(metrics_at_hand(results)):
        raise SalzooError(f"No result has {METRICS[metrics[0]]}: {results[0].null_reasons[metrics[0]]}.")
    return Leaderboard(
        dataset=", ".join(cohorts[0].first.manifest.dataset.label for cohorts in by_dataset),
        boards=tuple(boards),
        set_aside=tuple(old for _, aside in stored for old in aside),
        is_side_by_side=is_side_by_side,
        csv_metrics=metrics or SCORES,
        intervals=given.get("intervals", True),
        hints=tuple(hints),
        gold_advice=tuple(gold_advice(first.first) for first, *_ in by_dataset if asks_gold and not first.gold),
    )


_Stored = tuple[list[Cohort], list[SetAside]]


def _only(models: Sequence[str | Path], stored: Sequence[_Stored]) -> list[_Stored]:
    """Each dataset's cohorts with only those models. Each model must be on some dataset, and each dataset have some."""
    wanted = [model for model in models if not means_gold(model)]
    if not wanted:
        raise SalzooError("Name at least one model.")
    everywhere = [cohort for cohorts, _ in stored for cohort in cohorts]
    found = [find(model, everywhere) for model in wanted]
    for model, own in zip(wanted, found, strict=True):
        if not own:
            raise not_stored(model, *stored[0])
    titles = {title for model in wanted for title in meanings(model)[0]}
    narrowed = []
    for cohorts, aside in stored:
        kept = [cohort.only({own[cohort] for own in found if cohort in own}) for cohort in cohorts]
        kept = sorted((cohort for cohort in kept if cohort.results), key=lambda cohort: -len(cohort.results))
        if not kept:
            raise not_stored(wanted[0], cohorts, aside)
        narrowed.append((kept, [old for old in aside if old.name in titles]))
    return narrowed


def _untrained_apart(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """The cohorts, followed by one for each cohort's models whose weights are still random."""
    trained, untrained = [], []
    for cohort in cohorts:
        random = {name for name, result in cohort.results.items() if result.manifest.model.random_weights}
        trained.append(cohort.only(cohort.results.keys() - random))
        untrained.append(replace(cohort.only(random), title=f"Untrained, with random weights · {cohort.title}"))
    return [cohort for cohort in trained + untrained if cohort.results]


def _boards_side_by_side(
    by_dataset: Sequence[Sequence[Cohort]], metrics: Sequence[str] | None, sort: str | None, by_category: bool
) -> tuple[list[Board], list[str]]:
    """The board of each dataset's first cohort, then of each of its categories; and hints at what they leave out."""
    parts: list[tuple[str | None, Cohort]] = []
    hints = []
    for first, *others in by_dataset:
        parts += [(None, first), *(_categories(first).items() if by_category else ())]
        if others:
            label, rest = first.first.manifest.dataset.label, counted(len(others), "other board")
            hints.append(f"{label} has {rest}, which its own leaderboard shows.")
    if metrics is None:
        at_hand = metrics_at_hand([result for _, cohort in parts for result in cohort.results.values()])
        metrics = default_metrics(at_hand, len(parts))
        metrics += [sort] if sort and sort not in metrics else []
        hints.append("--metrics chooses other columns.")
    return [make_board(cohort, metrics, sort, category) for category, cohort in parts], hints


def _categories(cohort: Cohort) -> dict[str, Cohort]:
    """The cohort on each category of its videos. Categories change no score, so they are read as they are today."""
    manifest, split = cohort.first.manifest, split_at_hand(cohort.first.manifest)
    if split is None:
        raise SalzooError(f"--by category reads the categories from {manifest.dataset.label}, which is not here.")
    categories, videos = {clip.name: clip.category for clip in split.dataset}, defaultdict(list)
    for name in cohort.first.videos:
        videos[categories.get(name)].append(name)
    if not any(videos):
        line = "categories: {sport: [NAME, NAME], news: [NAME]}  # * in a name matches anything"
        advice = f" Name them in its dataset.yaml:\n\n    {line}" if manifest.dataset.folder else ""
        raise SalzooError(f"The videos scored of {manifest.dataset.label} have no categories.{advice}")
    ordered = sorted(videos, key=lambda category: (category is None, category))
    return {own or _NO_CATEGORY: cohort.on_videos(videos[own], own or _NO_CATEGORY) for own in ordered}
