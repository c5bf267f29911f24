"""A directory of result files that another tool wrote."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from partita import _checks, io
from partita.evaluate._bsds import Setting
from partita.evaluate._datasets import FilesByStem, Sample, get_unique_file, group_files_by_stem
from partita.evaluate._files import LABEL_SUFFIXES, PathLike, read_label_map, read_result
from partita.evaluate._labels import RealArray

type ResultKind = Literal["labels", "boundaries"]

#: What `partita segment` appends to the stem of an image.
_LABELS_STEM_SUFFIX = "-labels"
_NUMBER_PATTERN = r"[0-9]+(?:\.[0-9]+)?"
_PARAMETER_NAME_PATTERN = r"[^\W\d_][^\W\d]*"


class ResultDirectory:
    """One result file per image, or one subdirectory of such files per setting.

    The constructor locates all files, and iteration reads them one image at a time.
    """

    def __init__(
        self, directory: PathLike, dataset: Sequence[Sample], kind: ResultKind | None
    ) -> None:
        self._kind = _checks.check_choice("kind", kind, [None, "labels", "boundaries"])
        directories = _list_setting_directories(Path(directory), dataset)
        #: The setting of each subdirectory, or None if there is only one.
        self.settings: list[Setting] | None = None
        if len(directories) > 1:
            self.settings = [_parse_setting(path.name) for path in directories]
        listings = {path: _list_result_files(path) for path in directories}
        #: For each image, its file at each setting.
        self.paths = [
            [get_unique_file(files, sample.name, path) for path, files in listings.items()]
            for sample in dataset
        ]

    def __iter__(self) -> Iterator[RealArray | list[RealArray]]:
        for paths in self.paths:
            if self.settings:
                yield [read_label_map(path) for path in paths]
            else:
                yield self._read_file(paths[0])

    def _read_file(self, path: Path) -> RealArray | list[RealArray]:
        """Read a boundary map as an array, or label maps as a list."""
        suffix = path.suffix.lower()
        if suffix == ".mat":
            return read_result(path)
        if self._kind == "labels" or suffix == ".seg" or path.stem.endswith(_LABELS_STEM_SUFFIX):
            return [read_label_map(path)]
        array = io.read(path).array
        has_equal_channels = array.ndim == 3 and (array == array[..., :1]).all()
        if has_equal_channels:
            array = array[..., 0]
        is_uint8_or_uint16 = array.dtype.kind == "u" and array.itemsize <= 2
        if self._kind == "boundaries" or array.dtype.kind in "fb":
            if is_uint8_or_uint16:
                return np.asarray(array / np.iinfo(array.dtype).max)
            return array if array.dtype.kind == "f" else array.astype(np.float64)
        if is_uint8_or_uint16:
            raise ValueError(
                f"{path} has dtype {array.dtype}, so it could hold labels or boundaries: "
                "specify which with the kind option"
            )
        return [read_label_map(path)]


def _list_setting_directories(root: Path, dataset: Sequence[Sample]) -> list[Path]:
    """Return the subdirectories in natural order, or `root` if it has results or none of them."""
    subdirectories = [
        path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")
    ]
    image_names = {sample.name for sample in dataset}
    if subdirectories and image_names.isdisjoint(_list_result_files(root)):
        return sorted(subdirectories, key=_get_natural_sort_key)
    return [root]


def _list_result_files(directory: Path) -> FilesByStem:
    """Group the files by image name. ``NAME`` takes precedence over ``NAME-labels``."""
    files = group_files_by_stem(directory, LABEL_SUFFIXES)
    return {stem.removesuffix(_LABELS_STEM_SUFFIX): paths for stem, paths in files.items()} | files


def _get_natural_sort_key(path: Path) -> list[object]:
    # The numbers are at the odd indices.
    tokens = re.split(f"({_NUMBER_PATTERN})", path.name)
    return [float(token) if index % 2 else token for index, token in enumerate(tokens)]


def _parse_setting(directory_name: str) -> Setting:
    """Parse the numeric parameters in a name such as ``scale=100,min_size=20`` or ``k300``."""
    matches = re.findall(f"({_PARAMETER_NAME_PATTERN})?=?({_NUMBER_PATTERN})", directory_name)
    if not matches:
        return {"folder": directory_name}
    return {name or f"#{number}": float(value) for number, (name, value) in enumerate(matches, 1)}
