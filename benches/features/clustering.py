"""k-means and Gaussian mixtures on color and position, and the image methods at their defaults."""

import warnings
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

CLUSTER_COUNT = 5
#: Partita and scikit-learn run the same number of iterations.
STOPPING_CRITERIA = {"max_iter": 20, "tol": 0}
#: With more points, scikit-learn's mixture takes over a minute.
MAX_PEER_MIXTURE_POINTS = 3_000_000

warnings.simplefilter("ignore", ConvergenceWarning)


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    features = pt.features(image, texture=0, position=100, channel_axis=channel_axis).array
    points = features.reshape(-1, features.shape[-1])
    yield create_kmeans_case(points)
    yield create_mixture_case(points)
    for name, function, arguments in [
        ("image k-means, 5 clusters", pt.kmeans, [5]),
        ("image mixture, chosen K", pt.gaussian_mixture, []),
        ("Blobworld", pt.blobworld, []),
    ]:
        run_partita = bind_arguments(function, image, *arguments, channel_axis=channel_axis)
        yield Case(name, run_partita, pixel_count, format_quality=_format_label_count)
    run_partita = bind_arguments(pt.features, image, channel_axis=channel_axis)
    if input_name == "3d":
        yield Case("features", run_partita, pixel_count)
    else:
        run_peer = partial(_compute_opencv_features, image)
        yield Case("features", run_partita, pixel_count, "OpenCV", run_peer, is_peer_threaded=True)


def create_kmeans_case(points: np.ndarray, name_prefix: str = "") -> Case:
    def compute_mean_inertia(centers, labels) -> float:
        return np.square(points - centers[labels], dtype=float).sum(1).mean()

    def format_inertia(model, peer_model) -> str:
        text = f"inertia {compute_mean_inertia(model.centers, model.labels):.1f}"
        if peer_model is None:
            return text
        peer_inertia = compute_mean_inertia(peer_model.cluster_centers_, peer_model.labels_)
        return f"{text} / {peer_inertia:.1f}"

    return Case(
        f"{name_prefix}k-means, 20 rounds",
        bind_arguments(pt.cluster.kmeans, points, CLUSTER_COUNT, **STOPPING_CRITERIA),
        len(points),
        "scikit-learn",
        lambda: KMeans(CLUSTER_COUNT, n_init=1, random_state=0, **STOPPING_CRITERIA).fit(points),
        is_peer_threaded=True,
        format_quality=format_inertia,
    )


def create_mixture_case(points: np.ndarray, name_prefix: str = "") -> Case:
    def format_log_likelihood(model, peer_model) -> str:
        text = f"log-likelihood {model.log_likelihood:.3f}"
        return text if peer_model is None else f"{text} / {peer_model.score(points):.3f}"

    peer_mixture = GaussianMixture(CLUSTER_COUNT, random_state=0, **STOPPING_CRITERIA)
    has_peer = len(points) <= MAX_PEER_MIXTURE_POINTS
    return Case(
        f"{name_prefix}mixture, 20 rounds",
        bind_arguments(pt.cluster.gaussian_mixture, points, CLUSTER_COUNT, **STOPPING_CRITERIA),
        len(points),
        "scikit-learn" if has_peer else "",
        partial(peer_mixture.fit, points) if has_peer else None,
        is_peer_threaded=True,
        format_quality=format_log_likelihood,
    )


def _format_label_count(labels, peer_result) -> str:
    return f"{labels.max()} labels"


def _compute_opencv_features(image: np.ndarray) -> np.ndarray:
    """Apply the steerable filter bank of `pt.features` with OpenCV."""

    def compute_derivative(plane, y_order, x_order):
        return cv2.Sobel(plane, -1, x_order, y_order, ksize=1, scale=0.5)

    lab = cv2.cvtColor(image * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    channels = list(cv2.split(lab))
    for sigma in (0.7, 1.4, 2.8):
        smoothed = cv2.GaussianBlur(channels[0], (0, 0), sigma)
        dy = compute_derivative(smoothed, 1, 0)
        dx = compute_derivative(smoothed, 0, 1)
        dyy = compute_derivative(dy, 1, 0)
        dyx = compute_derivative(dy, 0, 1)
        dxx = compute_derivative(dx, 0, 1)
        for angle in np.arange(4) * np.pi / 4:
            sin = sigma * np.sin(angle)
            cos = sigma * np.cos(angle)
            odd = cv2.addWeighted(dy, sin, dx, cos, 0)
            even = cv2.scaleAdd(dyx, 2 * sin * cos, cv2.addWeighted(dyy, sin**2, dxx, cos**2, 0))
            channels.append(cv2.sqrt(cv2.GaussianBlur(odd * odd + even * even, (0, 0), 3 * sigma)))
    return cv2.merge(channels)
