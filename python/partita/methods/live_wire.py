"""Live-wire boundary tracing (intelligent scissors)."""

import math
import threading
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import check_spatial_shape
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions, takes_image

#: The cost function's name, `sigma`, `snap`, `cooling` and `training`.
type _Settings = tuple[str, float | None, float, int, bool]
#: The accepted pixels, the indices of the anchors among them, and the path cooling state.
type _TracingState = tuple[list[list[int]], list[int], list[tuple[list[int], int]]]


class LiveWire:
    """Interactive boundary tracing with intelligent scissors (live-wire).

    The contour follows minimum-cost paths between anchors that the user selects. Points are
    ``(row, column)``, and are rounded to the nearest pixel.

    See Also
    --------
    GrabCut, partita.graph.shortest_paths

    Notes
    -----
    This is the method of Mortensen and Barrett [1]_. Dijkstra's search stops at the cursor and
    resumes from there, so time is about linear in the searched area. Calls from several threads
    are serialized.

    References
    ----------
    .. [1] E. N. Mortensen and W. A. Barrett, "Interactive segmentation with intelligent scissors",
       Graphical Models and Image Processing, 1998.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> wire = pt.LiveWire(np.hypot(*np.ogrid[-30:31, -30:31]) < 20)
    >>> wire.anchor((11, 30))
    (11, 30)
    >>> wire.path_to((30, 49))[[0, -1]].tolist()
    [[11, 30], [30, 49]]
    >>> for point in (30, 49), (49, 30), (30, 11):
    ...     _ = wire.anchor(point)
    >>> wire.mask()[[5, 30], 30].tolist()
    [False, True]
    """

    @takes_image
    def __init__(
        self,
        image: ImageLike,
        *,
        cost: Literal["scissors", "filter"] | ArrayLike = "scissors",
        sigma: float | None = None,
        snap: float = 0,
        cooling: int = 0,
        training: bool = False,
        **options: Unpack[ImageOptions],
    ) -> None:
        """Create a live-wire with a copy of the image.

        Parameters
        ----------
        image : array_like or Image, of shape (H, W[, C])
            2-D image with any number of channels. Paths never enter nodata.
        cost : {"scissors", "filter"} or array_like of shape (H, W)
            Cost of a step per unit length. "scissors" combines Laplacian zero crossings with the
            gradient's magnitude and direction. "filter" is the maximum derivative across any step
            minus the derivative across this one. An array gives each pixel's cost, and a step costs
            the mean of its two pixels. NaN and infinity are impassable.
        sigma : float, optional
            Standard deviation of the Gaussian pre-filter, in pixels. By default, 1 for "scissors"
            and otherwise 0.
        snap : float
            Cursor snap radius, in pixels. Each point moves to the strongest edge within it.
        cooling : int
            Path cooling: anchor the part of the path that is unchanged after this many cursor
            moves. 0 disables it.
        training : bool
            Train the "scissors" cost at each anchor to prefer edges like the last 64 pixels.

        Raises
        ------
        ValueError
            If `image` is not 2-D, a `cost` array has the wrong shape or a negative value, or
            `training` is combined with a cost other than "scissors".
        """
        source = prepare_image(image, **options)
        if isinstance(cost, str):
            cost_name: str = _checks.check_choice("cost", cost, ["scissors", "filter"])
        else:
            cost_name = "given"
            source = _prepare_cost_map(cost, source)
        settings = (
            cost_name,
            None if sigma is None else _checks.check_float("sigma", sigma),
            _checks.check_float("snap", snap),
            _checks.check_integer("cooling", cooling),
            _checks.check_bool("training", training),
        )
        self.__setstate__((source, settings, _create_empty_tracing()))

    def anchor(self, point: ArrayLike) -> tuple[int, int]:
        """Accept the path to a point, and start the next path there.

        Parameters
        ----------
        point : array_like of shape (2,)
            Row and column of the new anchor.

        Returns
        -------
        anchor : tuple of int
            Row and column after snapping.

        Raises
        ------
        ValueError
            If `point` is outside the image, on nodata, or unreachable from the last anchor.
        """
        with self._lock:
            return self._wire.anchor(self._round_to_pixel(point), self._source.runner)

    def path_to(self, point: ArrayLike) -> NDArray[np.int32]:
        """Find the minimum-cost path from the last anchor to a point.

        Parameters
        ----------
        point : array_like of shape (2,)
            Row and column of the cursor.

        Returns
        -------
        path : ndarray of int32, of shape (N, 2)
            Pixel coordinates, including both endpoints.

        Raises
        ------
        ValueError
            If there is no anchor, or `point` is outside the image, on nodata or unreachable.
        """
        with self._lock:
            return self._wire.path_to(self._round_to_pixel(point), self._source.runner)

    def cost_to(self, point: ArrayLike) -> float:
        """Compute the cost of the minimum-cost path from the last anchor to a point.

        Parameters
        ----------
        point : array_like of shape (2,)
            Row and column of the cursor.

        Returns
        -------
        cost : float
            Sum of the step costs.

        Raises
        ------
        ValueError
            As in `path_to`.
        """
        with self._lock:
            return self._wire.cost_to(self._round_to_pixel(point), self._source.runner)

    def search_ahead(self, pixels: int = 16_384) -> bool:
        """Extend the search from the last anchor, so that later paths return immediately.

        Call it while the cursor is idle. It does not change any result.

        Parameters
        ----------
        pixels : int
            Approximate number of additional pixels to search.

        Returns
        -------
        has_more : bool
            Whether unsearched pixels may remain.

        Raises
        ------
        ValueError
            If there is no anchor.
        """
        with self._lock:
            return self._wire.search_ahead(
                _checks.check_integer("pixels", pixels), self._source.runner
            )

    def snap(self, point: ArrayLike, radius: float = 7) -> tuple[int, int]:
        """Find the pixel near a point with the strongest edge, or the minimum of a `cost` array.

        Parameters
        ----------
        point : array_like of shape (2,)
            Row and column of the cursor.
        radius : float
            Search radius, in pixels.

        Returns
        -------
        pixel : tuple of int
            Row and column.

        Raises
        ------
        ValueError
            If `point` is outside the image, or only nodata is within `radius`.
        """
        radius = _checks.check_float("radius", radius)
        with self._lock:
            return self._wire.snap(self._round_to_pixel(point), radius, self._source.runner)

    def undo(self) -> bool:
        """Remove the last anchor and the path to it.

        Returns
        -------
        was_removed : bool
            False if there was no anchor.
        """
        with self._lock:
            return self._wire.undo()

    def reset(self) -> None:
        """Start a new contour on the same image."""
        with self._lock:
            self._wire.restore(_create_empty_tracing())

    def close(self) -> NDArray[np.int32]:
        """Close the contour by accepting the path back to the first anchor.

        Returns
        -------
        polygon : ndarray of int32, of shape (N, 2)
            Pixel coordinates of the closed contour.
        """
        with self._lock:
            return self._wire.close(self._source.runner)

    def mask(self) -> NDArray[np.bool_]:
        """Rasterize the contour as if it were closed now.

        Returns
        -------
        mask : ndarray of bool, of shape (H, W)
            True at the valid pixels on and inside the contour.
        """
        with self._lock:
            return self._wire.mask(self._source.runner)

    @property
    def outline(self) -> NDArray[np.int32]:
        """The (N, 2) coordinates of the accepted pixels, from the first anchor to the last."""
        with self._lock:
            accepted_pixels, _, _ = self._wire.tracing()
            return np.array(accepted_pixels, np.int32).reshape(-1, 2)

    @property
    def anchors(self) -> NDArray[np.int32]:
        """The (N, 2) coordinates of the anchors, including those that path cooling added."""
        with self._lock:
            _, anchor_indices, _ = self._wire.tracing()
            return self.outline[anchor_indices]

    def __getstate__(self) -> tuple[Input, _Settings, _TracingState]:
        runner = self._source.runner._replace(progress=None)
        with self._lock:
            source = self._source._replace(samples=self._wire.samples(), runner=runner)
            return source, self._settings, self._wire.tracing()

    def __setstate__(self, state: tuple[Input, _Settings, _TracingState]) -> None:
        source, self._settings, tracing = state
        self._wire = _core.live_wire.LiveWire(source, *self._settings)
        self._wire.restore(tracing)
        # The Rust extension has its own copy of the samples.
        self._source = source._replace(samples=np.empty(0))
        # Reentrant, so that a call from the `progress` callback raises and does not deadlock.
        self._lock = threading.RLock()

    def _round_to_pixel(self, point: ArrayLike) -> tuple[int, int]:
        """Return the row and column of the pixel that contains `point`."""
        row, column = _checks.check_floats("point", point, 2)
        height, width = self._source.shape
        if not (-0.5 <= row < height - 0.5 and -0.5 <= column < width - 0.5):
            raise ValueError(
                f"point must be inside the image of shape {self._source.shape}, got {point!r}"
            )
        return math.floor(row + 0.5), math.floor(column + 0.5)


def _create_empty_tracing() -> _TracingState:
    return [], [], []


def _prepare_cost_map(cost: ArrayLike, source: Input) -> Input:
    """Return `cost` as an image with the nodata, spacing and runner of `source`."""
    cost_array = check_spatial_shape("cost", cost, source.shape)
    if source.mask is None:
        is_valid = np.ones(source.shape, bool)
    else:
        is_valid = source.mask.reshape(source.shape)
    if source.samples.dtype.kind == "f":
        sample_strides = (source.band_stride, *source.strides)
        byte_strides = [stride * source.samples.itemsize for stride in sample_strides]
        channels = np.lib.stride_tricks.as_strided(
            source.samples, (source.bands, *source.shape), byte_strides
        )
        is_valid = is_valid & np.isfinite(channels).all(axis=0)
    cost_map = prepare_image(cost_array, channel_axis=None, mask=is_valid, spacing=source.spacing)
    return cost_map._replace(runner=source.runner)
