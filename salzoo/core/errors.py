"""The errors that salzoo raises on purpose."""

import difflib
import numbers
import os
import traceback
from collections.abc import Collection, Iterable
from pathlib import Path


class SalzooError(Exception):
    """Wrong usage or input. The message names the cause and, where there is one, the fix."""


class ContractError(SalzooError):
    """A model, or its maps, would be misread. Any score that it was given earlier is therefore wrong."""


def unknown(kind: str, name: str, known: Iterable[str], place: str = "") -> SalzooError:
    """The error for a name that is not among `known`, with near matches. `place` is a phrase, such as "of demo"."""
    names = sorted(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    near = [by_lower_case[match] for match in difflib.get_close_matches(name.lower(), by_lower_case)]
    hint = f"Did you mean {' or '.join(near)}?" if near else f"Known: {some(names, 30) or 'none'}."
    return SalzooError(f"Unknown {kind} '{name}'{place and f' {place}'}. {hint}")


def require_known(kind: str, names: Iterable[str], known: Collection[str], place: str = "") -> None:
    """Refuse the first of `names` that is not among `known`."""
    for name in names:
        if name not in known:
            raise unknown(kind, name, known, place)


def require_readable_format(place: object, found: int, newest: int) -> None:
    """Refuse what a later release has stored in a format that this one does not know."""
    if found > newest:
        raise SalzooError(f"{place} is in format {found}, from a newer salzoo. Upgrade to open it.")


def cause(error: BaseException) -> str:
    """What went wrong in a plugin's code and, if that was not meant, where."""
    if isinstance(error, SalzooError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not {"torch", "numpy", "salzoo"} & set(Path(frame.filename).parts[-6:-1])]
    where = f" (in {Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items and a count of the rest, for a message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def counted(n: int, noun: str) -> str:
    """A count with its noun, as in "1 video" or "3 videos"."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def wrong_type(expected: str, value: object) -> SalzooError:
    """The error for an argument of the wrong type. `expected` is a clause, such as "A dataset is a name"."""
    return SalzooError(f"{expected}, not a value of type {type(value).__name__}.")


def whole_number(name: str, value: object) -> int:
    """An argument as an int. It may be any integer type, such as NumPy's."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(f"`{name}` is a whole number", value)
    return int(value)


def path_of(name: str, value: object) -> Path:
    """An argument as a path, with `~` expanded."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(f"`{name}` is a path", value)
    return Path(value).expanduser()
