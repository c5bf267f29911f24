"""The rich display of results in a notebook."""

import base64
import io
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from PIL import Image

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

ALLOWED_TAGS = {"div", "table", "thead", "tbody", "tr", "th", "td", "img"}


def parse_html(html):
    """Return the table rows and the embedded images. The XML parser rejects malformed markup."""
    xhtml = re.sub("(<img [^>]*)>", r"\1/>", html)
    root = ElementTree.fromstring(f"<div>{xhtml}</div>")
    assert {element.tag for element in root.iter()} <= ALLOWED_TAGS
    rows = [[cell.text or "" for cell in row] for row in root.iter("tr")]
    images = [base64.b64decode(element.get("src").split(",")[1]) for element in root.iter("img")]
    return rows, images


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def render_hierarchy(hierarchy):
    bundle = hierarchy._repr_mimebundle_(include=None, exclude=None)
    rows, images = parse_html(bundle["text/html"])
    assert images == [bundle["image/png"]]
    return rows, decode_png(images[0])


def assert_finite_lines(axes):
    assert axes.lines
    assert all(np.isfinite(line.get_xydata()).all() for line in axes.lines)


@pytest.fixture(scope="module")
def hierarchy():
    return pt.felzenszwalb_hierarchy(make_voronoi_image((40, 50)))


@pytest.fixture(scope="module")
def labels():
    return pt.felzenszwalb(make_voronoi_image((40, 50)), sigma=0)


@pytest.fixture
def saved_axes(monkeypatch):
    """The axes of each figure that is saved during the test."""
    all_axes = []
    save_figure = Figure.savefig

    def record_axes(figure, *arguments, **keywords):
        all_axes.extend(figure.axes)
        save_figure(figure, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", record_axes)
    return all_axes


def test_largest_child_inherits_color():
    leaves = np.repeat([[1, 1, 1, 2, 3, 4, 5, 0]], 8, axis=0)
    merges = [[1, 2], [2, 3], [3, 4], [4, 5]]
    rows, montage = render_hierarchy(pt.Hierarchy(leaves, merges, [0.1, 0.2, 0.3, 0.5]))
    assert rows[1] == ["", "(8, 8)", "5", "1", "0.5000"]
    coarse_colors, fine_colors = (montage[140, left + 15 : left + 240 : 30] for left in (6, 252))
    assert len(np.unique(coarse_colors[:7], axis=0)) == 4
    assert len(np.unique(fine_colors[:7], axis=0)) == 5
    assert np.flatnonzero((coarse_colors != fine_colors).any(axis=1)).tolist() == [3]
    assert not fine_colors[7].any()


@pytest.mark.parametrize("build_hierarchy", [pt.single_linkage, pt.swa])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 1), (300, 400), (9, 20, 30)], ids=str)
def test_preview_size_is_bounded(build_hierarchy, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    rows, montage = render_hierarchy(build_hierarchy(noise, channel_axis=None))
    assert rows[1][:2] == ["slice 4" if len(shape) == 3 else "", str(shape)]
    assert montage.shape[0] <= 540
    assert montage.shape[1] <= 1000


@pytest.mark.parametrize("build_hierarchy", [pt.felzenszwalb_hierarchy, pt.swa])
@pytest.mark.parametrize(
    "mask", [make_blob_mask((40, 50)), np.zeros((40, 50))], ids=["some", "all"]
)
def test_nodata_preview_after_pickling(build_hierarchy, mask):
    original = build_hierarchy(make_voronoi_image((40, 50)), mask=mask)
    _, expected = render_hierarchy(original)
    rows, actual = render_hierarchy(pickle.loads(pickle.dumps(original)))
    assert rows[0][0] == type(original).__name__
    assert_array_equal(actual, expected)


def test_bsds_table_and_curves(hierarchy, labels, saved_axes):
    scores = pt.evaluate.bsds([hierarchy], [[labels]], thresholds=2000)
    html = scores._repr_html_()
    rows, (png,) = parse_html(html)
    assert [row[0] for row in rows] == ["1 image", "boundary F", "covering", "PRI", "VI"]
    assert rows[1][1] == f"{scores.boundary.ods:.4f}"
    assert rows[4][2] == f"{scores.vi.ois:.4f}"
    assert decode_png(png)[..., :3].std() > 0
    best_marker = saved_axes[-1].lines[-1]
    best_point = scores.boundary.best
    assert best_marker.get_xydata().tolist() == [[best_point.recall, best_point.precision]]
    assert len(html) < 50_000
    for component_scores in (scores.boundary, scores.covering, scores.vi):
        rows, images = parse_html(component_scores._repr_html_())
        assert f"{component_scores.ods:.4f}" in rows[1]
        assert len(images) == 1
        assert_finite_lines(saved_axes[-1])
    assert_array_equal(saved_axes[-1].lines[0].get_ydata(), scores.vi.values)


def test_empty_soft_boundary_map(labels, saved_axes):
    rows, images = parse_html(pt.evaluate.bsds([np.zeros((40, 50))], [[labels]])._repr_html_())
    assert [row[:2] for row in rows[1:]] == [["boundary F", "0.0000"]]
    assert len(images) == 1
    assert_finite_lines(saved_axes[-1])


def test_settings_are_escaped_and_truncated():
    def segment_image(image, tag):
        return pt.felzenszwalb(image)

    tag = '<b class="x">a & b</b>' + "x" * 1000
    scores = pt.evaluate.sweep(segment_image, pt.evaluate.fractal_set(1), {"tag": [tag]})
    rows, _ = parse_html(scores._repr_html_())
    assert rows[1][-1] == f"tag={tag}"[:120] + "..."


def test_pair_and_class_tables(labels):
    rows, _ = parse_html(pt.evaluate.scores(labels, labels)._repr_html_())
    assert ["covering", "1.0000"] in rows
    rows, _ = parse_html(pt.evaluate.superpixel_scores(labels, labels)._repr_html_())
    assert ["undersegmentation_error", "0.0000"] in rows
    classes = np.arange(200).reshape(10, 20)
    rows, _ = parse_html(pt.evaluate.class_iou([classes], [classes])._repr_html_())
    assert rows[-3:] == [["37", "1.0000"], ["162 more"], ["mean", "1.0000"]]


SCRIPT_WITHOUT_MATPLOTLIB = """
import sys

sys.modules["matplotlib"] = None  # Importing it now raises ModuleNotFoundError.
import partita as pt

hierarchy = pt.single_linkage([[0, 9], [5, 1]])
assert "<img" in hierarchy._repr_mimebundle_()["text/html"]
scores = pt.evaluate.bsds([hierarchy], [[hierarchy.leaves]])
for displayed in (scores, scores.boundary, scores.covering):
    html = displayed._repr_html_()
    assert html.startswith("<table") and html.endswith("</table>"), html
"""


def test_display_without_matplotlib():
    subprocess.run([sys.executable, "-c", SCRIPT_WITHOUT_MATPLOTLIB], check=True)
