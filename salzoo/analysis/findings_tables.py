"""Lays the findings of `analyze` out as tables. The curves themselves are in the records."""

from collections.abc import Sequence
from dataclasses import replace

from salzoo.analysis.controls import MIN_SHARED_MODELS
from salzoo.analysis.display import number
from salzoo.analysis.findings import Agreement, DatasetFindings, Response
from salzoo.analysis.responses import EARLY_SECONDS
from salzoo.core.table import Table
from salzoo.scoring.protocols import METRICS

_GOLD_COLUMNS = 4


def dataset_tables(found: DatasetFindings) -> list[Table]:
    """Those that have a row."""
    makers = _residuals, _time_dependence, _gold_swaps, _behaviour, _dynamism, _footage
    tables = [table for table in (make(found) for make in makers) if table.rows]
    tables = [replace(table, title=f"{found.dataset}: {table.title}") for table in tables]
    return [*tables[:-1], replace(tables[-1], notes=[*tables[-1].notes, f"Analysed: {found.title}", *found.notes])]


def agreement_table(agreements: Sequence[Agreement]) -> Table:
    """A row for each pair of datasets."""
    rows = [
        [
            pair.first,
            pair.second,
            str(len(pair.models)),
            "–" if pair.spearman.value is None else f"{pair.spearman.value:z.2f}",
            "{:z.2f} to {:z.2f}".format(*pair.spearman.ci) if pair.spearman.ci else "–",
        ]
        for pair in agreements
    ]
    note = (
        f"It needs {MIN_SHARED_MODELS} models with the same weights on both. The interval allows for the choice of"
        " videos, not of models."
    )
    return Table("Agreement of the rankings", ["Dataset", "Dataset", "Models", "Spearman", "95%"], rows, [note], 2)


def _residuals(found: DatasetFindings) -> Table:
    rows = [
        [model.name, number(own.mean), number(own.p95), number(own.skewness, "z.2f")]
        for model in found.models
        if (own := model.residual)
    ]
    return Table("bits below the gold standard, by frame", ["", "Mean", "95th percentile", "Skewness"], rows)


def _time_dependence(found: DatasetFindings) -> Table:
    rows = [[row.name, number(row.bits), number(row.share, "z.1%")] for row in found.time_dependence]
    elsewhere = [f"{row.name} is from {row.covers}." for row in found.time_dependence if row.covers != found.title]
    return Table("what depends on time (plain minus --static)", ["", "Bits", "Share of IG"], rows, elsewhere)


def _gold_swaps(found: DatasetFindings) -> Table:
    names = list(found.gold_swaps[0].ige)[:_GOLD_COLUMNS] if found.gold_swaps else []
    rows = [
        [
            swap.gold_model or "none",
            number(swap.ceiling),
            number(swap.shift) if swap.gold_model else "",
            *(number(swap.ige[name], "z.1%") for name in names),
        ]
        for swap in found.gold_swaps
    ]
    header = ["Gold model", "Ceiling LL", "Shift", *(f"IGE of {name}" for name in names)]
    more = ["--json has every model's IGE."] * (len(found.models) > len(names) > 0)
    return Table("the per-frame gold standard as its fourth component is swapped", header, rows, more)


def _behaviour(found: DatasetFindings) -> Table:
    def early(response: Response | None) -> str:
        return number(response.early if response else None)

    rows = [
        [
            model.name,
            early(model.onset),
            early(model.after_cut),
            number(model.lag.peak if model.lag else None, "z.2f"),
            number(model.lag.asymmetry if model.lag else None),
        ]
        for model in (*found.models, *filter(None, [found.gold]))
    ]
    measure = METRICS[found.measure]
    notes = [
        f"Onset and Cut: {measure} in the first {EARLY_SECONDS} s of a clip or shot, minus {measure} later in it.",
        "Best shift: the seconds d at which frame t's prediction best fits the gaze at t + d, if there is a clear"
        " peak. Below zero, the model trails the viewers.",
        f"Later − earlier: mean {measure} for d above zero, minus that for d below.",
    ]
    return Table("onset, cuts and lag", ["", "Onset", "Cut", "Best shift", "Later − earlier"], rows, notes)


def _dynamism(found: DatasetFindings) -> Table:
    rows = []
    if own := found.dynamism:
        rows = [
            [f"{seconds:g} s", number(own.persistence.score(index)), number(own.divergence.score(index))]
            for index, seconds in enumerate(own.persistence.x)
        ]
        rows.append(["any", number(own.any_persistence), number(own.any_divergence)])
    header = ["Time between", f"{METRICS[found.measure]} on the other's gaze", "Symmetrised KL"]
    return Table("dynamism, from the gold densities of two frames (bits)", header, rows)


def _footage(found: DatasetFindings) -> Table:
    rows = [["Optical flow (longer sides per second)", number(found.flow, ".4f")]] * bool(found.cuts)
    if own := found.inertia:
        lasting = own.half_life.value is None and own.curve.value[0] > 0
        half_life = f"over {own.curve.x[-1]:.2f}" if lasting else number(own.half_life, "z.2f")
        rows.append(["Half-life of the previous shot's gaze (s)", half_life])
    return Table("motion and scene inertia", ["", "Value"], rows)
