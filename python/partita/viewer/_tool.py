"""The base class of the panel's tools: buttons, a worker, a progress bar and a status line."""

from collections.abc import Callable
from typing import Any, NamedTuple

from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from partita._formatting import USER_ERRORS, format_error
from partita.viewer._worker import Job, Worker
from partita.viewer._workspace import Workspace

#: A shorter job shows no progress bar, which would only flicker.
_PROGRESS_DELAY_MS = 200
_ERROR_STYLE_SHEET = "color: #e5534b"


class ButtonSpec(NamedTuple):
    """The description of a push button."""

    text: str
    tooltip: str
    callback: Callable[[], object]


class Tool(QWidget):
    """A column of controls, a status line, and last the parameter forms, which may be long."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.worker = Worker(self)
        self.buttons: dict[str, QPushButton] = {}
        self.controls_layout = QVBoxLayout()
        self.forms_layout = QVBoxLayout()
        self.status_label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.progress_bar = QProgressBar()
        cancel_button = self._create_button(ButtonSpec("Cancel", "Stop the job.", self.cancel_jobs))
        self._progress_row = QWidget(visible=False)
        progress_layout = QHBoxLayout(self._progress_row)
        progress_layout.setContentsMargins(0, 0, 0, 0)
        progress_layout.addWidget(self.progress_bar)
        progress_layout.addWidget(cancel_button)

        layout = QVBoxLayout(self)
        layout.addLayout(self.controls_layout)
        layout.addWidget(self._progress_row)
        layout.addWidget(self.status_label)
        layout.addLayout(self.forms_layout)
        layout.addStretch()

        self._progress_timer = QTimer(self, singleShot=True, interval=_PROGRESS_DELAY_MS)
        self._progress_timer.timeout.connect(self._update_progress_visibility)
        self.worker.progress_changed.connect(self._on_progress_changed)
        self.worker.job_finished.connect(self._on_job_finished)
        workspace.layer_invalidated.connect(self.on_layer_invalidated)

    @property
    def runner_keywords(self) -> dict[str, Any]:
        """The `threads` and `progress` keywords of every library call."""
        return {"threads": self.workspace.threads, "progress": self.worker.report_progress}

    def add_button_row(self, *specs: ButtonSpec) -> None:
        row_layout = QHBoxLayout()
        for spec in specs:
            row_layout.addWidget(self._create_button(spec))
        self.controls_layout.addLayout(row_layout)

    def run_action(self, action: Callable[[], object]) -> None:
        """Call `action`, and show any error that invalid input causes in the status line."""
        try:
            action()
        except USER_ERRORS as error:
            self.set_status(f"Error: {format_error(error)}", _ERROR_STYLE_SHEET)

    def set_status(self, text: str, style_sheet: str = "") -> None:
        if text != self.status_label.text():
            self.status_label.setStyleSheet(style_sheet)
            self.status_label.setText(text)

    def submit_job(self, job: Job[Any]) -> None:
        """Queue `job`, and show the progress bar after a delay."""
        if not self.worker.is_busy:
            self.progress_bar.reset()
            self._progress_timer.start()
        self.worker.submit_job(job)

    def cancel_jobs(self, reason: str = "Cancelled.", key: object = None) -> None:
        """Cancel the jobs with `key`, or all jobs, and show `reason` if they were the last."""
        was_busy = self.worker.is_busy
        self.worker.cancel_jobs(key)
        if was_busy and not self.worker.is_busy:
            self.set_status(reason)
        self._update_progress_visibility()

    def on_layer_invalidated(self, layer: Layer) -> None:
        """Handle `Workspace.layer_invalidated`."""

    def _create_button(self, spec: ButtonSpec) -> QPushButton:
        button = QPushButton(spec.text, toolTip=spec.tooltip)
        button.clicked.connect(lambda: self.run_action(spec.callback))
        self.buttons[spec.text] = button
        return button

    def _on_progress_changed(self, fraction: float) -> None:
        self.progress_bar.setValue(round(100 * fraction))

    def _on_job_finished(self, complete_job: Callable[[], None]) -> None:
        self._progress_row.hide()
        self._progress_timer.start()
        self.run_action(complete_job)

    def _update_progress_visibility(self) -> None:
        self._progress_row.setVisible(self.worker.is_busy)
