"""Gets a model's or a dataset's published files into the store: by download, or from a copy fetched by hand."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from salzoo.core.console import notify, size_text
from salzoo.core.errors import SalzooError
from salzoo.core.files import atomic, digest, home, lock, move, read_json, sha256, write_json
from salzoo.core.specs import DatasetSpec, Source, Spec
from salzoo.download import archives
from salzoo.download.attempts import DownloadError, UnfinishedError
from salzoo.download.offline import is_offline
from salzoo.download.transfer import checksum_fault, download, hub_file, on_hub

_LARGE_BYTES = 50_000_000
_RESUMES = "Whatever has arrived is kept, and repeating the command resumes it."
_DOWNLOADED = ".downloaded.json"
"""Beside a downloaded file, its SHA-256, which tells it from a copy that was adopted."""


def stored_path(source: Source, spec: Spec) -> Path:
    """Where the file lies once it has been fetched or adopted."""
    folder = home("downloads" if isinstance(spec, DatasetSpec) else "weights")
    name = f"member{Path(source.member).suffix}" if source.member else source.filename
    return folder / digest(source.url or source.page, source.filename, source.member) / name


def is_fetched(source: Source, spec: Spec) -> bool:
    """Whether `fetch_file` needs no network."""
    return stored_path(source, spec).exists() or (_stays_in_hub_cache(source) and _is_in_hub_cache(source))


def fetch_file(source: Source, spec: Spec, *, refresh: bool = True) -> Path:
    """One of a spec's files, downloaded if need be. Its checksum is verified on every use.

    Without `refresh`, the hub is not asked about a file that its cache holds.
    """
    path = stored_path(source, spec)
    with by_hand_on_failure(source, spec):
        if not path.exists():
            if _stays_in_hub_cache(source):
                path = _from_hub(source, spec, refresh)
            else:
                _download_file(source, spec, path)
        if source.has_checksum:
            _require_checksum(source, path)
    return path


def fetch_archive(source: Source, spec: Spec) -> Path:
    """The archive that `source` names, downloaded once however many members are wanted of it."""
    if on_hub(source.url):
        path = _from_hub(source, spec)
    else:
        path = home("downloads") / digest(source.url, source.filename) / source.filename
        download_once(source, spec, path)
    _require_checksum(source, path)
    return path


def download_once(source: Source, spec: Spec, path: Path) -> None:
    """Download to `path` unless it is there, or another process puts it there first."""
    with lock(str(path)):
        if not path.exists():
            move(_announced_download(source, spec, path), path)


def announce(what: str, size: int | None, spec: Spec) -> None:
    """Show size and licence before a download that is large, of unknown size, or non-commercial."""
    if not is_offline() and (spec.noncommercial or size is None or size >= _LARGE_BYTES):
        terms = (spec.licence or "unknown") + (" (non-commercial use only)" if spec.noncommercial else "")
        notify(f"Downloading {what} ({size_text(size) if size else 'size unknown'}). Licence: {terms}.")


@contextmanager
def by_hand_on_failure(source: Source, spec: Spec) -> Iterator[None]:
    """Turn a failed download into directions."""
    try:
        yield
    except DownloadError as error:
        unpack = ", unpack into one folder," if isinstance(spec, DatasetSpec) and source in spec.archives else ""
        page = source.page if source.dead else _page(source)
        lines = [
            f"Cannot download {source.filename} for {spec.label}: {error}.",
            source.dead,
            _RESUMES if isinstance(error, UnfinishedError) else None,
            f"Get it by hand from {page or spec.homepage or 'its owners'}{unpack} and run:",
            f"  salzoo fetch {spec.label} --from PATH",
        ]
        raise SalzooError("\n".join(filter(None, lines))) from error


@contextmanager
def located(sources: Mapping[str, Source], given: Path) -> Iterator[dict[str, Path]]:
    """The files, by role, that a user's file, archive or folder holds. They last as long as the block."""
    if given.is_dir():
        names = sorted(path.relative_to(given).as_posix() for path in given.rglob("*") if path.is_file())
        yield _pick(sources, given, names, given)
    elif archives.is_archive(given):
        home("downloads").mkdir(parents=True, exist_ok=True)
        # Windows cannot delete a checkpoint that is still mapped into memory, which is no reason to fail.
        with tempfile.TemporaryDirectory(
            dir=home("downloads"), prefix=".partial-", ignore_cleanup_errors=True
        ) as scratch:
            names = archives.extract(given, Path(scratch), [_pattern(source) for source in sources.values()])
            yield _pick(sources, Path(scratch), names, given)
    else:
        yield {_role_of(given, sources): given}


