"""A dataset repository on the hub, as a listing of files. They stay in the hub's own cache."""

import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

import huggingface_hub as hub
import msgspec
from huggingface_hub import constants, errors
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from salzoo.core.console import notify
from salzoo.core.errors import SalzooError
from salzoo.core.files import digest, home, read_json, write_json
from salzoo.download.listing import FolderFile
from salzoo.download.offline import is_offline, require_online

_BLOCK_BYTES = 2**18
_LARGE_BYTES = 50_000_000


class HubError(SalzooError):
    """The hub could not be reached, or refused."""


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
    file_system: hub.HfFileSystem = field(default_factory=lambda: hub.HfFileSystem(skip_instance_cache=True))

    def files(self) -> list[FolderFile]:
        """List the repository's files, without the hidden ones."""
        return [
            FolderFile(
                name,
                size,
                blob,
                functools.partial(self._fetch, name),
                functools.partial(self._stream, name),
                functools.partial(self._is_cached, name),
            )
            for name, (size, blob) in sorted(self.listing.files.items())
            if "/." not in f"/{name}"
        ]

    def cached(self, name: str) -> Path | None:
        """Return the file's path in the hub's cache, or None if it has not been downloaded."""
        path = hub.try_to_load_from_cache(self.repo, name, revision=self.listing.revision, repo_type="dataset")
        return Path(path) if isinstance(path, str) else None

    def page(self, name: str) -> str:
        """The address at which a person can read the file."""
        return f"{constants.ENDPOINT}/datasets/{self.repo}/blob/{self.listing.revision}/{name}"

    @contextmanager
    def loading(self) -> Iterator[None]:
        """A block in which to load a dataset. If it succeeds, this becomes the revision that is used offline.

        The hub's progress bars are hidden in it, since it draws one for each of what may be thousands of files.
        """
        shown = not are_progress_bars_disabled() and constants.HF_HUB_DISABLE_PROGRESS_BARS is None
        if shown:
            disable_progress_bars()
        try:
            yield
        finally:
            if shown:
                enable_progress_bars()
        if not self.failure:
            write_json(_listing_path(self.repo), self.listing)

    def _is_cached(self, name: str) -> bool:
        return self.cached(name) is not None

    def _fetch(self, name: str) -> Path:
        if path := self.cached(name):
            return path
        with _explained(self.repo, name, self.failure):
            if (size := self.listing.files[name][0]) > _LARGE_BYTES and are_progress_bars_disabled():
                notify(f"Downloading {name} ({size / 1e6:,.0f} MB).")
            return Path(hub.hf_hub_download(self.repo, name, repo_type="dataset", revision=self.listing.revision))

    def _stream(self, name: str) -> IO[bytes]:
        if path := self.cached(name):
            return path.open("rb")
        with _explained(self.repo, name, self.failure):
            if name.lower().endswith(".zip"):  # it is read in a few long stretches, and each is one request
                return cast(IO[bytes], _RemoteFile(self, name, "none"))
            file = io.BufferedReader(_RemoteFile(self, name, "blockcache"))
        file.peek(1)  # a refusal should surface here, not inside a decoder
        return file


class _RemoteFile(hub.HfFileSystemFile):
    """A file on the hub that is read by range, with failures explained and without listing its folder."""

    def __init__(self, repository: Repository, name: str, cache_type: str) -> None:
        self._repo, self._name, self._revision = repository.repo, name, repository.listing.revision
        super().__init__(
            repository.file_system,
            f"datasets/{self._repo}@{self._revision}/{name}",
            size=repository.listing.files[name][0],
            block_size=_BLOCK_BYTES,
            cache_type=cache_type,
        )

    def url(self) -> str:
        return hub.hf_hub_url(self._repo, self._name, repo_type="dataset", revision=self._revision)

    def readall(self) -> bytes:
        """Read the rest through the block cache, which a plain `read()` would bypass."""
        rest: bytes = self.read(self.size)  # type: ignore[no-untyped-call]
        return rest

    def _fetch_range(self, start: int, end: int) -> bytes:
        with _explained(self._repo, self._name, None):
            content = super()._fetch_range(start, end)
        return content[start:end] if len(content) == self.size else content  # a mirror may send the whole file


def open_repository(repo: str) -> Repository | Path:
    """Open the newest revision of the dataset repository `OWNER/NAME`.

    If the hub cannot be asked, open the revision last used, or else return the folder of a copy in the hub's cache.
    """
    stored = read_json(_listing_path(repo), Listing)
    try:
        require_online()
        return Repository(repo, _newest(repo, stored), None)
    except Exception as error:  # the hub's HTTP library, and so its errors, differ between versions
        if stored:
            _notify_unlisted(repo, f"the cached revision {stored.revision[:8]}")
            return Repository(repo, stored, error)
        if folder := _cached_snapshot(repo):
            _notify_unlisted(repo, f"the copy in {folder}")
            return folder
        raise _explanation(repo, "the list of files", error) from error


def _notify_unlisted(repo: str, instead: str) -> None:
    if not is_offline():
        notify(f"The hub did not list {repo}, so {instead} is used.")


def _listing_path(repo: str) -> Path:
    return home("downloads") / f"listing-{digest(repo)}.json"


def _newest(repo: str, stored: Listing | None) -> Listing:
    api = hub.HfApi()
    revision = str(api.dataset_info(repo, timeout=constants.HF_HUB_ETAG_TIMEOUT).sha)
    if stored and stored.revision == revision:
        return stored
    entries = api.list_repo_tree(repo, recursive=True, revision=revision, repo_type="dataset")
    return Listing(revision, {e.path: (e.size, e.blob_id) for e in entries if isinstance(e, hub.hf_api.RepoFile)})


def _cached_snapshot(repo: str) -> Path | None:
    """The folder that `hf download` left in the hub's cache, with all of the files or only some."""
    try:
        return Path(hub.snapshot_download(repo, repo_type="dataset", local_files_only=True))
    except errors.LocalEntryNotFoundError as error:
        # Only the subclass IncompleteSnapshotError has a path. Older versions of the library return the folder.
        partial = getattr(error, "snapshot_path", None)
        return Path(partial) if partial else None


@contextmanager
def _explained(repo: str, name: str, failure: Exception | None) -> Iterator[None]:
    if failure:
        raise _explanation(repo, name, failure) from failure
    try:
        yield
    except Exception as error:
        raise _explanation(repo, name, error) from error


def _explanation(repo: str, what: str, error: Exception) -> HubError:
    page = f"{constants.ENDPOINT}/datasets/{repo}"
    login = "log in with `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return HubError(f"{repo} is gated. Ask for access at {page}, then {login}.")
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
        return HubError(f"{page} does not exist, or is closed to you. If it is private, {login}.")
    return HubError(
        f"Cannot get {what} of {repo}, and it is not in the hub's cache: {' '.join(str(error).split())}\n"
        "Try again online, or give a copy with --data."
    )
