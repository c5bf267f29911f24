"""GrabCut: foreground extraction from a bounding box, a trimap or both."""

import math
from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray, as_label_array
from partita.methods._seed_editor import SeedEditor
from partita.methods.matte import DEFAULT_MATTE_WIDTH_PIXELS, compute_matte


@takes_image
def grabcut(
    image: ImageLike,
    box: Sequence[float] | None = None,
    *,
    trimap: ArrayLike | None = None,
    smoothness: float = 1.0,
    tight: bool | Literal["auto"] = "auto",
    max_iter: int = 6,
    **options: Unpack[ImageOptions],
) -> NDArray[np.bool_]:
    """Extract the foreground from a bounding box or a trimap with GrabCut.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D image, volume or video with any number of channels.
    box : sequence of 4 or 6 floats, optional
        Bounding box ``(top, left, bottom, right)`` in pixels, or three starts and three stops in a
        volume. It is half-open like a slice, rounded outward and clipped to the image.
    trimap : array_like of int, of shape ([D,] H, W), optional
        1 on the foreground, 2 on the background and 0 where unknown. A few scribbles suffice.
    smoothness : float
        Weight of the smoothness term, relative to the default. Higher values give shorter
        boundaries.
    tight : bool or "auto"
        Require the foreground to come within 10% of the box's length of each side. "auto" applies
        this tightness prior only if the foreground would otherwise collapse.
    max_iter : int
        Maximum number of iterations of model fitting and graph cut.

    Returns
    -------
    mask : ndarray of bool, of shape ([D,] H, W)
        True on the foreground. Nodata is False.

    Raises
    ------
    ValueError
        If there is neither a `box` nor a seed in `trimap`, `box` is empty or outside the image, or
        `trimap` has the wrong shape or a value other than 0, 1 and 2.

    See Also
    --------
    GrabCut : The interactive form, with scribbles and undo.
    matte : An alpha matte from the mask.
    graph_cut : Any number of labels from scribbles.

    Notes
    -----
    GrabCut [1]_ alternates between fitting Gaussian mixtures to the foreground and the background,
    and computing a minimum cut. Here the iterations run on a downsampled image, and finer levels
    are cut only near the boundary, so time is linear in the number of pixels. A detached component
    or hole is lost if it has no seed and is smaller than a downsampled pixel.

    References
    ----------
    .. [1] C. Rother, V. Kolmogorov and A. Blake, "GrabCut: interactive foreground extraction using
       iterated graph cuts", ACM SIGGRAPH, 2004.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.pad(np.full((10, 10), 200, np.uint8), 5)
    >>> int(pt.grabcut(image, box=(3, 3, 17, 17)).sum())
    100
    """
    source = prepare_image(image, **options)
    settings = _check_settings(smoothness, tight, max_iter)
    if trimap is None:
        seeds = np.zeros(source.shape, np.int32)
    else:
        seeds = as_label_array("trimap", trimap, source.shape)
    bounds = compute_box_bounds(box, source.shape)
    return _core.interactive.Canvas(source).grabcut(
        bounds, seeds.reshape(-1), settings, source.runner
    )


class GrabCut(SeedEditor[NDArray[np.bool_]]):
    """Interactive `grabcut`, with corrective scribbles and undo.

    Attributes
    ----------
    OBJECT : int
        Seed label of the foreground, 1.
    BACKGROUND : int
        Seed label of the background, 2.

    See Also
    --------
    grabcut, GraphCut

    Notes
    -----
    `mask` is computed on first access after an edit. It equals `grabcut` with the current seeds,
    so it does not depend on the order of the edits.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> cut = pt.GrabCut(np.pad(np.full((10, 10), 200, np.uint8), 5), box=(3, 3, 17, 17))
    >>> bool(cut.add_stroke([(5, 5), (5, 8)], cut.BACKGROUND).mask[5, 6])
    False
    >>> int(cut.undo().alpha().sum())
    100
    """

    OBJECT = 1
    BACKGROUND = 2

    @takes_image
    def __init__(
        self,
        image: ImageLike,
        box: Sequence[float] | None = None,
        *,
        trimap: ArrayLike | None = None,
        smoothness: float = 1.0,
        tight: bool | Literal["auto"] = "auto",
        max_iter: int = 6,
        **options: Unpack[ImageOptions],
    ) -> None:
        """Create an editor with a copy of the image.

        Parameters
        ----------
        image, box, trimap, smoothness, tight, max_iter
            As in `grabcut`.
        """
        self._settings = _check_settings(smoothness, tight, max_iter)
        super().__init__(prepare_image(image, **options))
        self._bounds = compute_box_bounds(box, self._source.shape)
        if trimap is not None:
            self._marks[:] = as_label_array("trimap", trimap, self._source.shape).reshape(-1)
            self._check_labels("trimap", self._marks)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """The foreground mask that `grabcut` returns for the box and the current seeds."""
        return self._get_result()

    def alpha(self, *, width: float = DEFAULT_MATTE_WIDTH_PIXELS) -> NDArray[np.float32]:
        """Compute the alpha matte of `mask`, as `matte` does.

        Parameters
        ----------
        width : float
            Maximum distance from the boundary at which alpha may be fractional, in pixels.

        Returns
        -------
        alpha : ndarray of float32, of shape ([D,] H, W)
            Opacity of the foreground, in [0, 1].
        """
        alpha, _ = compute_matte(self._source, self.mask, width)
        return alpha

    def _compute_result(self, marks: LabelArray) -> NDArray[np.bool_]:
        return self._canvas.grabcut(self._bounds, marks, self._settings, self._source.runner)

    def _check_labels(self, name: str, labels: LabelArray) -> None:
        for label in (labels.min(initial=0), labels.max(initial=0)):
            if label not in (0, self.OBJECT, self.BACKGROUND):
                raise ValueError(
                    f"a mark must be 0 (unknown), 1 (object) or 2 (background), got {label} in "
                    f"{name}"
                )


def _check_settings(
    smoothness: float, tight: bool | Literal["auto"], max_iter: int
) -> tuple[float, bool | None, int]:
    """Validate the parameters of `grabcut`, and pack them for the Rust extension."""
    tight = _checks.check_bool_or_auto("tight", tight)
    return (
        _checks.check_float("smoothness", smoothness),
        None if tight == "auto" else tight,
        _checks.check_integer("max_iter", max_iter, minimum=1),
    )


def compute_box_bounds(
    box: Sequence[float] | None, shape: tuple[int, ...]
) -> list[tuple[int, int]] | None:
    """Return the (start, stop) of `box` on each axis, clipped to `shape`."""
    if box is None:
        return None
    coordinates = _checks.check_floats("box", box, 2 * len(shape))
    starts, stops = np.clip(np.reshape(coordinates, (2, -1)), 0, shape)
    if not (starts < stops).all():
        order = "(top, left, bottom, right)" if len(shape) == 2 else "starts and then stops"
        raise ValueError(
            f"box must be {order} with each start below its stop, and overlap the image of "
            f"shape {shape}, got {box!r}"
        )
    if max(coordinates) <= 1 and max(shape) > 1:
        raise ValueError(f"box must be in pixels, not in fractions of the image, got {box!r}")
    return [(math.floor(start), math.ceil(stop)) for start, stop in zip(starts, stops, strict=True)]
