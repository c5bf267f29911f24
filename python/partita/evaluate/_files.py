"""Readers for the file formats of the Berkeley segmentation data sets."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import io
from partita._labels import LabelArray
from partita.evaluate._arguments import prefix_errors
from partita.evaluate._labels import RealArray, as_label_map

type PathLike = str | os.PathLike[str]

#: The suffixes of the files that can contain a ground truth or a result.
LABEL_SUFFIXES = (".mat", ".seg", *io.SUFFIXES)
#: One run can cover any number of pixels, so the size of a .seg file does not bound the memory.
_MAX_SEG_PIXEL_COUNT = 2**26


def read_truths(path: PathLike) -> list[RealArray]:
    """Read the ground truth label maps of one image.

    Parameters
    ----------
    path : str or path-like
        A BSDS500 ``groundTruth`` .mat file, a BSDS300 .seg file or a label image.

    Returns
    -------
    truths : list of ndarray
        One label map per annotator.

    Raises
    ------
    ValueError
        If the file is corrupt, or does not contain label maps.
    OSError
        If the file is missing or cannot be opened.

    See Also
    --------
    read_result, read_seg, bsds_set
    """
    if Path(path).suffix.lower() != ".mat":
        return [read_label_map(path)]
    _, cells = _read_mat_variable(path, "groundTruth")
    with prefix_errors(path):
        try:
            return [
                as_label_map("each ground truth", cell["Segmentation"].item())
                for cell in cells.flat
            ]
        except IndexError:
            raise ValueError("groundTruth must contain structs with a Segmentation field") from None


def read_result(path: PathLike) -> RealArray | list[RealArray]:
    """Read a result from a BSDS500 .mat file.

    Parameters
    ----------
    path : str or path-like
        A MATLAB file with the variable ``ucm2`` or ``segs``.

    Returns
    -------
    result : ndarray or list of ndarray
        The ultrametric contour map ``ucm2``, of shape (2H + 1, 2W + 1), or else the label maps in
        ``segs``, of shape (H, W).

    Raises
    ------
    ValueError
        If the file is corrupt, or has neither variable.
    OSError
        If the file is missing or cannot be opened.

    See Also
    --------
    read_truths, score_folder
    """
    name, value = _read_mat_variable(path, "ucm2", "segs")
    if name == "ucm2":
        return value
    cells = value.flat if value.dtype == object else [value]
    with prefix_errors(path):
        return [as_label_map("segs", cell) for cell in cells]


def read_label_map(path: PathLike) -> RealArray:
    """Read the labels of a .seg file or of an image file."""
    return read_seg(path) if Path(path).suffix.lower() == ".seg" else io.read_labels(path)


def read_seg(path: PathLike) -> LabelArray:
    """Read a label map from a run-length encoded BSDS300 .seg file.

    Parameters
    ----------
    path : str or path-like
        A .seg file in the format ``ascii cr``.

    Returns
    -------
    labels : ndarray of int32, of shape (H, W)
        The labels as the file numbers them, from 0.

    Raises
    ------
    ValueError
        If the file is corrupt, is not a .seg file, or has over ``2**26`` pixels.
    OSError
        If the file is missing or cannot be opened.

    See Also
    --------
    read_truths
    """
    with prefix_errors(path):
        header, run_fields = _split_seg(Path(path).read_text("utf-8-sig", errors="replace"))
        if header.get("format", "ascii cr") != "ascii cr":
            raise ValueError(f"format must be 'ascii cr', got {header['format'][:80]!r}")
        try:
            height, width = np.array([header["height"], header["width"]], np.int64).tolist()
            runs = np.array(run_fields, np.int32).astype(np.int64)
            labels, rows, first_columns, last_columns = runs.T
        except KeyError, ValueError, OverflowError:
            raise ValueError(
                "the file must have a width, a height, and four integers on each data line"
            ) from None
        if not (height > 0 and 0 < height * width <= _MAX_SEG_PIXEL_COUNT):
            raise ValueError(
                f"the image must have 1 to {_MAX_SEG_PIXEL_COUNT} pixels, got {height} x {width}"
            )
        if labels.min() < 0:
            raise ValueError(f"labels must be non-negative, got {labels.min()}")

        raster_order = np.lexsort((first_columns, rows))
        run_starts = (rows * width + first_columns)[raster_order]
        run_stops = (rows * width + last_columns + 1)[raster_order]
        is_in_row = (first_columns >= 0) & (first_columns <= last_columns) & (last_columns < width)
        if not (is_in_row.all() and np.array_equal([*run_starts, height * width], [0, *run_stops])):
            raise ValueError("the runs must cover each pixel exactly once")
        run_labels = np.asarray(labels[raster_order], np.int32)
        return run_labels.repeat(run_stops - run_starts).reshape(height, width)


def _split_seg(text: str) -> tuple[dict[str, str], list[list[str]]]:
    """Return the header of a .seg file, and the fields of each data line."""
    uncommented_lines = (line.partition("#")[0] for line in text.split("\n"))
    records = [line.split() for line in uncommented_lines if line.strip()]
    if ["data"] not in records:
        raise ValueError("the file is not in .seg format: it has no line 'data'")
    data_index = records.index(["data"])
    header = {key: " ".join(values) for key, *values in records[:data_index]}
    return header, records[data_index + 1 :]


def _read_mat_variable(path: PathLike, *names: str) -> tuple[str, NDArray[Any]]:
    """Return the name and the value of the first of `names` that a MATLAB file contains."""
    from scipy.io import loadmat

    file: Any
    with Path(path).open("rb") as file:
        try:
            variables: dict[str, Any] = dict(loadmat(file, variable_names=names))
        except Exception as error:  # SciPy's parser raises many exception types.
            raise ValueError(
                f"{path}: the file is not a readable MATLAB file of version 7 or earlier ({error})"
            ) from error
    for name in names:
        if name in variables:
            return name, np.asarray(variables[name])
    raise ValueError(f"{path}: the file has no variable named {' or '.join(names)}")
