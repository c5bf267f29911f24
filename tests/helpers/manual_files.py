"""Generates small sample files with the names that the manual's examples use."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import rasterio
import zarr
from scipy.io import savemat

import partita as pt


def write_sample_files(directory):
    photo, ground_truth = pt.evaluate.fractal((240, 320), 6, seed=1)
    pt.io.write_picture(directory / "photo.jpg", photo)
    pt.io.write_picture(directory / "other.jpg", photo[::-1])
    scribbles = np.zeros(ground_truth.shape, np.uint8)
    scribbles[118:122, 140:180] = 1
    scribbles[4:8, 20:300] = 2
    pt.io.write(directory / "strokes.png", scribbles)
    model_path = Path(__file__).parents[2] / "models/boundaries.safetensors"
    shutil.copy(model_path, _create_parents(directory / "run/model.safetensors"))

    small_photo, small_ground_truth = pt.evaluate.fractal((64, 80), 4, seed=2)
    _write_rasters(directory, small_photo, small_ground_truth)
    _write_volumes(directory)
    _write_videos(directory, small_photo)
    _write_datasets(directory, small_photo, small_ground_truth)


def _write_rasters(directory, photo, ground_truth):
    bands = np.uint16([*photo.transpose(2, 0, 1), 255 - photo[..., 0]]) * 16
    band_count, height, width = bands.shape
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 4_600_000)
    path = directory / "scene.tif"
    with rasterio.open(
        path, "w", "GTiff", width, height, band_count, "EPSG:32633", transform, "uint16"
    ) as dataset:
        dataset.write(bands)
    pt.io.write(directory / "labels.tif", ground_truth, like=pt.io.read(path))
    zarr.save_array(directory / "scene.zarr", photo)


def _write_volumes(directory):
    volume, _ = pt.evaluate.fractal((16, 32, 32), 4, seed=3)
    scan = pt.Image(volume[..., 0], "XYZ", spacing=(2, 1, 1))
    pt.io.write(directory / "scan.nii.gz", scan.array, like=scan)
    brain_mask = np.pad(np.ones((12, 28, 28), np.uint8), 2)
    pt.io.write(directory / "brain.nii.gz", brain_mask, like=scan)
    zarr.save_array(directory / "stack.zarr", scan.array)


def _write_videos(directory, photo):
    frames = [photo[:48, shift : shift + 64] for shift in range(4)]
    pt.io.write_video(directory / "clip.mp4", frames)
    for index, frame in enumerate(frames):
        pt.io.write_picture(_create_parents(directory / f"frames/{index}.png"), frame)
    shutil.copytree(directory / "frames", directory / "photos")


def _write_datasets(directory, photo, ground_truth):
    """Write one image, its ground truth and a prediction in the BSDS and VOC layouts."""
    boundaries = pt.evaluate.boundary_map(ground_truth)
    annotation = {"Segmentation": ground_truth.astype(np.uint16), "Boundaries": boundaries}
    annotation_path = _create_parents(directory / "BSDS500/data/groundTruth/val/1.mat")
    savemat(annotation_path, {"groundTruth": np.array([[annotation]])})
    for name in ("BSDS500/data/images/val/1.jpg", "VOC2007/JPEGImages/1.jpg"):
        pt.io.write_picture(_create_parents(directory / name), photo)
    pt.io.write_picture(_create_parents(directory / "theirs/1.png"), np.uint8(boundaries) * 255)
    label_image = PIL.Image.fromarray(np.uint8(ground_truth))
    for name in ("VOC2007/SegmentationClass", "VOC2007/SegmentationObject", "predicted"):
        label_image.save(_create_parents(directory / name / "1.png"))


def _create_parents(path):
    """Create the parent directories of `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
