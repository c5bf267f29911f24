"""Dense optical flow by the pyramidal Lucas-Kanade method."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from partita._features import features
from partita._input import ImageLike

type Float32Array = NDArray[np.float32]

#: Flow is estimated only on pyramid levels of at most this many pixels, and then upsampled.
_MAX_LEVEL_PIXELS = 1 << 17
_MIN_LEVEL_SIDE_PIXELS = 12
_WINDOW_SIDE_PIXELS = 9
_WARPS_PER_LEVEL = 2
#: Tikhonov regularization, as a squared gradient of the normalized contrast. Patches with a
#: smaller gradient keep the coarser level's flow.
_DAMPING = 0.01
#: Contrast below this lightness difference is mostly noise.
_NOISE_LEVEL = 0.5


def optical_flow(
    first: ImageLike, second: ImageLike, *, data_range: tuple[float, float] | None = None
) -> Float32Array:
    """Estimate dense optical flow with the pyramidal Lucas-Kanade method.

    Parameters
    ----------
    first, second : array_like or Image, of shape (H, W[, C])
        2-D images of the same shape. Nodata pixels are ignored.
    data_range : (float, float), optional
        Minimum and maximum intensity. By default, it is determined for each image separately.

    Returns
    -------
    flow : ndarray of float32, of shape (H, W, 2)
        Displacement of each pixel from `first` to `second`, as (rows, columns).

    Raises
    ------
    ValueError
        If the images are not 2-D or differ in shape.

    See Also
    --------
    hierarchy : Supervoxels that can use the flow.

    Notes
    -----
    The least-squares problem of [1]_ is solved on the contrast-normalized brightness, from coarse
    to fine, with a median filter between levels. Time is linear in the number of pixels.

    References
    ----------
    .. [1] B. D. Lucas and T. Kanade, "An iterative image registration technique with an
       application to stereo vision", IJCAI, 1981.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> y, x = np.indices((64, 64))
    >>> def create_waves(shift):
    ...     return 0.5 + np.sin(y / 4) * np.sin((x - shift) / 4) / 2
    >>> abs(pt.video.optical_flow(create_waves(0), create_waves(2))[32, 32].round())
    array([0., 2.], dtype=float32)
    """
    first_plane = _compute_brightness(first, data_range)
    second_plane = _compute_brightness(second, data_range)
    if first_plane.shape != second_plane.shape or first_plane.ndim != 2:
        raise ValueError(
            "first and second must be 2-D images of the same shape, "
            f"got {first_plane.shape} and {second_plane.shape}"
        )
    pyramid = [np.stack([first_plane, second_plane])]
    while min(pyramid[-1].shape[1:]) >= 2 * _MIN_LEVEL_SIDE_PIXELS:
        pyramid.append(_downsample_planes(pyramid[-1]))
    flow = np.zeros_like(pyramid[-1])
    for level in reversed(pyramid):
        if flow.shape != level.shape:
            flow = 2 * _upsample_planes(flow, level.shape)
        has_gradient = min(level.shape[1:]) > 1
        if has_gradient and (level[0].size <= _MAX_LEVEL_PIXELS or level is pyramid[-1]):
            frame_pair = _normalize_contrast(level)
            flow = _propagate_neighbor_flow(flow, frame_pair)
            for _ in range(_WARPS_PER_LEVEL):
                flow = _solve_lucas_kanade(flow, frame_pair)
            flow = _apply_median_filter(flow, axis=1)
            flow = _apply_median_filter(flow, axis=2)
    return np.stack(list(flow), axis=-1)


def _compute_brightness(image: ImageLike, data_range: tuple[float, float] | None) -> Float32Array:
    """Return the brightness of `image`, with NaN at nodata."""
    brightness = features(image, texture=0, space="brightness", data_range=data_range)
    plane = brightness.array[..., 0]
    if brightness.mask is None:
        return plane
    return np.where(brightness.mask, plane, np.float32("nan"))


def _normalize_contrast(planes: Float32Array) -> Float32Array:
    """Normalize the local contrast, so that neither shading nor one strong edge dominates."""
    is_valid = np.isfinite(planes)
    valid_fraction = _apply_box_filter(is_valid.astype(np.float32)).clip(1e-3)
    residual = planes - _apply_box_filter(np.where(is_valid, planes, 0)) / valid_fraction
    mean_deviation = _apply_box_filter(np.where(is_valid, abs(residual), 0)) / valid_fraction
    return np.asarray(residual / (mean_deviation + _NOISE_LEVEL))


def _apply_box_filter(planes: Float32Array) -> Float32Array:
    return ndimage.uniform_filter(planes, (1, _WINDOW_SIDE_PIXELS, _WINDOW_SIDE_PIXELS))


def _warp_plane(plane: Float32Array, flow: Float32Array) -> Float32Array:
    coordinates = np.indices(plane.shape, np.float32) + flow
    return ndimage.map_coordinates(plane, coordinates, order=1, cval=np.nan)


def _propagate_neighbor_flow(flow: Float32Array, frame_pair: Float32Array) -> Float32Array:
    """Replace the flow with that of an adjacent window where this lowers the warping error.

    This restores the motion boundaries that coarse levels blur.
    """
    first, second = frame_pair
    candidates = [flow]
    for axis, offset in itertools.product((1, 2), (-_WINDOW_SIDE_PIXELS, _WINDOW_SIDE_PIXELS)):
        candidates.append(flow.take(np.arange(flow.shape[axis]) + offset, axis, mode="clip"))
    errors = np.stack([abs(_warp_plane(second, candidate) - first) for candidate in candidates])
    best_index = _apply_box_filter(np.nan_to_num(errors, nan=1)).argmin(axis=0)
    return np.take_along_axis(np.stack(candidates), best_index[None, None], axis=0).squeeze(0)


def _solve_lucas_kanade(flow: Float32Array, frame_pair: Float32Array) -> Float32Array:
    """Return the flow that solves each window's normal equations, linearized at `flow`."""
    first = frame_pair[0]
    warped = _warp_plane(frame_pair[1], flow)
    dy, dx = np.gradient((first + warped) / 2)
    # The unknown is the total flow, not its increment, since neighbors were warped differently.
    target = dy * flow[0] + dx * flow[1] + first - warped
    products = np.stack([dy * dy, dy * dx, dx * dx, dy * target, dx * target])
    products[:, ~np.isfinite(target)] = 0
    tensor_yy, tensor_xy, tensor_xx, rhs_y, rhs_x = _apply_box_filter(products)
    damping = _DAMPING + 1e-3 * (tensor_yy + tensor_xx)
    tensor_yy = tensor_yy + damping
    tensor_xx = tensor_xx + damping
    rhs_y = rhs_y + damping * flow[0]
    rhs_x = rhs_x + damping * flow[1]
    # Cramer's rule.
    numerator_y = tensor_xx * rhs_y - tensor_xy * rhs_x
    numerator_x = tensor_yy * rhs_x - tensor_xy * rhs_y
    determinant = tensor_yy * tensor_xx - tensor_xy * tensor_xy
    solution: Float32Array = np.stack([numerator_y, numerator_x]) / determinant
    return solution


