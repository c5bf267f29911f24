"""Masks, cut-outs and polygons that are saved through the file dialog."""

import json

import numpy as np
import PIL.Image
import PIL.ImageCms
import pytest
import shapely
from numpy.testing import assert_array_equal
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QLineEdit

import partita as pt
from partita.viewer._source import add_image

ICC_PROFILE = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()


def save_file(driver, button_text, path):
    """Click the button, enter `path` in its dialog, and return the status text."""
    tool = driver.panel.save_tool

    def accept_dialog():
        (dialog,) = (child for child in tool.findChildren(QFileDialog) if child.isVisible())
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    driver.show_tool(tool)
    QTimer.singleShot(0, accept_dialog)
    tool.buttons[button_text].click()
    driver.wait_until_idle()
    return tool.status_label.text()


@pytest.fixture
def labels_layer(driver, photo, disk, tmp_path):
    """Labels that are 5 on the object and 2 elsewhere, over the 16-bit photo a.png."""
    pt.io.write_picture(tmp_path / "a.png", photo.astype(np.uint16) * 257)
    add_image(driver.viewer, pt.io.read(tmp_path / "a.png"), "a")
    return driver.viewer.add_labels(np.where(disk, 5, 2))


def test_mask_and_cutout(driver, labels_layer, photo, disk, tmp_path):
    mask_path = tmp_path / "mask.png"
    cutout_path = tmp_path / "cutout.png"
    assert save_file(driver, "Mask", tmp_path / "mask") == f"Saved {mask_path}."
    assert_array_equal(pt.io.read_labels(mask_path), labels_layer.data)
    assert "every pixel has a label" in save_file(driver, "Cut-out", cutout_path)

    driver.panel.save_tool.single_label_checkbox.value = True
    assert "no region with label 1" in save_file(driver, "Cut-out", cutout_path)
    labels_layer.selected_label = 5
    save_file(driver, "Mask", mask_path)
    assert_array_equal(PIL.Image.open(mask_path).convert("L"), 255 * disk)
    save_file(driver, "Cut-out", cutout_path)
    assert_array_equal(np.asarray(PIL.Image.open(cutout_path))[..., 3] > 127, disk)
    assert_array_equal(pt.io.read(cutout_path).array[45, 60], photo[45, 60] * np.uint16(257))


@pytest.mark.parametrize("reader", ["partita", "napari"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_cutout_background_profile_alpha(driver, photo, disk, tmp_path, reader, suffix):
    photo_path = tmp_path / f"photo{suffix}"
    cutout_path = tmp_path / f"cutout{suffix}"
    alpha = np.full(disk.shape, 255, np.uint8)
    alpha[:, 60:] = 100
    alpha[44:47, 50:53] = 0
    rgba_image = PIL.Image.fromarray(np.dstack([photo, alpha]))
    rgba_image.save(photo_path, icc_profile=ICC_PROFILE, lossless=True)
    if reader == "napari":
        driver.viewer.open(photo_path, plugin="napari")
    else:
        add_image(driver.viewer, pt.io.read(photo_path), "photo")
    driver.viewer.add_labels(disk.astype(np.uint8))

    assert save_file(driver, "Cut-out", cutout_path) == f"Saved {cutout_path}."
    with PIL.Image.open(cutout_path) as cutout:
        pixels = np.asarray(cutout)
        saved_profile = cutout.info.get("icc_profile")
    # Matting may change the pixels within 6 of the boundary.
    distance = np.hypot(*np.ogrid[-45:45, -60:60])
    assert not pixels[distance > 32].any()
    assert not pixels[pixels[..., 3] == 0].any()
    assert_array_equal(pixels[distance < 18, 3], alpha[distance < 18])
    assert (pixels[..., 3] <= alpha).all()
    assert_array_equal(pixels[45, 70, :3], photo[45, 70])
    assert saved_profile == ICC_PROFILE


def test_cutout_of_frame_keeps_profile(driver, photo, disk, tmp_path):
    add_image(driver.viewer, pt.Image(np.stack([photo] * 3), "TYXC", icc_profile=ICC_PROFILE), "a")
    driver.panel.workspace.slice_checkbox.value = True
    driver.viewer.add_labels(disk[None].astype(np.uint8))
    save_file(driver, "Cut-out", tmp_path / "cutout.png")
    assert pt.io.read(tmp_path / "cutout.png").icc_profile == ICC_PROFILE


def test_cutout_after_file_deletion(driver, photo, disk, tmp_path):
    pt.io.write_picture(tmp_path / "photo.png", photo)
    driver.viewer.open(tmp_path / "photo.png", plugin="napari")
    driver.viewer.add_labels(disk.astype(np.uint8))
    (tmp_path / "photo.png").unlink()
    save_file(driver, "Cut-out", tmp_path / "cutout.png")
    assert_array_equal(pt.io.read(tmp_path / "cutout.png").array[45, 60], photo[45, 60])


def test_polygon_areas(driver, labels_layer, disk, tmp_path):
    save_file(driver, "Polygons", tmp_path / "regions.geojson")
    features = json.loads((tmp_path / "regions.geojson").read_text())["features"]
    areas = {
        feature["properties"]["label"]: shapely.geometry.shape(feature["geometry"]).area
        for feature in features
    }
    assert areas == {5: disk.sum(), 2: (~disk).sum()}


def test_open_images_are_protected(driver, labels_layer, photo, tmp_path):
    PIL.Image.fromarray(photo).save(tmp_path / "b.png")
    driver.viewer.open(tmp_path / "b.png", plugin="napari")
    for path in (tmp_path / "a.png", tmp_path / "b.png"):
        original_content = path.read_bytes()
        assert "would replace" in save_file(driver, "Mask", path)
        assert path.read_bytes() == original_content


@pytest.mark.parametrize("layer_kind", ["labels", "stack", "directory", "memmap"])
def test_other_layer_files_are_protected(driver, labels_layer, disk, tmp_path, layer_kind):
    directory = tmp_path / "inputs"
    directory.mkdir()
    path = directory / "second.npy"
    np.save(path, disk.astype(np.uint8))
    if layer_kind == "labels":
        driver.viewer.open(path, plugin="napari", layer_type="labels")
    elif layer_kind == "stack":
        np.save(directory / "first.npy", disk.astype(np.uint8))
        driver.viewer.open([directory / "first.npy", path], plugin="napari", stack=True)
    elif layer_kind == "directory":
        driver.viewer.open(directory, plugin="napari")
    else:
        driver.viewer.add_image(np.load(path, mmap_mode="r"))

    original_content = path.read_bytes()
    assert "would replace" in save_file(driver, "Mask", path)
    assert path.read_bytes() == original_content
    assert save_file(driver, "Mask", directory / "mask.npy").startswith("Saved")


def test_spacing_after_image_removal(driver, tmp_path):
    volume = np.indices((4, 12, 14))[2] // 7 * 900.0
    driver.viewer.add_image(volume, scale=(3, 0.5, 0.5))
    driver.run_automatic_method("connected_components")
    driver.viewer.layers.pop(0)
    assert "cannot store a volume" in save_file(driver, "Mask", tmp_path / "labels.png")
    save_file(driver, "Mask", tmp_path / "labels.tif")
    saved_image = pt.io.read(tmp_path / "labels.tif")
    assert saved_image.spacing == (3, 0.5, 0.5)
    assert_array_equal(saved_image.array, np.where(volume > 0, 2, 1))
