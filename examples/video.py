"""Segment a video into supervoxels.

Usage: python video.py [VIDEO | DIRECTORY]

Writes supervoxels.png, in which a supervoxel has the same color in every frame.
"""

import sys

import numpy as np

import partita as pt

RENDERED_FRAME_INDICES = (0, 12, 24, 36)


def generate_frames(frame_count=48):
    """Yield noisy frames of a bouncing ball and a rolling ball."""
    rng = np.random.default_rng(0)
    y, x = np.indices((90, 160))
    for frame_index in range(frame_count):
        frame = np.where(y[..., None] < 60, (150, 190, 235), (70, 130, 60))
        balls = [
            ((220, 50, 40), 60 - 35 * abs(np.sin(frame_index / 10)), 15 + 2 * frame_index),
            ((245, 215, 60), 74, 200 - 2 * frame_index),
        ]
        for color, row, column in balls:
            frame[np.hypot(y - row, x - column) < 12] = color
        yield np.uint8((frame + rng.normal(0, 3, frame.shape)).clip(0, 255))


def main(arguments):
    if arguments:
        frames = pt.io.frames(arguments[0])
        label_frames = pt.video.stream(arguments[0], 100, flow=True)
    else:
        frames = generate_frames()
        label_frames = pt.video.stream(generate_frames(), 4)
    palette = np.random.default_rng(1).integers(40, 256, (4096, 3), np.uint8)
    panels = []
    max_label = 0
    for frame_index, (frame, labels) in enumerate(zip(frames, label_frames, strict=True)):
        max_label = max(max_label, labels.max())
        if frame_index in RENDERED_FRAME_INDICES:
            label_colors = palette[labels % len(palette)]
            panels.append(np.vstack([pt.plot.outlines(labels, frame), label_colors]))
    pt.io.write_picture("supervoxels.png", np.hstack(panels))
    print(f"{max_label} supervoxels in {frame_index + 1} frames: see supervoxels.png")


if __name__ == "__main__":
    main(sys.argv[1:])
