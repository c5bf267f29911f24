"""The published crate: its package, a dependent program, and its examples."""

import json
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import partita as pt
from helpers.synthetic_images import make_voronoi_image

ROOT = Path(__file__).parents[2]
TARGET_DIRECTORY = ROOT / "target"
PHOTO = make_voronoi_image((36, 48), noise_sigma=8)


def run_command(*command, cwd=ROOT, stdin=None):
    result = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def build_executables(*arguments, cwd=ROOT):
    """Run `cargo build`, and return the path of each executable by target name."""
    output = run_command(
        "cargo", "build", "--message-format=json-render-diagnostics",
        "--target-dir", TARGET_DIRECTORY, *arguments, cwd=cwd,
    )  # fmt: skip
    artifacts = [json.loads(line) for line in output.splitlines()]
    executables = [artifact for artifact in artifacts if artifact.get("executable")]
    return {artifact["target"]["name"]: artifact["executable"] for artifact in executables}


@pytest.fixture(scope="module")
def package():
    """The unpacked package, at a fixed path so that builds are incremental."""
    run_command(
        "cargo",
        "package",
        "--locked",
        "--allow-dirty",
        "--no-verify",
        "--target-dir",
        TARGET_DIRECTORY,
    )
    name = f"partita-{pt.__version__}"
    directory = TARGET_DIRECTORY / "unpacked"
    shutil.rmtree(directory, ignore_errors=True)
    with tarfile.open(TARGET_DIRECTORY / "package" / f"{name}.crate") as archive:
        # The archive has fixed modification times, from which Cargo would detect no changes.
        archive.extractall(directory, filter=lambda member, _: member.replace(mtime=time.time()))
    return directory / name


@pytest.fixture(scope="module")
def consumer(package):
    directory = package / "tests" / "consumer"
    shutil.copytree(ROOT / "tests" / "consumer", directory)
    shutil.copy(package / "Cargo.lock", directory)
    return build_executables(cwd=directory)["consumer"]


@pytest.fixture(scope="module")
def examples():
    # These are the features of `make test`, so its build is reused.
    return build_executables("--locked", "--examples", "--features=capi,image,ndarray")


def cut_from_corner_seeds(image):
    seeds = np.zeros(image.shape[:2], int)
    seeds[0, 0] = 3
    seeds[-1, -1] = 7
    return pt.graph_cut(image, seeds)


def trace_with_live_wire(image):
    wire = pt.LiveWire(image)
    for point in [(4, 4), (6, 40), (30, 25)]:
        wire.anchor(point)
    return wire.mask()


METHODS = {
    "segment": pt.segment,
    "felzenszwalb": pt.felzenszwalb,
    "mean_shift": pt.mean_shift,
    "kmeans": lambda image: pt.kmeans(image, 4),
    "slic": lambda image: pt.slic(image, 20),
    "watershed": pt.watershed,
    "potts": pt.potts,
    "swa": lambda image: pt.swa(image).cut(n_segments=6),
    "normalized_cut": lambda image: pt.normalized_cut(image, 4),
    "grabcut": lambda image: pt.grabcut(image, (5, 8, 30, 40)),
    "graph_cut": cut_from_corner_seeds,
    "live_wire": trace_with_live_wire,
}


@pytest.mark.parametrize("method", METHODS)
def test_consumer_labels_match_python(consumer, method):
    expected = METHODS[method](PHOTO)
    output = run_command(consumer, method, *map(str, expected.shape), stdin=PHOTO.tobytes())
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(json.loads(output), expected.ravel())


def test_public_items_have_asserting_examples():
    # The `unreachable_pub` lint ensures that every `pub` item is exported.
    item_pattern = re.compile(
        r"((?:^ *(?:///|#\[).*\n)*)^ {0,4}pub (?:const )?(?:fn|struct|enum|trait|type) (\w+)", re.M
    )
    items = []
    for path in sorted(ROOT.glob("src/**/*.rs")):
        relative_path = path.relative_to(ROOT)
        if "bindings" in relative_path.parts:  # Exported to C, not to Rust.
            continue
        for docs, name in item_pattern.findall(path.read_text(encoding="utf-8")):
            if "expect(unnameable_types" not in docs:  # No example can name a sealing trait.
                items.append((f"{relative_path.as_posix()}: {name}", docs))
    assert "src/image/view.rs: ImageView" in dict(items)
    example_pattern = re.compile(r"```.*(assert|include_str)", re.S)
    names_without_example = [name for name, docs in items if not example_pattern.search(docs)]
    assert not names_without_example, "\n".join(names_without_example)


def test_default_build_excludes_python():
    def list_python_crates(*features):
        tree = run_command(
            "cargo", "tree", "--locked", "--prefix=none", "--edges=normal,build", *features
        )
        return set(re.findall(r"^(?:pyo3|numpy|python)\S*", tree, re.MULTILINE))

    assert list_python_crates() == set()
    assert list_python_crates("--features=python") >= {"pyo3", "numpy"}


def test_package_includes_referenced_files(package):
    sources = [*ROOT.glob("examples/**/*.rs"), *ROOT.glob("tests/oracles/**/*.rs")]
    expected_paths = [package / path.relative_to(ROOT) for path in sources]
    for page in package.rglob("*.md"):
        links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
        expected_paths += [page.parent / link for link in links]
    assert package / "models" / "LICENSE" in expected_paths
    assert [path for path in expected_paths if not path.exists()] == []


def test_segment_example_applies_orientation(examples, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(PHOTO).save(tmp_path / "photo.jpg", exif=exif)
    assert (
        run_command(examples["segment"], "photo.jpg", "4", cwd=tmp_path)
        == "segment.png: 4 regions\n"
    )
    assert pt.io.read(tmp_path / "segment.png").array.shape == (48, 36, 3)


def test_hierarchy_example_region_colors(examples, tmp_path):
    run_command(examples["hierarchy"], cwd=tmp_path)
    rendered = pt.io.read(tmp_path / "hierarchy-3.png").array
    dominant_channels = [rendered[point].argmax() for point in [(32, 48), (60, 5), (5, 5)]]
    assert dominant_channels == [0, 1, 2]


def test_grabcut_example_extracts_disk(examples, tmp_path):
    run_command(examples["grabcut"], cwd=tmp_path)
    with Image.open(tmp_path / "grabcut.png") as cutout:
        rgba = np.asarray(cutout)
    alpha = rgba[..., 3]
    rows, columns = np.indices(alpha.shape)
    np.testing.assert_array_equal(alpha > 127, np.hypot(rows - 32, columns - 48) < 18)
    transparent_pixels = rgba[alpha == 0]
    assert len(transparent_pixels) > 0
    assert not transparent_pixels.any()
