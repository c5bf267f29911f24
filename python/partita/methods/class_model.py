"""Segmentation by weighted aggregation with Bayesian model-aware affinities."""

import dataclasses
import inspect
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import check_spatial_shape
from partita._class_map import NODATA_CLASS, ClassMap
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray, as_integer_labels
from partita.methods._pyramid import Parameters, Pyramid, TreeAndLevels
from partita.methods.swa import swa

_FILE_HEADER = {"format": "partita class model", "version": 1}
_UNLABELED = -1


@dataclass(frozen=True, eq=False)
class Classified:
    """The result of `ClassModel.segment`: regions and their classes.

    Attributes
    ----------
    regions : ndarray of int32, of shape ([D,] H, W)
        Connected components of each class, labeled from 1. Nodata is 0.
    classes : ndarray of int64, of shape (N,)
        ``classes[i]`` is the class of region ``i + 1``.
    probabilities : ndarray of float32, of shape (N, K)
        For each region, its pixels' mean vote for each of the model's K classes.
    pyramid : Pyramid
        The pyramid whose nodes voted.
    """

    regions: LabelArray
    classes: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    pyramid: Pyramid

    @property
    def class_map(self) -> ClassMap:
        """The class of each pixel, or -1 for nodata."""
        class_by_label = np.insert(self.classes, 0, NODATA_CLASS)
        return ClassMap(class_by_label[self.regions])


