"""The labels layer that displays a changing result."""

from typing import Any

from napari.layers import Labels
from napari.utils.events import Event
from numpy.typing import NDArray

from partita.viewer._source import ImageSource
from partita.viewer._workspace import Workspace


class ResultLayer:
    """Displays each result in place of the previous one.

    A layer that the user has painted on or renamed is detached, and the next result gets a new one.
    """

    def __init__(self, workspace: Workspace, source: ImageSource, title: str, **style: Any) -> None:
        self._workspace = workspace
        self._source = source
        self._title = title
        self._style = style
        self.layer: Labels | None = None

    def show_labels(self, labels: NDArray[Any]) -> Labels:
        """Display `labels`, and return their layer."""
        data = labels.reshape(self._source.result_shape)
        if self.layer is not None and self._workspace.has_layer(self.layer):
            self.layer.data = data
        else:
            self.layer = self._add_layer(data)
        self._workspace.result_updated.emit(self.layer)
        return self.layer

    def _add_layer(self, data: NDArray[Any]) -> Labels:
        layer = self._workspace.add_layer("labels", self._source, data, self._title, **self._style)
        layer.events.paint.connect(self._detach_layer)
        # `paint` is emitted only when a stroke ends, and a result may arrive before that.
        layer.events.labels_update.connect(self._detach_layer)
        layer.events.name.connect(self._detach_layer)
        return layer

    def _detach_layer(self, event: Event) -> None:
        if event.source is self.layer:
            self.layer = None
