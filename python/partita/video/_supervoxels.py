"""Supervoxels of a full clip, or of one temporal window at a time."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Unpack

from partita import _checks
from partita._hierarchy import Hierarchy
from partita._image import Image
from partita._input import create_runner
from partita._keywords import ImageOptions, Progress, takes_image
from partita._labels import LabelArray
from partita.io._stacking import stack_frames
from partita.methods.registry import METHODS, list_hierarchy_methods
from partita.video._clip import Clip, ClipLike
from partita.video._flow_channels import FlowLike, append_flow_channels
from partita.video._label_propagation import propagate_labels

type MethodLike = str | Callable[..., Hierarchy]
type Segmenter = Callable[[Image, Progress | None], Hierarchy]


@takes_image
def hierarchy(
    video: ClipLike,
    *,
    method: MethodLike = "swa",
    flow: FlowLike = False,
    flow_weight: float = 4,
    **options: Unpack[ImageOptions],
) -> Hierarchy:
    """Compute a supervoxel hierarchy of a full clip.

    Parameters
    ----------
    video : array_like of shape (T, H, W[, C]), Image, path or iterable of frames
        A path names a video, an image stack or a directory of frames. `mask` has the shape of a
        frame or of the clip, and `spacing` begins with time.
    method : str or callable
        "swa", "felzenszwalb_hierarchy", or any function from an image to a `Hierarchy`, such as
        ``functools.partial(pt.swa, theta=0.1)``.
    flow : bool, iterable of array_like or callable
        Optical flow to append as two channels. True estimates it with `optical_flow`. Otherwise,
        a flow field of shape (H, W, 2), in pixels, for each frame or each but the last; or a
        function that computes one from the arrays of two consecutive frames. Each field's median
        is subtracted.
    flow_weight : float
        Lightness difference, on a scale of 0 to 100, that counts as much as one pixel of motion.

    Returns
    -------
    hierarchy : Hierarchy
        Supervoxels at every scale. Its cuts have shape (T, H, W).

    Raises
    ------
    ValueError
        If `video` is empty or a single image, its frames differ in shape or dtype, or `mask` or
        `flow` does not match it.
    TypeError
        If `method` does not return a `Hierarchy`.

    See Also
    --------
    supervoxels, stream

    Notes
    -----
    Time and memory are linear in the number of voxels.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> t, y, x = np.indices((6, 20, 40))
    >>> clip = (abs(x - 10 - t) < 6) & (abs(y - 10) < 6)
    >>> labels = pt.video.hierarchy(clip).cut(n_segments=2)
    >>> labels[[0, 5], 10, 7::11]
    array([[2, 1, 1],
           [1, 2, 1]], dtype=int32)
    """
    frames = append_flow_channels(Clip(video, options), flow, flow_weight, options.get("threads"))
    segment_volume = _create_segmenter(method, options)
    return segment_volume(stack_frames(frames), options.get("progress"))


@takes_image
def supervoxels(
    video: ClipLike,
    n_segments: int = 200,
    *,
    method: MethodLike = "swa",
    flow: FlowLike = False,
    flow_weight: float = 4,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment a full clip into supervoxels by cutting its `hierarchy`.

    Parameters
    ----------
    video, method, flow, flow_weight
        As in `hierarchy`.
    n_segments : int
        Number of supervoxels.

    Returns
    -------
    labels : ndarray of int32, of shape (T, H, W)
        Labels from 1. Nodata is 0.

    Raises
    ------
    ValueError
        If `video` is empty or a single image, its frames differ in shape or dtype, or `mask` or
        `flow` does not match it.
    TypeError
        If `method` does not return a `Hierarchy`.

    See Also
    --------
    hierarchy, stream

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> clip = np.random.default_rng(0).random((5, 30, 40, 3))
    >>> labels = pt.video.supervoxels(clip, 10)
    >>> labels.shape, int(labels.max())
    ((5, 30, 40), 10)
    """
    n_segments = _checks.check_integer("n_segments", n_segments, minimum=1)
    clip_hierarchy = hierarchy(video, method=method, flow=flow, flow_weight=flow_weight, **options)
    return clip_hierarchy.cut(n_segments, threads=options.get("threads"))


