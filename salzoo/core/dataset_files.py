"""The folder in which a registered dataset's files lie: downloaded, unpacked, or adopted."""

from pathlib import Path
from urllib.parse import quote

import msgspec

from salzoo.core import archives, fetch
from salzoo.core.errors import SalzooError
from salzoo.core.files import lock, read_json, write_json
from salzoo.core.home import home
from salzoo.core.specs import DatasetSpec, Source, Tree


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
            _download_tree(spec, spec.tree, folder)
        for source in spec.archives:
            with fetch.by_hand_on_failure(source, spec):
                archive = fetch.fetch_archive(source, spec)
                with fetch.discarded_if_damaged(archive):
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


def _download_tree(spec: DatasetSpec, tree: Tree, folder: Path) -> None:
    fetch.announce(f"the {len(tree.blobs)} files of {spec.name}", spec.size, spec)
    for path, blob in tree.blobs.items():
        source = Source(filename=Path(path).name, url=tree.url + quote(path), git_sha1=blob, page=spec.homepage)
        with fetch.by_hand_on_failure(source, spec):
            fetch.download_once(source, spec, folder / path)


def _own_folder(spec: DatasetSpec) -> Path:
    return home("datasets") / spec.name


def _pointer(spec: DatasetSpec) -> Path:
    return home("datasets") / f"{spec.name}.json"
