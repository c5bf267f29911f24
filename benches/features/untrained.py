"""The untrained boundary detector, with and without globalization."""

from collections.abc import Iterator

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def generate_cases(input_name: str) -> Iterator[Case]:
    for name_suffix, globalize in (("", False), (", globalised", True)):
        run_partita = bind_arguments(
            pt.boundaries,
            inputs.load_image(input_name),
            detector="untrained",
            globalize=globalize,
            channel_axis=inputs.get_channel_axis(input_name),
        )
        name = f"`boundaries`, untrained{name_suffix}"
        yield Case(name, run_partita, inputs.count_pixels(input_name))
