"""MATLAB files of either generation, as dicts, lists, text and arrays."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from salzoo import SalzooError


def read_mat(path: Path, *fields: str) -> list[Any]:
    """The values at dotted names such as `Data.fixdata`, without their axes of length one."""
    import h5py
    from scipy.io.matlab import MatReadError, loadmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return [_from_hdf5(file[field.replace(".", "/")]) for field in fields]
        content = loadmat(str(path), simplify_cells=True)
        return [_at(content, field) for field in fields]
    except (OSError, ValueError, LookupError, TypeError, MatReadError, zlib.error) as error:
        raise SalzooError(f"{path} is not a whole MATLAB file with {', '.join(fields)}: {error}") from error


def _at(content: Any, field: str) -> Any:
    for name in field.split("."):
        content = content[name]
    return content


def _from_hdf5(node: Any) -> Any:
    if node.attrs.get("MATLAB_empty"):
        return np.zeros(0)
    values = node[()].T
    if node.attrs.get("MATLAB_class") == b"char":
        return "".join(map(chr, values.ravel()))
    if values.dtype == object:
        return [_from_hdf5(node.file[reference]) for reference in values.ravel()]
    return values.squeeze()
