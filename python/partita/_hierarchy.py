"""Hierarchical segmentations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks
from partita._arrays import as_real_array
from partita._core.hierarchy import MergeTree
from partita._formatting import format_count
from partita._input import create_runner
from partita._keywords import takes_runner
from partita._labels import LabelArray, as_integer_labels, check_label_range

#: More regions than this are not legible in a notebook's preview tile.
_MAX_PREVIEW_REGION_COUNT = 400
_PREVIEW_CUT_COUNT = 4


class Hierarchy:
    """A hierarchical segmentation: a finest partition and a sequence of pairwise region merges.

    Every multi-scale method returns one. Regions in different connected components of the valid
    pixels never merge.

    Parameters
    ----------
    leaves : array_like of int, shape ([Z,] Y, X)
        The finest partition, numbered from 1 in raster order of first pixel, with 0 for nodata.
    merges : array_like of int, shape (M, 2)
        For each merge in order, the label of one leaf from each of the two regions.
    levels : array_like of float, shape (M,)
        The level of each merge, in ascending order from 0 to 1.

    Raises
    ------
    ValueError
        If `leaves` is not numbered in raster order, a merge does not join two different regions,
        or `levels` is unsorted, out of range or of another length than `merges`.

    See Also
    --------
    contour_hierarchy, felzenszwalb_hierarchy, single_linkage, swa : Build a hierarchy.

    Examples
    --------
    >>> import partita as pt
    >>> hierarchy = pt.Hierarchy([[1, 2, 3]], merges=[[2, 3], [1, 2]], levels=[0.25, 0.5])
    >>> hierarchy.cut(n_segments=2)
    array([[1, 2, 2]], dtype=int32)
    >>> hierarchy.ucm()[1]
    array([0.  , 0.  , 0.5 , 0.  , 0.25, 0.  , 0.  ], dtype=float32)
    """

    __module__ = "partita"

    def __init__(self, leaves: ArrayLike, merges: ArrayLike, levels: ArrayLike) -> None:
        leaf_pairs = _as_leaf_labels("merges", merges)
        merge_levels = as_real_array("levels", levels)
        is_empty = leaf_pairs.size == 0 and merge_levels.size == 0
        if merge_levels.ndim != 1 or not (is_empty or leaf_pairs.shape == (len(merge_levels), 2)):
            raise ValueError(
                "merges and levels must have shapes (M, 2) and (M,), "
                f"got {leaf_pairs.shape} and {merge_levels.shape}"
            )
        self._tree = MergeTree(
            _as_leaf_labels("leaves", leaves),
            leaf_pairs.reshape(-1, 2),
            np.ascontiguousarray(merge_levels, np.float32),
        )

    @classmethod
    def _from_tree(cls, tree: MergeTree) -> Hierarchy:
        hierarchy = cls.__new__(cls)
        hierarchy._tree = tree
        return hierarchy

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the label arrays."""
        return tuple(self._tree.shape())

    @property
    def n_leaves(self) -> int:
        """The number of regions in the finest partition."""
        return self._tree.n_leaves()

    @property
    def leaves(self) -> LabelArray:
        """The labels of the finest partition, as int32."""
        return self.cut(n_segments=max(self.n_leaves, 1))

    @property
    def merges(self) -> NDArray[np.int32]:
        """For each merge in order, one leaf from each of the two regions, with shape (M, 2)."""
        return self._tree.merges()

    @property
    def levels(self) -> NDArray[np.float32]:
        """The level of each merge, in ascending order from 0 to 1, with shape (M,)."""
        return self._tree.levels()

    @takes_runner
    def cut(
        self,
        n_segments: int | None = None,
        *,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> LabelArray:
        """Cut the hierarchy at a region count or at a level.

        Parameters
        ----------
        n_segments : int, optional
            Number of regions. The result has at least one for each connected component of the
            valid pixels, and at most one for each leaf.
        threshold : float, optional
            Apply every merge whose level is at most this value.

        Returns
        -------
        labels : ndarray of int32, shape ([Z,] Y, X)
            Regions numbered from 1 in raster order, with 0 for nodata.

        Raises
        ------
        ValueError
            Unless exactly one of `n_segments` and `threshold` is given, and is in range.

        See Also
        --------
        ucm : All cuts as one boundary map.
        """
        _checks.check_exactly_one(n_segments=n_segments, threshold=threshold)
        if threshold is None:
            region_count = _checks.check_integer("n_segments", n_segments, minimum=1)
            return self._tree.cut_into(region_count, create_runner(threads))
        return self._tree.cut_at(
            _checks.check_float("threshold", threshold), create_runner(threads)
        )

    @takes_runner
    def ucm(self, *, threads: int | None = None) -> NDArray[np.float32]:
        """Compute the ultrametric contour map, in the layout of the Berkeley benchmark.

        Returns
        -------
        ucm : ndarray of float32, shape ([2 Z + 1,] 2 Y + 1, 2 X + 1)
            Pixel (y, x) is at index (2y + 1, 2x + 1). Each cell between pixels holds the level at
            which all its adjacent pixels are in one region, or 1 next to nodata.

        See Also
        --------
        cut : The regions at one level.

        References
        ----------
        .. [1] P. Arbeláez, "Boundary extraction in natural images using ultrametric contour
               maps", CVPR Workshop on Perceptual Organization in Computer Vision, 2006.
        """
        return self._tree.ucm(create_runner(threads))

    def __reduce__(self) -> tuple[Any, ...]:
        return Hierarchy, (self.leaves, self.merges, self.levels)

    def __repr__(self) -> str:
        return f"<Hierarchy of {self.n_leaves} leaves on shape {self.shape}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        from partita.plot import _html, _previews

        png_bytes = _previews.encode_png(self._render_preview())
        levels = self.levels
        header = [type(self).__name__, "shape", "leaves", "components", "max level"]
        row = [
            f"slice {self.shape[0] // 2}" if len(self.shape) == 3 else "",
            self.shape,
            f"{self.n_leaves:,}",
            f"{self.n_leaves - len(levels):,}",
            float(levels.max(initial=0)),
        ]
        html = _html.format_table([header, row]) + _html.format_image(png_bytes, "png", repr(self))
        return {"text/html": html, "image/png": png_bytes}

    def _render_preview(self) -> NDArray[np.uint8]:
        """Render a montage of a few cuts, from coarse to fine."""
        from partita.plot import _previews

        levels = self.levels
        leaf_count = self.n_leaves
        component_count = leaf_count - len(levels)
        min_count = min(component_count + 3, leaf_count)
        max_count = min(min_count + _MAX_PREVIEW_REGION_COUNT, leaf_count)
        log_spaced_counts = np.geomspace(max(min_count, 1), max(max_count, 1), _PREVIEW_CUT_COUNT)
        region_counts = sorted({round(count) for count in log_spaced_counts})

        def format_caption(requested_count: int) -> str:
            region_count = min(requested_count, leaf_count)
            merge_count = leaf_count - region_count
            level = levels[merge_count - 1] if merge_count else 0
            return f"{format_count(region_count, 'region')} at level {level:.3g}"

        return _previews.render_cuts(
            (format_caption(count), self.cut(count)) for count in region_counts
        )


def _as_leaf_labels(name: str, value: ArrayLike) -> NDArray[np.uint32]:
    labels = as_integer_labels(name, np.asarray(as_real_array(name, value)), np.int32)
    check_label_range(name, labels, max_label=np.iinfo(np.int32).max)
    return labels.view(np.uint32)
