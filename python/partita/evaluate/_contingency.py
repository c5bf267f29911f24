"""The contingency table of two label maps."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from partita import _checks, _core
from partita.evaluate._labels import encode_label_map


class ContingencyTable(NamedTuple):
    """The nonzero cells of a table with ground truth labels as rows and predictions as columns."""

    #: The row, the column and the pixel count of each cell.
    row_indices: NDArray[np.intp]
    column_indices: NDArray[np.intp]
    pixel_counts: NDArray[np.float64]
    #: The label of each row, and of each column.
    true_labels: NDArray[Any]
    predicted_labels: NDArray[Any]

    @classmethod
    def from_label_maps(
        cls, prediction: object, ground_truth: object, void: int | None = None
    ) -> Self:
        """Count the overlaps, excluding the pixels whose ground truth label is `void`."""
        true_keys, true_label_table = encode_label_map("the ground truth", ground_truth)
        predicted_keys, predicted_label_table = encode_label_map(
            "the result", prediction, true_keys.shape
        )
        cells = _core.evaluate.compute_overlaps(predicted_keys, true_keys).astype(np.int64)
        cell_true_labels, cell_predicted_labels, pixel_counts = cells.T
        if true_label_table is not None:
            cell_true_labels = true_label_table[cell_true_labels]
        if predicted_label_table is not None:
            cell_predicted_labels = predicted_label_table[cell_predicted_labels]
        if void is not None:
            is_scored = cell_true_labels != _checks.check_integer("void", void, minimum=-(2**63))
            cell_true_labels = cell_true_labels[is_scored]
            cell_predicted_labels = cell_predicted_labels[is_scored]
            pixel_counts = pixel_counts[is_scored]
        true_labels, row_indices = np.unique(cell_true_labels, return_inverse=True)
        predicted_labels, column_indices = np.unique(cell_predicted_labels, return_inverse=True)
        pixel_counts = pixel_counts.astype(np.float64)
        return cls(row_indices, column_indices, pixel_counts, true_labels, predicted_labels)

    @property
    def true_areas(self) -> NDArray[Any]:
        return np.bincount(self.row_indices, self.pixel_counts)

    @property
    def predicted_areas(self) -> NDArray[Any]:
        return np.bincount(self.column_indices, self.pixel_counts)

    def compute_best_ious(self) -> NDArray[np.float64]:
        """Return the maximum IoU of each ground truth region with a predicted region."""
        area_sums = self.true_areas[self.row_indices] + self.predicted_areas[self.column_indices]
        cell_ious = self.pixel_counts / (area_sums - self.pixel_counts)
        best_ious = np.zeros(len(self.true_labels))
        np.maximum.at(best_ious, self.row_indices, cell_ious)
        return best_ious
