"""The files of a study, which may lie on another machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, stamp
from salzoo.core.progress import progress
from salzoo.data.probe import IMAGE_SUFFIXES, VIDEO_SUFFIXES

A = TypeVar("A")
B = TypeVar("B")
_CONNECTIONS = 8
_SMALL_BYTES = 2_000_000


@dataclass(frozen=True)
class FolderFile:
    """One file of a listing. Its functions may be called from several threads."""

    name: str
    """Its path within the listing, with forward slashes."""
    size: int
    version: str
    """Differs between any two contents, as a checksum does."""
    fetch: Callable[[], Path]
    """Gives the file on this machine, downloaded if need be."""
    stream: Callable[[], IO[bytes]] | None = None
    """For a remote file: opens it, seekable, so that its header can be read without a download."""

    def open(self) -> IO[bytes]:
        """For reading a small part."""
        return self.stream() if self.stream else self.fetch().open("rb")


def list_folder(root: Path) -> list[FolderFile]:
    """All files that are not hidden. A folder of images counts as one, whose name ends with a slash."""
    return list(_walk(root, "", frozenset()))


def for_each(title: str, work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """`work` on each item, several at a time, for work that waits on the network."""
    results = []
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        with progress(title, len(items), "files") as advance:
            for result in pool.map(work, items):
                results.append(result)
                advance(1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results


def fetch_all(title: str, files: Sequence[FolderFile]) -> None:
    """Large files one by one, since Ctrl-C has to wait for whatever another thread is doing."""
    remote = [file for file in files if file.stream]
    for_each(title, lambda file: file.fetch(), [file for file in remote if file.size < _SMALL_BYTES])
    large = [file for file in remote if file.size >= _SMALL_BYTES]
    with progress(title, sum(file.size for file in large), "bytes") as advance:
        for file in large:
            file.fetch()
            advance(file.size)


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[FolderFile]:
    """Follows links, which is how people assemble a study, but not in circles."""
    if folder.resolve() in above:
        return
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    others = [path for path in paths if path.suffix.lower() not in IMAGE_SUFFIXES]
    has_videos = any(path.suffix.lower() in VIDEO_SUFFIXES for path in others)
    if prefix and len(paths) > 2 * len(others) and not has_videos:
        yield _local(folder, prefix)
    for path in others:
        if path.is_dir():
            yield from _walk(path, f"{prefix}{path.name}/", above | {folder.resolve()})
        elif path.exists():
            yield _local(path, prefix + path.name)
        else:
            raise SalzooError(f"{path} is a link to a file that does not exist.")


def _local(path: Path, name: str) -> FolderFile:
    return FolderFile(name, path.stat().st_size, digest(stamp(path)), lambda: path)
