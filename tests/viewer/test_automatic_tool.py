"""The automatic methods, and the slider that cuts a hierarchy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtCore import QPoint

import partita as pt
from helpers.synthetic_images import make_voronoi_image
from partita.methods.registry import METHODS


def test_all_methods_match_library(driver):
    image = make_voronoi_image((40, 50))
    driver.viewer.add_image(image, name="scene")
    for name, method in METHODS.items():
        layer = driver.run_automatic_method(name)
        assert layer.name == f"scene {name}", driver.panel.automatic_tool.status_label.text()
        assert_array_equal(layer.data, method.compute_labels(image, **method.preview_values), name)
        driver.viewer.layers.remove(layer)


def test_valid_and_invalid_parameters(driver, photo):
    driver.viewer.add_image(photo)
    layer = driver.run_automatic_method("felzenszwalb", scale="5", min_size="3")
    assert_array_equal(layer.data, pt.felzenszwalb(photo, scale=5, min_size=3))
    assert driver.run_automatic_method("felzenszwalb", scale="<b>big</b>") is layer
    status = driver.panel.automatic_tool.status_label.text()
    assert status.startswith("Error: scale ")
    assert "'<b>big</b>'" in status


def test_layer_as_markers(driver, photo):
    tool = driver.panel.automatic_tool
    markers = np.zeros(photo.shape[:2], np.uint8)
    markers[45, 60] = 7
    markers[2, 2] = 3
    driver.viewer.add_image(photo)
    tool.forms["watershed"].fields["markers"].select_layer(driver.viewer.add_labels(markers))
    layer = driver.run_automatic_method("watershed")
    assert_array_equal(layer.data, pt.watershed(photo, markers, sigma=6))
    assert tool.status_label.text() == "2 regions."


def test_region_count_in_3d_view(driver):
    volume = make_voronoi_image((8, 30, 40), channel_count=1)[..., 0]
    driver.viewer.add_image(volume)
    driver.viewer.dims.ndisplay = 3
    layer = driver.run_automatic_method("single_linkage")
    driver.type_text(driver.panel.automatic_tool.region_count_box.lineEdit(), "9")
    assert_array_equal(layer.data, pt.single_linkage(volume, channel_axis=None).cut(9))


def test_slider_cuts_hierarchy(driver):
    tool = driver.panel.automatic_tool
    image = make_voronoi_image((90, 120), region_count=30)
    hierarchy = pt.single_linkage(image)
    driver.viewer.add_image(image)
    layer = driver.run_automatic_method("single_linkage")
    tool.region_count_box.setValue(1)
    driver.wait_until_idle()
    initial_color = driver.get_canvas_color((80, 110))
    region_counts = []
    layer.events.data.connect(lambda event: region_counts.append(event.value.max()))

    slider = tool.slider
    x_positions = np.linspace(6, slider.width() + 20, 6).astype(int)
    driver.drag_widget(slider, [QPoint(x, slider.height() // 2) for x in x_positions])
    driver.wait_until_idle()
    assert len(region_counts) > 1
    assert region_counts == sorted(region_counts)
    assert_array_equal(layer.data, hierarchy.leaves)
    assert (driver.get_canvas_color((80, 110)) != initial_color).any()

    driver.type_text(tool.region_count_box.lineEdit(), "37")
    assert_array_equal(layer.data, hierarchy.cut(37))
    assert slider.value() == round(1000 * np.log(37) / np.log(90 * 120))


def test_painted_or_removed_result(driver, photo):
    driver.viewer.add_image(photo)
    painted_layer = driver.run_automatic_method("felzenszwalb_hierarchy", scale="1")
    painted_layer.paint((5, 5), 999)
    for region_count in (3, 4):
        driver.panel.automatic_tool.region_count_box.setValue(region_count)
        driver.wait_until_idle()
        new_layer = driver.viewer.layers.pop()
        assert new_layer.data.max() == region_count
    assert painted_layer.data[5, 5] == 999


@pytest.mark.parametrize(("fill_value", "expected_label"), [(0, 1), (np.nan, 0)])
def test_hierarchy_without_merges(driver, fill_value, expected_label):
    driver.viewer.add_image(np.full((9, 9), fill_value, float), contrast_limits=(0, 1))
    layer = driver.run_automatic_method("felzenszwalb_hierarchy")
    assert_array_equal(layer.data, np.full((9, 9), expected_label))
