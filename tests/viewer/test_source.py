"""The conversion of layers to images, and the alignment of result layers."""

import dask.array
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.viewer._source import add_image


def test_volume_spacing_and_transform(driver):
    volume = make_voronoi_image((8, 30, 40), channel_count=1)[..., 0].astype(np.uint16) * 16
    image_layer = driver.viewer.add_image(volume, scale=(4, 0.5, 0.5), translate=(8, -3, 20))
    layer = driver.run_automatic_method("slic")
    assert_array_equal(layer.data, pt.slic(volume, 200, channel_axis=None, spacing=(8, 1, 1)))
    assert not np.array_equal(layer.data, pt.slic(volume, 200, channel_axis=None))
    image_layer.rotate = 30
    image_layer.scale = (2, 1, 1)
    assert_allclose(layer.data_to_world((3, 4, 5)), image_layer.data_to_world((3, 4, 5)))


def test_mixed_unit_conversion(driver):
    driver.viewer.add_image(np.zeros((3, 8, 8)), scale=(2, 500, 500), units=("um", "nm", "nm"))
    assert_allclose(driver.read_selected_image().spacing, (2000, 500, 500))


def test_time_point_and_slice_alignment(driver):
    series = np.stack(
        [make_voronoi_image((5, 20, 30), channel_count=1, seed=seed)[..., 0] for seed in range(3)]
    )
    image_layer = driver.viewer.add_image(dask.array.from_array(series), scale=(10, 2, 1, 1))
    driver.viewer.dims.current_step = (2, 3, 0, 0)
    layer = driver.run_automatic_method("felzenszwalb")
    expected = pt.felzenszwalb(series[2], channel_axis=None, spacing=(2, 1, 1))
    assert_array_equal(layer.data, [expected])

    driver.panel.workspace.slice_checkbox.value = True
    layer = driver.run_automatic_method("felzenszwalb")
    assert_array_equal(layer.data, [[pt.felzenszwalb(series[2, 3])]])
    assert_allclose(layer.data_to_world((0, 0, 4, 5)), image_layer.data_to_world((2, 3, 4, 5)))


def test_file_metadata_is_used(driver):
    mask = make_blob_mask((30, 40))
    image = pt.Image(
        make_voronoi_image((30, 40), 6), "YXC", spacing=(2, 1), mask=mask, crs="EPSG:32633"
    )
    add_image(driver.viewer, image, "raster")
    layer = driver.run_automatic_method("felzenszwalb")
    assert_array_equal(layer.data, pt.felzenszwalb(image))
    assert_array_equal(layer.scale, (2, 1))
    assert driver.read_selected_image().crs == "EPSG:32633"


def test_labels_span_inner_channel_axis(driver):
    stack = np.moveaxis(make_voronoi_image((4, 20, 30), 3), -1, 1)
    driver.viewer.add_image(stack, axis_labels=list("ZCYX"))
    layer = driver.run_automatic_method("felzenszwalb")
    assert_array_equal(layer.data[:, 0], pt.felzenszwalb(stack, channel_axis=1, color=False))
    assert driver.viewer.dims.nsteps == stack.shape
    for channel in range(3):
        driver.viewer.dims.current_step = (2, channel, 0, 0)
        assert_array_equal(layer._slice.image.raw, layer.data[2, 0])


def test_channels_from_separate_layers(driver):
    image = make_voronoi_image((30, 40), 2)
    driver.viewer.add_image(image, channel_axis=-1)
    driver.panel.workspace.channel_selector.native.setCurrentIndex(1)
    layer = driver.run_automatic_method("felzenszwalb")
    assert_array_equal(layer.data, pt.felzenszwalb(image, channel_axis=-1))


def test_multiscale_16_bit_alpha_as_nodata(driver, photo, disk):
    image = np.dstack([photo, 255 * disk]).astype(np.uint16) * 257
    driver.viewer.add_image([image, image[::2, ::2]], rgb=True, multiscale=True)
    layer = driver.run_automatic_method("felzenszwalb")
    assert_array_equal(layer.data, pt.felzenszwalb(image[..., :3], mask=disk))
