"""Tables as CSV files."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from partita._image import Image
from partita.io._output_path import OutputPath

type Columns = Mapping[str, ArrayLike]

# The position before a formula in ASCII or full-width form. A spreadsheet that splits at another
# delimiter than the comma ignores our quoting, so a cell can also start inside the text.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;|\t\r\n]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def write_csv(
    path: str | os.PathLike[str], table: Columns | Iterable[Columns], like: Image | None = None
) -> None:
    """Write columns as UTF-8 CSV, atomically, with every digit of their numbers.

    Text that a spreadsheet would run as a formula gets an apostrophe before it. That includes text
    after a semicolon, tab, vertical bar or line break, at which some spreadsheets start a new cell.

    Parameters
    ----------
    path
        The file.
    table
        Columns such as `statistics` returns, or a list of such tables to put one below another.
        Cells stay empty where a table lacks a column.
    like
        The image that was measured. Its file is never replaced.

    Examples
    --------
    >>> import pathlib, tempfile, partita as pt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pt.regions.write_csv(f"{folder}/table.csv", {"label": [1, 2], "name": ["a", "=b"]})
    ...     pathlib.Path(folder, "table.csv").read_text().split()
    ['label,name', '1,a', "2,'=b"]
    """
    tables: Any = [table] if hasattr(table, "keys") else list(table)
    names = list(dict.fromkeys(name for columns in tables for name in columns))
    with OutputPath.create(path, like).open_text() as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, names))
        for columns in tables:
            cells = as_lists(columns)
            for name, column in cells.items():
                if np.asarray(columns[name]).dtype.kind not in "buif":
                    cells[name] = [_inert(cell) for cell in column]
            blank = [""] * max(map(len, cells.values()), default=0)
            writer.writerows(zip(*(cells.get(name, blank) for name in names), strict=True))


def as_lists(table: Columns) -> dict[str, list[Any]]:
    """The columns as Python's own values, if they make a table."""
    arrays = {name: np.asarray(column) for name, column in table.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
        raise ValueError(f"columns have shapes {sorted(shapes)}, but must be 1-D and equally long")
    return {name: array.tolist() for name, array in arrays.items()}


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float | np.number):
        return cell
    return _FORMULA_START.sub("'", str(cell))
