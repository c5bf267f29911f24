"""Affinity matrices, eigenvectors and normalized cuts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import skimage.color
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh, splu

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

EIGENVECTOR_COUNT = 16


def compute_numpy_affinity(image, radius, feature_scale):
    """Build the CSR affinity matrix directly, with one array operation for each offset."""
    lab = np.moveaxis(skimage.color.rgb2lab(image), -1, 0).astype("f4") / feature_scale
    height, width = image.shape[:2]
    window_offsets = np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius
    offsets = [(y, x) for y, x in window_offsets.tolist() if 0 < y * y + x * x <= radius**2]
    padded = np.pad(lab, [(0, 0), (radius, radius), (radius, radius)], constant_values=np.nan)
    weights = np.empty((len(offsets), height, width), "f4")
    for plane, (y, x) in zip(weights, offsets, strict=True):
        shifted = padded[:, radius + y :, radius + x :][:, :height, :width]
        np.exp(-(((lab - shifted) ** 2).sum(0) + (y * y + x * x) / radius**2) / 2, out=plane)
    weights = np.maximum(weights.reshape(len(offsets), -1).T, 1e-4, order="C")
    is_in_bounds = ~np.isnan(weights)
    flat_offsets = np.int32(offsets) @ np.int32([width, 1])
    columns = np.arange(len(weights), dtype="i4")[:, None] + flat_offsets
    row_starts = np.r_[0, is_in_bounds.sum(1).cumsum()].astype("i4")
    return sparse.csr_array((weights[is_in_bounds].astype("f8"), columns[is_in_bounds], row_starts))


def solve_lanczos(affinity):
    normalization = sparse.diags_array(affinity.sum(1) ** -0.5)
    normalized = normalization @ affinity @ normalization
    eigenvalues, _ = eigsh(normalized, EIGENVECTOR_COUNT, which="LA", ncv=48, tol=1e-5)
    return np.sort(1 - eigenvalues)


def solve_shift_invert(affinity, shift=1e-7):
    laplacian = pt.graph.laplacian(affinity, "symmetric")
    factorization = splu(
        (laplacian + shift * sparse.eye_array(affinity.shape[0])).tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    inverse = LinearOperator(laplacian.shape, factorization.solve, dtype=float)
    eigenvalues, _ = eigsh(laplacian, EIGENVECTOR_COUNT, sigma=-shift, OPinv=inverse, tol=1e-3)
    return np.sort(eigenvalues)


def compare_eigenvalues(eigenpairs, peer_eigenvalues) -> str:
    if peer_eigenvalues is None:
        return ""
    relative_errors = abs(eigenpairs.values[1:] / peer_eigenvalues[1:] - 1)
    return f"values within {relative_errors.max():.2%}"


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    for method, n_segments in [("kway", 16), ("recursive", 16), ("kway", 400)]:
        run_partita = bind_arguments(
            pt.normalized_cut, image, n_segments, method=method, channel_axis=channel_axis
        )
        yield Case(f"`normalized_cut`, {method}, {n_segments}", run_partita, pixel_count)
    if input_name in ("12mp", "3d"):
        return
    has_peer = input_name in ("tiny", "small")
    yield Case(
        "`graph.affinity`, radius 5",
        bind_arguments(pt.graph.affinity, image, 5, feature_scale=8),
        pixel_count,
        "NumPy" if has_peer else "",
        partial(compute_numpy_affinity, image, 5, 8) if has_peer else None,
    )
    for radius, peer_name, solve in [
        (1, "shift-invert", solve_shift_invert),
        (5, "`eigsh`", solve_lanczos),
    ]:
        affinity = pt.graph.affinity(image, radius)
        yield Case(
            f"`graph.eigenvectors`, radius {radius}",
            bind_arguments(pt.graph.eigenvectors, affinity, EIGENVECTOR_COUNT),
            pixel_count,
            peer_name if has_peer else "",
            partial(solve, affinity) if has_peer else None,
            format_quality=compare_eigenvalues,
        )
    run_dncuts = bind_arguments(pt.graph.dncuts, affinity, EIGENVECTOR_COUNT, image.shape[:2])
    yield Case("`graph.dncuts`, radius 5", run_dncuts, pixel_count)