def is_published(source: Source, spec: Spec, path: Path) -> bool:
    """Whether a file is known to be the published one: by its checksum, or because it came from the link."""
    if source.has_checksum:
        return not checksum_fault(source, path)
    stored = stored_path(source, spec)
    if _stays_in_hub_cache(source) and not stored.exists():
        with suppress(DownloadError):
            return sha256(hub_file(str(source.url), offline=True)) == sha256(path)
    return read_json(stored.with_name(_DOWNLOADED), str) == sha256(path)


def verify(source: Source, path: Path) -> bool:
    """Refuse a file that is not the published one. False if there is no checksum to tell by."""
    if source.has_checksum and (fault := checksum_fault(source, path)):
        raise SalzooError(f"{path} is not the published {source.filename}: {fault}.")
    return source.has_checksum


def store(source: Source, spec: Spec, path: Path) -> Path:
    """Copy a file to where `fetch_file` looks."""
    with atomic(stored_path(source, spec)) as scratch:
        shutil.copyfile(path, scratch)
    return stored_path(source, spec)


def _download_file(source: Source, spec: Spec, path: Path) -> None:
    """Download to `path` unless another process downloads or adopts the file first."""
    with lock(str(path)), ExitStack() as stack:
        if path.exists():
            return
        if source.member:
            archive = fetch_archive(source, spec)
            stack.enter_context(discarded_if_damaged(archive))
            arrived = stack.enter_context(located({"member": source}, archive))["member"]
        else:
            arrived = _announced_download(source, spec, path)
        write_json(path.with_name(_DOWNLOADED), sha256(arrived))  # first, so that no download is ever without it
        with atomic(path) as scratch:
            shutil.move(arrived, scratch)


def _is_in_hub_cache(source: Source) -> bool:
    with suppress(DownloadError):
        return hub_file(str(source.url), offline=True).exists()
    return False


def _from_hub(source: Source, spec: Spec, refresh: bool = True) -> Path:
    if not (is_here := _is_in_hub_cache(source)):
        announce(source.filename, source.size, spec)
    return hub_file(str(source.url), offline=is_here and not refresh)


def _announced_download(source: Source, spec: Spec, path: Path) -> Path:
    if source.url and (source.size or not isinstance(spec, DatasetSpec) or source in spec.archives):
        announce(source.filename, source.size, spec)
    return download(source, path)


def _require_checksum(source: Source, path: Path) -> None:
    if fault := checksum_fault(source, path):
        # In the hub's cache `path` is a link, which the hub would make again to the same wrong bytes.
        raise DownloadError(f"{path.resolve()} is there, but {fault}; delete it to have it fetched again")


@contextmanager
def discarded_if_damaged(archive: Path) -> Iterator[None]:
    """Delete a download that turns out to be unreadable, so that the next attempt starts afresh."""
    try:
        yield
    except archives.DamagedArchiveError as error:
        archive.resolve().unlink()
        archive.unlink(missing_ok=True)  # in the hub's cache, the link to it
        raise DownloadError("what arrived is not a whole archive") from error


