"""The base class of the interactive graph cuts: an image with editable seeds."""

import math
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import Input
from partita._labels import LabelArray, as_label_array


class SeedEditor[Result: NDArray[np.generic]]:
    """A seed image (`marks`) with an undo history, and its lazily computed segmentation.

    The solver runs on a copy of the seeds and without the lock, so it never blocks an edit.
    """

    def __init__(self, source: Input) -> None:
        self._source = source._replace(samples=source.samples.copy())
        self._canvas = _core.interactive.Canvas(self._source)
        self._marks: LabelArray = np.zeros(math.prod(source.shape), np.int32)
        #: The flat pixel indices and the previous labels of each edit.
        self._history: list[tuple[NDArray[np.intp], LabelArray]] = []
        self._result: Result | None = None
        self._edit_count = 0
        self._lock = threading.RLock()

    @property
    def marks(self) -> LabelArray:
        """A copy of the seed labels, as int32 with the image's spatial shape. 0 is unlabeled."""
        with self._lock:
            return self._marks.reshape(self._source.shape).copy()

    def add_marks(self, marks: ArrayLike) -> Self:
        """Add seeds from a label image, as one edit.

        Parameters
        ----------
        marks : array_like of int, of shape ([D,] H, W)
            Seed labels. Pixels that are 0 keep their current label.

        Returns
        -------
        self
            This object, for chaining.

        Raises
        ------
        ValueError
            If `marks` has another shape than the image, or contains an invalid label.
        """
        labels = as_label_array("marks", marks, self._source.shape).reshape(-1)
        pixel_indices = np.flatnonzero(labels)
        return self._apply_edit("marks", pixel_indices, labels[pixel_indices])

    def set_marks(self, marks: ArrayLike) -> Self:
        """Replace all seeds with a label image, as one edit.

        Parameters
        ----------
        marks : array_like of int, of shape ([D,] H, W)
            Seed labels. 0 is unlabeled.

        Returns
        -------
        self
            This object, for chaining.

        Raises
        ------
        ValueError
            If `marks` has another shape than the image, or contains an invalid label.
        """
        labels = as_label_array("marks", marks, self._source.shape).reshape(-1)
        with self._lock:
            pixel_indices = np.flatnonzero(labels != self._marks)
            return self._apply_edit("marks", pixel_indices, labels[pixel_indices])

    def add_stroke(self, points: ArrayLike, label: int, *, radius: float = 2) -> Self:
        """Draw a scribble along a polyline, as one edit.

        Parameters
        ----------
        points : array_like of shape (N, 2) or (N, 3)
            Vertices of the polyline, each ``(row, col)`` or ``(slice, row, col)``.
        label : int
            Seed label of the scribble. 0 erases.
        radius : float
            Radius of the brush, in pixels. The brush is a disk within one slice.

        Returns
        -------
        self
            This object, for chaining.

        Raises
        ------
        ValueError
            If `points` is empty, not finite or of the wrong shape, or if `label` or `radius` is
            invalid.
        """
        vertices = np.atleast_2d(np.asarray(as_real_array("points", points), float))
        ndim = len(self._source.shape)
        if vertices.shape[1:] != (ndim,):
            raise ValueError(f"points must have shape (N, {ndim}), got {vertices.shape}")
        pixel_indices = self._canvas.brush(
            vertices.flatten(), _checks.check_float("radius", radius)
        )
        return self._apply_edit("label", pixel_indices, as_label_array("label", label, ()))

    def undo(self) -> Self:
        """Revert the last edit, if there is one.

        Returns
        -------
        self
            This object, for chaining.
        """
        with self._lock:
            if self._history:
                pixel_indices, previous_labels = self._history.pop()
                self._write_marks(pixel_indices, previous_labels)
        return self

    def _compute_result(self, marks: LabelArray) -> Result:
        """Segment the image from the flat seed labels `marks`."""
        raise NotImplementedError

    def _check_labels(self, name: str, labels: LabelArray) -> None:
        """Raise ValueError if the argument `name` has `labels` that the method does not accept."""

    def _get_result(self) -> Result:
        """Return a copy of the segmentation, which is cached until the next edit."""
        with self._lock:
            if self._result is not None:
                return self._result.copy()
            marks = self._marks.copy()
            edit_count = self._edit_count
        result = self._compute_result(marks)
        with self._lock:
            # An edit during the computation makes the result stale for later calls.
            if edit_count == self._edit_count:
                self._result = result
        return result.copy()

    def _apply_edit(self, name: str, pixel_indices: NDArray[np.intp], labels: LabelArray) -> Self:
        """Validate the `labels` of the argument `name`, write them and record the edit."""
        self._check_labels(name, labels)
        with self._lock:
            self._history.append((pixel_indices, self._marks[pixel_indices]))
            self._write_marks(pixel_indices, labels)
        return self

    def _write_marks(self, pixel_indices: NDArray[np.intp], labels: LabelArray) -> None:
        """Set the seeds at `pixel_indices` and invalidate the result. The caller holds the lock."""
        self._edit_count += 1
        self._result = None
        self._marks[pixel_indices] = labels

    def __getstate__(self) -> dict[str, Any]:
        # The callback is local to this process, and `__setstate__` rebuilds the canvas.
        source = self._source._replace(runner=self._source.runner._replace(progress=None))
        with self._lock:
            state = vars(self) | {"_marks": self._marks.copy(), "_history": self._history.copy()}
        del state["_edit_count"], state["_lock"]
        return state | {"_source": source, "_canvas": None, "_result": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # An out-of-band pickle buffer can be read-only or shared.
        self._marks = self._marks.copy()
        self._canvas = _core.interactive.Canvas(self._source)
        self._edit_count = 0
        self._lock = threading.RLock()
