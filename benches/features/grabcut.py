"""GrabCut against five iterations of OpenCV's. "small" is the GrabCut data set with its boxes."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def load_grabcut_sample(name: str):
    """Return an image of the GrabCut data set, and its trimap: 255 is object and 128 is mixed."""
    directory = inputs.get_data_directory() / "grabcut"
    image = pt.io.read(next((directory / "images").glob(f"{name}.*"))).array
    return image, pt.io.read_labels(directory / "masks" / f"{name}.png")


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name == "small":
        yield _create_dataset_case()
        return
    image = inputs.load_image(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    spatial_shape = image.shape if channel_axis is None else image.shape[:2]
    starts = [length // 8 for length in spatial_shape]
    stops = [length - length // 8 for length in spatial_shape]
    run_partita = bind_arguments(pt.grabcut, image, (*starts, *stops), channel_axis=channel_axis)
    peer = ()
    if input_name == "12mp":
        downsampled = cv2.resize(image, (816, 612), interpolation=cv2.INTER_AREA)
        peer = ("OpenCV at 0.5 MP", partial(_run_opencv, downsampled, (76, 102, 536, 714)))
    yield Case("box", run_partita, inputs.count_pixels(input_name), *peer)


def _run_opencv(image, box):
    top, left, bottom, right = box
    classes = np.zeros(image.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    rectangle = (left, top, right - left, bottom - top)
    cv2.grabCut(image, classes, rectangle, None, None, 5, cv2.GC_INIT_WITH_RECT)
    # GC_FGD and GC_PR_FGD are the odd classes.
    return classes & 1 > 0


def _create_dataset_case() -> Case:
    samples = []
    for path in sorted((inputs.get_data_directory() / "grabcut" / "boxes").iterdir()):
        left, top, right, bottom = map(int, path.read_text().split())
        image, trimap = load_grabcut_sample(path.stem)
        samples.append((image, trimap, (top - 1, left - 1, bottom, right)))

    def format_error_rates(masks) -> str:
        error_rates = []
        for mask, (_, trimap, box) in zip(masks, samples, strict=True):
            is_error = (mask != (trimap == 255)) & (trimap != 128)
            box_area = np.prod(np.subtract(box[2:], box[:2]))
            error_rates.append(is_error.sum() / box_area)
        return f"mean error {np.mean(error_rates):.2%}, median {np.median(error_rates):.2%}"

    def format_quality(*results) -> str:
        return " / ".join(format_error_rates(masks) for masks in results if masks)

    return Case(
        f"{len(samples)} boxes",
        lambda threads: [pt.grabcut(image, box, threads=threads) for image, _, box in samples],
        sum(trimap.size for _, trimap, _ in samples),
        "OpenCV",
        lambda: [_run_opencv(image, box) for image, _, box in samples],
        format_quality=format_quality,
    )
