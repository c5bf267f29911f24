"""An array together with what its file says about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels with their axes, spacing, mask and placement. Every method takes one.

    Each field is the default for the method keyword of the same name.

    Attributes
    ----------
    array
        The samples, upright.
    axes
        One letter for each axis of `array`: ``C`` for channels, and ``T``, ``Z``, ``Y``,
        ``X`` for the two or three spatial axes.
    spacing
        Size of a pixel along each spatial axis, in the order of `axes`.
    mask
        Spatial shape; False marks nodata.
    color
        False when three channels are plain bands rather than sRGB.
    data_range
        The values that stand for black and white, where they are known.
    rescale
        False for feature vectors, whose values are used as they are.
    transform
        Affine matrix from a pixel's indices to the world coordinates of its centre: 3 by 3 from
        ``(row, column, 1)`` to ``(x, y, 1)`` for a map, and 4 by 4 for a NIfTI volume.
    crs
        The coordinate system that `transform` maps into. Files give it as WKT.
    path
        The file that was read, which `partita.io.write` refuses to replace.
    unit
        The unit of the lengths in `spacing`, such as ``"mm"``, where the file names one.
    nifti_header
        The header of the NIfTI file that was read, whose qform and sform its labels inherit.
    ground_control
        The control points (``"gcps"``) and rational polynomials (``"rpcs"``) of a raster that is
        not yet rectified, as rasterio's objects. Its labels inherit them.
    icc_profile
        The ICC profile of an RGB file. Images written like this one embed it.
    alpha
        Spatial shape; the opacity from 0 to 1 of a 2-D file with partly transparent pixels. Only
        cut-outs use it.
    """

    array: NDArray[Any]
    axes: str
    spacing: tuple[float, ...] | None = None
    mask: NDArray[np.bool_] | None = None
    color: bool | Literal["auto"] = "auto"
    data_range: tuple[float, float] | None = None
    rescale: bool = True
    transform: NDArray[np.float64] | None = None
    crs: str | None = None
    path: Path | None = None
    unit: str | None = None
    nifti_header: bytes | None = field(default=None, repr=False)
    ground_control: dict[str, Any] | None = field(default=None, repr=False)
    icc_profile: bytes | None = field(default=None, repr=False)
    alpha: NDArray[np.float32] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        letters = set(self.axes)
        if not (len(self.axes) == len(letters) == self.array.ndim and letters <= set("CTZYX")):
            raise ValueError(
                f"axes is {self.axes!r}, but an array of shape {self.array.shape} needs "
                f"{self.array.ndim} different letters out of C, T, Z, Y and X"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `array`."""
        return self.array.shape

    @property
    def channel_axis(self) -> int | None:
        """Index of the channel axis, if there is one."""
        return self.axes.index("C") if "C" in self.axes else None

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """The shape without the channel axis, which is the shape of its labels."""
        return tuple(n for n, axis in zip(self.array.shape, self.axes, strict=True) if axis != "C")

    @property
    def is_georeferenced(self) -> bool:
        """Whether it is a 2-D raster with a place on a map."""
        is_affine = self.transform is not None and np.shape(self.transform) == (3, 3)
        return bool(is_affine or self.crs or self.ground_control) and len(self.spatial_shape) == 2

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype=dtype, copy=copy)
