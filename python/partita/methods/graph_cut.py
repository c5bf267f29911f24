"""Seeded graph cut segmentation with any number of labels."""

from typing import Unpack

from numpy.typing import ArrayLike

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray, as_label_array
from partita.methods._seed_editor import SeedEditor


@takes_image
def graph_cut(
    image: ImageLike,
    seeds: ArrayLike,
    *,
    smoothness: float = 1.0,
    connected: bool = True,
    edges_only: bool = False,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image from labeled scribbles with a geodesic graph cut.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D image, volume or video with any number of channels.
    seeds : array_like of int, of shape ([D,] H, W)
        Seed labels, with 0 where unlabeled. Seeds on nodata are ignored.
    smoothness : float
        Weight of the smoothness term, relative to the default. Higher values give shorter
        boundaries.
    connected : bool
        Require each connected component to touch a seed of its label. The label that covers most
        of the image border is exempt, so that objects keep their holes.
    edges_only : bool
        Use only the smoothness term and hard seed constraints (Boykov and Jolly), at full
        resolution. The cut is exact for two labels, and needs large scribbles.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        For each pixel, one of the labels in `seeds`. Nodata is 0.

    Raises
    ------
    ValueError
        If `seeds` has the wrong shape, contains non-integers, or has no seed on a valid pixel.

    See Also
    --------
    GraphCut : The interactive form, with undo.
    watershed : Seeded segmentation that scales to hundreds of labels.
    grabcut

    Notes
    -----
    The data term of a label combines a Gaussian mixture appearance model with the geodesic distance
    to its seeds [2]_. The smoothness term is low across image edges [1]_. Two labels are solved by
    a minimum cut, and more by alpha-expansion. The models are fitted on a downsampled image, so
    time is about linear in the numbers of pixels and labels.

    References
    ----------
    .. [1] Y. Boykov and M.-P. Jolly, "Interactive graph cuts for optimal boundary and region
       segmentation of objects in N-D images", ICCV, 2001.
    .. [2] B. L. Price, B. Morse and S. Cohen, "Geodesic graph cut for interactive image
       segmentation", CVPR, 2010.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.graph_cut(np.uint8([[9, 9, 9, 9, 200, 200]]), [[3, 0, 0, 0, 0, 7]])
    array([[3, 3, 3, 3, 7, 7]], dtype=int32)
    """
    source = prepare_image(image, **options)
    settings = _check_settings(smoothness, connected, edges_only)
    seed_labels = as_label_array("seeds", seeds, source.shape).reshape(-1)
    return _core.interactive.Canvas(source).graph_cut(seed_labels, settings, source.runner)


class GraphCut(SeedEditor[LabelArray]):
    """Interactive `graph_cut`, with scribbles and undo.

    See Also
    --------
    graph_cut, GrabCut

    Notes
    -----
    `labels` is computed on first access after an edit. It equals `graph_cut` with the current
    seeds, so it does not depend on the order of the edits.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> cut = pt.GraphCut(np.uint8([[9, 9, 90, 90, 200, 200]]), [[1, 0, 0, 0, 0, 2]])
    >>> cut.add_stroke([(0, 2)], 5, radius=0).labels
    array([[1, 1, 5, 5, 2, 2]], dtype=int32)
    >>> cut.undo().marks
    array([[1, 0, 0, 0, 0, 2]], dtype=int32)
    """

    @takes_image
    def __init__(
        self,
        image: ImageLike,
        seeds: ArrayLike | None = None,
        *,
        smoothness: float = 1.0,
        connected: bool = True,
        edges_only: bool = False,
        **options: Unpack[ImageOptions],
    ) -> None:
        """Create an editor with a copy of the image.

        Parameters
        ----------
        image, seeds, smoothness, connected, edges_only
            As in `graph_cut`. By default there are no initial seeds.
        """
        self._settings = _check_settings(smoothness, connected, edges_only)
        super().__init__(prepare_image(image, **options))
        if seeds is not None:
            self._marks[:] = as_label_array("seeds", seeds, self._source.shape).reshape(-1)

    @property
    def labels(self) -> LabelArray:
        """The labels that `graph_cut` returns for the current seeds."""
        return self._get_result()

    def _compute_result(self, marks: LabelArray) -> LabelArray:
        return self._canvas.graph_cut(marks, self._settings, self._source.runner)


def _check_settings(
    smoothness: float, connected: bool, edges_only: bool
) -> tuple[float, bool, bool]:
    """Validate the parameters of `graph_cut`, and pack them for the Rust extension."""
    return (
        _checks.check_float("smoothness", smoothness),
        _checks.check_bool("connected", connected),
        _checks.check_bool("edges_only", edges_only),
    )
