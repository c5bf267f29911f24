"""The multilevel graph of segmentation by weighted aggregation (SWA)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita import _checks, _core
from partita._hierarchy import Hierarchy
from partita._input import Input, create_runner
from partita._labels import LabelArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# An alias is evaluated lazily, so `inspect.signature` works without the import.
type CsrArray = csr_array
type TreeAndLevels = tuple[_core.hierarchy.MergeTree, _core.swa.Pyramid]


# Pickles store the names of this class and of its `build` method.
class Parameters(NamedTuple):
    """The parameters of `swa`, in the order that the Rust extension reads them."""

    theta: float
    beta: float
    mean_weight: float
    variance_weight: float
    shape_weight: float
    sigma: float
    leaf_size: int

    @classmethod
    def from_keywords(cls, *, leaf_size: object, **float_arguments: object) -> Parameters:
        """Validate the keyword arguments of `swa`."""
        floats = {name: _checks.check_float(name, value) for name, value in float_arguments.items()}
        return cls(**floats, leaf_size=_checks.check_integer("leaf_size", leaf_size, minimum=1))

    def build(self, source: Input) -> TreeAndLevels:
        """Build the merge tree and the pyramid levels of `source`."""
        return _core.swa.build_pyramid(source, self)


class Segment(NamedTuple):
    """One node of a `Pyramid`. Its pixels are ``pyramid.nodes(level) == node``.

    Attributes
    ----------
    level : int
        Pyramid level.
    node : int
        Index of the node within its level.
    saliency : float
        Ratio of the edge weight across its boundary to its internal weight. Low is salient.
    volume : float
        Number of pixels, each weighted by its membership.
    """

    level: int
    node: int
    saliency: float
    volume: float


class Pyramid(Hierarchy):
    """The result of `swa`: a `Hierarchy`, and the levels of soft aggregates that it came from.

    See Also
    --------
    swa, ClassModel

    Notes
    -----
    Level 0 has a node for each valid pixel, in raster order. The top level has one for each
    connected component of valid pixels. Negative levels count from the top, and a level that does
    not exist raises `ValueError`. Cuts are nested, but levels need not be, because each level's
    boundaries are computed independently.

    A pickle stores the hierarchy and the image. The levels are rebuilt on first use.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.zeros((30, 30), np.uint8)
    >>> image[10:20, 5:25] = 200
    >>> pyramid = pt.swa(image, sigma=0)
    >>> pyramid.n_nodes[0], pyramid.n_nodes[-1]
    (900, 1)
    >>> sorted(int((pyramid.nodes(s.level) == s.node).sum()) for s in pyramid.salient_segments(2))
    [200, 700]
    """

    __module__ = "partita"

    def __init__(self, source: Input, build: Callable[[Input], TreeAndLevels]) -> None:
        self._tree, self._levels = build(source)
        self._runner = create_runner(source.runner.threads)
        self._source = source._replace(samples=source.samples.copy(), runner=self._runner)
        self._build = build

    @cached_property
    def _levels(self) -> _core.swa.Pyramid:
        _, levels = self._build(self._source)
        return levels

    @property
    def n_nodes(self) -> tuple[int, ...]:
        """The number of nodes at each level."""
        return tuple(self._levels.node_counts())

    def labels(self, level: int, *, snap: float = 0.15, sweeps: int = 2) -> LabelArray:
        """Label the regions of a level, which are the connected components of `nodes`.

        Parameters
        ----------
        level : int
            Pyramid level.
        snap : float
            Membership threshold of the sharpening, as in `memberships`.
        sweeps : int
            Number of relaxation sweeps, as in `memberships`.

        Returns
        -------
        labels : ndarray of int32, of shape ([D,] H, W)
            Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        """
        arguments = self._check_sharpening_arguments(level, snap, sweeps)
        return self._levels.labels(*arguments, self._runner)

    def nodes(self, level: int, *, snap: float = 0.15, sweeps: int = 2) -> NDArray[np.int32]:
        """Assign each pixel to the node of a level in which its membership is largest.

        Parameters
        ----------
        level : int
            Pyramid level.
        snap : float
            Membership threshold of the sharpening, as in `memberships`.
        sweeps : int
            Number of relaxation sweeps, as in `memberships`.

        Returns
        -------
        nodes : ndarray of int32, of shape ([D,] H, W)
            Node indices. Nodata is -1.
        """
        arguments = self._check_sharpening_arguments(level, snap, sweeps)
        return self._levels.nodes(*arguments, self._runner)

    def memberships(self, level: int, *, snap: float = 0.15, sweeps: int = 2) -> CsrArray:
        """Compute each pixel's membership in the nodes of a level, with top-down sharpening.

        Parameters
        ----------
        level : int
            Pyramid level.
        snap : float
            Memberships below this threshold become 0 at each finer level. From 0 to 0.5.
        sweeps : int
            Number of relaxation sweeps that then average the fractional memberships with those of
            their neighbors.

        Returns
        -------
        memberships : scipy.sparse.csr_array of float32, of shape (pixels, nodes)
            A row for each pixel in raster order, with its three largest memberships normalized to
            sum to 1. The rows of nodata are empty.
        """
        arguments = self._check_sharpening_arguments(level, snap, sweeps)
        node_indices, weights = self._levels.memberships(*arguments, self._runner)
        is_nonzero = weights > 0
        is_valid = self.leaves.reshape(-1) > 0
        row_lengths = np.zeros(is_valid.size + 1, np.int64)
        row_lengths[1:][is_valid] = is_nonzero.sum(axis=1)
        csr_arrays = (weights[is_nonzero], node_indices[is_nonzero], row_lengths.cumsum())
        return _create_csr_array(*csr_arrays, self.n_nodes[level])

    def statistics(self, level: int) -> dict[str, NDArray[np.float32]]:
        """Compute the statistics of a level's nodes, weighted by the unsharpened memberships.

        Parameters
        ----------
        level : int
            Pyramid level.

        Returns
        -------
        columns : dict of str to ndarray of float32
            Each array has one row per node.

            - ``volume``: number of pixels.
            - ``saliency``: ratio of the edge weight across the boundary to the internal weight.
              Low is salient.
            - ``mean``: mean features, which are L*a*b* for sRGB and otherwise in [0, 100].
            - ``variance``: for each finer level, the variance of its nodes' means about their
              parents' means, summed over channels. A row sums to the variance of the node's pixels.
            - ``centroid`` and ``covariance``: moments of the pixel coordinates, in pixels of the
              finest axis.
        """
        return dict(self._levels.statistics(self._resolve_level(level), self._runner))

    def salient_segments(self, n_segments: int = 10) -> list[Segment]:
        """Find the most salient nodes of all levels.

        Parameters
        ----------
        n_segments : int
            Maximum number of segments.

        Returns
        -------
        segments : list of Segment
            The segments, most salient first. They may overlap. One that persists over several
            levels is listed once, and entire connected components of valid pixels are omitted.
        """
        segment_count = _checks.check_integer("n_segments", n_segments)
        rows = self._levels.salient_segments(segment_count, self._runner)
        return [Segment(*row) for row in rows]

    def graph(self, level: int) -> CsrArray:
        """Return the weight matrix W of a level.

        Parameters
        ----------
        level : int
            Pyramid level.

        Returns
        -------
        weights : scipy.sparse.csr_array of float32, of shape (nodes, nodes)
            Edge weights between the nodes. The diagonal is twice each node's internal weight.
        """
        csr_arrays = self._levels.graph(self._resolve_level(level), self._runner)
        return _create_csr_array(*csr_arrays, self.n_nodes[level])

    def interpolation(self, level: int) -> CsrArray:
        """Return the interpolation matrix P from a level to the next finer one.

        Parameters
        ----------
        level : int
            Pyramid level, above level 0.

        Returns
        -------
        interpolation : scipy.sparse.csr_array of float32, of shape (finer nodes, nodes)
            Each row is a node of ``level - 1`` as a convex combination of the nodes of `level`.
        """
        csr_arrays = self._levels.interpolation(self._resolve_level(level))
        return _create_csr_array(*csr_arrays, self.n_nodes[level])

    def seeds(self, level: int) -> NDArray[np.int32]:
        """Return the seed of each node of a level.

        Parameters
        ----------
        level : int
            Pyramid level, above level 0.

        Returns
        -------
        seeds : ndarray of int32, of shape (nodes,)
            Node indices at ``level - 1``.
        """
        return self._levels.seeds(self._resolve_level(level))

    def picture(
        self, levels: Sequence[int] | None = None, *, plane: int | None = None, columns: int = 4
    ) -> NDArray[np.uint8]:
        """Render a captioned montage of several levels, with each region in its mean color.

        Parameters
        ----------
        levels : sequence of int, optional
            Levels to show. By default, level 0 and up to seven more, evenly spaced.
        plane : int, optional
            Index along the first axis of a volume. By default, the middle slice.
        columns : int
            Maximum number of tiles per row.

        Returns
        -------
        montage : ndarray of uint8, of shape (rows, cols, 3)
            RGB image.

        Raises
        ------
        ValueError
            If `levels` is empty, or `plane` is out of range or given for a 2-D image.
        """
        column_count = _checks.check_integer("columns", columns, minimum=1)
        return self._render_montage(levels, plane, column_count, is_thumbnail=False)

    def _render_preview(self) -> NDArray[np.uint8]:
        return self._render_montage(levels=None, plane=None, column_count=4, is_thumbnail=True)

    def _render_montage(
        self,
        levels: Sequence[int] | None,
        plane: int | None,
        column_count: int,
        *,
        is_thumbnail: bool,
    ) -> NDArray[np.uint8]:
        from partita.plot import _previews

        if levels is None:
            max_level = max(len(self.n_nodes) - 2, 0)
            spaced_levels = np.linspace(min(4, max_level), max_level, 7).round().astype(int)
            levels = sorted({0, *spaced_levels.tolist()})
        if not len(levels):
            raise ValueError(f"levels must contain at least one level, got {levels!r}")
        tile_side = _previews.SMALL_TILE_SIDE_PIXELS if is_thumbnail else _previews.TILE_SIDE_PIXELS
        captioned_tiles = []
        for level in map(self._resolve_level, levels):
            tile = _previews.render_mean_color_tile(
                self._source, self.labels(level), plane, tile_side, outlined=level > 0
            )
            captioned_tiles.append((f"Level {level}: {self.n_nodes[level]:,} nodes", tile))
        return _previews.create_titled_montage(captioned_tiles, column_count)

    def _resolve_level(self, level: int) -> int:
        """Return the non-negative index of `level`."""
        level_count = len(self.n_nodes)
        index = _checks.check_integer("level", level, minimum=-level_count)
        return index + level_count if index < 0 else index

    def _check_sharpening_arguments(
        self, level: int, snap: float, sweeps: int
    ) -> tuple[int, float, int]:
        return (
            self._resolve_level(level),
            _checks.check_float("snap", snap),
            _checks.check_integer("sweeps", sweeps),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Copy first, because another thread can cache `_levels` at any time.
        attributes = vars(self).copy()
        del attributes["_tree"]
        attributes.pop("_levels", None)
        return object.__new__, (Pyramid,), (Hierarchy._from_tree(self._tree), attributes)

    def __setstate__(self, state: tuple[Hierarchy, dict[str, Any]]) -> None:
        hierarchy, attributes = state
        vars(self).update(attributes)
        self._tree = hierarchy._tree

    def __repr__(self) -> str:
        return f"<Pyramid of {self.n_leaves} leaves on shape {self.shape}>"


def _create_csr_array(
    values: NDArray[np.float32],
    column_indices: NDArray[np.int32],
    row_offsets: NDArray[np.int32 | np.int64],
    column_count: int,
) -> CsrArray:
    from scipy.sparse import csr_array

    row_count = len(row_offsets) - 1
    matrix = csr_array((values, column_indices, row_offsets), shape=(row_count, column_count))
    matrix.sort_indices()
    return matrix
