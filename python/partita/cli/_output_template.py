"""The value of an output option: a file, a directory, or a pattern with {name}."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import click

import partita as pt
from partita.io._listing import get_stem

#: The suffixes that an output can get in a directory.
_DEFAULT_SUFFIXES = (".png", ".tif", ".nii.gz", ".zarr", ".csv", ".geojson", ".json")
_MAX_PNG_LABEL = 2**16 - 1


@dataclass(frozen=True)
class OutputTemplate:
    """Maps each input to an output path."""

    text: str
    #: In a directory, the output of NAME is called NAME-`kind`.
    kind: str
    is_directory: bool

    @classmethod
    def parse(cls, text: str, kind: str) -> Self:
        path = Path(text)
        is_directory = text.endswith(("/", os.sep)) or path.is_dir()
        is_directory |= not path.suffix and "{name}" not in text
        return cls(text, kind, is_directory and path.suffix.lower() != ".zarr")

    @property
    def is_single_file(self) -> bool:
        return not self.is_directory and "{name}" not in self.text

    def adapt_to_batch(self) -> Self:
        """Return the template for several inputs, where a name such as out.v2 is a directory."""
        if not self.is_single_file:
            return self
        path = Path(self.text)
        if path.name.lower().endswith((*pt.io.SUFFIXES, ".zarr")):
            pattern = path.with_name("{name}-" + path.name)
            raise click.UsageError(
                f"{self.text} is one file, but there are several inputs: give a directory, or a "
                f"pattern such as {pattern}"
            )
        return replace(self, is_directory=True)

    def get_path(self, source: Path, default_suffix: str) -> Path:
        """Return the output path of `source`. `default_suffix` applies only in a directory."""
        if self.is_directory:
            return Path(self.text) / f"{get_stem(source)}-{self.kind}{default_suffix}"
        return Path(self.text.replace("{name}", get_stem(source)))

    def list_possible_paths(self, source: Path) -> set[Path]:
        """Return every path that the output of `source` can have."""
        return {self.get_path(source, suffix) for suffix in _DEFAULT_SUFFIXES}

    def create_directory(self, path: Path) -> None:
        """Create the directory of the output `path`, unless the template names a single file."""
        if not self.is_single_file:
            path.parent.mkdir(parents=True, exist_ok=True)


def select_label_suffix(image: pt.Image, max_label: int) -> str:
    """Return the suffix of a format that holds the labels and the geometry of `image`."""
    if image.nifti_header is not None:
        return ".nii.gz"
    if max_label > _MAX_PNG_LABEL or image.unit is not None:
        return ".tif"
    return select_image_suffix(image)


def select_image_suffix(image: pt.Image) -> str:
    """Return the suffix of a format that holds a rendering of `image`."""
    return ".png" if len(image.spatial_shape) == 2 and not image.is_georeferenced else ".tif"
