"""One cohort's ranking, with its baselines, as a table and as the lines of a CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from salzoo.core.table import Table
from salzoo.results.cohorts import Cohort, outdated_notes
from salzoo.results.notes import marks, notes
from salzoo.results.result import Result, difference
from salzoo.results.run_table import BaselineScores, baseline_scores, cells, shown
from salzoo.results.tables import Tabular, arrow, column, flat, plain
from salzoo.scoring.protocols import MAP_METRICS, METRICS, direction
from salzoo.scoring.statistics import Score, differs

_TIED = "≈"
_FLAGS = (
    "trained_on_scored",
    "future_frames",
    "static",
    "calibration",
    "published_weights",
    "random_weights",
    "given_centerbias",
)
_COVERAGE = ("dataset", "split", "protocol", "every", "n_frames", "n_gaze")


@dataclass(frozen=True, eq=False)
class Row:
    """One model's place."""

    rank: int
    name: str
    """No other row of its board has it."""
    marks: str
    lead: Score
    """How far it is ahead of the next row in the metric of the ranking, paired by video. For IGE it is in bits."""
    tied_with_next: bool | None
    """Whether the interval of `lead` holds zero. None for the last row, and without an interval."""
    result: Result

    def to_dict(self) -> dict[str, Any]:
        """The result's own record, after the row's fields."""
        own = {"rank": self.rank, "name": self.name, "marks": self.marks, "outdated": self.result.outdated}
        lead = plain(self.lead)
        return {**own, "lead": lead, "tied_with_next": self.tied_with_next, **self.result.to_dict()}


@dataclass(frozen=True, eq=False, repr=False)
class Board(Tabular):
    """The ranking of results that share their protocol, baselines and points."""

    title: str
    ranked_by: str
    """By default `ig`, or `ll` where there is no centre bias."""
    metrics: tuple[str, ...]
    """Those asked for, or else those that any row has."""
    rows: tuple[Row, ...]
    baselines: BaselineScores
    """Those that have any of the metrics, and that no row stands for."""
    notes: tuple[str, ...]
    category: str | None = None
    """The category of videos that it is limited to."""

    @property
    def metric_names(self) -> dict[str, str]:
        """What the board's protocol calls each metric."""
        return self.rows[0].result.manifest.protocol.metric_names

    def baseline_rows(self) -> list[list[str]]:
        """The name and the cells of each baseline."""
        return [[name, *cells(scores, self.metrics)] for name, scores in self.baselines.items()]

    def model_cells(self) -> list[list[str]]:
        """Each row's cells, with the best of each column marked."""
        columns = (column([row.result.scores[metric] for row in self.rows], metric) for metric in self.metrics)
        return [list(own) for own in zip(*columns, strict=True)]

    def tables(self) -> list[Table]:
        rows = [
            [f"{row.rank} {_TIED}" if row.tied_with_next else str(row.rank), f"{row.name} {row.marks}".rstrip(), *own]
            for row, own in zip(self.rows, self.model_cells(), strict=True)
        ]
        header = ["Rank", "Model", *(self.metric_names[metric] for metric in self.metrics)]
        footer, arrows = [["", *row] for row in self.baseline_rows()], ["", "", *map(arrow, self.metrics)]
        return [Table(self.title, header, rows, self.notes, labels=2, footer=footer, arrows=arrows)]

    def to_dict(self) -> dict[str, Any]:
        own = {"title": self.title, "category": self.category, "ranked_by": self.ranked_by}
        rows = [row.to_dict() for row in self.rows]
        return {**own, "rows": rows, "baselines": plain(self.baselines), "notes": list(self.notes)}

    def flat_rows(self, metrics: Sequence[str]) -> list[dict[str, object]]:
        """A line of CSV for each model and each baseline, with those metrics."""

        def numbers(scores: dict[str, Score]) -> dict[str, object]:
            return {key: value for name in metrics for key, value in flat(name, scores.get(name, Score())).items()}

        records = [row.to_dict() for row in self.rows]
        covers = {name: records[0][name] for name in _COVERAGE} | {"covers": self.title, "category": self.category}
        models = [
            {"rank": row.rank, "model": row.name, "tied_with_next": row.tied_with_next}
            | numbers(row.result.scores)
            | flat("lead", row.lead)
            | {name: record[name] for name in (*_FLAGS, "outdated")}
            | covers
            for row, record in zip(self.rows, records, strict=True)
        ]
        return models + [{"model": name, **numbers(scores), **covers} for name, scores in self.baselines.items()]


def make_board(cohort: Cohort, metrics: Sequence[str] | None, sort: str | None, category: str | None = None) -> Board:
    """Rank by `sort`; by default by IG if it is shown, or else by the first metric. Results that lack it come last."""
    results = list(cohort.results.values())
    at_hand = metrics_at_hand(results)
    metrics = tuple(metrics or at_hand)
    sort = sort or next(
        (metric for metric in (cohort.measure, *metrics) if metric in metrics and metric in at_hand), cohort.measure
    )
    paired = sort if sort in MAP_METRICS else "ll"  # among comparable results, LL, IG and IGE give one order

    def behind(name: str) -> float:
        value = cohort.results[name].scores[paired].value
        return float("inf") if value is None else -direction(sort) * value

    names = sorted(cohort.results, key=behind)
    ranked = [cohort.results[name] for name in names]
    pairs = (pair if direction(sort) > 0 else (pair[1], pair[0]) for pair in pairwise(ranked))
    leads = [*(difference(*pair, paired) for pair in pairs), Score()]
    rows = tuple(
        Row(rank, name, marks(result), lead, None if lead.ci is None else not differs(lead), result)
        for rank, (name, result, lead) in enumerate(zip(names, ranked, leads, strict=True), 1)
    )
    ranking = f"Ranked by {ranked[0].manifest.protocol.metric_names[sort]}.{_ties(rows)}"
    lines = ranking, *notes(ranked, metrics), *outdated_notes(cohort), *gap_notes(ranked, metrics)
    baselines = baseline_scores([*ranked, *cohort.others])
    return Board(cohort.title, sort, metrics, rows, shown(baselines, ranked, metrics), lines, category)


def metrics_at_hand(results: Sequence[Result]) -> list[str]:
    """The metrics that any of the results has."""
    return [metric for metric in METRICS if any(result.scores[metric].value is not None for result in results)]


def gap_notes(results: Sequence[Result], metrics: Sequence[str]) -> list[str]:
    """The note for a table in which some run left out a metric."""
    has_gap = any(result.scores[m].value is None for result in results for m in metrics if m in MAP_METRICS)
    return ["– was not scored in that run."] if has_gap else []


def _ties(rows: tuple[Row, ...]) -> str:
    if len(rows) == 1:
        return ""
    if not rows[0].result.has_intervals:
        return " There are too few videos to test whether neighbours differ."
    if any(row.tied_with_next for row in rows):
        return f" {_TIED} marks a model that a paired test at 95% cannot tell from the next."
    return " A paired test at 95% tells each model from the next." if rows[-2].lead.ci else ""
