"""Writes down a finished plan as one manifest for each model."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from salzoo.core.code import library_version
from salzoo.core.errors import SalzooError
from salzoo.data.opening import dataset_name, registered
from salzoo.data.probe import content_digest
from salzoo.evaluation import fitted
from salzoo.evaluation.manifest import DatasetEntry, Manifest, ModelEntry, VideoEntry
from salzoo.evaluation.plan import Plan, Task, video_of
from salzoo.evaluation.records import Baselines
from salzoo.evaluation.study import gaze_of
from salzoo.models.choice import MAIN_ROLE, Choice, leaves
from salzoo.models.map_files import find_maps


def manifests(plan: Plan, baselines: Baselines) -> list[Manifest]:
    """For the models that were asked for. Every record must be in the store."""
    keys = {c.label: {task.clip.name: _key(plan, c, task) for task in plan.tasks} for c in plan.choices}
    baseline_keys = {task.clip.name: fitted.video_baselines(plan.study, baselines, task.clip) for task in plan.tasks}
    gold_keys: Mapping[str, str] = {}
    if plan.gold_label:
        baselines, gold_keys = fitted.with_gold_model(plan.study, baselines, keys[plan.gold_label])

    def video_entry(choice: Choice, task: Task) -> VideoEntry:
        clip = task.clip
        return VideoEntry(
            name=clip.name,
            path=str(video_of(clip)),
            digest=task.video_digest,
            maps_digest=content_digest(find_maps(choice.maps, clip.name)) if choice.maps else None,
            info=clip.info,
            dropped=gaze_of(clip).dropped,
            record=keys[choice.label][clip.name],
            baselines=baseline_keys[clip.name],
            gold=gold_keys.get(clip.name),
        )

    return [
        Manifest(
            created=datetime.now(UTC).isoformat(),
            versions={name: library_version(name) for name in ("salzoo", "torch", "av")},
            model=_model_entry(plan, choice),
            dataset=_dataset_entry(plan),
            protocol=plan.study.protocol.name,
            protocol_version=plan.study.protocol.version,
            metrics=plan.request.metrics,
            gold_model=plan.gold_label,
            gold_entry=next((_model_entry(plan, c) for c in plan.choices if c.label == plan.gold_label), None),
            baselines=baselines,
            videos=tuple(video_entry(choice, task) for task in plan.tasks),
        )
        for choice in plan.choices[: len(plan.request.models)]
    ]


def _key(plan: Plan, choice: Choice, task: Task) -> str:
    key = plan.stored_key(choice, task)
    if key is None:
        raise SalzooError(f"The files behind {choice.label} or {task.clip.name} changed during the run. Repeat it.")
    return key


def _model_entry(plan: Plan, choice: Choice) -> ModelEntry:
    given = ((leaf, role) for leaf in leaves(choice) for role in sorted(leaf.given))
    return ModelEntry(
        label=choice.label,
        name=choice.origin or choice.label,
        weights={leaf.label if role == MAIN_ROLE else role: str(leaf.files[role]) for leaf, role in given},
        sha256=choice.checksums,
        identity=choice.own_identity,
        citation=choice.spec.citation,
        precision=str(plan.precision(choice)),
        device=plan.device.partition(":")[0],
        static=plan.is_static(choice),
        calibration=plan.calibration(choice),
        future=choice.spec.future,
        published_weights=choice.published,
        trained_on_scored=any(_was_trained_on(choice, plan.study.dataset.name, task) for task in plan.tasks),
    )


def _was_trained_on(choice: Choice, dataset: str, task: Task) -> bool:
    if {dataset, f"{dataset}/{task.clip.split}"} & set(choice.spec.trained_on):
        return True
    seen = choice.record.seen if choice.record else {}
    by_name = choice.record is not None and choice.record.dataset == dataset and task.clip.name in seen
    return by_name or task.video_digest in seen.values()


def _dataset_entry(plan: Plan) -> DatasetEntry:
    request, dataset, spec = plan.request, plan.study.dataset, registered(plan.request.dataset)
    return DatasetEntry(
        label=dataset.name,
        name=dataset_name(request.dataset),
        data=request.data and str(Path(request.data).expanduser().resolve()),
        split=plan.study.split,
        videos=request.videos,
        every=request.every,
        subset=request.subset,
        gaze_digest=plan.study.gaze_digest,
        empirical_sigma=dataset.empirical_sigma,
        synthetic=dataset.synthetic,
        revision=dataset.revision,
        notes=dataset.notes,
        citation=spec.citation if spec else "",
    )
