"""Simple, slow reference implementations, and checks of label arrays."""

import itertools

import numpy as np
import skimage.measure


def relabel_in_raster_order(labels):
    """Return the nonzero labels numbered from 1 in raster order of first pixel."""
    values, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
    first_indices[values == 0] = -1
    ranks = np.argsort(np.argsort(first_indices))
    if 0 not in values:
        ranks += 1
    return ranks[inverse].reshape(np.shape(labels))


def is_connected(labels, connectivity=None):
    """Return whether every region is a single connected component."""
    components = skimage.measure.label(labels, background=0, connectivity=connectivity)
    return components.max() == np.count_nonzero(np.unique(labels))


def list_pixel_edges(planes, connectivity, mask=None):
    """Return (weight, p, q) for all valid neighbors p < q, by weight and then in raster order."""
    shape = planes.shape[1:]
    indices = np.arange(np.prod(shape)).reshape(shape)
    if mask is not None:
        indices = np.where(mask, indices, -1)
    padded_indices = np.pad(indices, 1, constant_values=-1)
    pairs = []
    for offset in itertools.product((-1, 0, 1), repeat=len(shape)):
        if np.count_nonzero(offset) <= connectivity:
            window = tuple(
                slice(1 + shift, 1 + shift + length)
                for shift, length in zip(offset, shape, strict=True)
            )
            neighbor_indices = padded_indices[window]
            is_edge = (indices >= 0) & (neighbor_indices > indices)
            pairs.append([indices[is_edge], neighbor_indices[is_edge]])
    p, q = np.concatenate(pairs, axis=1)
    squared_distances = np.zeros(len(p), np.float32)
    for channel in planes.reshape(len(planes), -1).astype(np.float32):
        squared_distances += (channel[p] - channel[q]) ** 2
    weights = np.sqrt(squared_distances)
    order = np.lexsort((q, p, weights))
    return list(zip(weights[order], p[order].tolist(), q[order].tolist(), strict=True))


def compute_felzenszwalb_roots(node_count, edges, scale, min_size):
    """Return 1 + the root of each node. Arithmetic uses the types of `scale` and the weights."""
    parents = list(range(node_count))
    sizes = [1] * node_count
    thresholds = [scale] * node_count

    def find_root(node):
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    def is_within_threshold(weight, first_root, second_root):
        return weight <= min(thresholds[first_root], thresholds[second_root])

    def has_small_component(weight, first_root, second_root):
        return min(sizes[first_root], sizes[second_root]) < min_size

    for should_merge in (is_within_threshold, has_small_component):
        for weight, first_node, second_node in edges:
            first_root = find_root(first_node)
            second_root = find_root(second_node)
            if first_root != second_root and should_merge(weight, first_root, second_root):
                parents[second_root] = first_root
                sizes[first_root] += sizes[second_root]
                thresholds[first_root] = weight + scale / sizes[first_root]
    return np.array([find_root(node) + 1 for node in range(node_count)], int)


def count_boundary_faces(is_inside, axis):
    """Return the number of pixel faces on the boundary of a region that are normal to `axis`."""
    return np.count_nonzero(np.diff(is_inside, axis=axis, prepend=False, append=False))
