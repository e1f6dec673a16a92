"""A block within which salzoo uses only the files that are on disk, and asks no server."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from salzoo.download.attempts import DownloadError

_is_offline = ContextVar("is_offline", default=False)


@contextmanager
def offline() -> Iterator[None]:
    """Make any download that this thread would start fail at once. A repository opened here stays offline."""
    token = _is_offline.set(True)
    try:
        yield
    finally:
        _is_offline.reset(token)


def is_offline() -> bool:
    """Whether this thread is within an `offline` block."""
    return _is_offline.get()


def require_online() -> None:
    """Raise a `DownloadError` within an `offline` block."""
    if is_offline():
        raise DownloadError("only files on disk are used here")
