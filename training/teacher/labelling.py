"""Labels a directory of photographs."""

from pathlib import Path

import PIL.Image
import torch
from transformers import Sam2Model

import partita as pt
from partita.io._listing import list_directory
from partita.io._output_path import OutputPath

from .boundary_map import label_image
from .mask_predictor import MaskPredictor


def label_directory(
    image_directory: Path, output_directory: Path, model_name: str, grid_size: int, *, mirror: bool
) -> None:
    """Write a lossless WebP map for each image. Existing maps are kept, so a rerun resumes."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.inference_mode():
        predictor = MaskPredictor(Sam2Model.from_pretrained(model_name).to(device), grid_size)
    output_directory.mkdir(parents=True, exist_ok=True)
    image_paths, skipped = list_directory(image_directory)
    for path, reason in skipped.items():
        print(f"{path}: skipped, because {reason}")
    for path in image_paths:
        map_path = output_directory / f"{path.stem}.webp"
        if map_path.exists():
            print(f"{path}: skipped, because {map_path} exists")
            continue
        boundary_map = label_image(predictor, pt.plot.picture(pt.io.read(path)), mirror=mirror)
        with OutputPath.create(map_path).open() as file:
            PIL.Image.fromarray(boundary_map).save(file, "WEBP", lossless=True)
        print(f"{path} -> {map_path}", flush=True)
