"""Baselines from the store. They are computed, and torch is imported, only if they are not there yet."""

from collections.abc import Mapping

import msgspec

from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, lock, read_json, write_json
from salzoo.data.dataset import Clip
from salzoo.evaluation.records import Baselines, baselines_path, read_record, write_record
from salzoo.evaluation.study import Study


def split_baselines(study: Study) -> Baselines:
    """The split's fitted baselines."""
    path = baselines_path(study.key)
    with lock(study.key):
        baselines = read_json(path, Baselines)
        if baselines is None:
            from salzoo.evaluation.baselines import fit_baselines

            baselines = fit_baselines(study)
            write_json(path, baselines)
    return baselines


def require_expected(study: Study, baselines: Baselines) -> None:
    """Stop if the centre bias is far from the figure that the dataset's authors published."""
    expected, found = study.dataset.centerbias_range, baselines.centerbias_ll
    if expected and study.training_clips and found is not None and not expected[0] <= found <= expected[1]:
        raise SalzooError(
            f"The centre bias of {study.dataset.name} scores {found:.2f} bit at sigma {baselines.sigma:.2%}, where"
            f" {expected[0]} to {expected[1]} bit is expected, so its gaze was probably misread."
            f" `salzoo check {study.dataset.name}` shows how it was read."
        )


def video_baselines(study: Study, baselines: Baselines, clip: Clip) -> str:
    """The key of the record with the baselines at one video's gaze."""
    key = digest(study.key, clip.name)
    with lock(key):
        if read_record(key) is None:
            from salzoo.evaluation.baselines import baseline_record

            write_record(key, baseline_record(study, baselines, clip))
    return key


def with_gold_model(study: Study, baselines: Baselines, keys: Mapping[str, str]) -> tuple[Baselines, dict[str, str]]:
    """Refit the per-frame gold standard with a model, given the keys of its records by video.

    Returns the new parameters, and by video the key of a record that holds the new `frame_gold`.
    """
    if baselines.frame_gold is None:
        raise SalzooError(f"{study.dataset.name} has no gold standard to add a model to: it lacks subjects.")
    key = digest(study.key, keys)
    gold_keys = {name: digest(key, name) for name in keys}
    refitted = read_json(baselines_path(key), Baselines)
    if refitted is None or any(read_record(own) is None for own in gold_keys.values()):
        from salzoo.evaluation.baselines import gold_with_model

        records = {name: record for name, own in keys.items() if (record := read_record(own))}
        gold, by_video = gold_with_model(study, baselines.sigma, records)
        for name, own in gold_keys.items():
            write_record(own, by_video[name])
        refitted = msgspec.structs.replace(baselines, frame_gold=gold)
        write_json(baselines_path(key), refitted)
    return refitted, gold_keys
