"""The files beside a raster from which GDAL reads its georeferencing, mask and overviews."""

import glob
from pathlib import Path

SIDECAR_SUFFIXES = (".aux.xml", ".ovr", ".msk")
WORLD_FILE_SUFFIXES = (".tfw", ".TFW", ".tifw", ".wld")


def get_sidecar_path(path: Path, suffix: str) -> Path:
    """Return the path of the sidecar with one of `SIDECAR_SUFFIXES`."""
    return path.parent / (path.name + suffix)


def list_sidecars(path: Path) -> list[Path]:
    """Return the existing files that would apply to a new raster at `path`, and to no other."""
    sidecars = [get_sidecar_path(path, suffix) for suffix in SIDECAR_SUFFIXES]
    return [sidecar for sidecar in sidecars if sidecar.is_file()] + list_world_files(path)


def list_world_files(path: Path) -> list[Path]:
    """Return the world files of an existing TIFF, unless another file may use them too."""
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return []
    world_files = [path.with_suffix(suffix) for suffix in WORLD_FILE_SUFFIXES]
    world_files = [world_file for world_file in world_files if world_file.is_file()]
    if not world_files:
        return []
    # A world file applies to every raster with its stem.
    siblings = path.parent.glob(f"{glob.escape(path.stem)}.*")
    suffixes = {sibling.suffix.lower() for sibling in siblings if sibling.stem == path.stem}
    other_suffixes = suffixes - {path.suffix.lower(), ".prj", *WORLD_FILE_SUFFIXES}
    return [] if other_suffixes else world_files
