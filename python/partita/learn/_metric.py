"""Mahalanobis metrics on pixel features."""

import dataclasses
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from partita._arrays import as_real_array
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import ImageOptions, takes_image
from partita._lapack import limit_blas_threads
from partita.learn._training_set import FloatArray, compute_features


class Metric:
    """The Mahalanobis distance ``sqrt((u - v) @ matrix @ (u - v))`` between pixel features.

    The feature vectors are those of ``pt.features(image, texture=0)``: L*a*b* for sRGB, other
    channels mapped to [0, 100], and the output of `partita.features` unchanged.

    Parameters
    ----------
    matrix : array_like of shape (C, C)
        Symmetric positive semidefinite matrix, with a row for each channel.

    Raises
    ------
    ValueError
        If `matrix` is not square, finite, symmetric and positive semidefinite.

    See Also
    --------
    itml, lmnn : Fit a metric to labeled images.

    Examples
    --------
    >>> import partita as pt
    >>> pt.learn.Metric([[4]]).transform([[0.0, 0.5]]).array[..., 0]
    array([[  0., 100.]], dtype=float32)
    """

    __module__ = "partita.learn"

    def __init__(self, matrix: ArrayLike) -> None:
        array = np.array(as_real_array("matrix", matrix), np.float64)
        if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size:
            raise ValueError(f"matrix must be square and not empty, got shape {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"matrix must be finite, got {array[~np.isfinite(array)][0]}")
        tolerance = 1e-6 * abs(array).max()
        asymmetry = abs(array - array.T).max()
        if asymmetry > tolerance:
            raise ValueError(
                f"matrix must be symmetric, got a difference of {asymmetry:g} from its transpose"
            )
        min_eigenvalue = np.linalg.eigvalsh(array)[0]
        if not min_eigenvalue >= -tolerance:
            raise ValueError(
                f"matrix must be positive semidefinite, got the eigenvalue {min_eigenvalue:g}"
            )
        self.matrix: FloatArray = array

    @takes_image
    def transform(self, image: ImageLike, **options: Unpack[ImageOptions]) -> Image:
        """Map an image to features whose Euclidean distances equal this metric's.

        Parameters
        ----------
        image : array_like or Image, of shape ([D,] H, W[, C])
            Image with one channel for each row of `matrix`.

        Returns
        -------
        features : Image
            float32 features of shape ([D,] H, W, C), which every method accepts.

        Raises
        ------
        ValueError
            If the number of channels does not match `matrix`.
        """
        feature_image = compute_features(image, options, len(self.matrix))
        eigenvalues, eigenvectors = np.linalg.eigh(self.matrix)
        # The sign of an eigenvector is arbitrary, so its largest component is made positive.
        largest_rows = abs(eigenvectors).argmax(axis=0)
        eigenvectors *= np.sign(eigenvectors[largest_rows, range(len(eigenvectors))])
        principal_axes = (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, ::-1]
        # Any rotation preserves distances. The inverse DCT spreads the first principal axis evenly
        # over the channels, so that methods that process them separately see none of pure noise.
        factor = fft.idct(principal_axes, axis=1, norm="ortho").astype(np.float32)
        with limit_blas_threads():
            vectors = feature_image.array.reshape(-1, len(factor)) @ factor
        return dataclasses.replace(feature_image, array=vectors.reshape(feature_image.array.shape))

    def __repr__(self) -> str:
        return f"<Metric on {len(self.matrix)} channels>"
