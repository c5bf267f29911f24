"""The methods' features that the viewer depends on. The viewer's own tests are in tests/viewer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.methods.options import list_options


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("is_constant", [False, True])
def test_search_ahead_preserves_paths(training, is_constant):
    image = make_voronoi_image((150, 160))
    if is_constant:
        image = np.zeros_like(image)
    mask = make_blob_mask((150, 160), nodata_fraction=0.05)
    eager_wire = pt.LiveWire(image, mask=mask, training=training)
    lazy_wire = pt.LiveWire(image, mask=mask, training=training)
    with pytest.raises(ValueError, match="anchor"):
        eager_wire.search_ahead()
    points = np.random.default_rng(0).permutation(np.argwhere(mask))[:4]
    for anchor, cursor in zip(points[:2], points[2:], strict=True):
        assert eager_wire.anchor(anchor) == lazy_wire.anchor(anchor)
        step_count = sum(eager_wire.search_ahead(2000) for _ in range(30))
        assert step_count == pytest.approx(mask.sum() / 2000, abs=2)
        assert_array_equal(eager_wire.path_to(cursor), lazy_wire.path_to(cursor))


def test_set_marks_replaces_in_one_edit():
    editor = pt.GraphCut(np.uint8([[9, 9, 90, 90, 200, 200]]), [[1, 0, 5, 0, 0, 2]])
    assert editor.set_marks([[0, 3, 0, 0, 0, 2]]).marks.tolist() == [[0, 3, 0, 0, 0, 2]]
    assert set(editor.labels.flat) == {2, 3}
    assert editor.undo().labels.tolist() == [[1, 1, 5, 5, 2, 2]]
    with pytest.raises(ValueError, match="a mark must be"):
        pt.GrabCut([[0, 9]]).set_marks([[0, 3]])


def test_options_reflect_signature_and_docstring():
    options = {option.name: option for option in list_options(pt.edison)}
    assert options["kernel"].choices == ("epanechnikov", "gaussian")
    assert [name for name, option in options.items() if option.is_array] == ["edges"]
    cost, *_, training = list_options(pt.LiveWire.__init__)
    assert cost.default == "scissors"
    assert cost.choices == ("scissors", "filter")
    assert training.description.endswith("like the last 64 pixels.")
