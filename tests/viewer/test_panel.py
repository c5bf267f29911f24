"""The plugin's manifest, `partita view`, and the panel's forms."""

from pathlib import Path

import napari
import npe2
from qtpy.QtTest import QTest

import partita as pt
from helpers.cli_runner import run_cli


def test_manifest_is_valid():
    manifest = npe2.PluginManifest.from_distribution("partita")
    manifest.validate_imports()
    assert Path(pt.__file__).parent / "viewer" / "napari.yaml" == manifest._source_file


def test_view_command_opens_files(driver, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(napari, "Viewer", lambda title: driver.viewer)
    monkeypatch.setattr(napari, "run", lambda: None)
    pt.io.write_picture(tmp_path / "a.png", photo)
    run_cli("view", tmp_path, "--spacing", "2,1", "--threads", 1)
    assert driver.panel.workspace.image_selector.value.name == "a"
    assert driver.read_selected_image().spacing == (2, 1)
    assert driver.panel.automatic_tool.runner_keywords["threads"] == 1


def test_error_without_image(driver):
    panel = driver.panel
    buttons = [
        (panel.automatic_tool, "Run"),
        (panel.grabcut_tool, "Box"),
        (panel.live_wire_tool, "Trace"),
    ]
    for tool, text in buttons:
        driver.click_button(tool, text)
        assert tool.status_label.text() == "Error: open an image first"


def test_selection_survives_renaming(driver, photo):
    selector = driver.panel.workspace.image_selector
    layers = [driver.viewer.add_image(photo, name=name) for name in "abc"]
    selector.select_layer(layers[1])
    with driver.qtbot.assertNotEmitted(driver.panel.workspace.source_changed):
        layers[1].name = "renamed"
    assert selector.choices == tuple(layers)
    assert selector.value is layers[1]
    assert selector.current_choice == "renamed"


def test_checkbox_shows_parameter_name(driver):
    checkbox = driver.panel.graph_cut_tool.form.fields["connected"]
    assert checkbox.native.text() == "connected"


def test_choice_field_accepts_text(driver):
    form = driver.panel.automatic_tool.forms["edison"]
    driver.type_text(form.fields["kernel"].native.lineEdit(), "2,5")
    assert form.parse_keywords()["kernel"] == (2, 5)


def test_partial_input_is_not_applied(driver):
    form = driver.panel.graph_cut_tool.form
    with driver.qtbot.assertNotEmitted(form.edited):
        QTest.keyClicks(form.fields["smoothness"].native, "1")
    with driver.qtbot.waitSignal(form.edited):
        driver.type_text(form.fields["smoothness"].native, "12")
