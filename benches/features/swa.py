"""Segmentation by weighted aggregation."""

from collections.abc import Iterator

import higra
import numpy as np

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments
from benches.features.linkage import build_higra_graph


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    if input_name == "3d":
        yield from _generate_volume_cases(image)
        return

    def run_higra():
        return higra.watershed_hierarchy_by_area(*build_higra_graph(image))

    yield Case(
        "`swa`",
        bind_arguments(pt.swa, image),
        inputs.count_pixels(input_name),
        "Higra's watershed hierarchy",
        None if input_name == "12mp" else run_higra,
    )


def _generate_volume_cases(volume) -> Iterator[Case]:
    """Yield cubes of the same texture: one block of `volume`, padded by reflection."""
    block = volume[:30, :64, :64]
    for side in (64, 128, 256):
        cube = np.pad(block, [(0, side - length) for length in block.shape], "symmetric")
        yield Case(f"`swa`, {side}³", bind_arguments(pt.swa, cube, channel_axis=None), cube.size)
