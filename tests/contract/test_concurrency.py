"""Stateful objects that are used while another thread computes with them."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.synthetic_images import make_voronoi_image

IMAGE = make_voronoi_image((36, 44))
BOX = (4, 4, 32, 40)
#: Ends a deadlocked test.
TIMEOUT_SECONDS = 60


class InterleavingCallback:
    """A `progress` callback that runs one action on another thread, and waits for it."""

    def __init__(self):
        self.action = None
        self.result = None

    def __call__(self, fraction):
        if self.action is None:
            return
        action = self.action
        self.action = None
        executor = ThreadPoolExecutor(1)
        self.result = executor.submit(action).result(TIMEOUT_SECONDS)
        executor.shutdown()


def make_seeds():
    seeds = np.zeros(IMAGE.shape[:2], np.int32)
    seeds[18, 20:24] = 1
    seeds[0, :] = 2
    return seeds


def make_editor(editor_type, seeds, **options):
    if editor_type is pt.GraphCut:
        return pt.GraphCut(IMAGE, seeds, **options)
    return pt.GrabCut(IMAGE, BOX, trimap=seeds, **options)


def get_result(editor):
    return editor.labels if isinstance(editor, pt.GraphCut) else editor.mask


def relabel_right_seeds(editor):
    is_selected = (editor.marks == 1) & (np.arange(44) > 21)
    editor.add_marks(np.where(is_selected, 2, 0))


EDITS = {
    "add_stroke": lambda editor: editor.add_stroke([(18, 21)], 2),
    "add_marks": relabel_right_seeds,
    "set_marks": lambda editor: editor.set_marks(-editor.marks % 3),
    "undo": lambda editor: editor.undo(),
}


@pytest.mark.parametrize("editor_type", [pt.GraphCut, pt.GrabCut])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("cuts_concurrently", [False, True])
def test_edit_during_cut(editor_type, edit, cuts_concurrently):
    callback = InterleavingCallback()
    editor = make_editor(editor_type, make_seeds(), progress=callback)
    editor.add_stroke([(18, 25)], 2, radius=1)
    expected_before = get_result(make_editor(editor_type, editor.marks))

    def edit_and_cut():
        edit(editor)
        if cuts_concurrently:
            get_result(editor)

    callback.action = edit_and_cut
    assert_array_equal(get_result(editor), expected_before)
    expected_after = get_result(make_editor(editor_type, editor.marks))
    assert (expected_after != expected_before).any()
    assert_array_equal(get_result(editor), expected_after)


@pytest.mark.parametrize("editor_type", [pt.GraphCut, pt.GrabCut])
def test_unedited_result_is_cached(editor_type):
    fractions = []
    editor = make_editor(editor_type, make_seeds(), progress=fractions.append)
    expected = get_result(editor)
    fractions.clear()
    assert_array_equal(get_result(editor), expected)
    assert not fractions


@pytest.mark.parametrize("editor_type", [pt.GraphCut, pt.GrabCut])
def test_editor_copy_during_cut(editor_type):
    callback = InterleavingCallback()
    editor = make_editor(editor_type, make_seeds(), progress=callback)
    editor.add_stroke([(18, 25)], 2)
    callback.action = lambda: copy.copy(editor)
    expected = get_result(editor)
    editor.undo()
    assert_array_equal(get_result(callback.result), expected)
    assert_array_equal(callback.result.undo().marks, make_seeds())


def make_max_flow():
    """Return a path of three nodes. Its flow is 2, and 4 after `connect_middle_to_sink`."""
    return pt.graph.MaxFlow([9, 0, 0], [0, 0, 9], {(1,): [4, 2, 0]})


def connect_middle_to_sink(graph):
    graph.set_terminals(1, source=0, sink=7)


def assert_cut_equal(cut, flow, source_side):
    assert cut.flow == flow
    assert cut.source_side.tolist() == source_side


def test_set_terminals_during_solve():
    graph = make_max_flow()
    callback = InterleavingCallback()
    callback.action = lambda: connect_middle_to_sink(graph)
    assert_cut_equal(graph.solve(progress=callback), 2, [True, True, False])
    assert_cut_equal(graph.solve(), 4, [True, False, False])


def test_solve_during_solve():
    graph = make_max_flow()

    def edit_and_solve():
        connect_middle_to_sink(graph)
        return graph.solve()

    callback = InterleavingCallback()
    callback.action = edit_and_solve
    assert_cut_equal(graph.solve(progress=callback), 2, [True, True, False])
    assert_cut_equal(callback.result, 4, [True, False, False])
    assert_cut_equal(graph.solve(), 4, [True, False, False])


def test_set_terminals_during_canceled_solve():
    graph = make_max_flow()

    def edit_and_cancel(fraction):
        connect_middle_to_sink(graph)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        graph.solve(progress=edit_and_cancel)
    assert_cut_equal(graph.solve(), 4, [True, False, False])


WIRE_CALLS = {
    "anchor": lambda wire: wire.anchor((5, 40)),
    "path_to": lambda wire: wire.path_to((5, 40)),
    "cost_to": lambda wire: wire.cost_to((5, 40)),
    "search_ahead": lambda wire: wire.search_ahead(),
    "snap": lambda wire: wire.snap((5, 40)),
    "undo": lambda wire: wire.undo(),
    "reset": lambda wire: wire.reset(),
    "close": lambda wire: wire.close(),
    "mask": lambda wire: wire.mask(),
    "outline": lambda wire: wire.outline,
    "anchors": lambda wire: wire.anchors,
    "pickle": lambda wire: pickle.loads(pickle.dumps(wire)).outline,
}


@pytest.mark.parametrize("call", WIRE_CALLS.values(), ids=WIRE_CALLS)
def test_live_wire_serializes_calls(call):
    sequential_wire = pt.LiveWire(IMAGE)
    sequential_wire.anchor((2, 2))
    sequential_wire.anchor((30, 30))
    expected = call(sequential_wire)

    is_searching = threading.Event()
    is_calling = threading.Event()

    def wait_for_call(fraction):
        if threading.current_thread().name.startswith("search"):
            is_searching.set()
            assert is_calling.wait(TIMEOUT_SECONDS)

    wire = pt.LiveWire(IMAGE, progress=wait_for_call)
    wire.anchor((2, 2))
    with ThreadPoolExecutor(1, thread_name_prefix="search") as executor:
        search = executor.submit(wire.anchor, (30, 30))
        assert is_searching.wait(TIMEOUT_SECONDS)
        # This thread keeps the GIL until `call` blocks, so the search is still running.
        is_calling.set()
        actual = call(wire)
    assert search.result() == (30, 30)
    assert_array_equal(actual, expected)
    assert_array_equal(wire.outline, sequential_wire.outline)


def test_unpickled_pyramid_is_shared_by_threads():
    original = pt.swa(IMAGE)
    pyramid = pickle.loads(pickle.dumps(original))
    barrier = threading.Barrier(4, timeout=TIMEOUT_SECONDS)

    def compute_labels(level):
        barrier.wait()
        return pyramid.labels(level), pickle.loads(pickle.dumps(pyramid)).cut(level)

    levels = [1, 2, 3, 4]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(compute_labels, levels))
    for level, (labels, cut) in zip(levels, results, strict=True):
        assert_array_equal(labels, original.labels(level))
        assert_array_equal(cut, original.cut(level))
