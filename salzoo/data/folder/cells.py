"""Turns a table's cells into numbers and labels."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from salzoo.data.folder.errors import UnreadableError, UnsettledError
from salzoo.data.gaze import Floats, Ints

_MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "none", "null"]
_THOUSANDS = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_THOUSANDS_OF_PIXELS = r"^[-+]?[1-9],\d{3}(\.\d*)?$"


def labels(column: pa.Array) -> tuple[Ints, list[str]]:
    """Each cell's index into a list of texts. An empty cell's text is empty."""
    encoded = pc.dictionary_encode(_decoded(column), null_encoding="encode")
    texts = encoded.dictionary.cast(pa.string()).to_pylist()
    blank = (None, "nan") if pa.types.is_floating(column.type) else (None,)
    return encoded.indices.to_numpy().astype(np.int64), ["" if t in blank else t.strip() for t in texts]


def numbers(columns: Mapping[str, pa.Array], positions: Collection[str], decimal: str | None) -> dict[str, Floats]:
    """NaN where a value is missing. The columns are taken together, as they share one decimal mark."""
    columns = {name: _decoded(column) for name, column in columns.items()}
    texts = {n: c for n, c in columns.items() if pa.types.is_string(c.type) or pa.types.is_large_string(c.type)}
    values = {name: _floats(column) for name, column in columns.items() if name not in texts}
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return values | {name: _floats(column) for name, column in texts.items()}
    texts = {name: _trimmed(column) for name, column in texts.items()}
    mark = decimal or _decimal_mark(texts, positions)
    return values | {name: _parsed(name, column, mark) for name, column in texts.items()}


def mean_of_eyes(xs: Sequence[Floats], ys: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The mean position of the eyes that were seen; NaN where none was."""
    if len(xs) == 1:
        return xs[0], ys[0]
    seen = np.isfinite(xs) & np.isfinite(ys)
    count = np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
    return np.where(seen, xs, 0).sum(axis=0) / count, np.where(seen, ys, 0).sum(axis=0) / count


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _floats(column: pa.Array) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _trimmed(column: pa.Array) -> pa.Array:
    column = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
    return pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(_MISSING, column.type)), None, column)


def _decimal_mark(texts: Mapping[str, pa.Array], positions: Collection[str]) -> str:
    commas = {name: column.filter(pc.match_substring(column, ",")) for name, column in texts.items()}
    commas = {name: column for name, column in commas.items() if len(column)}
    if not commas:
        return "."
    patterns = {n: _THOUSANDS_OF_PIXELS if n in positions else _THOUSANDS.format(",", ".") for n in commas}
    certain = not all(pc.all(pc.match_substring_regex(c, patterns[n])).as_py() for n, c in commas.items())
    if certain and not any(pc.any(pc.match_substring(column, ".")).as_py() for column in texts.values()):
        return ","
    name, column = next(iter(commas.items()))
    raise UnsettledError(
        f"It is unclear whether commas or points mark decimals: column {name} holds '{column[0]}'.",
        'decimal: ","  # if 1,234 is a little over one; "." if it is over a thousand',
    )


def _parsed(name: str, column: pa.Array, mark: str) -> Floats:
    other = "." if mark == "," else ","
    grouped = pc.match_substring_regex(column, _THOUSANDS.format(other, mark))
    plain = pc.if_else(grouped, pc.replace_substring(column, other, ""), column)
    plain = pc.replace_substring(pc.replace_substring(plain, other, "?"), mark, ".")
    try:
        return _floats(plain)
    except pa.ArrowInvalid:
        numeric = pc.match_substring_regex(plain, r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)$", ignore_case=True)
        value = column.filter(pc.invert(numeric))[0]
        raise UnreadableError(f"Column {name} holds '{value}', which is not a number.") from None
