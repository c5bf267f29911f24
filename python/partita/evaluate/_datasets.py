"""Data sets of images and ground truths, whose files are read on demand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from partita import io
from partita._input import ImageLike
from partita.evaluate._files import LABEL_SUFFIXES, PathLike, read_truths
from partita.evaluate._labels import RealArray
from partita.evaluate._voc import VOID_LABEL
from partita.io._listing import list_directory

type FilesByStem = dict[str, list[Path]]


@dataclass(frozen=True)
class Sample:
    """One image of a data set. A data set is a list of samples."""

    name: str
    #: Reads the image.
    image: Callable[[], ImageLike] = field(repr=False)
    #: Reads the ground truth label maps.
    truths: Callable[[], Sequence[RealArray]] = field(repr=False)
    #: Reads the Pascal VOC object mask, in which 255 is void. None for other data sets.
    objects: Callable[[], RealArray] | None = field(default=None, repr=False)
    #: Reads the Pascal VOC class mask, in which 255 is void. None for other data sets.
    classes: Callable[[], RealArray] | None = field(default=None, repr=False)


def bsds_set(folder: PathLike, split: str | None = None) -> list[Sample]:
    """List the samples of a BSDS500 or BSDS300 directory.

    Parameters
    ----------
    folder : str or path-like
        A directory that contains ``images``, and either ``groundTruth`` with a .mat file or a label
        image per image, or ``human/color/USER/IMAGE.seg``.
    split : str, optional
        The subdirectory to use, if the data set has splits. By default "val", or "test" for
        BSDS300.

    Returns
    -------
    dataset : list of Sample
        In lexicographic order of the image names.

    Raises
    ------
    FileNotFoundError
        If the directory has neither layout, or an image has no ground truth.
    ValueError
        If an image has several files in ``groundTruth``.

    See Also
    --------
    voc_set, fractal_set, sweep
    """
    root = Path(folder)
    ground_truth_root = root / "groundTruth"
    if ground_truth_root.is_dir():
        has_splits = not group_files_by_stem(ground_truth_root, LABEL_SUFFIXES)
        split = split or ("val" if has_splits else "")
        files = group_files_by_stem(ground_truth_root / split, LABEL_SUFFIXES)
        ground_truth_files = {
            name: [get_unique_file(files, name, ground_truth_root)] for name in files
        }
    elif (root / "human").is_dir():
        split = split or "test"
        image_names = group_files_by_stem(root / "images" / split, io.SUFFIXES)
        ground_truth_files = {name: [] for name in image_names}
        for path in sorted(root.glob("human/color/*/*.seg")):
            if path.stem in ground_truth_files:
                ground_truth_files[path.stem].append(path)
    else:
        raise FileNotFoundError(
            f"{root} is not a BSDS directory: it has no groundTruth or human subdirectory"
        )
    image_directory = root / "images" / split
    image_files = group_files_by_stem(image_directory, io.SUFFIXES)
    for name in sorted(image_files):
        if not ground_truth_files.get(name):
            raise FileNotFoundError(f"{image_files[name][0]} has no ground truth")
    if not ground_truth_files:
        raise FileNotFoundError(f"{root} has no ground truth for the split {split!r}")
    return [
        Sample(
            name,
            image=partial(_image, image_files, name, image_directory),
            truths=partial(_truths, ground_truth_files[name]),
        )
        for name in sorted(ground_truth_files)
    ]


def voc_set(folder: PathLike, split: str | None = None) -> list[Sample]:
    """List the samples of a Pascal VOC directory that have segmentation masks.

    Parameters
    ----------
    folder : str or path-like
        A directory that contains ``JPEGImages``, ``SegmentationClass`` and ``SegmentationObject``.
    split : str, optional
        Use only the images that are listed in ``ImageSets/Segmentation/SPLIT.txt``.

    Returns
    -------
    dataset : list of Sample
        The ground truth of each sample is its object mask, with every void pixel assigned to the
        nearest region.

    Raises
    ------
    FileNotFoundError
        If the directory has no object masks, or no list for `split`.

    See Also
    --------
    bsds_set, class_iou, best_overlap
    """
    root = Path(folder)
    image_directory = root / "JPEGImages"
    object_directory = root / "SegmentationObject"
    if split is None:
        names = sorted(group_files_by_stem(object_directory, (".png",)))
    else:
        split_path = root / "ImageSets/Segmentation" / f"{split}.txt"
        names = split_path.read_text("utf-8-sig").split()
    if not names:
        raise FileNotFoundError(
            f"{root} is not a VOC directory: it has no SegmentationObject masks"
        )
    image_files = group_files_by_stem(image_directory, io.SUFFIXES)
    return [
        Sample(
            name,
            image=partial(_image, image_files, name, image_directory),
            truths=partial(_without_void, object_directory / f"{name}.png"),
            objects=partial(io.read_labels, object_directory / f"{name}.png"),
            classes=partial(io.read_labels, root / "SegmentationClass" / f"{name}.png"),
        )
        for name in names
    ]


def group_files_by_stem(directory: Path, suffixes: tuple[str, ...]) -> FilesByStem:
    """Group the non-hidden files in `directory` by stem. A missing directory has no files."""
    files: FilesByStem = {}
    if directory.is_dir():
        for path in list_directory(directory, suffixes).files:
            files.setdefault(path.stem, []).append(path)
    return files


def get_unique_file(files: FilesByStem, name: str, directory: Path) -> Path:
    """Return the file with the stem `name`, which must exist and be unique."""
    match files.get(name, []):
        case []:
            raise FileNotFoundError(f"{directory} has no file for image {name}")
        case [path]:
            return path
        case paths:
            raise ValueError(f"image {name} must have one file, got {', '.join(map(str, paths))}")


# Pickled samples store the names of the following functions, and the order of their parameters.


def _image(files: FilesByStem, name: str, directory: Path) -> ImageLike:
    """Read the image with the stem `name`."""
    return io.read(get_unique_file(files, name, directory))


def _truths(paths: Iterable[Path]) -> list[RealArray]:
    """Read the ground truth label maps of all `paths`."""
    return [label_map for path in paths for label_map in read_truths(path)]


def _without_void(path: Path) -> list[RealArray]:
    """Read a VOC mask, and assign each void pixel the label of the nearest other pixel."""
    from scipy.ndimage import distance_transform_edt

    mask = io.read_labels(path)
    is_void = mask == VOID_LABEL
    if is_void.all():
        return [mask]
    nearest_indices = distance_transform_edt(is_void, return_distances=False, return_indices=True)
    return [mask[tuple(np.asarray(nearest_indices))]]
