"""Spectral min-cut with its default parameters."""

from collections.abc import Iterator

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments, format_region_count


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    yield Case(
        "spectral min-cut",
        bind_arguments(
            pt.spectral_min_cut, image, channel_axis=inputs.get_channel_axis(input_name)
        ),
        inputs.count_pixels(input_name),
        format_quality=format_region_count,
    )