@dataclass(frozen=True, eq=False)
class ClassModel:
    """Bayesian model-aware affinities for `swa`. Create one with `fit` or `load`.

    Attributes
    ----------
    classes : tuple of int
        The class values of the training labels, in ascending order.
    depth : int
        Highest pyramid level that votes on the classes. With 0, pixels are classified
        independently.
    parameters : named tuple
        The parameters of `swa` with which the model builds pyramids.

    See Also
    --------
    swa, Classified

    Notes
    -----
    After Corso et al. [1]_, each class is a Gaussian mixture, and each pair of classes has its own
    distance function. The affinity of two nodes is the mean over the class pairs, weighted by
    their posterior probabilities. Time is linear in the number of pixels and quadratic in the
    number of classes.

    References
    ----------
    .. [1] J. J. Corso, E. Sharon, S. Dube, S. El-Saden, U. Sinha and A. Yuille, "Efficient
       multilevel brain tumor segmentation with integrated Bayesian model classification", IEEE
       TMI, 2008.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> ground_truth = np.repeat([[0, 7]], 20, axis=0).repeat(15, axis=1)
    >>> noise = np.random.default_rng(0).normal(0, 1, (2, 20, 30))
    >>> model = pt.ClassModel.fit(ground_truth + noise[0], ground_truth)
    >>> model.segment(ground_truth[:, ::-1] + noise[1]).classes
    array([7, 0])
    """

    __module__ = "partita"

    classes: tuple[int, ...]
    depth: int
    parameters: Parameters
    #: The learned arrays, under the keys of the Rust extension and of the JSON file.
    _fitted: dict[str, Any] = field(repr=False)

    @classmethod
    @takes_image
    def fit(
        cls,
        images: ImageLike | Sequence[ImageLike],
        labels: ArrayLike | Sequence[ArrayLike],
        *,
        ignore: int | None = None,
        n_components: int = 3,
        seed: int = 0,
        parameters: Mapping[str, float] | None = None,
        **options: Unpack[ImageOptions],
    ) -> ClassModel:
        """Fit a model to labeled images.

        Parameters
        ----------
        images : array_like or Image, or a list of them
            Training images with the same channels and units. The shared keywords apply to all,
            and each `Image` also keeps its own mask.
        labels : array_like of shape ([D,] H, W), or a list of them
            Class of each pixel, for each image. There are 2 to 64 classes, and 0 is an ordinary
            class. Negative, NaN and masked pixels are unlabeled.
        ignore : int, optional
            Another value that means unlabeled, such as 0 for scribbles or 255 in Pascal VOC.
        n_components : int
            Number of Gaussian components per class.
        seed : int
            Random seed.
        parameters : mapping of str to float, optional
            Parameters of `swa` that override its defaults.

        Returns
        -------
        model : ClassModel
            The fitted model.

        Raises
        ------
        ValueError
            If `labels` does not match `images`, contains non-integers, or has fewer than 2 or more
            than 64 classes, or if `parameters` has an unknown name or an invalid value.
        """
        examples = _prepare_examples(images, labels, options)
        ignored_value = (
            _UNLABELED
            if ignore is None
            else _checks.check_integer("ignore", ignore, minimum=-(2**63))
        )
        sources = [source for source, _ in examples]
        class_maps = [
            _flatten_class_labels(image_labels, source, ignored_value)
            for source, image_labels in examples
        ]
        classes_per_image = [np.unique(class_map) for class_map in class_maps]
        classes = np.unique(np.concatenate(classes_per_image))
        classes = classes[classes >= 0]
        class_indices = [_encode_classes(class_map, classes) for class_map in class_maps]
        swa_parameters = _resolve_swa_parameters(parameters or {})
        fitted = _core.swa.fit_model(
            list(zip(sources, class_indices, strict=True)),
            _checks.check_integer("n_components", n_components, minimum=1),
            _checks.check_integer("seed", seed),
            swa_parameters,
            sources[0].runner,
        )
        depth = fitted.pop("depth")
        return cls(tuple(classes.tolist()), depth, swa_parameters, fitted)

    @takes_image
    def segment(
        self, image: ImageLike, *, bayesian: bool = True, **options: Unpack[ImageOptions]
    ) -> Classified:
        """Build the pyramid of an image, and classify its pixels by a vote of their aggregates.

        Parameters
        ----------
        image : array_like or Image, of shape ([D,] H, W[, C])
            Image with the channels and units of the training images. `data_range` defaults to
            theirs.
        bayesian : bool
            Use the model-aware affinities. False builds the pyramid with those of `swa`.

        Returns
        -------
        result : Classified
            The regions, their classes and the pyramid.

        Raises
        ------
        ValueError
            If the number of channels differs from the model's, or if the image's range is 50 times
            wider or narrower than the model's and `data_range` is not given.
        """
        source = prepare_image(image, **options)
        bayesian = _checks.check_bool("bayesian", bayesian)
        core_model = self._to_core_model()
        pyramid = Pyramid(source, partial(_build, core_model, self.parameters, bayesian))
        regions, class_indices, probabilities = _core.swa.classify_regions(
            pyramid._levels, core_model, self.parameters, source.runner
        )
        region_classes = np.array(self.classes, np.int64)[class_indices]
        return Classified(regions, region_classes, probabilities, pyramid)

    def with_depth(self, depth: int) -> ClassModel:
        """Return a copy of the model with another voting depth.

        Parameters
        ----------
        depth : int
            Highest pyramid level that votes. Higher values give smoother class maps.

        Returns
        -------
        model : ClassModel
            The copy.
        """
        return dataclasses.replace(self, depth=_checks.check_integer("depth", depth))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a JSON file.

        Parameters
        ----------
        path : path-like
            Output file.
        """
        from partita.io._output_path import OutputPath

        document = {
            **_FILE_HEADER,
            "classes": self.classes,
            "depth": self.depth,
            "parameters": self.parameters._asdict(),
            **self._fitted,
        }
        OutputPath.create(path).write_bytes(json.dumps(document, indent=1).encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> ClassModel:
        """Read a model that `save` wrote. The file contains only data, so no code is executed.

        Parameters
        ----------
        path : path-like
            JSON file.

        Returns
        -------
        model : ClassModel
            The stored model.

        Raises
        ------
        OSError
            If the file cannot be read.
        ValueError
            If the file is corrupt, or has another format or version.
        """
        try:
            return cls._from_document(dict(json.loads(Path(path).read_bytes())))
        except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
            reason = f"missing key {error}" if isinstance(error, KeyError) else str(error)
            # The reason can quote file content of any length.
            if len(reason) >= 300:
                reason = f"{reason[:100]} ... {reason[-150:]}"
            raise ValueError(f"cannot read {path} as a class model: {reason}") from None

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> ClassModel:
        """Validate a parsed model file, and consume it to create the model."""
        for key, expected in _FILE_HEADER.items():
            _checks.check_choice(key, document.pop(key), [expected])
        stored_classes = document.pop("classes")
        classes = tuple(_checks.check_integer("each class", value) for value in stored_classes)
        if stored_classes != sorted(set(classes)):
            raise ValueError(
                f"classes must be strictly ascending and below 2**63, got {stored_classes}"
            )
        for key in ("weights", "means", "covariances"):
            if len(document[key]) != len(classes):
                raise ValueError(
                    f"{key} must have one entry per class ({len(classes)}), "
                    f"got {len(document[key])}"
                )
        depth = _checks.check_integer("depth", document.pop("depth"))
        parameters = _resolve_swa_parameters(document.pop("parameters"))
        if document["data_range"] is not None:
            document["data_range"] = _checks.check_floats("data_range", document["data_range"], 2)
        model = cls(classes, depth, parameters, document)
        _core.swa.check_model(model._to_core_model(), parameters)
        return model

    def _to_core_model(self) -> dict[str, Any]:
        """Return the model as the dictionary that the Rust extension reads."""
        return self._fitted | {"depth": self.depth}


# Pickles of `Classified` store this function's name and the order of its parameters.
def _build(
    core_model: dict[str, Any], parameters: Parameters, bayesian: bool, source: Input
) -> TreeAndLevels:
    """Build the merge tree and the pyramid levels of `source` with a class model."""
    return _core.swa.build_pyramid_with_model(source, core_model, parameters, bayesian)


def _resolve_swa_parameters(overrides: Mapping[str, object]) -> Parameters:
    """Return the defaults of `swa` with `overrides` applied."""
    for name in overrides:
        _checks.check_choice("each key of parameters", name, Parameters._fields)
    signature = inspect.signature(swa)
    defaults = {name: signature.parameters[name].default for name in Parameters._fields}
    return Parameters.from_keywords(**defaults | dict(overrides))


def _prepare_examples(
    images: Any, labels: Any, options: ImageOptions
) -> list[tuple[Input, ArrayLike]]:
    """Return an (image, labels) pair for each training image."""
    if not isinstance(images, list | tuple):
        return [(prepare_image(images, **options), labels)]
    if not images:
        raise ValueError(f"images must not be empty, got {images!r}")
    if not isinstance(labels, list | tuple):
        raise ValueError(f"labels must be a list if images is a list, got {type(labels).__name__}")
    if len(labels) != len(images):
        raise ValueError(f"labels must have one array per image ({len(images)}), got {len(labels)}")
    return [
        (prepare_image(image, **options), image_labels)
        for image, image_labels in zip(images, labels, strict=True)
    ]


def _flatten_class_labels(
    labels: ArrayLike, source: Input, ignored_value: int
) -> NDArray[np.int64]:
    """Return `labels` in raster order, with `_UNLABELED` at unlabeled and masked pixels."""
    array = check_spatial_shape("labels", labels, source.shape)
    values = np.asarray(array)
    is_labeled = ~np.ma.getmaskarray(array) & (values >= 0) & (values != ignored_value)
    if source.mask is not None:
        is_labeled &= source.mask.reshape(source.shape)
    classes = as_integer_labels("labels", values, np.int64, valid=is_labeled)
    class_map = np.where(is_labeled, classes, _UNLABELED)
    return class_map.reshape(-1)


def _encode_classes(class_map: NDArray[np.int64], classes: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Return each pixel's index into the sorted `classes`, or the uint32 maximum if unlabeled."""
    return np.where(class_map < 0, _UNLABELED, classes.searchsorted(class_map)).astype(np.uint32)
