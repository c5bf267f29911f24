"""Propagation of supervoxel labels from one temporal window to the next.

Cutting each window independently and matching the regions would end a supervoxel whenever its
boundary fell just below the cut. Hysteresis prevents this: an existing boundary persists while a
much finer cut contains it, and a new boundary must appear in a coarser cut.

A fragment is a region of the finest cut. Each fragment votes for the previous label that covers
most of it in the overlap frames.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from partita._hierarchy import Hierarchy
from partita._labels import LabelArray

type IndexArray = NDArray[np.intp]

#: A cut at octave k has ``n_segments * 2**k`` regions.
_FINEST_OCTAVE = 4
_COARSEST_OCTAVE = -2
_CUTS_PER_OCTAVE = 4
#: A cut into fewer regions than this would hide even a large object that enters the scene, so
#: coarser cuts keep this cut's entering regions separate.
_ENTRY_CUT_SIZE = 8
#: A region is entering if its area grows by more than this factor after the overlap frames.
_ENTRY_GROWTH = 2
#: A fragment is stationary if its masks at the start and end of a window exceed this Dice score.
_STATIONARY_DICE = 0.75


def propagate_labels(
    hierarchy: Hierarchy, overlap_labels: list[LabelArray], n_segments: int, max_label: int
) -> LabelArray:
    """Return labels for the frames of `hierarchy` that follow those of `overlap_labels`.

    At most `n_segments` labels appear, or one for each connected component of valid voxels. New
    labels start after `max_label`.
    """
    overlap_count = len(overlap_labels)
    leaves = hierarchy.leaves
    overlap_leaves = leaves[:overlap_count]
    new_leaves = leaves[overlap_count:]
    if not new_leaves.any():
        return np.zeros_like(new_leaves)
    fragment_of_leaf, cuts = _compute_cuts(hierarchy, n_segments, overlap_count)
    fragment_count = len(cuts[0])
    # Votes are indices into previous_labels. The prepended 0 reserves index 0 for "no vote".
    previous_labels, label_indices = np.unique(
        np.concatenate(([0], overlap_labels), axis=None), return_inverse=True
    )
    votes, weights = _compute_weighted_modes(
        fragment_of_leaf[overlap_leaves].reshape(-1), label_indices[1:], 1, fragment_count
    )
    is_active = np.bincount(fragment_of_leaf[new_leaves].reshape(-1), minlength=fragment_count) > 0
    is_active[0] = False
    votes[~is_active] = 0

    # Select the finest cut whose new regions and surviving supervoxels fit in n_segments.
    for cut_index in range(_FINEST_OCTAVE * _CUTS_PER_OCTAVE, len(cuts)):
        selected_cut = cuts[cut_index]
        assignments = _keep_majority_votes(votes, weights, selected_cut)
        is_assigned = assignments > 0
        new_regions = np.setdiff1d(selected_cut[is_active], selected_cut[is_assigned])
        if len(new_regions) + len(np.unique(assignments[is_assigned])) <= n_segments:
            break
    else:
        assignments = _keep_salient_votes(assignments, weights, cuts, n_segments - len(new_regions))
    # Coarse cuts vary with noise, so a stationary fragment changes its label only to a new one.
    is_stationary = _detect_stationary_fragments(
        fragment_of_leaf[overlap_leaves[-1]], fragment_of_leaf[new_leaves[-1]], fragment_count
    )
    keeps_vote = is_stationary & np.isin(votes, assignments) & ~np.isin(selected_cut, new_regions)
    assignments = np.where(keeps_vote, votes, assignments)
    # An unassigned fragment takes the majority label of its lowest ancestor that has one.
    for cut in cuts[1 : cut_index + 1]:
        is_assigned = assignments > 0
        region_labels, _ = _compute_weighted_modes(cut, assignments, weights * is_assigned)
        assignments = np.where(is_assigned, assignments, region_labels[cut])
    label_count = max_label + len(new_regions)
    if label_count >= 2**31:
        raise ValueError(
            f"video must need at most 2**31 - 1 labels, got {label_count}: stream it in parts"
        )
    new_labels = max_label + 1 + np.searchsorted(new_regions, selected_cut)
    label_of_fragment = np.where(assignments > 0, previous_labels[assignments], new_labels)
    label_of_fragment[~is_active] = 0
    labels: LabelArray = label_of_fragment.astype(np.int32)[fragment_of_leaf][new_leaves]
    return labels


def _compute_cuts(
    hierarchy: Hierarchy, n_segments: int, overlap_count: int
) -> tuple[IndexArray, list[IndexArray]]:
    """Return each leaf's fragment, and each fragment's region in every cut. 0 is nodata."""
    # With one pixel per leaf, the cost of a cut does not depend on the number of voxels.
    leaf_row = np.arange(hierarchy.n_leaves + 1)[None]
    leaf_hierarchy = Hierarchy(leaf_row, hierarchy.merges, hierarchy.levels)

    def cut_leaves(region_count: int) -> IndexArray:
        region_of_leaf: IndexArray = leaf_hierarchy.cut(region_count, threads=1)[0].astype(np.intp)
        return region_of_leaf

    steps = range(_FINEST_OCTAVE * _CUTS_PER_OCTAVE, _COARSEST_OCTAVE * _CUTS_PER_OCTAVE - 1, -1)
    region_counts = [max(round(n_segments * 2 ** (step / _CUTS_PER_OCTAVE)), 1) for step in steps]
    fragment_of_leaf = cut_leaves(region_counts[0])
    _, leaf_of_fragment = np.unique(fragment_of_leaf, return_index=True)
    cuts = [cut_leaves(region_count)[leaf_of_fragment] for region_count in region_counts]
    entry_count = min(n_segments, _ENTRY_CUT_SIZE)
    if region_counts[-1] < entry_count:
        entry_cut = cut_leaves(entry_count)
        is_entering = _detect_entering_regions(entry_cut[hierarchy.leaves], overlap_count)
        entry_cut = entry_cut[leaf_of_fragment]
        for cut, region_count in zip(cuts, region_counts, strict=True):
            if region_count < entry_count:
                np.copyto(cut, cut.max() + entry_cut, where=is_entering[entry_cut])
    return fragment_of_leaf, cuts


def _detect_entering_regions(labels: IndexArray, overlap_count: int) -> NDArray[np.bool_]:
    """Return, for each label, whether its area grows by `_ENTRY_GROWTH` after the overlap."""
    label_count = int(labels.max()) + 1
    areas = np.stack([np.bincount(frame.ravel(), minlength=label_count) for frame in labels])
    new_areas = areas[overlap_count:].mean(axis=0)
    is_entering: NDArray[np.bool_] = new_areas > _ENTRY_GROWTH * areas[overlap_count - 1]
    is_entering[0] = False
    return is_entering


def _detect_stationary_fragments(
    first_frame: IndexArray, last_frame: IndexArray, fragment_count: int
) -> NDArray[np.bool_]:
    """Return, for each fragment, whether its masks in the two frames exceed `_STATIONARY_DICE`."""
    intersections = np.bincount(first_frame[first_frame == last_frame], minlength=fragment_count)
    first_areas = np.bincount(first_frame.ravel(), minlength=fragment_count)
    last_areas = np.bincount(last_frame.ravel(), minlength=fragment_count)
    return 2 * intersections > _STATIONARY_DICE * (first_areas + last_areas)


def _compute_weighted_modes(
    groups: IndexArray, values: IndexArray, weights: IndexArray | int, min_group_count: int = 0
) -> tuple[IndexArray, IndexArray]:
    """Return each group's value of maximum total weight, and that weight, or 0 and 0 if none."""
    group_count = max(min_group_count, int(groups.max()) + 1)
    shape = (group_count, int(values.max()) + 1)
    entries = np.broadcast_to(weights, groups.shape)
    table = sparse.csr_array((entries, (groups, values)), shape=shape).tocoo()
    order = np.lexsort((-table.data, table.row))
    _, group_starts = np.unique(table.row[order], return_index=True)
    max_entries = order[group_starts]
    max_entries = max_entries[table.data[max_entries] > 0]
    modes = np.zeros(group_count, np.intp)
    modes[table.row[max_entries]] = table.col[max_entries]
    mode_weights = np.zeros(group_count, np.intp)
    mode_weights[table.row[max_entries]] = table.data[max_entries]
    return modes, mode_weights


def _keep_majority_votes(votes: IndexArray, weights: IndexArray, cut: IndexArray) -> IndexArray:
    """Set to 0 each vote outside the region of `cut` that has most of its label's weight."""
    region_of_label, _ = _compute_weighted_modes(votes, cut, weights)
    return np.where(region_of_label[votes] == cut, votes, 0)


def _keep_salient_votes(
    votes: IndexArray, weights: IndexArray, cuts: list[IndexArray], label_count: int
) -> IndexArray:
    """Keep only the votes for the `label_count` labels that win a region of the coarsest cuts."""
    weights = np.where(votes > 0, weights, 0)
    saliency = np.zeros(votes.max() + 1, np.intp)
    for cut_index, cut in enumerate(cuts):
        region_labels, _ = _compute_weighted_modes(cut, votes, weights)
        saliency[region_labels] = cut_index
    saliency[0] = -1
    ranking = np.lexsort((-np.bincount(votes, weights), -saliency))
    # Connected components can outnumber label_count, and each must keep a label.
    label_count = max(label_count, int(np.count_nonzero(saliency == len(cuts) - 1)))
    return np.where(np.isin(votes, ranking[:label_count]), votes, 0)
