"""GrabCut and the graph cut, from boxes and strokes that are drawn with the mouse."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt

import partita as pt

CONTROL = Qt.KeyboardModifier.ControlModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
TIMEOUT_SECONDS = 60


class ProgressGate:
    """Blocks a tool's cuts in their progress callback for as long as `is_open` is clear."""

    def __init__(self, tool, monkeypatch):
        self.is_open = threading.Event()
        self.is_open.set()
        self.has_blocked = threading.Event()
        self._report_progress = tool.worker.report_progress
        monkeypatch.setattr(tool.worker, "report_progress", self)

    def __call__(self, fraction):
        self._report_progress(fraction)
        if not self.is_open.is_set():
            self.has_blocked.set()
            self.is_open.wait(TIMEOUT_SECONDS)


def start_blocked_cut(driver, tool, to_world, monkeypatch):
    """Paint object and background seeds, and return the gate that blocks their cut."""
    gate = ProgressGate(tool, monkeypatch)
    driver.click_button(tool, "Object")
    driver.drag_canvas(to_world((45, 50)), to_world((45, 70)))
    driver.click_button(tool, "Background")
    driver.drag_canvas(to_world((8, 10)), to_world((8, 110)))
    gate.is_open.clear()
    driver.drag_canvas(to_world((82, 10)), to_world((82, 110)), wait=False)
    assert gate.has_blocked.wait(TIMEOUT_SECONDS)
    return gate


def test_grabcut_box_stroke_undo(driver, to_world, photo, disk):
    tool = driver.panel.grabcut_tool
    layers = driver.viewer.layers
    driver.click_button(tool, "Box")
    initial_color = driver.get_canvas_color(to_world((45, 60)))
    driver.drag_canvas(to_world((12, 25)), to_world((78, 95)))
    result_layer = layers["a grabcut"]
    assert_array_equal(result_layer.data, disk)
    assert driver.get_canvas_color(to_world((45, 60)))[2] > initial_color[2] + 50

    driver.click_button(tool, "Background")
    driver.drag_canvas(to_world((30, 50)), to_world((30, 70)))
    seeds = layers["a grabcut strokes"].data.copy()
    assert (seeds[30, 50:70] == 2).all()
    corners = layers["a grabcut box"].data[0] + 0.5
    box = (*corners.min(axis=0), *corners.max(axis=0))
    corrected_mask = pt.grabcut(photo, box, trimap=seeds, spacing=(3, 2))
    assert_array_equal(result_layer.data, corrected_mask)
    driver.press_key(Qt.Key.Key_Z, CONTROL)
    assert_array_equal(result_layer.data, disk)
    driver.press_key(Qt.Key.Key_Z, CONTROL | SHIFT)
    assert_array_equal(result_layer.data, corrected_mask)

    driver.click_button(tool, "Box")
    driver.drag_canvas(to_world((5, 5)), to_world((85, 55)))
    assert len(layers["a grabcut box"].data) == 1
    assert not result_layer.data[:, 57:].any()
    driver.click_button(tool, "Undo")
    assert_array_equal(result_layer.data, corrected_mask)
    driver.click_button(tool, "Undo")
    assert_array_equal(result_layer.data, disk)
    driver.click_button(tool, "Undo")
    assert not result_layer.data.any()
    assert not layers["a grabcut box"].data


def test_finish_keeps_result(driver, to_world, disk):
    tool = driver.panel.grabcut_tool
    layers = driver.viewer.layers
    driver.click_button(tool, "Box")
    driver.drag_canvas(to_world((-3, 25)), to_world((78, 95)))
    driver.click_button(tool, "Finish")
    assert [layer.name for layer in layers] == ["a", "a grabcut"]
    driver.click_button(tool, "Box")
    driver.drag_canvas(to_world((2, 2)), to_world((20, 20)))
    assert_array_equal(layers["a grabcut"].data, disk)


def test_box_depth_in_volume(driver):
    z, y, x = np.indices((15, 40, 40))
    ball = (2 * z - 14) ** 2 + (y - 20) ** 2 + (x - 20) ** 2 < 10**2
    volume = np.where(ball, 950, 50).astype(np.uint16)
    driver.viewer.add_image(volume, name="a", scale=(2, 1, 1))
    driver.click_button(driver.panel.grabcut_tool, "Box")
    driver.drag_canvas((6, 6), (34, 34))
    assert_array_equal(driver.viewer.layers["a grabcut"].data, ball)

    # A second rectangle limits the box to the slices from 7 to 13.
    driver.viewer.dims.set_current_step(0, 13)
    driver.drag_canvas((6, 6), (34, 34))
    assert_array_equal(driver.viewer.layers["a grabcut"].data, ball & (z >= 7))


