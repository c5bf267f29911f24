"""Segment cells in ISBI 2012 micrographs from a membrane map: `python -m benches.membranes`.

The map is the smoothed, inverted intensity. The ground truth does not link cells across slices, so
each slice is segmented separately. VI excludes the membrane pixels, and each method is reported at
its best single setting.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import click
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import metrics, morphology, segmentation

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row


def sweep_methods(image: NDArray[np.uint8]) -> Iterator[tuple[str, str, NDArray[np.integer]]]:
    """Yield the method name, the setting and the labels of each run."""
    for sigma in (0.7, 1, 1.5, 2.2):
        membrane_map = 1 - ndimage.gaussian_filter(image / 255, sigma)
        hierarchy = pt.contour_hierarchy(image, boundaries=membrane_map)
        for threshold in np.arange(0.17, 0.35, 0.015):
            setting = f"sigma {sigma}, threshold {threshold:.3f}"
            yield "`contour_hierarchy`", setting, hierarchy.cut(threshold=threshold)
        for depth in (0.14, 0.17, 0.2, 0.23, 0.26, 0.3, 0.34, 0.38, 0.42):
            markers, _ = ndimage.label(morphology.h_minima(membrane_map, depth))
            setting = f"sigma {sigma}, minima {depth} deep"
            yield "scikit-image watershed", setting, segmentation.watershed(membrane_map, markers)
        for scale, min_size in itertools.product((20, 60, 180), (400, 900)):
            labels = segmentation.felzenszwalb(membrane_map, scale, 0, min_size)
            setting = f"sigma {sigma}, scale {scale}, minimum size {min_size}"
            yield "scikit-image Felzenszwalb", setting, labels


@click.command()
@click.option("--step", default=6, show_default=True, help="Stride between slices.")
def main(step: int) -> None:
    """Print each method's minimum mean variation of information."""
    volume, interior_mask = inputs.read_isbi_stack()
    scores = defaultdict(lambda: defaultdict(list))
    for image, is_interior in zip(volume[::step], interior_mask[::step], strict=True):
        cell_labels, _ = ndimage.label(is_interior)
        ground_truth = cell_labels[is_interior]
        for method, setting, labels in sweep_methods(image):
            entropies = metrics.variation_of_information(ground_truth, labels[is_interior])
            scores[method][setting].append(entropies.sum())
    print_header(["method", "best setting", "VI"])
    for method, scores_by_setting in scores.items():
        means = {setting: np.mean(values) for setting, values in scores_by_setting.items()}
        best_setting = min(means, key=means.get)
        print_row([method, best_setting, f"{means[best_setting]:.2f}"])


if __name__ == "__main__":
    main()
