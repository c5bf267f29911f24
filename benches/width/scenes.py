"""The input images, and the arguments that are derived from them."""

import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile

import partita as pt
from benches import inputs

SIZE_NAMES = ("tiny", "small", "tenfold", "12mp", "volume")
KIND_NAMES = ("flat", "noise", "ramp", "checkers", "row", "bands", "masked")
NAMES = SIZE_NAMES + KIND_NAMES


def _create_image(name: str) -> pt.Image:
    photo = inputs.load_image("small")
    match name:
        case "tenfold":
            # The same content as "small", so that only the size differs.
            return pt.Image(np.pad(photo, [(0, 2 * 481), (0, 749), (0, 0)], "symmetric"), "YXC")
        case "volume":
            return pt.Image(inputs.load_image("3d")[:, :256, :256].copy(), "ZYX")
        case "bands":
            rng = np.random.default_rng(0)
            spectra = photo @ rng.uniform(0, 5, (3, 200)) + rng.normal(100, 10, (481, 321, 200))
            return pt.Image(spectra.astype(np.uint16), "YXC")
        case "masked":
            y, x = np.ogrid[:481, :321]
            return pt.Image(photo, "YXC", mask=np.sin(y / 20) * np.sin(x / 20) > 0.85)
        case _:
            return pt.Image(inputs.load_image(name), "YXC")


class Scene:
    """An input image. Derived arguments are computed on first use, and are not timed."""

    def __init__(self, name: str) -> None:
        self.image = _create_image(name)
        self.shape = self.image.spatial_shape
        self.valid_mask = np.ones(self.shape, bool) if self.image.mask is None else self.image.mask
        self._temporary_directory = tempfile.TemporaryDirectory()
        self.directory = Path(self._temporary_directory.name)

    @cached_property
    def points(self) -> np.ndarray:
        vectors = self.image.array.reshape(self.valid_mask.size, -1)
        return vectors[self.valid_mask.ravel()].astype(np.float32)

    @cached_property
    def gray(self) -> np.ndarray:
        return self.image.array.reshape(*self.shape, -1)[..., 0].astype(np.float32)

    @cached_property
    def labels(self) -> np.ndarray:
        """Superpixels of about 400 pixels."""
        return pt.slic(self.image, max(2, int(self.valid_mask.sum()) // 400), max_iter=2)

    @cached_property
    def ground_truth(self) -> np.ndarray:
        return pt.slic(self.image, 12, max_iter=2)

    @cached_property
    def foreground_mask(self) -> np.ndarray:
        return self.ground_truth % 2 == 1

    @cached_property
    def clip(self) -> pt.Image:
        """The volume's slices as frames, or three frames that pan across the image."""
        if len(self.shape) == 3:
            return pt.Image(self.image.array, "TYX")
        frames = [np.roll(self.image, shift, 1) for shift in range(3)]
        masks = [np.roll(self.valid_mask, shift, 1) for shift in range(3)]
        return pt.Image(np.stack(frames), "TYXC", mask=np.stack(masks))

    @cached_property
    def hierarchy(self) -> pt.Hierarchy:
        return pt.felzenszwalb_hierarchy(self.image)

    @cached_property
    def box(self) -> tuple[int, ...]:
        starts = [length // 4 for length in self.shape]
        stops = [length - length // 4 for length in self.shape]
        return (*starts, *stops)

    @cached_property
    def seeds(self) -> np.ndarray:
        """Label 1 near the center, and label 2 far from it."""
        axes = zip(np.indices(self.shape, sparse=True), self.shape, strict=True)
        squared_radius = sum(((indices + 0.5) / length - 0.5) ** 2 for indices, length in axes)
        inner, outer = np.quantile(squared_radius[self.valid_mask], [0.02, 0.9])
        seeds = np.select([squared_radius <= inner, squared_radius >= outer], [1, 2])
        return seeds.astype(np.int32)

    @cached_property
    def endpoints(self) -> list[tuple[int, ...]]:
        """The coordinates of the first and the last valid pixel."""
        return [tuple(point) for point in np.argwhere(self.valid_mask)[[0, -1]].tolist()]

    @cached_property
    def affinity(self):
        return pt.graph.affinity(self.image, radius=1)

    @cached_property
    def cost_graph(self):
        """A sparse pixel graph, with low weights between similar pixels."""
        graph = self.affinity.copy()
        graph.data = 1 + 50 * (1 - graph.data)
        return graph

    @cached_property
    def unary(self) -> np.ndarray:
        """Each pixel's unary cost for four gray levels."""
        normalized = self.gray / max(self.gray.max(), 1)
        return 10 * abs(normalized[..., None] - np.linspace(0, 1, 4, dtype=np.float32))

    @cached_property
    def flow_problem(self) -> tuple[np.ndarray, np.ndarray, dict]:
        """The source, sink and edge capacities of a binary cut."""
        weights = np.full(self.shape, 40, np.int32)
        edges = {tuple(offset): weights for offset in np.eye(len(self.shape), dtype=int).tolist()}
        source = np.int32(25 * self.unary[..., 0])
        sink = np.int32(25 * self.unary[..., 3])
        return source, sink, edges

    @cached_property
    def tiff_path(self) -> Path:
        """The image as a TIFF file, with NaN at nodata."""
        array = self.image.array
        if self.image.mask is not None:
            array = np.where(self.valid_mask[..., None], array, np.float32("nan"))
        photometric = "rgb" if array.shape[-1] == 3 else "minisblack"
        planar_config = "contig" if "C" in self.image.axes else None
        path = self.directory / "image.tif"
        tifffile.imwrite(path, array, photometric=photometric, planarconfig=planar_config)
        return path
