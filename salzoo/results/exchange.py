"""Moves results between machines, in a zip file of manifests and records."""

import hashlib
import io
import re
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from salzoo.core import limits
from salzoo.core.arguments import checked
from salzoo.core.console import notify
from salzoo.core.errors import SalzooError, require_readable_format
from salzoo.core.files import atomic, digest, home, load_or_compute, read_json
from salzoo.data.dataset import DatasetLike
from salzoo.models.options import options_suffix
from salzoo.results.identity import frames_digest
from salzoo.results.manage import require_runs
from salzoo.results.manifest import FORMAT, Export, Manifest, ModelEntry, VideoEntry
from salzoo.results.result import Result
from salzoo.results.scored_video import join
from salzoo.results.store import (
    Record,
    Versioned,
    manifest_path,
    parse_record,
    read_record,
    record_path,
    write_manifest,
)
from salzoo.scoring.protocols import MAP_METRICS

_INDEX = "results.json"
_README = """\
Results of video saliency models, exported by salzoo. To add them to your own: salzoo results import FILE.zip

THIS FILE HOLDS GAZE: where each viewer looked on each frame of the videos scored, with the viewers' names as they
stand in the study. Share it only with those who may see that data.

It holds no video, no predicted maps, no weights and no code.
"""
_GAZE_COLUMNS = frozenset({"frame", "x", "y", "subject", "centerbias", "gold", "frame_gold"})
_ROOT = r"(?:(?:file:|~[\w.-]*|\.\.?|\$\w+|\$\{\w+\}|%\w+%|[A-Za-z]:)[/\\]|/|\\\\)(?=\S)"
"""How a path starts: at a root, a drive, a home folder, a variable, or the working folder or its parent."""
_LINK = r"""\b(?!file:)[a-z][\w+.-]+://[^\s,;"']*"""
_LEADING_FOLDERS = re.compile(rf"^{_ROOT}(?:.*[/\\](?=.))?")
_LINK_OR_FOLDERS = re.compile(rf"""({_LINK})|(?<![^\s=,;:|@"'(\[{{]){_ROOT}(?:[^,;="'\n]*[/\\](?=[^\s,;"')]))?""")


class _Index(Versioned):
    holds_gaze: bool
    runs: list[Manifest]


@checked
def export_results(dataset: DatasetLike, file: str | Path) -> Path:
    """Write a dataset's current results to a zip file for `import_results`, and return its path.

    The file holds the gaze behind the scores, but no video, no maps and no local path.
    """
    path = Path(file).expanduser()
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise SalzooError(f"Cannot write {path}: results are exported to a file whose name ends in .zip.")
    if path.exists() and not _is_export(path):
        raise SalzooError(f"{path} exists, and is no export of results. Nothing was replaced; choose another name.")
    manifests = [run.manifest for run in require_runs(dataset) if not (run.replaced or run.outdated) and run.result()]
    if not manifests:
        raise SalzooError(f"Every stored result for {dataset} is outdated. `salzoo results list` says why.")
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        written: set[str] = set()

        @cache
        def add(key: str) -> str:
            contents = record_path(key).read_bytes()
            if (name := _content_key(contents)) not in written:
                archive.writestr(_member(name), contents)
                written.add(name)
            return name

        runs = [_with_keys(_without_paths(manifest), add) for manifest in _stamped(manifests)]
        archive.writestr("README.txt", _README)
        archive.writestr(_INDEX, msgspec.json.encode(_Index(FORMAT, holds_gaze=True, runs=runs)))
    notify(f"{path.name} holds the viewers' gaze. Share it only with those who may see that.")
    return path


@checked
def import_results(file: str | Path) -> list[Result]:
    """Add the results in a file from `export_results` to the store, and return them.

    The whole file is checked first. No code runs, and nothing stored is replaced.
    """
    path = Path(file).expanduser()
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.enforce(size, limits.MAX_RESULTS_BYTES, f"Bytes in {path}")
            manifests = _checked_manifests(archive)
            for key in {key for manifest in manifests for key in manifest.records}:
                if read_record(key) is None:
                    with atomic(record_path(key)) as scratch:
                        scratch.write_bytes(archive.read(_member(key)))
    except FileNotFoundError:
        raise SalzooError(f"{path} does not exist.") from None
    except _FAULTS as error:
        raise SalzooError(f"{path} is damaged, or is no export of results: {error}. Nothing was imported.") from error
    for manifest in manifests:
        if read_json(manifest_path(manifest), Manifest) is None:
            write_manifest(manifest)
    return [result for manifest in manifests if (result := Result.read(manifest))]


def path_hider(manifests: Iterable[Manifest]) -> Callable[[str], str]:
    """A function of text that cuts the path of each dataset, model and weights file down to `./NAME`."""
    paths = {str(home("results").parent)}
    for manifest in manifests:
        paths |= {manifest.dataset.location, manifest.options.data or ""}
        for model in filter(None, (manifest.model, manifest.gold_model)):
            paths |= {model.location, *model.weights.values(), *_texts(model.options)}
    folders = {str(path.parent) for path in map(Path, paths) if path.is_absolute() and path.parent.name}
    pattern = "|".join(re.escape(folder) for folder in sorted(folders, key=len, reverse=True))
    return partial(re.compile(rf"(?<![\w./])(?:{pattern})(?=[/\\])").sub, ".")


_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    IndexError,
    KeyError,
    ValueError,
    EOFError,
    RuntimeError,
    IsADirectoryError,
)


