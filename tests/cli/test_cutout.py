"""A cut-out contains no background pixels, and keeps the photo's profile and transparency."""

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageCms

import partita as pt
from helpers.cli_runner import run_cli

ROWS, COLUMNS = np.indices((80, 100))
IS_OBJECT = np.hypot(ROWS - 40, COLUMNS - 50) < 15
PHOTO = np.random.default_rng(0).integers(1, 80, (80, 100, 3), np.uint8)
PHOTO[IS_OBJECT] = (240, 200, 40)
RGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def run_cutout(source, output, *options, box="15,25,65,75"):
    run_cli("cutout", source, "--box", box, "-o", output, *options)
    with PIL.Image.open(output) as cutout:
        return np.asarray(cutout.convert("RGBA")), cutout.info.get("icc_profile")


@pytest.mark.parametrize("options", [[], ["--hard"]])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".gif"])
def test_background_cleared(suffix, options):
    PIL.Image.fromarray(PHOTO).save("photo.png")
    pixels, _ = run_cutout("photo.png", f"out{suffix}", *options)
    assert_array_equal(pixels[..., 3] > 127, IS_OBJECT)
    assert not pixels[pixels[..., 3] == 0].any()


@pytest.mark.parametrize("output", ["out.png", "out.tif", "out.webp"])
@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_icc_profile_kept(source, output):
    PIL.Image.fromarray(PHOTO).save(source, icc_profile=RGB_PROFILE)
    assert run_cutout(source, output)[1] == RGB_PROFILE


def test_profile_of_converted_colors_dropped():
    cmyk_profile = RGB_PROFILE[:16] + b"CMYK" + RGB_PROFILE[20:]
    PIL.Image.fromarray(PHOTO).convert("CMYK").save("a.jpg", icc_profile=cmyk_profile)
    assert run_cutout("a.jpg", "out.png")[1] is None


def test_only_overlay_has_profile():
    PIL.Image.fromarray(PHOTO).save("a.png", icc_profile=RGB_PROFILE)
    run_cli("segment a.png -o labels.png --overlay out.jpg")
    assert pt.io.read("out.jpg").icc_profile == RGB_PROFILE
    assert pt.io.read("labels.png").icc_profile is None


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("source", ["a.png", "a.tif", "a.webp"])
def test_source_alpha_multiplied(source, is_rotated):
    alpha = np.uint8(50 + 2 * COLUMNS)
    alpha[40, 50] = 0
    photo = PIL.Image.fromarray(np.dstack([PHOTO, alpha]))
    exif = PIL.Image.Exif()
    if is_rotated:
        photo = photo.transpose(PIL.Image.Transpose.ROTATE_90)
        exif[0x0112] = 6
    photo.save(source, exif=exif, lossless=True)
    pixels, _ = run_cutout(source, "out.png", "--hard")
    assert_array_equal(pixels[..., 3], alpha * IS_OBJECT)
    pixels, _ = run_cutout(source, "out.png")
    matte = pt.matte(PHOTO, IS_OBJECT & (alpha > 0), mask=alpha > 0)
    assert_allclose(pixels[..., 3], alpha * matte, atol=1)
