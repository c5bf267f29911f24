"""Export of regions as COCO annotations."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from partita import _checks, _core
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import Progress, takes_runner
from partita.io._output_path import OutputPath
from partita.regions._input import LabelInput, as_region_ids, get_reference_image, prepare_labels

type CocoForm = Literal["rle", "polygons"]


class CocoRle(TypedDict):
    """A mask in COCO's compressed run-length encoding."""

    size: list[int]
    counts: str


class CocoAnnotation(TypedDict):
    """A COCO object annotation, with the label of its region."""

    id: int
    image_id: int
    category_id: int
    label: int
    area: int
    bbox: list[int]
    iscrowd: int
    segmentation: CocoRle | list[list[int]]


@takes_runner
def coco(
    labels: ImageLike,
    *,
    form: CocoForm = "rle",
    image_id: int = 1,
    category_id: int = 1,
    first_id: int = 1,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[CocoAnnotation]:
    """Encode each region as a COCO annotation.

    Parameters
    ----------
    labels : array_like of int or Image, shape (Y, X)
        The label map, with 0 for nodata.
    form : {"rle", "polygons"}, optional
        "rle" is a compressed run-length string. "polygons" gives one polygon for each connected
        component of the region, with each hole joined to the contour by a bridge of zero width.
        Both decode to the exact mask.
    image_id, category_id : int, optional
        The values of these fields in every annotation.
    first_id : int, optional
        The ``id`` of the first annotation. The others follow consecutively.

    Returns
    -------
    annotations : list of dict
        One for each region, in ascending order of label, with the keys ``id``, ``image_id``,
        ``category_id``, ``area``, ``bbox``, ``iscrowd``, ``segmentation`` and the region's
        ``label``.

    Raises
    ------
    ValueError
        If `labels` is not a 2-D array of integers, or `form` is unknown.

    See Also
    --------
    write_coco : Write the annotations as a data set.

    References
    ----------
    .. [1] T.-Y. Lin et al., "Microsoft COCO: Common objects in context", ECCV 2014.

    Examples
    --------
    >>> import partita as pt
    >>> [annotation] = pt.regions.coco([[0, 4, 4], [0, 4, 0]])
    >>> annotation["segmentation"], annotation["bbox"], annotation["area"]
    ({'size': [2, 3], 'counts': '231'}, [1, 0, 2, 2], 3)
    """
    source = prepare_labels(labels, threads=threads, progress=progress)
    _checks.check_choice("form", form, ["rle", "polygons"])
    image_id = _checks.check_integer("image_id", image_id)
    category_id = _checks.check_integer("category_id", category_id)
    first_id = _checks.check_integer("first_id", first_id)
    regions = _encode_regions(source, form)
    return [
        {
            "id": annotation_id,
            "image_id": image_id,
            "category_id": category_id,
            "label": region_id - source.id_offset,
            "area": area,
            "bbox": bounding_box,
            "iscrowd": 0,
            "segmentation": encoding,
        }
        for annotation_id, (region_id, area, bounding_box, encoding) in enumerate(regions, first_id)
    ]


@takes_runner
def write_coco(
    path: str | os.PathLike[str],
    labels: ImageLike | Mapping[str, ImageLike],
    like: Image | None = None,
    *,
    form: CocoForm = "rle",
    threads: int | None = None,
) -> None:
    """Write regions atomically as a COCO data set with the single category "region".

    Parameters
    ----------
    path : str or path-like
        The output JSON file.
    labels : array_like of int, Image or mapping
        One 2-D label map, or a mapping from image file names to their label maps.
    like : Image, optional
        The image of a single label map. It provides the file name, and is never overwritten.
    form : {"rle", "polygons"}, optional
        The mask encoding, as in `coco`.

    Raises
    ------
    ValueError
        If a label map is not a 2-D array of integers, or its shape differs from that of `like`.
    OSError
        If the file cannot be written.

    See Also
    --------
    coco : Return the annotations.

    Examples
    --------
    >>> import json, pathlib, tempfile, partita as pt
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pt.regions.write_coco(f"{directory}/coco.json", {"a.png": [[1, 2]], "b.png": [[1]]})
    ...     dataset = json.loads(pathlib.Path(directory, "coco.json").read_text())
    >>> [annotation["image_id"] for annotation in dataset["annotations"]]
    [1, 1, 2]
    """
    if not isinstance(labels, Mapping):
        like = get_reference_image(labels, like, as_region_ids(labels).shape)
        file_name = Path(like.path).name if like and like.path else ""
        labels = {file_name: labels}
    dataset = CocoDataset(form, threads)
    for file_name, label_map in labels.items():
        dataset.add_image(os.fspath(file_name), label_map)
    dataset.write(OutputPath.create(path, like, *labels.values()))


@dataclass
class CocoDataset:
    """A COCO data set that is built one image at a time."""

    form: CocoForm
    threads: int | None
    images: list[dict[str, int | str]] = field(default_factory=list)
    annotations: list[CocoAnnotation] = field(default_factory=list)

    def add_image(self, file_name: str, labels: ImageLike) -> None:
        """Append an image and the annotations of its regions."""
        image_id = len(self.images) + 1
        first_id = len(self.annotations) + 1
        self.annotations += coco(
            labels, form=self.form, image_id=image_id, first_id=first_id, threads=self.threads
        )
        height, width = np.shape(labels)
        self.images.append(
            {"id": image_id, "file_name": file_name, "height": height, "width": width}
        )

    def write(self, output: OutputPath) -> None:
        """Write the data set as JSON."""
        document = {
            "info": {},
            "licenses": [],
            "categories": [{"id": 1, "name": "region", "supercategory": "region"}],
            "images": self.images,
            "annotations": self.annotations,
        }
        output.write_bytes(json.dumps(document, separators=(",", ":")).encode())


def _encode_regions(
    source: LabelInput, form: CocoForm
) -> Iterable[tuple[int, int, list[int], CocoRle | list[list[int]]]]:
    """Return the ID, area, bounding box and encoded mask of each region."""
    if form == "polygons":
        return _core.regions.encode_coco_polygons(source)
    shape = source.ids.shape
    return (
        (region_id, area, bounding_box, CocoRle(size=list(shape), counts=counts))
        for region_id, area, bounding_box, counts in _core.regions.encode_coco_rle(source)
    )
