"""The live-wire's latency, from setting an anchor to returning a path.

OpenCV's time covers ``buildMap`` and ``getContour``, and excludes its setup, ``applyImage``.
Partita's includes all setup, except in the "new anchor" rows, which reuse the cost map.
"""

from collections.abc import Iterator

import cv2

import partita as pt
from benches import inputs
from benches.case import Case


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name == "3d":
        return
    image = inputs.load_image(input_name)
    height, width = image.shape[:2]
    center = (height // 2, width // 2)
    nearby_point = (min(center[0] + 120, height - 1), min(center[1] + 160, width - 1))
    yield from _generate_path_cases("corner to corner", image, (0, 0), (height - 1, width - 1))
    yield from _generate_path_cases("200 pixels", image, center, nearby_point)


def _generate_path_cases(name: str, image, start, end) -> Iterator[Case]:
    """Yield one case that includes Partita's setup, and one that excludes it."""
    pixel_count = image.size // 3
    scissors = cv2.segmentation.IntelligentScissorsMB()
    scissors.applyImage(image)

    def run_opencv():
        scissors.buildMap(start[::-1])
        return scissors.getContour(end[::-1])

    def trace_path(wire):
        wire.anchor(start)
        return wire.path_to(end)

    def trace_with_setup(threads):
        return trace_path(pt.LiveWire(image, threads=threads))

    yield Case(name, trace_with_setup, pixel_count, "OpenCV", run_opencv)
    wires = {threads: pt.LiveWire(image, threads=threads) for threads in (1, None)}

    def trace_after_reset(threads):
        wires[threads].reset()
        return trace_path(wires[threads])

    yield Case(f"{name}, new anchor", trace_after_reset, pixel_count, "OpenCV", run_opencv)
