"""A dataset repository on the hub, as a listing for the folder reader. Files stay in the hub's own cache."""

import functools
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import huggingface_hub as hub
import msgspec
from huggingface_hub import constants, errors
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    are_progress_bars_disabled,
    build_hf_headers,
    disable_progress_bars,
    enable_progress_bars,
    hf_raise_for_status,
    http_backoff,
)

import salzoo

_BLOCK_BYTES = 2**18
_LARGE_BYTES = 50_000_000


class Listing(msgspec.Struct, frozen=True):
    """One revision's files: by path, the size and the blob's checksum."""

    revision: str
    files: dict[str, tuple[int, str]]


@dataclass(frozen=True)
class Repository:
    """One revision of a dataset repository."""

    repo: str
    listing: Listing
    failure: Exception | None
    """Why the hub could not be asked, in which case only its cache is used."""

    def files(self) -> list[salzoo.FolderFile]:
        """All but the hidden ones."""
        return [
            salzoo.FolderFile(
                name, size, blob, functools.partial(self._fetch, name), functools.partial(self._stream, name)
            )
            for name, (size, blob) in sorted(self.listing.files.items())
            if "/." not in f"/{name}"
        ]

    def cached(self, name: str) -> Path | None:
        """The file, if it has been downloaded."""
        path = hub.try_to_load_from_cache(self.repo, name, revision=self.listing.revision, repo_type="dataset")
        return Path(path) if isinstance(path, str) else None

    def remember(self) -> None:
        """Make this the revision that is used offline."""
        salzoo.write_json(_stored(self.repo), self.listing)

    def _fetch(self, name: str) -> Path:
        if path := self.cached(name):
            return path
        with _explained(self.repo, name, self.failure):
            if (size := self.listing.files[name][0]) > _LARGE_BYTES and are_progress_bars_disabled():
                salzoo.notify(f"Downloading {name} ({size / 1e6:,.0f} MB).")
            return Path(hub.hf_hub_download(self.repo, name, repo_type="dataset", revision=self.listing.revision))

    def _stream(self, name: str) -> IO[bytes]:
        if path := self.cached(name):
            return path.open("rb")
        block = functools.lru_cache(8)(functools.partial(self._block, name))
        size = self.listing.files[name][0]
        if size:
            block(0)  # a refusal should surface here, not inside a decoder
        return io.BufferedReader(_Blocks(block, size))

    def _block(self, name: str, number: int) -> bytes:
        first = number * _BLOCK_BYTES
        with _explained(self.repo, name, self.failure):
            url = hub.hf_hub_url(self.repo, name, repo_type="dataset", revision=self.listing.revision)
            headers = {**build_hf_headers(), "Range": f"bytes={first}-{first + _BLOCK_BYTES - 1}"}
            response = http_backoff("GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
            hf_raise_for_status(response)
        partial = response.status_code == 206
        return response.content if partial else response.content[first : first + _BLOCK_BYTES]


def open_repository(repo: str) -> Repository:
    """The newest revision; if the hub cannot be asked, the one last used, or the one in the hub's cache."""
    stored = salzoo.read_json(_stored(repo), Listing)
    try:
        return Repository(repo, _newest(repo, stored), None)
    except Exception as error:  # the hub's HTTP library, and so its errors, differ between versions
        listing = stored or _cached_listing(repo)
        if listing is None:
            raise _explanation(repo, "the list of files", error) from error
        salzoo.notify(f"The hub did not list {repo}, so the cached revision {listing.revision[:8]} is used.")
        return Repository(repo, listing, error)


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """The hub draws one for each of what may be thousands of files."""
    shown = not are_progress_bars_disabled() and constants.HF_HUB_DISABLE_PROGRESS_BARS is None
    if shown:
        disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            enable_progress_bars()


def _stored(repo: str) -> Path:
    return salzoo.home("downloads") / f"listing-{salzoo.digest(repo)}.json"


def _newest(repo: str, stored: Listing | None) -> Listing:
    api = hub.HfApi()
    revision = str(api.dataset_info(repo, timeout=constants.HF_HUB_ETAG_TIMEOUT).sha)
    if stored and stored.revision == revision:
        return stored
    entries = api.list_repo_tree(repo, recursive=True, revision=revision, repo_type="dataset")
    return Listing(revision, {e.path: (e.size, e.blob_id) for e in entries if isinstance(e, hub.hf_api.RepoFile)})


def _cached_listing(repo: str) -> Listing | None:
    """Of a copy that `hf download` made."""
    with suppress(errors.LocalEntryNotFoundError):
        folder = Path(hub.snapshot_download(repo, repo_type="dataset", local_files_only=True))
        sizes = {p.relative_to(folder).as_posix(): p.stat().st_size for p in folder.rglob("*") if p.is_file()}
        return Listing(folder.name, {name: (size, f"{folder.name}/{name}") for name, size in sizes.items()})
    return None


@contextmanager
def _explained(repo: str, name: str, failure: Exception | None) -> Iterator[None]:
    if failure:
        raise _explanation(repo, name, failure) from failure
    try:
        yield
    except Exception as error:
        raise _explanation(repo, name, error) from error


def _explanation(repo: str, what: str, error: Exception) -> salzoo.SalzooError:
    page = f"{constants.ENDPOINT}/datasets/{repo}"
    login = "log in with `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return salzoo.SalzooError(f"{repo} is gated. Ask for access at {page}, then {login}.")
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
        return salzoo.SalzooError(f"{page} does not exist, or is closed to you. If it is private, {login}.")
    return salzoo.SalzooError(
        f"Cannot get {what} of {repo}, and it is not in the hub's cache: {' '.join(str(error).split())}\n"
        "Try again online, or give a copy with --data."
    )


class _Blocks(io.RawIOBase):
    """A file that is read a block at a time."""

    def __init__(self, block: Callable[[int], bytes], size: int) -> None:
        self._block, self._size, self._position = block, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, _BLOCK_BYTES)
        data = self._block(number)[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