@takes_image
def stream(
    video: ClipLike,
    n_segments: int = 200,
    *,
    window: int = 10,
    overlap: int = 1,
    method: MethodLike = "swa",
    flow: FlowLike = False,
    flow_weight: float = 4,
    **options: Unpack[ImageOptions],
) -> Iterator[LabelArray]:
    """Segment a video into supervoxels one window at a time, in bounded memory.

    Parameters
    ----------
    video, method, flow, flow_weight
        As in `hierarchy`. `progress` is called only for an array or a list of frames, since the
        length of other sources is unknown.
    n_segments : int
        Maximum number of supervoxels in one window. The clip has more, as some end and others
        begin.
    window : int
        Number of new frames that are segmented together.
    overlap : int
        Number of finished frames that are segmented again with them, to propagate the labels.

    Yields
    ------
    labels : ndarray of int32, of shape (H, W)
        Labels of the next frame, from 1. Nodata is 0.

    Raises
    ------
    ValueError
        If `video` is empty or a single image, its frames differ in shape or dtype, or `mask` or
        `flow` does not match it.
    TypeError
        If `method` does not return a `Hierarchy`.

    See Also
    --------
    hierarchy, supervoxels

    Notes
    -----
    As in [1]_, each window depends only on the end of the previous one, whose labels are final,
    so memory does not grow with the length of the clip. A supervoxel keeps its label from window
    to window, and the label of one that has ended is never reused.

    References
    ----------
    .. [1] C. Xu, C. Xiong and J. J. Corso, "Streaming hierarchical video segmentation", ECCV, 2012.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> t, y, x = np.indices((12, 20, 40))
    >>> clip = (abs(x - 10 - t) < 6) & (abs(y - 10) < 6)
    >>> [int(labels[10, 10 + t]) for t, labels in enumerate(pt.video.stream(clip, 2, window=4))]
    [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]
    """
    n_segments = min(_checks.check_integer("n_segments", n_segments, minimum=1), 2**31)
    window = _checks.check_integer("window", window, minimum=1)
    overlap = _checks.check_integer("overlap", overlap, minimum=1)
    threads, progress = create_runner(options.get("threads"), options.get("progress"))
    clip = Clip(video, options)
    segment_volume = _create_segmenter(method, options)
    frames = append_flow_channels(clip, flow, flow_weight, threads)

    def scale_progress(completed_count: int, window_length: int) -> Progress | None:
        frame_count = clip.frame_count
        if progress is None or frame_count is None:
            return None
        return lambda fraction: progress((completed_count + fraction * window_length) / frame_count)

    def generate_labels() -> Iterator[LabelArray]:
        overlap_frames: list[Image] = []
        overlap_labels: list[LabelArray] = []
        completed_count = 0
        max_label = 0
        while new_frames := list(itertools.islice(frames, window)):
            volume = stack_frames([*overlap_frames, *new_frames])
            window_progress = scale_progress(completed_count, len(new_frames))
            window_hierarchy = segment_volume(volume, window_progress)
            if overlap_labels:
                labels = propagate_labels(window_hierarchy, overlap_labels, n_segments, max_label)
            else:
                labels = window_hierarchy.cut(n_segments, threads=threads)
            del window_hierarchy, volume
            completed_count += len(new_frames)
            max_label = max(max_label, int(labels.max()))
            overlap_frames = [*overlap_frames, *new_frames][-overlap:]
            overlap_labels = [*overlap_labels, *labels[-overlap:].copy()][-overlap:]
            # A view of one frame would keep the labels of the full window in memory.
            yield from (frame_labels.copy() for frame_labels in labels)
            del labels

    return generate_labels()


def _create_segmenter(method: MethodLike, options: ImageOptions) -> Segmenter:
    """Return `method` with `spacing` and `threads` bound, and with its return type checked."""
    function: Callable[..., object]
    if callable(method):
        function = method
    else:
        function = METHODS[
            _checks.check_choice("method", method, list_hierarchy_methods())
        ].function
    run_method = partial(function, spacing=options.get("spacing"), threads=options.get("threads"))

    def segment_volume(volume: Image, progress: Progress | None) -> Hierarchy:
        result = run_method(volume, progress=progress)
        if not isinstance(result, Hierarchy):
            raise TypeError(f"method must return a Hierarchy, got {type(result).__name__}")
        return result

    return segment_volume
