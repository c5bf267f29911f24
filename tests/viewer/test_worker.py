"""The cancellation of running jobs."""

import threading
import time

import numpy as np
import pytest

from partita.methods.registry import METHODS, Method

TIMEOUT_SECONDS = 10


@pytest.fixture
def job_stopped(driver, photo, monkeypatch):
    """The event that is set when an infinite job, which this fixture starts, is interrupted."""
    stopped_event = threading.Event()

    # The name selects the form of the method that this one replaces.
    def potts(image, progress, **_):
        try:
            while True:
                progress(0.4)
                time.sleep(0.01)
        finally:
            stopped_event.set()

    driver.viewer.add_image(photo)
    tool = driver.panel.automatic_tool
    tool.method_selector.setCurrentText("potts")
    with monkeypatch.context() as patch:
        patch.setitem(METHODS, "potts", Method(potts, {}, {}))
        driver.click_button(tool, "Run", wait=False)
    progress_bar = tool.progress_bar
    driver.qtbot.waitUntil(lambda: progress_bar.isVisible() and progress_bar.value() == 40)
    return stopped_event


def test_cancel_button_stops_job(driver, job_stopped):
    tool = driver.panel.automatic_tool
    driver.click_button(tool, "Cancel")
    assert job_stopped.wait(TIMEOUT_SECONDS)
    assert tool.status_label.text() == "Cancelled."
    assert not tool.progress_bar.isVisible()
    assert len(driver.viewer.layers) == 1


@pytest.mark.parametrize(
    ("change", "expected_layer_count"), [("remove_image", 0), ("replace_data", 1), ("rerun", 2)]
)
def test_stale_job_is_cancelled(driver, job_stopped, change, expected_layer_count):
    if change == "remove_image":
        driver.viewer.layers.clear()
    elif change == "replace_data":
        driver.viewer.layers[0].data = np.zeros((5, 6, 3), np.uint8)
    else:
        driver.run_automatic_method("slic")
    assert job_stopped.wait(TIMEOUT_SECONDS)
    driver.wait_until_idle()
    assert len(driver.viewer.layers) == expected_layer_count


def test_closing_panel_cancels_job(driver, job_stopped, photo):
    driver.close_panel()
    assert job_stopped.wait(TIMEOUT_SECONDS)
    driver.viewer.layers[0].data = photo[::2]
    driver.viewer.layers[0].scale = (2, 1)
    assert len(driver.viewer.layers) == 1


def test_undelivered_result_is_discarded(driver, photo):
    driver.viewer.add_image(photo)
    driver.panel.automatic_tool.run_method()
    for thread in threading.enumerate():
        if thread.name == "partita":
            thread.join()
    driver.viewer.layers.clear()
    driver.wait_until_idle()
    assert len(driver.viewer.layers) == 0
