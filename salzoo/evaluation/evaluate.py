"""The main job: score models on a dataset, and store what was run."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import msgspec
from msgspec.structs import replace

from salzoo.core.arguments import checked, is_collection, listed
from salzoo.core.code import library_version
from salzoo.core.console import notify
from salzoo.core.errors import SalzooError, some
from salzoo.core.files import store_time
from salzoo.data.dataset import Dataset, DatasetLike, dataset_name, registered, video_names, with_places
from salzoo.evaluation.baselines import require_expected, split_baselines, video_baselines, with_gold_model
from salzoo.evaluation.plan import Plan, Request, Task, make_plan
from salzoo.evaluation.slurm import Slurm, submit
from salzoo.models.kinds import GoldStandard, MapsFolder, ObjectModel, ResolvedModel
from salzoo.models.options import MAIN_ROLE, Weights, plain_options, weights_by_role
from salzoo.models.resolve import ModelLike, look_up
from salzoo.results.identity import Identity
from salzoo.results.manifest import Baselines, DatasetEntry, Manifest, ModelEntry, RunOptions, VideoEntry
from salzoo.results.result import Result
from salzoo.results.store import write_manifest
from salzoo.scoring.protocols import METRICS

_LIBRARIES = ("salzoo", "torch", "numpy", "av", "pillow")


class Options(TypedDict, total=False):
    """The keyword arguments of `evaluate`."""

    data: str | Path | Mapping[str, str | Path] | None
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
    force: bool
    options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
    name: str | None
    slurm: Slurm | None


@overload
def evaluate(model: ModelLike, dataset: DatasetLike, **options: Unpack[Options]) -> Result: ...
@overload
def evaluate(model: list[Any] | tuple[Any, ...], dataset: DatasetLike, **options: Unpack[Options]) -> list[Result]: ...
@overload
def evaluate(model: Any, dataset: list[Any] | tuple[Any, ...], **options: Unpack[Options]) -> list[Result]: ...
@checked
def evaluate(
    model: Any, dataset: DatasetLike | Sequence[DatasetLike], **options: Unpack[Options]
) -> Result | list[Result]:
    """Score a model, or a list of models that then share decoding and baselines. Stored work is not repeated.

    Args:
        model: `name`, `name:variant`, `file.py:Class`, `hf:OWNER/REPO`, or a folder of maps or tuned weights;
            or a model in memory: what `wrap` or `load_model` returned, or any `Predictor`. `gold` scores the gold
            standard's own AUC, sAUC and NSS.
        dataset: A name, a folder, or what `load_dataset` returned. A list gives all models' results on each in turn.
        data: Where a registered dataset already lies; for several, a dict by name.
        split: By default `val`, else `test` if it has gaze, else all videos.
        weights: A file in place of the published one, or files by role or model.
        videos: Only these.
        every: Only every Nth frame.
        subset: Only a selection of frames that the dataset names.
        metrics: Only these. LL, IG and IGE cost next to nothing.
        protocol: `salzoo`, `saltempto`, `dhf1k` or `ntire`.
        calibrate: Fit a blur, a nonlinearity and a centre term. By default only for the LL of 8-bit maps.
        static: Repeat each frame through the model's whole context.
        gold_model: A model to add to the `saltempto` protocol's gold standard.
        device: By default CUDA if there is one, or where a model in memory lies.
        precision: `auto`, `fp32`, `bf16` or `fp16`.
        force: Compute again what is stored.
        options: Arguments for the model's constructor. A list of such dicts gives a result for each.
        name: Store the result of a model in memory under this name. Without one, it is not stored.
        slurm: Run on a cluster, and wait for it.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    slurm, name, variants = given.pop("slurm", None), given.pop("name", None), given.pop("options", {})
    is_single = not any(map(is_collection, (model, dataset, variants)))
    datasets = with_places(listed(dataset), given.pop("data", None), given.get("videos"))
    models = tuple(map(_model, listed(model)))
    if name is not None:
        if len(models) != 1 or not isinstance(models[0], ObjectModel):
            raise SalzooError("`name` is for a single model in memory, whose result is then stored under it.")
        for own, _ in datasets:
            dataset_name(own)
        models = (models[0].named(name),)
    since = store_time() if given.pop("force", False) else 0
    each = tuple(map(plain_options, listed(variants)))
    results = []
    for own, data in datasets:
        run_options = _run_options(given if data is None else {**given, "data": data})
        request = Request(
            models, own if isinstance(own, Dataset) else _location(own), run_options, since, variants=each
        )
        results += run(slurm.adapt(request) if slurm else request, slurm)
    return results[0] if is_single else results