def test_graph_cut_multiple_labels(driver, to_world, photo, disk):
    tool = driver.panel.graph_cut_tool
    driver.click_button(tool, "Object")
    driver.drag_canvas(to_world((45, 50)), to_world((45, 70)))
    result_layer = driver.viewer.layers["a graph_cut"]
    seed_layer = driver.viewer.layers["a graph_cut strokes"]
    assert not result_layer.data.any()
    driver.click_button(tool, "Background")
    driver.drag_canvas(to_world((8, 10)), to_world((8, 110)))
    assert_array_equal(result_layer.data, np.where(disk, 1, 2))
    driver.click_button(tool, "New label")
    driver.drag_canvas(to_world((82, 10)), to_world((82, 110)))
    assert result_layer.data[85, 60] == 3

    driver.type_text(tool.form.fields["smoothness"].native, "9")
    expected = pt.graph_cut(photo, seed_layer.data, smoothness=9, spacing=(3, 2))
    assert_array_equal(result_layer.data, expected)

    driver.click_button(tool, "Erase")
    seed_layer.brush_size = 12
    driver.drag_canvas(to_world((82, 8)), to_world((82, 112)))
    assert_array_equal(result_layer.data, np.where(disk, 1, 2))
    driver.click_button(tool, "Undo")
    assert result_layer.data[85, 60] == 3

    driver.type_text(tool.form.fields["smoothness"].native, "-1")
    assert tool.status_label.text().startswith("Error: smoothness ")
    assert "-1" in tool.status_label.text()


def test_session_survives_layer_changes(driver, to_world, photo, disk):
    tool = driver.panel.grabcut_tool
    layers = driver.viewer.layers
    driver.click_button(tool, "Box")
    driver.drag_canvas(to_world((10, 20)), to_world((80, 100)), wait=False)
    layers.remove("a grabcut")
    driver.wait_until_idle()
    layers.remove("a grabcut box")
    layers["a"].data = np.roll(photo, 5, axis=1)
    driver.wait_until_idle()
    assert_array_equal(layers["a grabcut"].data, np.roll(disk, 5, axis=1))
    driver.click_button(tool, "Box")
    assert len(layers["a grabcut box"].data) == 1

    driver.click_button(tool, "Background")
    driver.drag_canvas(to_world((30, 50)), to_world((30, 70)), wait=False)
    layers.remove("a")
    layers["a grabcut strokes"].paint((45, 60), 2)
    driver.click_button(tool, "Undo")
    assert layers["a grabcut"].data[45, 60] == 1


@pytest.mark.parametrize("cut_ends", ["during_stroke", "after_stroke"])
@pytest.mark.parametrize("method_name", ["grabcut", "graph_cut"])
def test_seeds_painted_during_cut(driver, to_world, photo, monkeypatch, method_name, cut_ends):
    layers = driver.viewer.layers
    tool = driver.panel.grabcut_tool if method_name == "grabcut" else driver.panel.graph_cut_tool
    gate = start_blocked_cut(driver, tool, to_world, monkeypatch)
    # The blocked cut then has to add a layer, possibly in the middle of the stroke.
    layers.remove(f"a {method_name}")
    with driver.pause_drag(to_world((30, 50)), to_world((30, 70))):
        if cut_ends == "during_stroke":
            gate.is_open.set()
            driver.wait_until_idle()
    gate.is_open.set()
    driver.wait_until_idle()

    seeds = layers[f"a {method_name} strokes"].data
    assert (seeds[30, 50:70] == 2).all()
    if method_name == "grabcut":
        expected = pt.grabcut(photo, trimap=seeds, spacing=(3, 2))
    else:
        expected = pt.graph_cut(photo, seeds, spacing=(3, 2))
    assert_array_equal(layers[f"a {method_name}"].data, expected)


def test_result_painted_during_cut(driver, to_world, disk, monkeypatch):
    gate = start_blocked_cut(driver, driver.panel.graph_cut_tool, to_world, monkeypatch)
    painted_layer = driver.viewer.layers["a graph_cut"]
    driver.viewer.layers.selection.active = painted_layer
    painted_layer.mode = "paint"
    painted_layer.selected_label = 7
    with driver.pause_drag(to_world((30, 20)), to_world((30, 100))):
        gate.is_open.set()
        driver.wait_until_idle()
    assert (painted_layer.data[30, 20:100] == 7).all()
    assert_array_equal(driver.viewer.layers[-1].data, np.where(disk, 1, 2))
