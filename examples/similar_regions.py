"""Retrieve the regions in a directory of photos that are most similar to a query region.

Usage: python similar_regions.py [QUERY DIRECTORY [--at ROW COLUMN]]

The query region is the blob at the given pixel, or at the center. Without arguments, the images
are synthetic. The best matches are printed, and rendered in similar_regions.png.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

import partita as pt

#: Blobworld's window sizes are tuned for photos of about this size.
IMAGE_SIDE_PIXELS = 256
MATCH_COUNT = 5


class Match(NamedTuple):
    distance: float
    name: str
    pixels: np.ndarray
    region_mask: np.ndarray


def read_photo(path: Path) -> Image.Image:
    with Image.open(path) as photo:
        return ImageOps.exif_transpose(photo).convert("RGB")


def read_candidates(directory: Path, query_path: Path) -> Iterator[tuple[str, Image.Image]]:
    """Yield the path and the content of each photo under `directory`, except for the query."""
    for path in sorted(directory.rglob("*")):
        if path.suffix.lower() in Image.registered_extensions() and not path.samefile(query_path):
            try:
                yield str(path), read_photo(path)
            except OSError as error:
                print(f"skipped {path}: {error}")


def generate_candidates() -> Iterator[tuple[str, Image.Image]]:
    """Yield disks with one mean color and three textures, on backgrounds of random colors."""
    rng = np.random.default_rng(0)
    y, x = np.indices((192, IMAGE_SIDE_PIXELS))
    for index in range(12):
        angle = rng.uniform(0, np.pi)
        textures = [
            ("stripes", 60 * np.sin(1.2 * (x * np.cos(angle) + y * np.sin(angle)))),
            ("plain", np.zeros(x.shape)),
            ("grain", rng.uniform(-60, 60, x.shape)),
        ]
        name, texture = textures[index % len(textures)]
        disk = np.hypot(y - rng.uniform(80, 110), x - rng.uniform(100, 150)) < 60
        background_color = rng.uniform(20, 130, 3)
        colors = np.where(disk[..., None], texture[..., None] + [180, 130, 70], background_color)
        noisy_colors = colors + rng.normal(0, 2, colors.shape)
        yield f"{name} {index}", Image.fromarray(noisy_colors.clip(0, 255).astype(np.uint8))


def extract_blobs(photo: Image.Image) -> tuple[np.ndarray, pt.Blobs]:
    """Return the resized pixels of `photo`, and their Blobworld regions."""
    pixels = np.asarray(ImageOps.contain(photo, (IMAGE_SIDE_PIXELS, IMAGE_SIDE_PIXELS)))
    return pixels, pt.blobs(pixels)


def render_region(pixels: np.ndarray, region_mask: np.ndarray) -> Image.Image:
    """Return a square tile in which the pixels outside `region_mask` are faded."""
    tile = Image.fromarray(np.where(region_mask[..., None], pixels, pixels // 5 + 200))
    return ImageOps.pad(tile, (IMAGE_SIDE_PIXELS, IMAGE_SIDE_PIXELS), color="white")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("query", nargs="?", type=Path)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--at", dest="position", nargs=2, type=int, metavar=("ROW", "COLUMN"))
    arguments = parser.parse_args()
    if arguments.query is None:
        candidates = generate_candidates()
        _, query = next(candidates)
    else:
        query = read_photo(arguments.query)
        candidates = read_candidates(arguments.directory or arguments.query.parent, arguments.query)
    row, column = arguments.position or (query.height // 2, query.width // 2)
    if not (0 <= row < query.height and 0 <= column < query.width):
        parser.error(
            f"--at must be within {query.height} rows and {query.width} columns, got {row} {column}"
        )

    query_pixels, query_blobs = extract_blobs(query)
    height, width = query_blobs.labels.shape
    query_label = query_blobs.labels[row * height // query.height, column * width // query.width]

    best_matches = []
    for name, photo in candidates:
        pixels, blobs = extract_blobs(photo)
        distances = query_blobs.distances(blobs)[query_label - 1]
        nearest_label = distances.argmin() + 1
        best_matches.append(Match(distances.min(), name, pixels, blobs.labels == nearest_label))
        best_matches.sort(key=lambda match: match.distance)
        del best_matches[MATCH_COUNT:]

    tiles = [render_region(query_pixels, query_blobs.labels == query_label)]
    for match in best_matches:
        print(f"{match.distance:.3f}  {match.name}")
        tiles.append(render_region(match.pixels, match.region_mask))
    pt.io.write_picture("similar_regions.png", np.hstack(tiles))


if __name__ == "__main__":
    main()