def run(request: Request, slurm: Slurm | None = None) -> list[Result]:
    """Compute what the store lacks, and return one result for each model of the request."""
    plan = make_plan(request)
    missing = {task: models for task in plan.tasks if (models := plan.missing(task))}
    scored = [model for model in plan.models if any(model in models for models in missing.values())]
    baselines = split_baselines(plan.split, request.since)
    require_expected(plan.split, baselines)
    # These come first, so that the models reuse the memory.
    baseline_keys = {t.clip.name: video_baselines(plan.split, baselines, t.clip, request.since) for t in plan.tasks}
    for model in scored:
        if not request.since and (reason := _why_again(plan, model, [t for t in missing if model in missing[t]])):
            notify(f"Scoring {model.label} again, since {reason}.")
    pending = [task for task in plan.tasks if task in missing or plan.is_pending(task)]
    if pending and slurm:
        submit(plan, pending, slurm)
    elif pending:
        from salzoo.evaluation.baseline_metrics import score_baselines
        from salzoo.evaluation.score import work

        if missing:
            work(plan, list(missing), baselines.sigma)
        score_baselines(plan, pending, baselines)
    results = []
    for model, manifest in zip(plan.asked, _manifests(plan, baselines, baseline_keys), strict=True):
        manifest = _following(manifest, plan.earlier_runs(model), is_new=model in scored)
        if plan.is_stored(model) and plan.split.dataset.origin:
            write_manifest(manifest)
        result = Result.read(manifest, request.options.metrics, read=plan.read_record, is_stored=plan.is_stored(model))
        if result is None:
            raise SalzooError("Records were deleted from the store during the run. Repeat it.")
        results.append(result)
    return results


def _run_options(given: Mapping[str, Any]) -> RunOptions:
    """From what a caller may pass, such as paths and NumPy's values, to plain ones."""

    def names(value: Any) -> tuple[str, ...]:
        return tuple(str(name).lower() for name in listed(value))

    plain: dict[str, Callable[[Any], object]] = {
        "data": lambda path: str(Path(path).expanduser().resolve()),
        "weights": weights_by_role,
        "gold_model": _location,
        "videos": video_names,
        "every": int,
        "metrics": names,
        "calibrate": bool,
        "static": bool,
    }
    return msgspec.convert({name: plain.get(name, str)(value) for name, value in given.items()}, RunOptions)


def _model(value: Any) -> ModelLike:
    return _location(value) if isinstance(value, str | os.PathLike) else look_up(value)


def _location(value: str | os.PathLike[str]) -> str:
    """A name as it is, or a path as text that cannot be taken for a name."""
    return str(value) if isinstance(value, str) else str(Path(value).expanduser().absolute())


def _why_again(plan: Plan, model: ResolvedModel, tasks: Sequence[Task]) -> str | None:
    """What sets the nearest earlier run on those videos apart; None if there was none."""
    now, reasons = plan.identity(model, tasks), []
    for earlier in reversed(plan.earlier_runs(model)):
        if earlier.model.location == model.location and earlier.identity.videos.keys() & now.videos.keys():
            precision = earlier.identity.precision if now.precision == "auto" else now.precision
            changes = earlier.identity.changes(replace(now, precision=precision))
            lacking = [METRICS[name] for name in METRICS if name in plan.metrics - set(earlier.options.metrics)]
            other = f"the earlier run lacks {some(lacking, 6)}" if lacking else "its stored records cannot be used"
            reasons.append((len(changes), ", and ".join(changes) or other))
    return min(reasons, key=operator.itemgetter(0))[1] if reasons else None


def _following(manifest: Manifest, earlier: Sequence[Manifest], is_new: bool) -> Manifest:
    """A run keeps the metrics of its earlier self and, unless it computed anything, the date of its records."""
    same = [run for run in earlier if run.identity == manifest.identity]
    asked = {metric for run in (manifest, *same) for metric in run.options.metrics}
    manifest = replace(manifest, options=replace(manifest.options, metrics=tuple(m for m in METRICS if m in asked)))
    records = {video.record for video in manifest.videos}
    source = None if is_new else next((run for run in reversed(earlier) if records <= run.records), None)
    return replace(manifest, created=source.created, versions=source.versions) if source else manifest


