"""Per-pixel feature vectors, which every method accepts as an image."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._image import Image
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions, takes_image


@takes_image
def features(
    image: ImageLike,
    *,
    appearance: float = 1,
    texture: float = 1,
    position: float = 0,
    extra: ImageLike | Sequence[ImageLike] | None = None,
    extra_weight: float | Sequence[float] = 1,
    space: Literal["lab", "luv", "brightness"] = "lab",
    sigma: float = 0,
    scales: float | Sequence[float] = (0.7, 1.4, 2.8),
    orientations: int | None = None,
    pooling: float | None = 3,
    **options: Unpack[ImageOptions],
) -> Image:
    """Compute color, steerable-filter texture and position features for each pixel.

    The feature groups are stacked in the order appearance, texture, position and `extra`. A group
    with weight 0 is omitted. All are in units of CIE lightness, where the data range spans 100.

    Parameters
    ----------
    image : array_like or Image, shape ([Z,] Y, X[, C])
        A 2-D or 3-D image with any number of channels.
    appearance : float, optional
        Weight of the color, or of the channels of a non-color image.
    texture : float, optional
        Weight of the texture, which has one channel for each scale and orientation.
    position : float, optional
        Length of the image's longest side, in feature units.
    extra : array_like, Image or sequence of them, optional
        Additional features with the image's spatial shape, such as disparity, or with a last axis
        of channels, such as motion. The data range of each is mapped to 0 to 100. An `Image` can
        specify its range, or keep its values with ``rescale=False``. Nodata in `extra` is nodata
        in the result.
    extra_weight : float or sequence of float, optional
        Weight of `extra`, or one weight for each of its arrays.
    space : {"lab", "luv", "brightness"}, optional
        Color space that sRGB is converted to. "brightness" gives one channel: the lightness, or
        the mean of the channels of a non-color image.
    sigma : float, optional
        Standard deviation of the Gaussian filter applied to the appearance, in pixels.
    scales : float or sequence of float, optional
        Standard deviations of the texture filters, in pixels. A filter's peak response is at a
        period of about five times its scale.
    orientations : int, optional
        Number of filter orientations at each scale. By default 4 in 2-D and 6 in 3-D.
    pooling : float or None, optional
        Standard deviation of the Gaussian window that averages the energy, as a multiple of the
        filter's scale. None gives the signed odd and even responses instead, as textons require.

    Returns
    -------
    features : Image, shape ([Z,] Y, X, F), float32
        The feature vectors, with the mask, spacing and georeferencing of `image`. Methods do not
        rescale its values.

    Raises
    ------
    ValueError
        If a parameter is out of range, every weight is 0, or the spatial shape of `extra` differs
        from that of `image`.

    See Also
    --------
    local_texture : Anisotropy, polarity and contrast from the structure tensor.

    Notes
    -----
    Texture is the local energy of steerable first and second derivatives of Gaussians [1]_,
    applied to the brightness. Time is linear in the numbers of pixels and filters.

    References
    ----------
    .. [1] W. T. Freeman and E. H. Adelson, "The design and use of steerable filters", IEEE
           Transactions on Pattern Analysis and Machine Intelligence 13(9), 1991.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> y, x = np.indices((60, 120))
    >>> stripes = np.where(x < 60, x, y) // 2 % 2 == 0
    >>> vectors = pt.features(stripes, appearance=0)
    >>> vectors.array.shape
    (60, 120, 12)
    >>> pt.kmeans(vectors, 2)[30, 10::20]
    array([1, 1, 1, 2, 2, 2], dtype=int32)
    """
    source = prepare_image(image, **options)
    extra_sources = _prepare_extras(extra, source.shape)
    extra_weights = _as_float_list("extra_weight", extra_weight)
    if len(extra_weights) == 1:
        extra_weights *= len(extra_sources)
    if len(extra_weights) != len(extra_sources):
        raise ValueError(
            f"extra_weight must have one value, or one for each of the {len(extra_sources)} "
            f"arrays in extra, got {len(extra_weights)}"
        )
    appearance_options = (
        _checks.check_float("appearance", appearance),
        _checks.check_choice("space", space, ["lab", "luv", "brightness"]),
        _checks.check_float("sigma", sigma),
    )
    texture_options = (
        _checks.check_float("texture", texture),
        _as_float_list("scales", scales),
        _checks.check_optional_integer("orientations", orientations, minimum=1),
        _checks.check_optional_float("pooling", pooling),
    )
    array, mask = _core.features.stack_features(
        source,
        list(zip(extra_sources, extra_weights, strict=True)),
        appearance_options,
        texture_options,
        _checks.check_float("position", position),
    )
    if isinstance(image, Image) and image.spatial_shape == source.shape:
        template = image
    else:
        template = Image(array, "ZYXC"[-array.ndim :])
    return dataclasses.replace(
        template,
        array=array,
        axes=template.axes.replace("C", "") + "C",
        spacing=source.spacing,
        mask=mask,
        color=False,
        data_range=None,
        rescale=False,
    )


def _as_float_list(name: str, values: object) -> list[float]:
    """Return a number or an iterable of numbers as a list of floats."""
    items = values if np.iterable(values) else [values]
    return [_checks.check_float(name, item) for item in items]


def _prepare_extras(
    extra: ImageLike | Sequence[ImageLike] | None, shape: tuple[int, ...]
) -> list[Input]:
    if extra is None:
        return []
    # A nested list can also be a single array, whose items then have too few axes.
    if isinstance(extra, list | tuple) and all(np.ndim(item) >= len(shape) for item in extra):
        return [_prepare_extra(item, shape) for item in extra]
    return [_prepare_extra(extra, shape)]


def _prepare_extra(extra: object, shape: tuple[int, ...]) -> Input:
    if isinstance(extra, Image):
        return prepare_image(extra, color=False)
    array = as_real_array("extra", extra)
    if array.size == 0 or shape not in (array.shape, array.shape[:-1]):
        raise ValueError(
            f"extra must have shape {shape}, with an optional last axis of channels, "
            f"got {array.shape}"
        )
    return prepare_image(array, channel_axis=None if array.shape == shape else -1)
