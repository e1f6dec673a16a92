"""Notes what salzoo wrote into a folder, so that it can resume there and never touches a file of the user's."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from salzoo.core.errors import SalzooError, some
from salzoo.core.files import digest, read_json, write_json

_FOLDER = ".salzoo"


class Written(msgspec.Struct, frozen=True, array_like=True):
    """A file as it was written."""

    size: int
    modified: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Written":
        """The file as it is now."""
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, _sha256(path))

    def describes(self, path: Path) -> bool:
        """Whether the file is still that one. Only one whose time has changed, as in a copy, is read."""
        if not path.is_file() or (status := path.stat()).st_size != self.size:
            return False
        return status.st_mtime_ns == self.modified or _sha256(path) == self.sha256


class Receipt(msgspec.Struct, frozen=True):
    """One output: a file, or one video's images."""

    name: str
    maker: str
    """Equal for outputs that may share a folder."""
    key: str
    """Equal only for the same output."""
    files: dict[str, Written]
    """By path within the folder."""

    def intact(self, folder: Path) -> list[Path]:
        """The files that are still as they were written."""
        inside = (name for name in self.files if not Path(name).is_absolute() and ".." not in Path(name).parts)
        return [folder / name for name in inside if self.files[name].describes(folder / name)]


def read_receipts(folder: Path) -> dict[str, Receipt]:
    """By the output's name."""
    found = (read_json(path, Receipt) for path in sorted((folder / _FOLDER).glob("[!.]*.json")))
    return {receipt.name: receipt for receipt in found if receipt}


def require_ours(paths: Iterable[Path], ours: Iterable[Path]) -> None:
    """Refuse to go on if any of the paths holds a file other than those."""
    if foreign := sorted(path for path in set(paths) - set(ours) if path.exists()):
        raise SalzooError(
            f"{some(foreign, 2)}: not written by salzoo, or changed since. Nothing was replaced."
            " Write to another folder, or move that away."
        )


def deliver(folder: Path, name: str, maker: str, key: str, files: Mapping[str, Path]) -> None:
    """Move finished files into the folder, in place of what was last delivered under `name`.

    The receipt comes first, so that whatever an interruption leaves is known to be salzoo's.
    """
    if earlier := read_json(_path(folder, name), Receipt):
        discard(folder, [earlier])
    write_json(_path(folder, name), Receipt(name, maker, key, {to: Written.of(path) for to, path in files.items()}))
    for to, path in files.items():
        (folder / to).parent.mkdir(parents=True, exist_ok=True)
        path.replace(folder / to)


def discard(folder: Path, receipts: Iterable[Receipt]) -> None:
    """Delete those outputs, but no file that has been changed since."""
    for receipt in receipts:
        for path in receipt.intact(folder):
            path.unlink()
        _path(folder, receipt.name).unlink(missing_ok=True)


def _path(folder: Path, name: str) -> Path:
    return folder / _FOLDER / f"{digest(name)}.json"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