def _manifests(plan: Plan, baselines: Baselines, baseline_keys: Mapping[str, str]) -> list[Manifest]:
    """A manifest for each model that was asked for. Every record must be in the store."""
    keys = {
        model: {task.clip.name: _key(plan, model, task) for task in plan.tasks} for model in {*plan.models, *plan.asked}
    }
    gold, gold_keys = plan.gold_model, dict[str, str]()
    if gold:
        baselines, gold_keys = with_gold_model(plan.split, baselines, keys[gold], plan.request.since)
    identities = {model: plan.identity(model, plan.tasks) for model in keys}
    gold_entry = _model_entry(plan, gold, identities[gold]) if gold else None
    gold_identity = identities[gold] if gold else None

    origin = plan.split.dataset.origin
    options = replace(
        plan.request.options,
        data=origin.data if origin else None,
        split=plan.split.name,
        gold_model=gold.location if gold else None,
    )

    priors = {task: key for task in plan.tasks if plan.read_record(key := plan.centerbias_key(task))}

    def video_entry(model: ResolvedModel, task: Task) -> VideoEntry:
        clip = task.clip
        return VideoEntry(
            name=clip.name,
            path=str(clip.require_video()),
            digest=task.identity.file,
            info=clip.info,
            dropped=clip.require_gaze().dropped,
            group=clip.group,
            record=keys[model][clip.name],
            baselines=baseline_keys[clip.name],
            gold=gold_keys.get(clip.name),
            centerbias=priors.get(task),
        )

    def manifest(model: ResolvedModel) -> Manifest:
        entry = _model_entry(plan, model, identities[model])
        weights = entry.weights | (gold_entry.weights if gold_entry else {})
        own = replace(options, static=False, calibrate=None) if isinstance(model, GoldStandard) else options
        return Manifest(
            created=datetime.now(UTC).isoformat(),
            versions=_versions(model),
            identity=replace(identities[model], gold_model=gold_identity),
            options=replace(own, weights=weights, option=model.given_options),
            model=entry,
            gold_model=gold_entry,
            dataset=_dataset_entry(plan),
            baselines=baselines,
            videos=tuple(video_entry(model, task) for task in plan.tasks),
        )

    return [manifest(model) for model in plan.asked]


def _key(plan: Plan, model: ResolvedModel, task: Task) -> str:
    key = plan.stored_key(model, task)
    if key is None:
        raise SalzooError(f"The files behind {model.label} or {task.clip.name} changed during the run. Repeat it.")
    return key


def _versions(model: ResolvedModel) -> dict[str, str | None]:
    versions = {name: library_version(name) for name in _LIBRARIES}
    for leaf in model.leaves:
        versions |= leaf.third_party.library_versions if leaf.third_party else {}
    return versions


def _model_entry(plan: Plan, model: ResolvedModel, identity: Identity) -> ModelEntry:
    given = ((leaf, role) for leaf in model.leaves for role in sorted(leaf.given))
    dataset = plan.split.dataset.name
    return ModelEntry(
        label=model.label,
        location=model.location,
        weights={leaf.base_label if role == MAIN_ROLE else role: str(leaf.files[role]) for leaf, role in given},
        options={} if isinstance(model, MapsFolder) else model.spec.options,
        given_options=model.given_options,
        in_memory=isinstance(model, ObjectModel),
        plugin=model.plugin.module if model.plugin else None,
        plugin_version=model.plugin.version if model.plugin else None,
        citation=model.spec.citation,
        future=model.spec.future,
        uses_centerbias=model.spec.uses_centerbias,
        published_weights=model.published,
        random_weights=model.has_random_weights,
        unverified_files=model.has_unverified_files,
        sources=model.sources,
        reads=model.reads(identity.tasks),
        trained_on_scored=any(
            model.was_trained_on(dataset, task.clip.split, task.clip.name, task.identity.file) for task in plan.tasks
        ),
    )


def _dataset_entry(plan: Plan) -> DatasetEntry:
    dataset, spec = plan.split.dataset, registered(plan.split.dataset)
    return DatasetEntry(
        label=dataset.name,
        folder=None if spec else dataset.origin.location if dataset.origin else f"<{dataset.name}>",
        synthetic=dataset.synthetic,
        revision=dataset.revision,
        notes=dataset.notes,
        citation=spec.citation if spec else "",
    )
