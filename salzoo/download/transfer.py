"""Gets one file by whichever kind of link it has, and verifies it. Each kind's library is imported only when needed."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from salzoo.core.files import remembered, sha256, stamp
from salzoo.core.specs import Source
from salzoo.download.attempts import DownloadError
from salzoo.download.offline import is_offline, require_online

_ASK_SECONDS = 15


def on_hub(url: str | None) -> bool:
    """Whether a link leads to the Hugging Face hub."""
    return (url or "").startswith("hf:")


def download(source: Source, target: Path) -> Path:
    """Fetch and verify `source`, and return the hidden file beside `target` that holds it.

    The caller holds the lock, and moves the file into place.
    """
    require_online()
    if not source.url:
        raise DownloadError("it has no direct link")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.url.startswith("gdrive:"):
        from salzoo.download import drive

        arrived = drive.download(source, target)
    else:
        from salzoo.download import web

        arrived = web.download(source, target)
    fault = checksum_fault(source, arrived) if source.sha256 or source.git_sha1 else _cut_fault(arrived)
    if fault:
        arrived.unlink()
        raise DownloadError(fault)
    return arrived


def ask(url: str) -> None:
    """Ask a link for its headers, and download nothing. It is a `DownloadError` if no file is offered."""
    if on_hub(url):
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        with _hub_location(url) as (repo, path, revision):
            get_hf_file_metadata(hf_hub_url(repo, path, revision=revision), timeout=_ASK_SECONDS)
    elif url.startswith("gdrive:"):
        from salzoo.download import drive

        drive.ask(url, _ASK_SECONDS)
    else:
        from salzoo.download import web

        web.ask(url, _ASK_SECONDS)


def hub_file(url: str, offline: bool = False) -> Path:
    """The file `hf:OWNER/REPO/PATH[@REVISION]`, in the hub's own cache."""
    from huggingface_hub import hf_hub_download

    with _hub_location(url) as (repo, path, revision):
        return Path(hf_hub_download(repo, path, revision=revision, local_files_only=offline or is_offline()))


def checksum_fault(source: Source, path: Path) -> str | None:
    """What is wrong with the file's checksum, if one is published."""
    if source.sha256:
        kind, expected, found = "SHA-256", source.sha256, sha256(path)
    elif source.git_sha1:
        kind, expected = "git SHA-1", source.git_sha1
        found = remembered("checksums", ("git", stamp(path)), str, lambda: _blob_sha1(path))
    else:
        return None
    return None if found == expected else f"its checksum is wrong: {kind} {found}, where {expected} is published"


@contextmanager
def _hub_location(url: str) -> Iterator[tuple[str, str, str | None]]:
    """A link's repository, path and revision. Any failure within the block becomes a `DownloadError`."""
    location, _, revision = url.removeprefix("hf:").partition("@")
    try:
        owner, repo, path = location.split("/", 2)
        yield f"{owner}/{repo}", path, revision or None
    except Exception as error:
        raise DownloadError(f"the hub did not serve {location}: {' '.join(str(error).split())}") from error


def _cut_fault(path: Path) -> str | None:
    """Whether the file itself shows that it is cut off. A zip file, which most checkpoints are, ends in its index."""
    with path.open("rb") as file:
        start = file.read(4)
    if not start or (start == b"PK\3\4" and not zipfile.is_zipfile(path)):
        return "what arrived is empty or cut off"
    return None


def _blob_sha1(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()
