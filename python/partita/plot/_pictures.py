"""Rendering of an image, of region boundaries and of mean region colors."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import check_spatial_shape
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import encode_label_keys

type RgbImage = NDArray[np.uint8]

#: The default line is about one pixel wide when the longer side is scaled to this length.
_SCREEN_SIZE_PIXELS = 1200


@takes_image
def picture(image: ImageLike, **options: Unpack[ImageOptions]) -> RgbImage:
    """Render an image as 8-bit RGB, scaled by its data range.

    Parameters
    ----------
    image : array_like or Image
        A 2-D or 3-D image. Its first three channels are rendered, or a single channel as gray.

    Returns
    -------
    rendered : ndarray of uint8, of shape (*spatial_shape, 3)
        Nodata pixels are black.

    See Also
    --------
    outlines, mean_colors, partita.io.write_picture

    Examples
    --------
    >>> import partita as pt
    >>> pt.plot.picture([[-1000, 3000]])
    array([[[  0,   0,   0],
            [255, 255, 255]]], dtype=uint8)
    """
    return _core.render.render_image(_prepare_for_display(image, options))


@takes_image
def outlines(
    labels: ArrayLike,
    image: ImageLike,
    *,
    line_color: tuple[int, int, int] = (255, 220, 0),
    line_width: int | None = None,
    **options: Unpack[ImageOptions],
) -> RgbImage:
    """Draw the boundaries between regions over an image.

    Parameters
    ----------
    labels : array_like of int, of the image's spatial shape
        Label map. A volume is drawn slice by slice.
    image : array_like or Image
        The image that was segmented.
    line_color : (int, int, int)
        Red, green and blue, from 0 to 255.
    line_width : int, optional
        Width in pixels. By default it grows with the image, so that the lines are visible when the
        image is scaled to a screen.

    Returns
    -------
    rendered : ndarray of uint8, of shape (*spatial_shape, 3)
        The result of `picture`, with the boundaries in `line_color`.

    Raises
    ------
    ValueError
        If `labels` does not have the image's spatial shape.

    See Also
    --------
    picture, mean_colors

    Examples
    --------
    >>> import partita as pt
    >>> pt.plot.outlines([[1, 1, 2]], [[0.0, 0.0, 1.0]])[0].tolist()
    [[0, 0, 0], [255, 220, 0], [255, 255, 255]]
    """
    prepared_image = _prepare_for_display(image, options)
    if line_width is None:
        longer_side = max(prepared_image.shape[-2:])
        line_width = max(1, round(longer_side / _SCREEN_SIZE_PIXELS))
    line_width = _checks.check_integer("line_width", line_width, minimum=1)
    color_components = _checks.check_floats("line_color", line_color, 3)
    rgb = np.clip(color_components, 0, 255).astype(np.uint8).tolist()
    label_keys = _encode_labels(labels, prepared_image.shape)
    return _core.render.draw_boundaries(prepared_image, label_keys, rgb, line_width)


@takes_image
def mean_colors(labels: ArrayLike, image: ImageLike, **options: Unpack[ImageOptions]) -> RgbImage:
    """Fill each region with the mean color of its valid pixels.

    Parameters
    ----------
    labels : array_like of int, of the image's spatial shape
        Label map.
    image : array_like or Image
        The image that was segmented.

    Returns
    -------
    rendered : ndarray of uint8, of shape (*spatial_shape, 3)
        Nodata pixels are black.

    Raises
    ------
    ValueError
        If `labels` does not have the image's spatial shape.

    See Also
    --------
    picture, outlines

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.plot.mean_colors([[1, 1, 2]], np.uint8([[10, 30, 90]]))[0, :, 0]
    array([20, 20, 90], dtype=uint8)
    """
    prepared_image = _prepare_for_display(image, options)
    return _core.render.fill_mean_colors(
        prepared_image, _encode_labels(labels, prepared_image.shape)
    )


def _prepare_for_display(image: ImageLike, options: ImageOptions) -> Input:
    return prepare_image(image, **options)._replace(rescale=True)


def _encode_labels(labels: ArrayLike, spatial_shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """Return `labels` as flat keys that can index a table."""
    array = np.asarray(check_spatial_shape("labels", labels, spatial_shape))
    label_keys, _ = encode_label_keys(array, array.size)
    return label_keys.reshape(-1)
