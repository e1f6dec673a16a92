"""The sanity check of a dataset: its counts, its baselines, and what looks misread."""

from pathlib import Path

import msgspec
import numpy as np

from salzoo.analysis.sanity import Inspection, inspect_dataset, write_contact_sheet
from salzoo.core.errors import SalzooError
from salzoo.core.files import digest
from salzoo.core.home import home
from salzoo.core.table import Table
from salzoo.data.opening import dataset_name, load_dataset
from salzoo.evaluation.fitted import require_expected, split_baselines, video_baselines
from salzoo.evaluation.records import read_record
from salzoo.evaluation.study import Study
from salzoo.scoring.protocols import find_protocol


class DatasetCheck(msgspec.Struct, frozen=True):
    """It is true if nothing looks wrong."""

    inspection: Inspection
    baselines: dict[str, float]
    """The centre bias's `sigma`, and the LL of `centerbias`, `frame_gold` and `gold`, as far as they exist."""
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    sheet: str | None
    """A picture of frames with their gaze drawn on."""

    def __bool__(self) -> bool:
        return not self.warnings

    def __repr__(self) -> str:
        seen, names = self.inspection, {"centerbias": "centre bias", "frame_gold": "gold, per frame", "gold": "gold"}
        rows = [
            ["clips", f"{seen.n_clips:,}, of which {seen.n_videos:,} have their video"],
            ["frames", f"{seen.n_frames:,}"],
            ["subjects", str(seen.n_subjects or "not known")],
            ["gaze points", f"{seen.n_gaze:,}"],
            ["dropped", f"{seen.n_dropped:,} source rows (lost, off the picture, or on no frame)"],
            *([name, f"{self.baselines[key]:.3f} bit"] for key, name in names.items() if key in self.baselines),
            *([["centre bias sigma", f"{self.baselines['sigma']:.2%}"]] if "sigma" in self.baselines else []),
            *([["contact sheet", self.sheet]] if self.sheet else []),
        ]
        verdict = [f"Warning: {warning}" for warning in self.warnings] or ["Nothing looks misread."]
        return str(Table("", [seen.dataset, f"split {seen.split}"], rows, [*self.notes, *verdict], labels=2))


def check_dataset(
    dataset: str | Path, *, data: str | Path | None = None, split: str | None = None, sheet: str | Path | None = None
) -> DatasetCheck:
    """Count what was read, fit the baselines, and flag swapped axes, wrong units and time offsets.

    The contact sheet is written to `sheet`, by default in salzoo's cache.
    """
    loaded = load_dataset(dataset, data=data, split=split)
    study = Study(loaded, split or loaded.default_split(), find_protocol("salzoo"))
    inspection = inspect_dataset(loaded, study.split)
    picture = Path(sheet) if sheet else home("cache") / "sheets" / f"{digest(dataset_name(dataset), study.split)}.png"
    if inspection.n_videos:
        write_contact_sheet(loaded, study.split, picture)
    baselines, warnings = {}, inspection.warnings
    try:
        baselines = _baselines(study)
        require_expected(study, split_baselines(study))
    except SalzooError as error:
        warnings += (" ".join(str(error).splitlines()),)
    notes = (*loaded.notes, *["Videos and viewers are synthetic."] * loaded.synthetic)
    notes += ("Timing was not checked against the picture.",) * (not inspection.n_compared)
    return DatasetCheck(inspection, baselines, warnings, notes, str(picture) if inspection.n_videos else None)


def _baselines(study: Study) -> dict[str, float]:
    fit = split_baselines(study)
    records = [record for clip in study.clips if (record := read_record(video_baselines(study, fit, clip)))]
    names = [name for name in ("centerbias", "frame_gold", "gold") if name in records[0].points]
    lls = {name: float(np.concatenate([r.points[name] for r in records]).mean(dtype=np.float64)) for name in names}
    return lls | ({"sigma": fit.sigma} if fit.sigma else {})
