"""Alpha expansion with eight gray levels against GCO, including graph construction."""

from collections.abc import Iterator
from functools import partial

import gco
import numpy as np

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

LABEL_DISTANCES = abs(np.arange(8)[:, None] - np.arange(8)).astype(np.int32)
#: Each model's pairwise costs, and the GCO algorithm that supports them.
MODELS = {
    "Potts": (20 * (LABEL_DISTANCES > 0).astype(np.int32), "expansion"),
    "truncated linear": (8 * np.minimum(LABEL_DISTANCES, 3), "expansion"),
    "truncated quadratic": (4 * np.minimum(LABEL_DISTANCES**2, 9), "swap"),
}


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    gray = image if input_name == "3d" else image.mean(-1).astype(np.uint8)
    unary = abs(gray[..., None] - np.arange(16, 256, 32, dtype=np.int32))
    has_peer = input_name not in ("3d", "12mp")
    for model, (pairwise, algorithm) in MODELS.items():
        run_peer = partial(
            gco.cut_grid_graph_simple, unary, pairwise, n_iter=-1, connect=4, algorithm=algorithm
        )
        yield Case(
            f"8 labels, {model}",
            bind_arguments(pt.graph.alpha_expansion, unary, pairwise),
            gray.size,
            "GCO" if has_peer else "",
            run_peer if has_peer else None,
            format_quality=partial(_format_energy, unary, pairwise),
        )


def _compute_energy(unary, pairwise, labels) -> int:
    labels = labels.reshape(unary.shape[:-1])
    energy = np.take_along_axis(unary, labels[..., None], -1).sum()
    for axis in range(labels.ndim):
        transposed = np.moveaxis(labels, axis, 0)
        energy += pairwise[transposed[:-1], transposed[1:]].sum()
    return int(energy)


def _format_energy(unary, pairwise, labels, peer_labels) -> str:
    energy = _compute_energy(unary, pairwise, labels)
    if peer_labels is None:
        return f"energy {energy}"
    return f"energy {energy / _compute_energy(unary, pairwise, peer_labels) - 1:+.2%}"
