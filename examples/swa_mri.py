"""Segment a multimodal MRI, then learn its tissue classes from some slices and classify the rest.

Usage: python swa_mri.py [BRAIN_MASK LABELS MODALITY [MODALITY ...]]
"""

import sys

import numpy as np

import partita as pt


def create_phantom():
    """Return a noisy brain in FLAIR and T1c, its mask, and its labels.

    The tumor has edema (1), an enhancing rim (2) and a necrotic core (3).
    """
    z, y, x = np.indices((48, 72, 72))
    brain_mask = ((z - 24) / 23) ** 2 + ((y - 36) / 34) ** 2 + ((x - 36) / 30) ** 2 < 1
    tumor_distance = np.sqrt((z - 24) ** 2 + (y - 28) ** 2 + (x - 42) ** 2)
    ground_truth = 3 - np.digitize(tumor_distance, [7, 11, 17])
    tissue_means = np.array([[300, 400], [520, 380], [480, 640], [450, 250]])
    image = np.random.default_rng(0).normal(tissue_means[ground_truth], 70)
    return image, brain_mask, ground_truth


if len(sys.argv) == 1:
    image, brain_mask, ground_truth = create_phantom()
    reference_scan = None
    spacing = None
    output_path = "swa_mri_classes.tif"
elif len(sys.argv) >= 4:
    mask_path, labels_path, *modality_paths = sys.argv[1:]
    scans = [pt.io.read(path) for path in modality_paths]
    image = np.stack([scan.array for scan in scans], axis=-1)
    brain_mask = pt.io.read(mask_path).array > 0.5
    ground_truth = pt.io.read(labels_path).array.astype(int)
    reference_scan = scans[0]
    spacing = reference_scan.spacing
    output_path = "swa_mri_classes.nii.gz"
else:
    sys.exit(__doc__)
image_options = {"channel_axis": -1, "color": False, "mask": brain_mask, "spacing": spacing}

# Unsupervised: segments at every scale.
pyramid = pt.swa(image, **image_options)
print("Nodes at each level:", pyramid.n_nodes)
for level, node, _, volume in pyramid.salient_segments(5):
    tumor_fraction = (ground_truth[pyramid.nodes(level) == node] > 0).mean()
    print(f"Salient at level {level}: {volume:.0f} voxels, {tumor_fraction:.0%} of them tumor")
tumor_areas = (ground_truth > 0).sum(axis=(1, 2))
slice_index = int(tumor_areas.argmax())
pt.io.write_picture("swa_mri_pyramid.png", pyramid.picture(plane=slice_index))

# Supervised by every eighth slice: a class for each region.
is_training_voxel = np.indices(ground_truth.shape)[0] % 8 == slice_index % 8
training_labels = np.where(is_training_voxel, ground_truth, -1)
pt.ClassModel.fit(image, training_labels, **image_options).save("swa_mri_model.json")
model = pt.ClassModel.load("swa_mri_model.json")
class_map = model.segment(image, **image_options).class_map
is_test_voxel = brain_mask & ~is_training_voxel
for class_label in model.classes:
    predicted = (class_map == class_label)[is_test_voxel]
    expected = (ground_truth == class_label)[is_test_voxel]
    dice = 2 * (predicted & expected).sum() / (predicted.sum() + expected.sum())
    print(f"Class {class_label}: Dice {dice:.2f} on the other slices")
pt.io.write(output_path, class_map.clip(0), like=reference_scan)
print(f"Wrote swa_mri_pyramid.png, swa_mri_model.json and {output_path}")
