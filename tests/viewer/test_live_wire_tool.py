"""Contours that are traced with the mouse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import Qt

import partita as pt

#: Points on the boundary of `disk`.
CONTOUR_POINTS = [(20, 60), (45, 85), (70, 60), (45, 35)]


def compute_iou(first_mask, second_mask):
    return (first_mask & second_mask).sum() / (first_mask | second_mask).sum()


def test_trace_and_fill(driver, to_world, photo, disk):
    tool = driver.panel.live_wire_tool
    driver.click_button(tool, "Trace")
    driver.click_canvas(to_world(CONTOUR_POINTS[0]))
    driver.hover_canvas(to_world(CONTOUR_POINTS[1]))
    wire = pt.LiveWire(photo, spacing=(3, 2))
    wire.anchor(CONTOUR_POINTS[0])
    expected_path = wire.path_to(CONTOUR_POINTS[1])
    assert_array_equal(tool.path_layer.data[1:], expected_path)
    midpoint = expected_path[len(expected_path) // 2]
    assert_allclose(driver.get_canvas_color(to_world(midpoint)), (255, 255, 0), atol=40)

    for point in [*CONTOUR_POINTS[1:], (5, 5)]:
        driver.click_canvas(to_world(point))
    driver.press_key(Qt.Key.Key_Backspace)
    assert_array_equal(tool.anchor_layer.data, CONTOUR_POINTS)
    driver.click_canvas(to_world(CONTOUR_POINTS[0]))
    fill_layer = driver.viewer.layers["a traced"]
    assert compute_iou(fill_layer.data == 1, disk) > 0.93
    assert len(tool.path_layer.data) == 0

    for point in [(5, 5), (5, 25), (25, 5)]:
        driver.click_canvas(to_world(point))
    driver.click_canvas(to_world((50, 5)), Qt.MouseButton.RightButton)
    assert fill_layer.data[8, 8] == 2
    driver.click_button(tool, "Undo")
    assert fill_layer.data.max() == 1


def test_pan_and_unclosable_contour(driver, to_world):
    tool = driver.panel.live_wire_tool
    camera = driver.viewer.scene.camera
    driver.click_button(tool, "Trace")
    driver.click_canvas(to_world(CONTOUR_POINTS[0]))
    initial_center = camera.center
    driver.drag_canvas(to_world((40, 40)), to_world((44, 44)))
    assert camera.center != initial_center
    assert len(tool.anchor_layer.data) == 1

    driver.press_key(Qt.Key.Key_Return)
    assert "three anchors" in tool.status_label.text()
    for point in [(27, 77), CONTOUR_POINTS[1]]:
        driver.click_canvas(to_world(point))
    driver.press_key(Qt.Key.Key_Return)
    assert "retraces" in tool.status_label.text()
    assert len(tool.anchor_layer.data) == 3
    driver.press_key(Qt.Key.Key_Escape)
    assert len(tool.anchor_layer.data) == 0


def test_single_slice_with_nodata(driver, photo, disk):
    tool = driver.panel.live_wire_tool
    volume = np.stack([photo[..., 0].astype(float)] * 5)
    volume[:, :, :15] = np.nan
    driver.viewer.add_image(volume, name="a", scale=(4, 1, 1))
    driver.viewer.dims.set_current_step(0, 3)
    driver.click_button(tool, "Trace")
    driver.click_canvas((5, 5))
    assert tool.status_label.text().startswith("Error: ")
    assert "nodata" in tool.status_label.text()
    for point in CONTOUR_POINTS:
        driver.click_canvas(point)
    driver.hover_canvas((5, 5))
    assert "Error" not in tool.status_label.text()

    driver.viewer.dims.set_current_step(0, 1)
    driver.click_canvas((5, 50))
    assert "another slice" in tool.status_label.text()
    driver.click_button(tool, "Close")
    labels = driver.viewer.layers["a traced"].data
    assert labels.any(axis=(1, 2)).tolist() == [False, False, False, True, False]
    assert compute_iou(labels[3] == 1, disk) > 0.93


@pytest.mark.parametrize("removed_name", ["a", "a wire"])
def test_layer_removal_ends_tracing(driver, to_world, removed_name):
    tool = driver.panel.live_wire_tool
    driver.click_button(tool, "Trace")
    driver.click_canvas(to_world(CONTOUR_POINTS[0]))
    tool.move_cursor(to_world(CONTOUR_POINTS[2]))
    driver.viewer.layers.remove(removed_name)
    driver.wait_until_idle()
    assert {layer.name for layer in driver.viewer.layers} == {"a"} - {removed_name}


@pytest.mark.parametrize(("axes", "shape"), [("CYX", (6, 90, 120)), ("ZCYX", (1, 6, 90, 120))])
def test_drawing_on_rotated_multichannel_image(driver, photo, disk, axes, shape):
    layers = driver.viewer.layers
    channels = np.moveaxis(np.dstack([photo, photo]), -1, 0).reshape(shape)
    image_layer = driver.viewer.add_image(channels, name="a", axis_labels=list(axes), rotate=20)
    driver.viewer.dims.set_current_step(axes.index("C"), 5)

    def to_world(point):
        return image_layer.data_to_world(point)[-2:]

    driver.click_button(driver.panel.live_wire_tool, "Trace")
    for point in [*CONTOUR_POINTS, CONTOUR_POINTS[0]]:
        driver.click_canvas(to_world(point))
    assert compute_iou(layers["a traced"].data.squeeze() == 1, disk) > 0.93

    driver.click_button(driver.panel.graph_cut_tool, "Object")
    driver.drag_canvas(to_world((45, 50)), to_world((45, 70)))
    driver.click_button(driver.panel.graph_cut_tool, "Background")
    driver.drag_canvas(to_world((8, 10)), to_world((8, 110)))
    assert_array_equal(layers["a graph_cut"].data.squeeze(), np.where(disk, 1, 2))
