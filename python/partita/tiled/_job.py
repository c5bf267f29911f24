"""The steps of a tiled run: validation, range scan, planning, labeling and stitching."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from partita import _checks, _resources
from partita._input import Runner, create_runner
from partita.methods import registry
from partita.tiled._layout import Tile, TileLayout, resolve_tile_shape
from partita.tiled._plans import METHODS, PLANNERS, PlanRequest
from partita.tiled._range_scan import resolve_range_and_color
from partita.tiled._raster import Raster
from partita.tiled._sources import open_raster
from partita.tiled._stitching import StitchedRegions, stitch_tiles
from partita.tiled._tile_labels import TileSummary
from partita.tiled._tile_store import hash_settings, load_or_segment_tile
from partita.tiled._workers import Workers, start_workers


@dataclass(frozen=True)
class TiledJob:
    """The validated arguments of a run."""

    raster: Raster
    method: str
    #: All of the method's parameters, including defaults, without the shared keywords.
    parameters: dict[str, Any]
    layout: TileLayout
    margin: int | None
    runner: Runner

    @classmethod
    def from_arguments(
        cls,
        source: Any,
        method: str,
        tile: int | Sequence[int] | None,
        margin: int | None,
        keywords: dict[str, Any],
    ) -> TiledJob:
        """Reject invalid arguments before any pixel is read."""
        selected_method = registry.METHODS[_checks.check_choice("method", method, METHODS)]
        job_runner = create_runner(keywords.pop("threads", None), keywords.pop("progress", None))
        raster = open_raster(source, keywords)
        selected_method.compute_labels(raster.create_dummy_image(), threads=1, **keywords)
        parameters = {
            parameter.name: keywords.get(parameter.name, parameter.default)
            for parameter in selected_method.parameters
        }
        layout = TileLayout(
            raster.shape, resolve_tile_shape(tile, raster.shape, raster.channel_count)
        )
        if margin is not None:
            margin = _checks.check_integer("margin", margin, minimum=1)
        return cls(raster, method, parameters, layout, margin, job_runner)

    @contextmanager
    def start_workers(self, scheduler: Any) -> Iterator[Workers]:
        bytes_per_tile = _resources.estimate_peak_memory(
            self.layout.tile_shape, self.raster.channel_count
        )
        threads, progress = self.runner
        with start_workers(scheduler, threads, progress, bytes_per_tile) as workers:
            workers.report_progress(0)
            yield workers

    def segment_tiles(self, directory: Path, workers: Workers) -> StitchedRegions:
        """Store every tile's components in `directory`, and merge them across seams."""
        tests_equality = self.method == "connected_components" and not self.parameters["threshold"]
        raster = resolve_range_and_color(
            self.raster, self.layout, workers.create_stage(0, 0.05), needs_range=not tests_equality
        )
        planning_end = 0.3 if self.method in ("segment", "slic") else 0.05
        planning_stage = workers.create_stage(0.05, planning_end)
        request = PlanRequest(
            self.method, self.parameters, raster, self.layout, self.margin, planning_stage
        )
        plan = PLANNERS[self.method](request)
        layout = request.add_margins(plan.margin, plan.alignment)
        threads = workers.get_threads_per_tile(layout)

        def create_function(tile: Tile) -> partial[TileSummary]:
            settings = (plan.create_labeler(tile), layout, plan.connectivity, tile)
            settings_digest = hash_settings(*settings)
            return partial(load_or_segment_tile, directory, settings_digest, *settings, threads)

        labeling_stage = workers.create_stage(planning_end, 0.99)
        summaries = labeling_stage.map_windows(raster, layout, create_function)
        return stitch_tiles(summaries, layout, plan.connectivity, plan.merge_rule, plan.min_size)