def _texts(value: object) -> list[str]:
    """All the text within JSON-like values."""
    if isinstance(value, dict | list | tuple):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _stamped(manifests: list[Manifest]) -> list[Manifest]:
    """Each manifest with its `Export`, by which a later export supersedes it. One that was imported keeps its own."""
    store, date = load_or_compute(home("results") / "id.json", str, secrets.token_hex), datetime.now(UTC).isoformat()

    def export(model: ModelEntry) -> Export:
        return Export(digest(store, model.location, model.weights, model.given_options), date)

    return [own if own.imported else replace(own, export=export(own.model)) for own in manifests]


def _hidden(value: Any) -> Any:
    """JSON-like values with each path, whether it is a whole text or lies within one, cut down to `./NAME`."""
    if isinstance(value, dict):
        return {_hidden(key): _hidden(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden(item) for item in value]
    if isinstance(value, str):
        return _LINK_OR_FOLDERS.sub(lambda found: found[1] or "./", _LEADING_FOLDERS.sub("./", value))
    return value


def _without_paths(manifest: Manifest) -> Manifest:
    def labelled(model: ModelEntry) -> ModelEntry:
        label = model.label.removesuffix(options_suffix(model.given_options))
        label += options_suffix(_hidden(model.given_options))
        return replace(model, label=label, location=label.partition(" (")[0], sources={}, reads={})

    gold = labelled(manifest.gold_model) if manifest.gold_model else None
    manifest = replace(
        manifest,
        format=FORMAT,
        options=replace(manifest.options, data=None, gold_model=gold.label if gold else None),
        model=labelled(manifest.model),
        gold_model=gold,
        videos=tuple(replace(video, path=None) for video in manifest.videos),
        imported=True,
    )
    return msgspec.convert(_hidden(msgspec.to_builtins(manifest)), Manifest)


def _with_keys(manifest: Manifest, key_of: Callable[[str], str]) -> Manifest:
    def renamed(video: VideoEntry) -> VideoEntry:
        keys = {field: getattr(video, field) for field in ("record", "baselines", "gold", "centerbias")}
        return replace(video, **{field: key_of(key) for field, key in keys.items() if key})

    return replace(manifest, videos=tuple(map(renamed, manifest.videos)))


def _content_key(contents: bytes) -> str:
    """An imported record is known by its bytes, so that it can never take the place of one computed here."""
    return hashlib.sha256(b"exported record" + contents).hexdigest()[:32]


def _member(key: str) -> str:
    return f"records/{key}.npz"


def _is_export(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _INDEX in archive.namelist()


def _checked_manifests(archive: zipfile.ZipFile) -> list[Manifest]:
    """The file's manifests, if they and all their records are sound. A fault is a ValueError."""
    index = archive.read(_INDEX)
    require_readable_format(archive.filename, msgspec.json.decode(index, type=Versioned).format, FORMAT)
    manifests = [_without_paths(manifest) for manifest in msgspec.json.decode(index, type=_Index).runs]

    def read(key: str) -> Record:
        contents = archive.read(_member(key))
        _require(_content_key(contents) == key, f"{_member(key)} is not the record that was exported")
        with zipfile.ZipFile(io.BytesIO(contents)) as inner:
            _require(sum(part.file_size for part in inner.infolist()) <= len(contents), f"{_member(key)} expands")
        record = parse_record(contents)
        _require(record is not None and "frame" in record.frames, f"{_member(key)} cannot be read")
        assert record is not None
        return record

    for manifest in manifests:
        names = [video.name for video in manifest.videos]
        _require(bool(names) and sorted(names) == sorted(manifest.identity.videos), "a run's videos do not match")
        for entry in manifest.videos:
            _check_video(manifest, entry, read)
    return manifests


def _check_video(manifest: Manifest, entry: VideoEntry, read: Callable[[str], Record]) -> None:
    """Require that a video's records fit each other, and the frames that the identity names."""
    records, identity = join(entry, manifest.protocol, read), manifest.identity.videos[entry.name]
    assert records is not None
    video = records.scores
    frames, points = video.frames["frame"], video.points
    fault = f"the records of {manifest.model.label} on {entry.name} do not fit together"
    _require({"frame", "x", "y", "ll"} <= set(points) <= {"ll", *_GAZE_COLUMNS, *MAP_METRICS}, fault)
    _require(_is_table(video.frames) and _is_table(points) and set(video.frames) <= {"frame", *MAP_METRICS}, fault)
    _require(
        np.array_equal(np.unique(points["frame"]), frames) and 0 <= frames[0] <= frames[-1] < entry.info.n_frames, fault
    )
    _require((identity.file, identity.frames) == (entry.digest, frames_digest(frames)), fault)
    if prior := records.centerbias:
        _require(np.array_equal(prior.numbers, frames) and _is_table(prior.frames), fault)
        _require(_is_table({**prior.points, "frame": points["frame"]}), fault)


def _is_table(columns: Mapping[str, np.ndarray]) -> bool:
    """Whether the columns are equally long, and all but the subjects' names are finite numbers."""
    numbers = [values for name, values in columns.items() if name != "subject"]
    same_length = {values.shape for values in columns.values()} == {(columns["frame"].size or 1,)}
    is_numeric = columns["frame"].dtype.kind == "i" and all(values.dtype.kind in "if" for values in numbers)
    return same_length and is_numeric and all(np.isfinite(values).all() for values in numbers)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
