"""Latency of the napari plugin's widgets on the 2 MP photo, with napari's layers but no canvas.

Each row is one gesture. Its last cell gives the latency of each step, from the event until the
result is assigned to its layer, and then the time that napari spends in that assignment.
"""

import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from benches import inputs
from benches.case import Case
from benches.measure import time_call

FRAME_SECONDS = 1 / 60

#: The seconds that one event takes in Partita, and in napari.
type Latency = tuple[float, float]


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name != "2mp":
        return
    gestures = {
        "wire: first move after an anchor": measure_first_moves,
        "wire: corner to corner in 2 s": partial(measure_drag, frame_count=120),
        "wire: corner to corner in 0.25 s": partial(measure_drag, frame_count=15),
        "wire: a jump to the far corner after 0.4 s": partial(measure_jumps, delay_seconds=0.4),
        "wire: a jump to the far corner at once": partial(measure_jumps, delay_seconds=0),
        "slider: contour_hierarchy": partial(measure_slider, method="contour_hierarchy"),
        "slider: single_linkage, a leaf a pixel": partial(measure_slider, method="single_linkage"),
        "stroke: GrabCut": measure_grabcut_scribbles,
        "stroke: graph cut": measure_graph_cut_scribbles,
    }
    for name, measure_gesture in gestures.items():
        yield _create_gesture_case(name, measure_gesture, input_name)


def _create_gesture_case(name: str, measure_gesture: Callable, input_name: str) -> Case:
    latencies: dict[int | None, list[Latency]] = {1: [], None: []}

    def run_gesture(threads):
        latencies[threads] += measure_gesture(PanelDriver(input_name, threads))
        return latencies[threads]

    return Case(name, run_gesture, inputs.count_pixels(input_name), format_quality=_format_latency)


class PanelDriver:
    """A new plugin panel on an input image, driven by simulated events."""

    def __init__(self, input_name: str, threads: int | None) -> None:
        from napari.components import ViewerModel

        from partita.viewer.panel import Panel

        self.application = _get_application()
        self.viewer = ViewerModel()
        self.viewer.add_image(inputs.load_image(input_name))
        self.panel = Panel(self.viewer)
        self.panel.workspace.threads = threads

    def wait_until_idle(self, tool) -> None:
        from qtpy.QtCore import QEventLoop

        while tool.worker.is_busy:
            self.application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        assert "Error" not in tool.status_label.text(), tool.status_label.text()

    def measure_event(self, tool, layer, send_event: Callable[[], object]) -> Latency:
        """Return the seconds that an event takes in Partita, and in the `layer.data` setter."""
        layer_class = type(layer)
        data_property = layer_class.data
        setter_durations = []

        def set_data_timed(instance, data):
            _, seconds = time_call(partial(data_property.fset, instance, data))
            setter_durations.append(seconds)

        def process_event():
            send_event()
            self.wait_until_idle(tool)

        layer_class.data = data_property.setter(set_data_timed)
        try:
            _, total_seconds = time_call(process_event)
        finally:
            layer_class.data = data_property
        assert setter_durations, "the event did not set layer.data"
        napari_seconds = sum(setter_durations)
        return total_seconds - napari_seconds, napari_seconds

    def set_anchor(self, point) -> None:
        tool = self.panel.live_wire_tool
        tool.start_tracing()
        tool.place_anchor(point)
        self.wait_until_idle(tool)

    def measure_move(self, point) -> Latency:
        tool = self.panel.live_wire_tool
        return self.measure_event(tool, tool.path_layer, lambda: tool.move_cursor(point))


def measure_first_moves(driver: PanelDriver) -> Iterator[Latency]:
    for point in np.linspace((200, 300), (1000, 1300), 12):
        driver.set_anchor(point)
        yield driver.measure_move(point + np.array([12, 16]))
    driver.panel.live_wire_tool.finish_tracing()


def measure_drag(driver: PanelDriver, frame_count: int) -> Iterator[Latency]:
    driver.set_anchor((0, 0))
    for point in np.linspace((0, 0), (1199, 1599), frame_count + 1)[1:]:
        latency = driver.measure_move(point)
        yield latency
        time.sleep(max(FRAME_SECONDS - sum(latency), 0))
    driver.panel.live_wire_tool.finish_tracing()


def measure_jumps(driver: PanelDriver, delay_seconds: float) -> Iterator[Latency]:
    corners = [(0, 0), (0, 1599), (1199, 1599), (1199, 0)]
    for index, corner in enumerate(corners):
        driver.set_anchor(corner)
        time.sleep(delay_seconds)
        opposite_corner = corners[index - 2]
        yield driver.measure_move(opposite_corner)
        driver.panel.live_wire_tool.discard_contour()


def measure_slider(driver: PanelDriver, method: str) -> Iterator[Latency]:
    tool = driver.panel.automatic_tool
    tool.method_selector.setCurrentText(method)
    tool.run_method()
    driver.wait_until_idle(tool)
    for position in range(1000, -1, -50):
        if tool._convert_position_to_count(position) != tool.region_count_box.value():
            move_slider = partial(tool.slider.setValue, position)
            yield driver.measure_event(tool, driver.viewer.layers[-1], move_slider)


def measure_grabcut_scribbles(driver: PanelDriver) -> Iterator[Latency]:
    tool = driver.panel.grabcut_tool
    tool.open_session().ensure_box_layer().add_rectangles([[150, 200], [1050, 1400]])
    driver.application.processEvents()
    return _measure_corrections(driver, tool)


def measure_graph_cut_scribbles(driver: PanelDriver) -> Iterator[Latency]:
    tool = driver.panel.graph_cut_tool
    _paint_polyline(tool, [(600, 640), (600, 960)], 1)
    _paint_polyline(tool, [(1080, 80), (60, 80), (60, 480)], 2)
    return _measure_corrections(driver, tool)


def _measure_corrections(driver: PanelDriver, tool) -> Iterator[Latency]:
    scribble_layer = tool.open_session().ensure_seed_layer()
    driver.wait_until_idle(tool)
    start_points = np.random.default_rng(0).uniform((200, 250), (950, 1250), (8, 2))
    emit_paint_event = partial(scribble_layer.events.paint, value=[])
    for index, start in enumerate(start_points):
        # Latency starts at the mouse release, which is when napari emits the paint event.
        with scribble_layer.events.paint.blocker():
            _paint_polyline(tool, [start, start + np.array([50, 100])], 1 + index % 2)
        yield driver.measure_event(tool, tool.active_session.cut_layer.layer, emit_paint_event)


def _paint_polyline(tool, vertices, label: int) -> None:
    scribble_layer = tool.open_session().ensure_seed_layer()
    with scribble_layer.block_history():
        for start, end in itertools.pairwise(vertices):
            point_count = int(np.abs(np.subtract(end, start)).max() / 8)
            for point in np.linspace(start, end, point_count):
                scribble_layer.paint(point, label)


def _format_latency(latencies: Iterable[Latency], _: object) -> str:
    partita_ms, napari_ms = 1e3 * np.transpose(list(latencies))
    return (
        f"{len(partita_ms)} steps: median {np.median(partita_ms):.1f} ms, "
        f"worst {partita_ms.max():.1f} ms; napari {np.median(napari_ms):.1f} ms"
    )


@functools.cache
def _get_application():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from qtpy.QtWidgets import QApplication

    return QApplication([])
