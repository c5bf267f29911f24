"""NIfTI-1 and NIfTI-2, through nibabel. Voxels stay in the file's (i, j, k) order."""

import gzip
import math
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from partita._extras import import_optional
from partita._image import Image
from partita.io._decoding import DecodeRequest, UnreadableFileError, as_valid_spacing, create_image

_UNITS_BY_CODE = {1: "m", 2: "mm", 3: "µm"}
_CODES_BY_UNIT: dict[str | None, int] = {unit: code for code, unit in _UNITS_BY_CODE.items()}
_SPATIAL_UNIT_MASK = 0x07
_GZIP_SIGNATURE = b"\x1f\x8b"
_MAX_DEFLATE_RATIO = 1032
_READ_CHUNK_BYTES = 2**20
_NIFTI1_HEADER_BYTES = 348
_NIFTI1_MAX_SIDE_VOXELS = 32767
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def decode_image(request: DecodeRequest) -> Image:
    volume, voxels = _read_volume(request)
    spatial_shape = volume.shape[:3]
    channel_count = math.prod(volume.shape[3:])
    stored_dtype = volume.get_data_dtype()
    axes = "XYZ"[: len(spatial_shape)]
    mask = None
    if stored_dtype.names and channel_count == 1:
        rgb_image = create_image(structured_to_unstructured(voxels.reshape(spatial_shape)), axes)
        voxels = rgb_image.array
        axes = rgb_image.axes
        mask = rgb_image.mask
    else:
        if voxels.dtype == np.float64 and stored_dtype.itemsize <= 2:
            voxels = voxels.astype(np.float32)  # Precise enough for scaled 16-bit values.
        shape = spatial_shape
        if channel_count > 1:
            shape += (channel_count,)
            axes += "C"
        voxels = voxels.reshape(shape, order="F")
    header = volume.header
    return Image(
        voxels,
        axes,
        spacing=as_valid_spacing(header.get_zooms()[: len(spatial_shape)]),
        mask=mask,
        color=False if channel_count > 1 else "auto",
        transform=np.array(volume.affine, dtype=np.float64),
        unit=_UNITS_BY_CODE.get(int(header["xyzt_units"]) & _SPATIAL_UNIT_MASK),
        nifti_header=header.binaryblock,
    )


def _read_volume(request: DecodeRequest) -> tuple[Any, NDArray[Any]]:
    """Return the nibabel image and its voxels, with the scale slope applied."""
    with request.path.open("rb") as file:
        is_compressed = file.read(2) == _GZIP_SIGNATURE
    open_stream = gzip.open if is_compressed else open
    with open_stream(request.path, "rb") as stream:
        header_bytes = stream.read(_NIFTI1_HEADER_BYTES)
        is_nifti1 = header_bytes[344:] == b"n+1\0"
        is_nifti2 = header_bytes[4:8] == b"n+2\0"
        if not (is_nifti1 or is_nifti2):
            raise UnreadableFileError("it is compressed with gzip, but contains no NIfTI image")
        nibabel = import_optional("nibabel", "medical")
        image_class = nibabel.Nifti2Image if is_nifti2 else nibabel.Nifti1Image
        stream.seek(0)
        volume = image_class.from_file_map(image_class.make_file_map({"image": stream}), mmap=False)
        if len(volume.shape) < 2:
            raise UnreadableFileError(
                f"an image must have at least 2 axes, got shape {volume.shape}"
            )
        request.check_size(volume.shape[:3], math.prod(volume.shape[3:]))
        max_data_bytes = request.path.stat().st_size
        if is_compressed:
            max_data_bytes *= _MAX_DEFLATE_RATIO
        if math.prod(volume.shape) * volume.get_data_dtype().itemsize > max_data_bytes:
            raise ValueError("truncated")
        voxels = np.asarray(volume.dataobj)
        # gzip verifies its checksum at the end of the stream.
        while is_compressed and stream.read(_READ_CHUNK_BYTES):
            pass
    return volume, voxels


def encode_labels(file: BinaryIO, labels: Image, *, compress: bool) -> None:
    """Write `labels` with their affine, as NIfTI-2 if NIfTI-1 cannot represent them."""
    nibabel = import_optional("nibabel", "medical")
    source_header = None
    if labels.nifti_header is not None:
        is_nifti1 = len(labels.nifti_header) == _NIFTI1_HEADER_BYTES
        header_class = nibabel.Nifti1Header if is_nifti1 else nibabel.Nifti2Header
        source_header = header_class(labels.nifti_header, check=False)
    has_long_side = max(labels.array.shape) > _NIFTI1_MAX_SIDE_VOXELS
    needs_nifti2 = has_long_side or isinstance(source_header, nibabel.Nifti2Header)
    image_class = nibabel.Nifti2Image if needs_nifti2 else nibabel.Nifti1Image
    volume = image_class(labels.array, None, dtype=labels.array.dtype)
    volume.header.set_intent("label")
    _set_geometry(volume.header, labels, source_header)
    if compress:
        # Without a name and a timestamp, equal labels give identical files.
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as stream:
            volume.to_stream(stream)
    else:
        volume.to_stream(file)


def _set_geometry(header: Any, labels: Image, source_header: Any) -> None:
    affine = _compute_affine(labels)
    has_source_affine = source_header is not None and np.array_equal(
        source_header.get_best_affine(), affine, equal_nan=True
    )
    if has_source_affine:
        # The qform and the sform may differ, and programs differ in which one they use.
        for field in _GEOMETRY_FIELDS:
            header[field] = source_header[field]
    else:
        header.set_sform(affine, "aligned")
        header.set_qform(affine, "aligned")
        header["xyzt_units"] = _CODES_BY_UNIT.get(labels.unit, 0)


def _compute_affine(labels: Image) -> NDArray[Any]:
    """Return the 4 x 4 transform of `labels`, or build one from their axes and spacing."""
    if labels.transform is not None and np.shape(labels.transform) == (4, 4):
        return labels.transform
    axes = labels.axes.replace("T", "Z").ljust(3, "Z")
    spacing = labels.spacing or ()
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    for index, axis in enumerate(axes):
        affine["XYZ".index(axis), index] = spacing[index] if index < len(spacing) else 1.0
    return affine
