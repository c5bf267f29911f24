"""Regularize a pixel classifier's output with a Markov random field.

Usage: python clean_probabilities.py [IMAGE]

This classifier models only the mean color of each class. The probabilities of any other, with the
classes on the last axis, work the same way. Writes classes.png, with the raw classes on the left.
"""

import sys

import numpy as np
from scipy.special import softmax

import partita as pt

if len(sys.argv) > 1:
    image = np.atleast_3d(pt.io.read(sys.argv[1]).array)
    ground_truth = None
    training_labels = pt.kmeans(image, 6)
else:
    clean_image, ground_truth = pt.evaluate.fractal(n_regions=6, shading=0.02)
    noise = np.random.default_rng(0).normal(0, 30, clean_image.shape)
    image = np.uint8(np.clip(clean_image + noise, 0, 255))
    training_labels = ground_truth

class_labels = range(1, training_labels.max() + 1)
class_means = np.array([image[training_labels == label].mean(axis=0) for label in class_labels])
squared_errors = ((image[..., None, :] - class_means) ** 2).mean(axis=-1)
variance = squared_errors.min(axis=-1).mean()
probabilities = softmax(-squared_errors / (2 * variance), axis=-1)

unary_costs = -np.log(probabilities + 1e-6)
raw_labels = 1 + probabilities.argmax(axis=-1)
regularized_labels = 1 + pt.mrf_labels(unary_costs, weight=3, guide=image, contrast=0.3)

panels = [pt.plot.mean_colors(labels, image) for labels in (raw_labels, regularized_labels)]
pt.io.write_picture("classes.png", np.hstack(panels))
if ground_truth is not None:
    raw_accuracy = np.mean(raw_labels == ground_truth)
    regularized_accuracy = np.mean(regularized_labels == ground_truth)
    print(f"accuracy: {raw_accuracy:.1%} raw, {regularized_accuracy:.1%} regularized")
