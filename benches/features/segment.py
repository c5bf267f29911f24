"""The default method, against the Felzenszwalb implementations that are its usual alternative."""

from collections.abc import Iterator
from functools import partial

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments, format_region_count
from benches.features.felzenszwalb import run_opencv, run_scikit_image


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    peers = {
        "small": ("scikit-image's Felzenszwalb", partial(run_scikit_image, image)),
        "2mp": ("OpenCV's Felzenszwalb", partial(run_opencv, image)),
        "12mp": ("OpenCV's Felzenszwalb", partial(run_opencv, image)),
    }

    def create_case(name: str, detector: str, peer=()) -> Case:
        run_partita = bind_arguments(
            pt.segment, image, detector=detector, channel_axis=channel_axis
        )
        pixel_count = inputs.count_pixels(input_name)
        return Case(name, run_partita, pixel_count, *peer, format_quality=format_region_count)

    if input_name != "3d":
        yield create_case("`segment`, trained", "auto", peers.get(input_name, ()))
    yield create_case("`segment`, untrained", "untrained")
