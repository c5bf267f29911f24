"""Estimate stereo disparity with a Markov random field.

Usage: python stereo.py [LEFT RIGHT [GROUND_TRUTH]]

The pair must be rectified. GROUND_TRUTH holds four times the left image's disparity, and 0 where
that is unknown, as in Middlebury's Cones and Teddy. Writes disparity.png. With a ground truth it
prints the bad pixel rate, and that of OpenCV's block matcher if OpenCV is installed.
"""

import sys
from importlib.util import find_spec

import numpy as np

import partita as pt

DISPARITY_COUNT = 64
#: The matching cost is the Hamming distance of census codes, truncated to this value.
MAX_MATCHING_COST = 10
#: The cost of a match outside the right image, which equals that of an ambiguous match.
OUT_OF_BOUNDS_COST = 6


def convert_to_gray(image):
    return np.atleast_3d(image).mean(axis=2)


def compute_census_transform(image):
    """Return a code for each pixel, with a bit set for each darker pixel in its 5x5 window."""
    gray = convert_to_gray(image)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(gray, 2, "edge"), (5, 5))
    is_darker = (windows < gray[..., None, None]).reshape(*gray.shape, 25)
    return (is_darker @ (1 << np.arange(25))).astype(np.uint32)


def estimate_disparity(left, right):
    """Return the horizontal offset of each pixel of `left` from its match in `right`."""
    left_codes = compute_census_transform(left)
    right_codes = compute_census_transform(right)
    height, width = left_codes.shape
    costs = np.full((DISPARITY_COUNT, height, width), OUT_OF_BOUNDS_COST, np.uint8)
    for shift in range(DISPARITY_COUNT):
        distances = np.bitwise_count(left_codes[:, shift:] ^ right_codes[:, : width - shift])
        costs[shift, :, shift:] = np.minimum(distances, MAX_MATCHING_COST)
    costs = np.moveaxis(costs, 0, -1)
    return pt.mrf_labels(costs, prior="linear", weight=3, truncation=5, guide=left, max_cycles=2)


def compute_bad_pixel_rate(disparity, ground_truth):
    """Return the fraction of known disparities, occluded ones included, with an error above 1."""
    return np.mean(abs(disparity - ground_truth)[ground_truth > 0] > 1)


def run_block_matcher(left, right, block_size):
    """Return the disparity from OpenCV's block matcher.

    In its favor, the pair is padded so that it covers the left margin, and its holes are filled.
    """
    import cv2

    left_margin = DISPARITY_COUNT + block_size
    margins = [(block_size, block_size), (left_margin, block_size)]
    gray_pair = [np.uint8(convert_to_gray(image).round()) for image in (left, right)]
    padded_pair = [np.pad(gray, margins, "edge") for gray in gray_pair]
    fixed_point_disparity = cv2.StereoBM.create(DISPARITY_COUNT, block_size).compute(*padded_pair)
    disparity = fixed_point_disparity[block_size:-block_size, left_margin:-block_size] / 16
    valid_columns = np.where(disparity >= 0, np.arange(disparity.shape[1]), 0)
    last_valid_columns = np.maximum.accumulate(valid_columns, axis=1)
    return np.take_along_axis(disparity, last_valid_columns, axis=1)


def generate_stereo_pair():
    """Return a random-dot pair of a rectangle in front of a plane, and its disparity."""
    texture = np.random.default_rng(0).integers(0, 256, (120, 200), np.uint8)
    ground_truth = np.full(texture.shape, 4)
    ground_truth[30:90, 80:150] = 12
    rows, columns = np.indices(texture.shape)
    right = texture // 8
    left = right[rows, columns - ground_truth] + np.uint8(ground_truth * 16)
    return left, right, ground_truth


def main(arguments):
    if len(arguments) >= 2:
        left = pt.io.read(arguments[0]).array
        right = pt.io.read(arguments[1]).array
        ground_truth = None
        if len(arguments) >= 3:
            ground_truth = np.atleast_3d(pt.io.read(arguments[2]).array)[..., 0] / 4
    else:
        left, right, ground_truth = generate_stereo_pair()
    disparity = estimate_disparity(left, right)
    pt.io.write_picture("disparity.png", np.uint8(disparity * 4))
    if ground_truth is None:
        return
    bad_pixel_rate = compute_bad_pixel_rate(disparity, ground_truth)
    print(f"{bad_pixel_rate:.1%} of the pixels have an error above 1")
    if find_spec("cv2"):
        baseline_rate = min(
            compute_bad_pixel_rate(run_block_matcher(left, right, block_size), ground_truth)
            for block_size in range(5, 23, 2)
        )
        print(f"{baseline_rate:.1%} with OpenCV's block matcher, at its best block size")


if __name__ == "__main__":
    main(sys.argv[1:])
