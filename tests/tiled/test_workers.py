"""Cancellation, clusters, the tile key, and independence from the machine."""

import itertools
import signal
import threading
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cancellation import is_cancelled, run_until_cancelled, wait_until
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita import _core, _input, _resources
from partita.tiled import _build, _overview, _tile_store
from partita.tiled._layout import TileLayout
from partita.tiled._workers import start_workers

IMAGE = make_voronoi_image((60, 80), region_count=12).astype(np.uint16)
MASK = make_blob_mask(IMAGE.shape[:2], nodata_fraction=0.1)
CASES = {
    "connected_components": ("connected_components", {"threshold": 12}),
    "felzenszwalb": ("felzenszwalb", {}),
    "mean_shift": ("mean_shift", {"spatial_bandwidth": 3}),
    "slic": ("slic", {"n_segments": 60}),
    "segment": ("segment", {"detector": "untrained"}),
    "segment_count": ("segment", {"detector": "untrained", "n_segments": 5}),
    "segment_split": ("segment", {"detector": "untrained", "n_segments": 200}),
    "overview": ("segment", {"detector": "untrained", "working_pixels": 500}),
}


@pytest.fixture(autouse=True)
def limit_overview(monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 2000)


@pytest.fixture
def client(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def send_interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture
def wake_main_thread():
    """A function that makes the main thread run its pending signal handlers.

    CPython defers a signal that arrives just before a thread blocks until that thread wakes.
    """
    previous_handler = signal.signal(signal.SIGUSR1, lambda *_: None)
    yield partial(signal.pthread_kill, threading.main_thread().ident, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, previous_handler)


@pytest.mark.parametrize("case", CASES)
def test_interrupt_cancels_each_rust_call(case, monkeypatch, wake_main_thread):
    method, keywords = CASES[case]
    create_runner = _input.create_runner

    def interrupt_call(target_index):
        """Return whether the run has a Rust call of that index on a worker thread."""
        call_indices = itertools.count()
        cancelled_calls = []

        def poll_cancellation(progress):
            wake_main_thread()
            return is_cancelled(progress)

        def block_until_cancelled(progress, fraction_done):
            send_interrupt()
            wait_until(partial(poll_cancellation, progress))
            cancelled_calls.append(target_index)
            progress(fraction_done)

        def intercept_runner(threads=None, progress=None):
            is_worker = threading.current_thread() is not threading.main_thread()
            if is_worker and next(call_indices) == target_index:
                progress = partial(block_until_cancelled, progress)
            return create_runner(threads, progress)

        monkeypatch.setattr(_input, "create_runner", intercept_runner)
        try:
            pt.tiled.segment(IMAGE, method, tile=(60, 40), threads=1, **keywords)
        except KeyboardInterrupt:
            assert cancelled_calls == [target_index]
            return True
        assert next(call_indices) <= target_index
        return False

    interrupted_indices = list(itertools.takewhile(interrupt_call, itertools.count()))
    assert len(interrupted_indices) >= 6


def test_interrupt_cancels_cluster_task(client, tmp_path):
    def interrupt_after_start():
        wait_until((tmp_path / "started").exists)
        send_interrupt()

    threading.Thread(target=interrupt_after_start).start()
    with pytest.raises(KeyboardInterrupt), start_workers(client, None, None, 1) as workers:
        workers.run_on_tiles(
            TileLayout((1, 1), (1, 1)), lambda _: partial(run_until_cancelled, tmp_path)
        )
    wait_until((tmp_path / "cancelled").exists)


def test_persisted_array(client):
    expected = pt.connected_components(IMAGE, threshold=12, mask=MASK)
    image = (da.from_array(IMAGE, (25, 30, 3)) + 0).persist()
    mask = da.from_array(MASK, 35).persist()
    keywords = {"threshold": 12, "mask": mask, "tile": 32}
    for scheduler in (None, client, client.scheduler.address):
        for source in (image, image * 1):
            labels = pt.tiled.segment(
                source, "connected_components", scheduler=scheduler, **keywords
            )
            assert_array_equal(labels.compute(), expected)


@pytest.mark.parametrize("changed_name", ["_core.so", "methods/slic.py"])
def test_build_digest_covers_package(changed_name, tmp_path):
    for package_name in ("original", "copy"):
        (tmp_path / package_name / "methods").mkdir(parents=True)
        for name in ("_core.so", "methods/slic.py"):
            (tmp_path / package_name / name).write_text("1")
    original_digest = _build.hash_build(tmp_path / "original/_core.so")
    assert _build.hash_build(tmp_path / "copy/_core.so") == original_digest
    (tmp_path / "copy" / changed_name).write_text("2")
    assert _build.hash_build(tmp_path / "copy/_core.so") != original_digest


def test_other_build_reuses_no_tile(tmp_path, monkeypatch):
    def count_stored_tiles():
        pt.tiled.segment(IMAGE, "felzenszwalb", tile=40, scratch=tmp_path)
        return len(list(tmp_path.rglob("*.npz")))

    assert Path(_core.__file__).parent == Path(pt.__file__).parent
    assert [count_stored_tiles(), count_stored_tiles()] == [4, 4]
    monkeypatch.setattr(_tile_store, "BUILD_DIGEST", b"another build")
    assert count_stored_tiles() == 8


@pytest.mark.parametrize("case", CASES)
def test_labels_are_machine_independent(case, monkeypatch):
    method, keywords = CASES[case]

    def segment_on_machine(core_count, available_bytes):
        monkeypatch.setattr(_resources, "get_cpu_count", lambda: core_count)
        monkeypatch.setattr(_resources, "get_available_memory", lambda: available_bytes)
        # 16 tiles are two batches for one thread, and one batch for more.
        labels = pt.tiled.segment(IMAGE, method, tile=(15, 20), margin=8, mask=MASK, **keywords)
        return labels.compute()

    expected = segment_on_machine(1, 2**40)
    assert_array_equal(segment_on_machine(64, 0), expected)
    assert_array_equal(segment_on_machine(64, 2**40), expected)
