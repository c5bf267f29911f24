"""The GrabCut and graph cut tools, which segment from painted seeds and a bounding box."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from napari.layers import Layer
from numpy.typing import NDArray

from partita.methods.grabcut import GrabCut, grabcut
from partita.methods.graph_cut import GraphCut, graph_cut
from partita.methods.options import list_options
from partita.viewer._guided_session import GuidedSession
from partita.viewer._guided_solver import SeedArray
from partita.viewer._parameter_form import ParameterForm
from partita.viewer._source import ImageSource
from partita.viewer._tool import ButtonSpec, Tool
from partita.viewer._workspace import Workspace

_UNLABELED = 0


class GuidedTool(Tool):
    """Keeps a `GuidedSession` for each image that the user has drawn on."""

    #: The function whose parameters the form shows.
    method_function: ClassVar[Callable[..., Any]]
    #: The stateful class that takes those parameters.
    editor_class: ClassVar[Callable[..., Any]]
    #: The status while there are too few seeds for a cut.
    hint: ClassVar[str]
    seed_style: ClassVar[dict[str, Any]] = {}
    result_style: ClassVar[dict[str, Any]] = {}

    def __init__(self, workspace: Workspace, extra_button: ButtonSpec) -> None:
        super().__init__(workspace)
        self._sessions: dict[ImageSource, GuidedSession] = {}
        #: The session that was edited last.
        self.active_session: GuidedSession | None = None
        options = list_options(type(self).method_function)
        # Seeds and the box come from layers.
        options = [option for option in options if not option.is_array and option.name != "box"]
        self.form = ParameterForm(workspace, options)
        paint_object = partial(self.select_brush, GrabCut.OBJECT)
        paint_background = partial(self.select_brush, GrabCut.BACKGROUND)
        self.add_button_row(
            extra_button,
            ButtonSpec("Object", "Paint on the object.", paint_object),
            ButtonSpec("Background", "Paint on the background.", paint_background),
        )
        self.add_button_row(
            ButtonSpec("Erase", "Erase strokes.", partial(self.select_brush, _UNLABELED)),
            ButtonSpec("Undo", "Undo the last edit (Ctrl+Z).", self.undo_edit),
            ButtonSpec("Redo", "Redo the last undone edit (Ctrl+Shift+Z).", self.redo_edit),
            ButtonSpec("Finish", "Keep the result, and start another object.", self.finish_session),
        )
        self.forms_layout.addWidget(self.form.container.native)
        self.form.edited.connect(self._on_form_edited)
        self.set_status(self.hint)

    def has_sufficient_seeds(self, seeds: SeedArray, keywords: dict[str, Any]) -> bool:
        """Return whether `seeds` and `keywords` define a cut."""
        raise NotImplementedError

    def compute_labels(self, editor: Any) -> NDArray[Any]:
        """Return the cut of an instance of `editor_class`."""
        raise NotImplementedError

    def select_brush(self, label: int) -> None:
        """Activate the brush with `label`, or the eraser if it is 0."""
        seed_layer = self.open_session().ensure_seed_layer()
        if label == _UNLABELED:
            self.workspace.activate_layer(seed_layer, "erase")
        else:
            seed_layer.selected_label = label
            self.workspace.activate_layer(seed_layer, "paint")

    def open_session(self) -> GuidedSession:
        """Activate and return the session of the selected image, which is created if necessary."""
        source = self.workspace.get_source()
        if source not in self._sessions:
            self._sessions[source] = GuidedSession(self, source)
        self.active_session = self._sessions[source]
        return self.active_session

    def undo_edit(self) -> None:
        if self.active_session is not None:
            self.active_session.undo_edit()

    def redo_edit(self) -> None:
        if self.active_session is not None:
            self.active_session.redo_edit()

    def finish_session(self) -> None:
        """Close the active session, and remove its layers except for the result."""
        session = self.active_session
        if session is None:
            return
        if self.worker.is_busy:
            raise ValueError("the cut is still running: wait for it, or cancel it")
        self._close_session(session)
        self.workspace.remove_layers(*session.input_layers)
        self.set_status(self.hint)

    def on_layer_invalidated(self, layer: Layer) -> None:
        for source, session in list(self._sessions.items()):
            if not source.is_valid(self.workspace.viewer):
                self._close_session(session)
            elif layer in source.layers:
                self.run_action(session.reload_image)

    def _close_session(self, session: GuidedSession) -> None:
        self.cancel_jobs("Cancelled, because the image was removed or resized.", session)
        del self._sessions[session.source]
        session.is_open = False
        if self.active_session is session:
            self.active_session = None

    def _on_form_edited(self) -> None:
        if self.active_session is not None:
            self.active_session.update_cut()


class GrabCutTool(GuidedTool):
    """Extracts one object with GrabCut, from a box, seeds or both."""

    method_function = grabcut
    editor_class = GrabCut
    hint = "Draw a box around the object, or paint on it."
    seed_style: ClassVar = {
        "colormap": {GrabCut.OBJECT: "lime", GrabCut.BACKGROUND: "red", None: "transparent"}
    }
    result_style: ClassVar = {"colormap": {1: "deepskyblue", None: "transparent"}}

    def __init__(self, workspace: Workspace) -> None:
        box_button = ButtonSpec("Box", "Drag a box around the object.", self.select_box_mode)
        super().__init__(workspace, box_button)

    def select_box_mode(self) -> None:
        self.workspace.activate_layer(self.open_session().ensure_box_layer(), "add_rectangle")

    def has_sufficient_seeds(self, seeds: SeedArray, keywords: dict[str, Any]) -> bool:
        return "box" in keywords or GrabCut.OBJECT in seeds

    def compute_labels(self, editor: GrabCut) -> NDArray[Any]:
        return editor.mask


class GraphCutTool(GuidedTool):
    """Segments with a multi-label graph cut, from seeds of at least two labels."""

    method_function = graph_cut
    editor_class = GraphCut
    hint = "Paint on the object and on the background."

    def __init__(self, workspace: Workspace) -> None:
        label_button = ButtonSpec("New label", "Paint on another object.", self.select_new_label)
        super().__init__(workspace, label_button)

    def select_new_label(self) -> None:
        max_label = int(self.open_session().ensure_seed_layer().data.max())
        self.select_brush(max(max_label, GrabCut.BACKGROUND) + 1)

    def has_sufficient_seeds(self, seeds: SeedArray, keywords: dict[str, Any]) -> bool:
        has_second_label = ((seeds != _UNLABELED) & (seeds < seeds.max())).any()
        return bool(has_second_label)

    def compute_labels(self, editor: GraphCut) -> NDArray[Any]:
        return editor.labels
