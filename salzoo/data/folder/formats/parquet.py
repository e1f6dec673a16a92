"""Parquet: a row for each position, or a row for each recording with lists of positions."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from salzoo.core import limits
from salzoo.data.folder.errors import UnreadableError

_BATCH_VALUES = 2**19


class ParquetTable:
    """With lists, `axis0` is the place in the list."""

    def __init__(self, source: IO[bytes]) -> None:
        self._file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
        limits.enforce(self._file.metadata.num_rows, limits.MAX_GAZE_ROWS, "Gaze rows")
        self.header = dict.fromkeys(self._file.schema_arrow.names, "")

    def batches(self, wanted: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
        names = [name for name in wanted if name in self.header]
        lists = [name for name in names if pa.types.is_nested(self._file.schema_arrow.field(name).type)]
        row = 0
        for batch in self._file.iter_batches(16 if lists else _BATCH_VALUES, columns=names, use_threads=False):
            columns = {name: batch[name] for name in names}
            rows = pa.array(np.arange(row, row := row + len(batch)))
            yield _unrolled(columns, lists) if lists else {"axis0": rows, **columns}


def _unrolled(columns: dict[str, pa.Array], lists: list[str]) -> dict[str, pa.Array]:
    lengths = [pc.list_value_length(columns[name]).fill_null(0).to_numpy() for name in lists]
    if any((length != lengths[0]).any() for length in lengths):
        raise UnreadableError(f"Its lists {', '.join(lists)} differ in length.")
    rows = np.repeat(np.arange(len(lengths[0])), lengths[0])
    return {
        "axis0": pa.array(np.arange(len(rows)) - np.searchsorted(rows, rows)),
        **{name: pc.list_flatten(c) if name in lists else c.take(rows) for name, c in columns.items()},
    }
