"""Score SLIC against scikit-image's on BSDS500 val: `python -m benches.superpixels [STEP]`.

Partita's `n_segments` is the number of regions that scikit-image returned. STEP is the stride
between images.
"""

import dataclasses
import sys

import numpy as np
import skimage.segmentation

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row

COLUMNS = ["method", "regions", "boundary recall", "undersegmentation", "achievable accuracy"]


def main(step: int = 1) -> None:
    samples = pt.evaluate.bsds_set(inputs.get_data_directory() / "bsds500", "val")[::step]
    print_header(COLUMNS)
    for requested_count in (100, 400, 1600):
        rows_by_method = {"scikit-image": [], "Partita": []}
        for sample in samples:
            image = np.asarray(sample.image())
            ground_truths = sample.truths()
            peer_labels = skimage.segmentation.slic(image, requested_count)
            results = {"scikit-image": peer_labels, "Partita": pt.slic(image, peer_labels.max())}
            for method, labels in results.items():
                scores = pt.evaluate.superpixel_scores(labels, ground_truths)
                rows_by_method[method].append((labels.max(), *dataclasses.astuple(scores)))
        for method, rows in rows_by_method.items():
            region_count, *mean_scores = np.mean(rows, axis=0)
            print_row([method, f"{region_count:.0f}", *(f"{score:.4f}" for score in mean_scores)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
