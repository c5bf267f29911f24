"""Lists the image files of a directory."""

from pathlib import Path
from typing import NamedTuple

from partita.io._provenance import RECORD_DIRECTORY_NAME
from partita.io._read import SUFFIXES


class DirectoryListing(NamedTuple):
    """Every entry of a directory, in lexicographic order."""

    files: list[Path]
    #: The other entries, each with the reason that it is not among `files`.
    skipped: dict[Path, str]


def list_directory(directory: Path, suffixes: tuple[str, ...] = SUFFIXES) -> DirectoryListing:
    """Separate the visible files with one of `suffixes` from the rest of `directory`."""
    listing = DirectoryListing([], {})
    for path in sorted(directory.iterdir()):
        if path.name == RECORD_DIRECTORY_NAME:
            continue
        if path.name.startswith("."):
            listing.skipped[path] = "it is hidden"
        elif path.is_dir():
            listing.skipped[path] = "it is a subdirectory"
        elif not path.name.lower().endswith(suffixes):
            listing.skipped[path] = "its suffix is not that of a supported image format"
        else:
            listing.files.append(path)
    return listing


def get_stem(path: Path) -> str:
    """Return the file name without its suffix, counting .nii.gz as one suffix."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
