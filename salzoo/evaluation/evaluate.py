"""The main job: score models on a dataset."""

import operator
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

from salzoo.core.errors import SalzooError, require_known
from salzoo.data.dataset import video_names
from salzoo.evaluation.describe import manifests
from salzoo.evaluation.fitted import require_expected, split_baselines, video_baselines
from salzoo.evaluation.manifest import write_manifest
from salzoo.evaluation.plan import Plan
from salzoo.evaluation.request import Request
from salzoo.evaluation.result import Result
from salzoo.evaluation.slurm import Slurm, submit
from salzoo.models.choice import Weights


class Options(TypedDict, total=False):
    """The keyword arguments of `evaluate`."""

    data: str | Path | None
    split: str | None
    weights: Weights
    videos: Sequence[str] | None
    every: int
    subset: str | None
    metrics: Sequence[str] | None
    protocol: str
    calibrate: bool | None
    static: bool
    gold_model: str | Path | None
    device: str | None
    precision: str
    slurm: Slurm | None


@overload
def evaluate(model: str | Path, dataset: str | Path, **options: Unpack[Options]) -> Result: ...
@overload
def evaluate(model: list[str] | list[str | Path], dataset: str | Path, **options: Unpack[Options]) -> list[Result]: ...
def evaluate(
    model: str | Path | list[str] | list[str | Path], dataset: str | Path, **options: Unpack[Options]
) -> Result | list[Result]:
    """Score a model, or a list of models that then share decoding and baselines. Stored work is not repeated.

    Args:
        model: `name`, `name:variant`, `file.py:Class`, `hf:OWNER/REPO`, or a folder of maps or tuned weights.
        dataset: A name or a folder.
        data: Where a registered dataset already lies.
        split: By default `val`, else `test` if it has gaze, else all videos.
        weights: A file in place of the published one, or files by role or model.
        videos: Only these.
        every: Only every Nth frame.
        subset: Only a selection of frames that the dataset names.
        metrics: Only these. LL, IG and IGE cost next to nothing.
        protocol: `salzoo`, `saltempto` or `dhf1k`.
        calibrate: Fit a blur, a nonlinearity and a centre term. By default only for the LL of 8-bit maps.
        static: Repeat each frame through the model's whole context.
        gold_model: A model to add to the `saltempto` protocol's gold standard.
        device: By default CUDA if there is one.
        precision: `auto`, `fp32`, `bf16` or `fp16`.
        slurm: Run on a cluster, and wait for it.
    """
    require_known("argument", options, Options.__annotations__)
    slurm = options.pop("slurm", None)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given |= {name: plain(given[name]) for name, plain in _PLAIN.items() if name in given}
    results = run(Request(_names(model), _name(dataset), **given), slurm)
    return results[0] if isinstance(model, str | Path) else results


def run(request: Request, slurm: Slurm | None = None) -> list[Result]:
    """One result for each model of the request."""
    plan = Plan(slurm.adapt(request) if slurm else request)
    baselines = split_baselines(plan.study)
    require_expected(plan.study, baselines)
    if pending := [task for task in plan.tasks if plan.missing(task)]:
        for task in pending:  # first, so that the models reuse the memory
            video_baselines(plan.study, baselines, task.clip)
        if slurm:
            submit(plan, pending, slurm)
        else:
            from salzoo.evaluation.worker import work

            work(plan, pending, baselines.sigma)
    results = []
    for manifest in manifests(plan, baselines):
        write_manifest(manifest)
        result = Result.read(manifest, request.metrics)
        if result is None:
            raise SalzooError("Records were deleted from the store during the run. Repeat it.")
        results.append(result)
    return results


def _name(value: object) -> str:
    """A path becomes text that cannot be taken for a name."""
    if not isinstance(value, str | Path):
        raise SalzooError(f"Give a name or a path, not a {type(value).__name__}: stored results must find it again.")
    return str(value.absolute()) if isinstance(value, Path) else str(value)


def _names(values: object) -> tuple[str, ...]:
    return tuple(map(_name, values if isinstance(values, Iterable) and not isinstance(values, str) else [values]))


_PLAIN: dict[str, Callable[[Any], object]] = {
    "data": _name,
    "gold_model": _name,
    "videos": video_names,
    "every": operator.index,
    "metrics": lambda metrics: tuple(metric.lower() for metric in _names(metrics)),
    "device": str,
}
"""From what a caller may pass to what `Request` holds."""