def _apply_median_filter(flow: Float32Array, axis: int) -> Float32Array:
    """Return the median of the values at offsets -2, 0 and 2 along `axis`."""
    indices = np.arange(flow.shape[axis])
    previous = flow.take(indices - 2, axis, mode="clip")
    following = flow.take(indices + 2, axis, mode="clip")
    return np.clip(flow, np.minimum(previous, following), np.maximum(previous, following))


def _downsample_planes(planes: Float32Array) -> Float32Array:
    """Downsample each plane by a factor of 2, with the binomial kernel [1, 2, 1] / 4."""
    for axis in (1, 2):
        indices = np.arange(0, planes.shape[axis], 2)
        previous = planes.take(indices - 1, axis, mode="clip")
        center = planes.take(indices, axis, mode="clip")
        following = planes.take(indices + 1, axis, mode="clip")
        planes = np.asarray((previous + following) / 4 + center / 2, np.float32)
    return planes


def _upsample_planes(planes: Float32Array, shape: tuple[int, ...]) -> Float32Array:
    """Upsample each plane by a factor of 2 to `shape`, with bilinear interpolation."""
    for axis in (2, 1):
        indices = np.arange(shape[axis])
        previous = planes.take(indices // 2, axis, mode="clip")
        following = planes.take((indices + 1) // 2, axis, mode="clip")
        planes = np.asarray((previous + following) / 2, np.float32)
    return planes
