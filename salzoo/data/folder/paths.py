"""What a path says: by the user's pattern, or by the words in it."""

import functools
import re
from collections.abc import Iterator

from salzoo.core.errors import SalzooError, unknown

FIELDS = ("video", "subject", "viewing", "split")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
WORD = re.compile(r"[^\W_]+")
SUBJECT = re.compile(
    r"(?<![^\W_])(?:subject|subj|sub|participant|observer|viewer|s|p)[-_ ]?\d+(?![^\W_])", re.IGNORECASE
)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}


def match(pattern: str, name: str) -> dict[str, str] | None:
    """The fields of a path that fits a pattern such as `gaze/{video}/{subject}.csv`."""
    found = _compiled(pattern).fullmatch(name.rstrip("/"))
    return found.groupdict() if found else None


def split_name(label: str) -> str:
    """The usual name of a split, however it is spelt."""
    return SPLIT_WORDS.get(label.casefold(), label)


def split_among(words: list[str]) -> str | None:
    """The one split that the words name, if any."""
    named = {SPLIT_WORDS[word.casefold()] for word in words if word.casefold() in SPLIT_WORDS}
    return named.pop() if len(named) == 1 else None


def without_suffix(name: str) -> str:
    """Also takes off both parts of `.csv.gz`."""
    return re.sub(r"\.\w+(\.gz)?$", "", name, flags=re.IGNORECASE)


def suffix(name: str) -> str:
    """In lower case, and without `.gz`."""
    return name[len(without_suffix(name)) :].lower().removesuffix(".gz")


def phrases(name: str) -> Iterator[tuple[int, int]]:
    """Where each run of whole words within one part of a path starts and ends."""
    words = list(WORD.finditer(name))
    for index, first in enumerate(words):
        for last in words[index:]:
            if "/" in name[first.start() : last.end()]:
                break
            yield first.start(), last.end()


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts: list[str] = []
    for part in re.split(r"(\{\w*\}|\*\*/|\*)", pattern.removeprefix("./").rstrip("/")):
        if not part.startswith("{"):
            parts.append(_WILDCARDS.get(part) or re.escape(part))
        elif (field := part[1:-1]) not in FIELDS:
            raise SalzooError(f"In the pattern {pattern}: {unknown('field', field, FIELDS)}")
        else:
            group = f"(?P<{field}>[^/]+?)"
            parts.append(f"(?P={field})" if group in parts else group)
    return re.compile("".join(parts), re.IGNORECASE)
