"""The layout of montages."""

import numpy as np
from numpy.testing import assert_array_equal

from partita.plot._montage import Panel, create_montage

RED = (255, 0, 0)
RED_TILE = np.full((60, 80, 3), RED, np.uint8)


def test_layout_without_text():
    panels = [Panel(np.full((1, 2, 3), value, np.uint8)) for value in (1, 2, 3)]
    montage = create_montage(panels, 2, gap=1, background=9)
    assert montage.dtype == np.uint8
    assert_array_equal(montage[..., 0], [[1, 1, 9, 2, 2], [9, 9, 9, 9, 9], [3, 3, 9, 9, 9]])


def test_default_aspect_ratio():
    panels = [Panel(np.zeros((10, 10, 3), np.uint8))] * 24
    assert create_montage(panels, gap=0).shape == (40, 60, 3)


def test_long_title_is_clipped():
    long_title = create_montage([Panel(RED_TILE, "x" * 500), Panel(RED_TILE)], 2)
    short_title = create_montage([Panel(RED_TILE, "x"), Panel(RED_TILE)], 2)
    middle = long_title.shape[1] // 2
    assert (long_title[:, :middle] != short_title[:, :middle]).any()
    assert_array_equal(long_title[:, middle:], short_title[:, middle:])


def test_caption_wraps_above_image():
    one_line = create_montage([Panel(RED_TILE, "title", "word")])
    wrapped = create_montage([Panel(RED_TILE, "title", "word " * 20)])
    assert wrapped.shape[0] > one_line.shape[0]
    assert wrapped.shape[1] == one_line.shape[1]
    assert (wrapped == RED).all(axis=2).sum() == 60 * 80


def test_text_only_panel():
    montage = create_montage([Panel(RED_TILE, "image"), Panel(None, "error", "word " * 100)], 2)
    last_line = montage[-30:, montage.shape[1] // 2 :]
    assert last_line.min() < 128
    # The long caption does not move the image of the other panel.
    image_only = create_montage([Panel(RED_TILE, "image")])
    assert_array_equal(montage[: image_only.shape[0], : image_only.shape[1]], image_only)
