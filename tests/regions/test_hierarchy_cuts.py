"""Cuts of one hierarchy in random order, as the viewer's slider requests them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita as pt

LEAF_COUNT = 40
MERGE_COUNT = 37


@pytest.mark.parametrize("nodata_count", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_match_sequential_merging(seed, nodata_count):
    rng = np.random.default_rng(seed)
    nodata_indices = rng.integers(0, LEAF_COUNT, nodata_count)
    leaves = np.insert(np.arange(1, LEAF_COUNT + 1), nodata_indices, 0)[None]
    labels = leaves.copy()
    merges = []
    expected_cuts = [labels]
    while len(merges) < MERGE_COUNT:
        leaf_pair = rng.integers(1, LEAF_COUNT + 1, 2)
        kept_label, merged_label = sorted(labels[leaves == leaf][0] for leaf in leaf_pair)
        if kept_label != merged_label:
            labels = np.where(labels == merged_label, kept_label, labels)
            labels[labels > merged_label] -= 1
            merges.append(leaf_pair)
            expected_cuts.append(labels)

    hierarchy = pt.Hierarchy(leaves, merges, np.linspace(0, 1, MERGE_COUNT))
    for merge_count in rng.permutation(MERGE_COUNT + 1):
        assert_array_equal(hierarchy.cut(LEAF_COUNT - merge_count), expected_cuts[merge_count])
    unpickled = pickle.loads(pickle.dumps(hierarchy))
    assert_array_equal(unpickled.cut(1), expected_cuts[-1])