def _pick(sources: Mapping[str, Source], folder: Path, names: list[str], given: Path) -> dict[str, Path]:
    """A model's files may come one at a time, so a role with no match is left out unless all are."""
    present = {r: s for r, s in sources.items() if any(archives.matches(name, _pattern(s)) for name in names)}
    return {r: folder / archives.only_match(names, _pattern(s), given) for r, s in (present or sources).items()}


def _role_of(path: Path, sources: Mapping[str, Source]) -> str:
    if len(sources) == 1:
        return next(iter(sources))
    for role, source in sources.items():
        if path.name == source.filename or (source.has_checksum and not checksum_fault(source, path)):
            return role
    raise SalzooError(f"{path} is none of {', '.join(source.filename for source in sources.values())}.")


def _stays_in_hub_cache(source: Source) -> bool:
    return on_hub(source.url) and not source.member


def _pattern(source: Source) -> str:
    return source.member or f"*{source.filename}"


def _page(source: Source) -> str | None:
    url = source.url or ""
    if source.page or not url:
        return source.page
    if url.startswith("gdrive:"):
        return f"https://drive.google.com/file/d/{url.removeprefix('gdrive:')}/view"
    if on_hub(url):
        return "https://huggingface.co/" + "/".join(url.removeprefix("hf:").split("/")[:2])
    return url


class _Location(msgspec.Struct, frozen=True):
    """Written last, so that an interrupted download or unpacking never passes for a dataset."""

    folder: str


def stored_folder(spec: DatasetSpec) -> Path | None:
    """The dataset's folder, if it has been fetched or adopted."""
    location = read_json(_pointer(spec), _Location)
    return Path(location.folder) if location else None


def fetch_folder(spec: DatasetSpec) -> Path | None:
    """The dataset's folder, downloaded if need be; None if finding the data is left to its loader."""
    with lock(str(_pointer(spec))):
        if folder := stored_folder(spec):
            if folder.is_dir():
                return folder
            if folder != _own_folder(spec):
                raise SalzooError(f"{folder} is gone. Run `salzoo fetch {spec.name} --from PATH` on its new place.")
        if not spec.tree and not spec.archives:
            return None
        folder = _own_folder(spec)
        if spec.tree:
            _download_tree(spec, folder)
        for source in spec.archives:
            with by_hand_on_failure(source, spec):
                archive = fetch_archive(source, spec)
                with discarded_if_damaged(archive):
                    archives.extract(archive, folder)
        remember_folder(spec, folder)
        return folder


def unpacked(spec: DatasetSpec, given: Path) -> Path:
    """A folder with the contents of `given`. A user's own folder is used where it lies."""
    if given.is_dir():
        return given.absolute()
    if not archives.is_archive(given):
        raise SalzooError(f"{given} is neither a folder nor a zip or tar archive. Unpack it and give the folder.")
    archives.extract(given, _own_folder(spec))
    return _own_folder(spec)


def remember_folder(spec: DatasetSpec, folder: Path) -> None:
    """From now on the dataset is read from `folder`."""
    write_json(_pointer(spec), _Location(str(folder)))


def tree_sources(spec: DatasetSpec) -> dict[str, Source]:
    """The files of a dataset's `tree`, by their paths."""
    if spec.tree is None:
        return {}
    return {
        path: Source(filename=Path(path).name, url=spec.tree.url + quote(path), git_sha1=blob, page=spec.homepage)
        for path, blob in spec.tree.blobs.items()
    }


def _download_tree(spec: DatasetSpec, folder: Path) -> None:
    sources = tree_sources(spec)
    announce(f"the {len(sources)} files of {spec.name}", spec.size, spec)
    for path, source in sources.items():
        with by_hand_on_failure(source, spec):
            download_once(source, spec, folder / path)


def _own_folder(spec: DatasetSpec) -> Path:
    return home("datasets") / spec.name


def _pointer(spec: DatasetSpec) -> Path:
    return home("datasets") / f"{spec.name}.json"
