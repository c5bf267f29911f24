"""The dock widget."""

from napari.components import ViewerModel
from qtpy.QtWidgets import QGroupBox, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from partita.viewer._automatic_tool import AutomaticTool
from partita.viewer._guided_tools import GrabCutTool, GraphCutTool
from partita.viewer._live_wire_tool import LiveWireTool
from partita.viewer._save_tool import SaveTool
from partita.viewer._workspace import Workspace

_MIN_WIDTH_PIXELS = 360


class Panel(QWidget):
    """Partita's tools for one viewer."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps a layer anew on each access, but layers are compared by identity.
        viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.workspace = Workspace(viewer)
        self.automatic_tool = AutomaticTool(self.workspace)
        self.grabcut_tool = GrabCutTool(self.workspace)
        self.graph_cut_tool = GraphCutTool(self.workspace)
        self.live_wire_tool = LiveWireTool(self.workspace)
        self.save_tool = SaveTool(self.workspace)

        self.tabs = QTabWidget()
        for title, tool in [
            ("Automatic", self.automatic_tool),
            ("GrabCut", self.grabcut_tool),
            ("Graph cut", self.graph_cut_tool),
            ("Live-wire", self.live_wire_tool),
        ]:
            page = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
            page.setWidget(tool)
            self.tabs.addTab(page, title)
        save_group = QGroupBox("Save")
        QVBoxLayout(save_group).addWidget(self.save_tool)
        layout = QVBoxLayout(self)
        layout.addWidget(self.workspace)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(save_group)
        self.setMinimumWidth(_MIN_WIDTH_PIXELS)
