"""Clustering of user-supplied points, given as an array with one row per point."""

from partita.cluster._kmeans import KMeans, kmeans
from partita.cluster._mean_shift import MeanShift, mean_shift
from partita.cluster._mixture import GaussianMixture, gaussian_mixture

__all__ = ["GaussianMixture", "KMeans", "MeanShift", "gaussian_mixture", "kmeans", "mean_shift"]
