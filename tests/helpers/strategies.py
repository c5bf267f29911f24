"""Hypothesis strategies for shapes, seeds and label maps."""

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

SEEDS = st.integers(0, 999)
#: Non-consecutive labels that span most of the range of int64.
SPARSE_LABELS = np.array([0, -(2**62), -3, 1, 2, 77, 2**40, 2**62 + 1])


def generate_shapes(max_length):
    """Return a strategy for 2-D and 3-D shapes."""
    return st.lists(st.integers(1, max_length), min_size=2, max_size=3).map(tuple)


@st.composite
def generate_label_maps(draw):
    """Draw 2-D labels that range from noise, with many diagonal contacts, to nested blobs."""
    lengths = st.sampled_from([1, 2, 5, 12, 25, 40])
    shape = draw(st.tuples(lengths, lengths))
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    height_map = ndimage.gaussian_filter(rng.random(shape), rng.choice([0, 0, 0.7, 1.5, 3]))
    quantiles = np.sort(rng.random(rng.integers(1, 6)))
    bin_indices = np.digitize(height_map, np.quantile(height_map, quantiles))
    bin_labels = rng.integers(0, 4, 6)
    return bin_labels[bin_indices].astype(np.int32)
