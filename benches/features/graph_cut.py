"""Graph cuts from scribbles. "small" is the GrabCut data set, and "3d" a BRATS brain tumor."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments
from benches.features.grabcut import load_grabcut_sample


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name in ("small", "3d"):
        yield _create_dataset_case() if input_name == "small" else _create_tumor_case()
        return
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    max_index = np.subtract(image.shape[:2], 1)
    editor = pt.GraphCut(image)
    editor.add_stroke(max_index * [(0.5, 0.4), (0.5, 0.6)], 1)
    editor.add_stroke(max_index * [(0.9, 0.05), (0.05, 0.05), (0.05, 0.3)], 2)
    seeds = editor.marks
    yield Case("two strokes", bind_arguments(pt.graph_cut, image, seeds), pixel_count)
    editors = {threads: pt.GraphCut(image, seeds, threads=threads) for threads in (1, None)}

    def apply_correction(threads):
        editors[threads].add_stroke(max_index * [(0.7, 0.7), (0.75, 0.8)], 2, radius=5)
        labels = editors[threads].labels
        editors[threads].undo()
        return labels

    yield Case("a corrective stroke", apply_correction, pixel_count)


def _create_dataset_case() -> Case:
    samples = []
    for path in sorted((inputs.get_data_directory() / "grabcut" / "scribbles").iterdir()):
        image, trimap = load_grabcut_sample(path.stem.split("-")[0])
        samples.append((image, trimap, pt.io.read_labels(path)))

    def segment_samples(threads):
        return [pt.graph_cut(image, seeds, threads=threads) for image, _, seeds in samples]

    def format_mean_iou(results, _) -> str:
        ious = []
        for labels, (_, trimap, _) in zip(results, samples, strict=True):
            predicted_mask = (labels == 1) & (trimap != 128)
            true_mask = trimap == 255
            ious.append((predicted_mask & true_mask).sum() / (predicted_mask | true_mask).sum())
        return f"mean IoU {np.mean(ious):.3f}"

    pixel_count = sum(trimap.size for _, trimap, _ in samples)
    return Case(
        f"{len(samples)} images", segment_samples, pixel_count, format_quality=format_mean_iou
    )


def _create_tumor_case() -> Case:
    """Segment FLAIR and T1c, with seeds from the ground truth on the tumor's quartile slices.

    Each of these slices has a cross inside the tumor, and a rectangle 10 voxels outside it.
    """
    scan = inputs.read_brats_scan()
    tumor_mask = inputs.read_brats_volume("OTMultiClass") > 0
    brain_mask = inputs.read_brats_volume("brainmask") > 0.5
    seeds = np.zeros(tumor_mask.shape, np.int32)
    for z in np.percentile(np.nonzero(tumor_mask)[0], [25, 50, 75]).astype(int):
        rows, columns = np.nonzero(tumor_mask[z])
        seeds[z, [rows.min() - 10, rows.max() + 10], columns.min() : columns.max()] = 2
        seeds[z, rows.min() : rows.max(), [columns.min() - 10, columns.max() + 10]] = 2
        cross = np.zeros(tumor_mask.shape[1:], bool)
        cross[int(rows.mean())] = True
        cross[:, int(columns.mean())] = True
        seeds[z, cross & ndimage.binary_erosion(tumor_mask[z], iterations=3)] = 1

    def format_dice(labels, _) -> str:
        predicted_mask = labels == 1
        intersection = tumor_mask[predicted_mask].sum()
        return f"Dice {2 * intersection / (tumor_mask.sum() + predicted_mask.sum()):.3f}"

    run_partita = bind_arguments(pt.graph_cut, scan, seeds, channel_axis=-1, mask=brain_mask)
    return Case("whole tumour", run_partita, tumor_mask.size, format_quality=format_dice)
