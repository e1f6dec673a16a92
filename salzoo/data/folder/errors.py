"""The two ways in which reading a study stops."""

from collections.abc import Iterator
from contextlib import contextmanager

from salzoo.core.errors import SalzooError


class UnreadableError(SalzooError):
    """A fault in one file. Whoever opened the file puts its name in front."""


class UnsettledError(SalzooError):
    """The files can be read in more than one way. `lines` of `dataset.yaml` would settle it."""

    def __init__(self, cause: str, *lines: str) -> None:
        super().__init__(cause)
        self.lines = lines


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put `place` in front of either error."""
    try:
        yield
    except UnsettledError as error:
        raise UnsettledError(f"{place}: {error}", *error.lines) from None
    except UnreadableError as error:
        raise UnreadableError(f"{place}: {error}") from error
