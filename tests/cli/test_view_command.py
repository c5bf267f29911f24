"""The errors of `partita view`. The viewer's own tests are in tests/viewer."""

import sys

import pytest

from helpers.cli_runner import run_cli


@pytest.fixture
def _stub_napari(monkeypatch):
    monkeypatch.setitem(sys.modules, "napari", sys)


def test_missing_extra_is_reported(monkeypatch):
    monkeypatch.setitem(sys.modules, "napari", None)
    assert "install the viewer extra" in run_cli("view", exit_code=1).output


@pytest.mark.usefixtures("_stub_napari")
def test_missing_file_is_reported(tmp_path):
    assert "missing.png" in run_cli("view", tmp_path / "missing.png", exit_code=1).output


@pytest.mark.usefixtures("_stub_napari")
def test_missing_display_is_reported(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run_cli("view", exit_code=1).output
