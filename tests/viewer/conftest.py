"""A real napari window, which the tests drive with mouse and keyboard events."""

import os
from contextlib import contextmanager
from pathlib import Path

import napari
import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QScrollArea

from partita.viewer._tool import Tool

LEFT_BUTTON = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier
JOB_TIMEOUT_MS = 60_000


class WindowDriver:
    """Sends events to the window, as the window system does. Points are in world coordinates."""

    def __init__(self, viewer, qtbot):
        self.viewer = viewer
        self.qtbot = qtbot
        self.dock, self.panel = viewer.window.add_plugin_dock_widget("partita", "Segment")
        self.canvas = viewer.window._qt_viewer.canvas.native
        self.window = self.canvas.window()

    def close_panel(self):
        if self.panel is not None:
            self.viewer.window.remove_dock_widget(self.dock)
            self.panel.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.panel = None

    def wait_until_idle(self):
        """Wait for all jobs, and for the jobs that their results submit."""
        tools = self.panel.findChildren(Tool)
        for _ in range(2):
            self.qtbot.wait(10)
            self.qtbot.waitUntil(
                lambda: not any(tool.worker.is_busy for tool in tools), timeout=JOB_TIMEOUT_MS
            )

    def show_tool(self, tool):
        if tool is not self.panel.save_tool:
            self.panel.tabs.setCurrentWidget(tool.parent().parent())
        self.qtbot.wait(10)

    def click_button(self, tool, text, *, wait=True):
        self.show_tool(tool)
        button = tool.buttons[text]
        page = tool.parent().parent()
        if isinstance(page, QScrollArea):
            page.ensureWidgetVisible(button)
        assert button.isVisible()
        self.send_mouse_event(QTest.mouseClick, button, button.rect().center())
        if wait:
            self.wait_until_idle()

    def run_automatic_method(self, method_name, **field_texts):
        """Select the method, type into its fields, click Run, and return the top layer."""
        tool = self.panel.automatic_tool
        tool.method_selector.setCurrentText(method_name)
        for name, text in field_texts.items():
            self.type_text(tool.forms[method_name].fields[name].native, text)
        self.click_button(tool, "Run")
        return self.viewer.layers[-1]

    def read_selected_image(self):
        read_image = self.panel.workspace.get_source().create_image_reader()
        return read_image()

    def send_mouse_event(self, send_event, widget, position, button=LEFT_BUTTON):
        window_position = widget.mapTo(self.window, position)
        send_event(self.window.windowHandle(), button, NO_MODIFIER, window_position)

    def move_mouse(self, widget, position):
        QTest.mouseMove(self.window.windowHandle(), widget.mapTo(self.window, position))
        # napari throttles move events to one in 5 ms.
        self.qtbot.wait(12)

    def to_canvas_position(self, point):
        camera = self.viewer.scene.camera
        y, x = np.subtract(point, camera.center[-2:]) * camera.zoom
        return QPoint(round(x + self.canvas.width() / 2), round(y + self.canvas.height() / 2))

    def hover_canvas(self, point):
        self.move_mouse(self.canvas, self.to_canvas_position(point))
        self.wait_until_idle()

    def click_canvas(self, point, button=LEFT_BUTTON):
        position = self.to_canvas_position(point)
        self.move_mouse(self.canvas, position)
        self.send_mouse_event(QTest.mouseClick, self.canvas, position, button)
        self.wait_until_idle()

    def drag_canvas(self, start, end, *, wait=True):
        with self.pause_drag(start, end):
            pass
        if wait:
            self.wait_until_idle()

    @contextmanager
    def pause_drag(self, start, end):
        """Drag on the canvas, and run the block halfway, while the button is still pressed."""
        positions = [self.to_canvas_position(point) for point in np.linspace(start, end, 3)]
        self.move_mouse(self.canvas, positions[0])
        self.send_mouse_event(QTest.mousePress, self.canvas, positions[0])
        self.move_mouse(self.canvas, positions[1])
        yield
        self.move_mouse(self.canvas, positions[2])
        self.send_mouse_event(QTest.mouseRelease, self.canvas, positions[2])

    def drag_widget(self, widget, positions):
        self.move_mouse(widget, positions[0])
        self.send_mouse_event(QTest.mousePress, widget, positions[0])
        for position in positions[1:]:
            self.move_mouse(widget, position)
        self.send_mouse_event(QTest.mouseRelease, widget, positions[-1])

    def press_key(self, key, modifier=NO_MODIFIER):
        QTest.keyClick(self.canvas, key, modifier)
        self.wait_until_idle()

    def type_text(self, line_edit, text):
        line_edit.selectAll()
        QTest.keyClicks(line_edit, text)
        QTest.keyClick(line_edit, Qt.Key.Key_Return)
        self.wait_until_idle()

    def get_canvas_color(self, point):
        color = self.canvas.grabFramebuffer().pixelColor(self.to_canvas_position(point))
        return np.array(color.getRgb()[:3])


@pytest.fixture(scope="module")
def viewer(qapp):
    """A window for each module. One window for all tests crashes in Mesa's `glDrawArrays`."""
    viewer = napari.Viewer()
    viewer.window.resize(1100, 720)
    yield viewer
    viewer.close()


@pytest.fixture
def driver(viewer, qtbot, request):
    """A driver with a new panel. PARTITA_SCREENSHOTS names a directory for a final screenshot."""
    driver = WindowDriver(viewer, qtbot)
    driver.wait_until_idle()
    yield driver
    if screenshot_directory := os.environ.get("PARTITA_SCREENSHOTS"):
        driver.window.grab().save(str(Path(screenshot_directory) / f"{request.node.name}.png"))
    viewer.layers.clear()
    viewer.dims.ndisplay = 2
    driver.close_panel()


@pytest.fixture
def disk():
    """The object mask of `photo`: a radius of 25 pixels around (45, 60)."""
    return np.hypot(*np.ogrid[-45:45, -60:60]) < 25


@pytest.fixture
def photo(disk):
    colors = np.where(disk[..., None], (220, 120, 40), (40, 70, 110))
    noise = np.random.default_rng(0).integers(-9, 9, colors.shape)
    return (colors + noise).astype(np.uint8)


@pytest.fixture
def to_world(driver, photo):
    """The pixel-to-world transform of `photo`, added as the scaled and translated layer "a"."""
    layer = driver.viewer.add_image(photo, name="a", scale=(3, 2), translate=(100, -50))
    return layer.data_to_world
