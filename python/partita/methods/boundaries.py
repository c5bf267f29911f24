"""Boundary detection."""

import os
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _checks, _core
from partita._input import ImageLike, Input, Runner, prepare_image
from partita._keywords import ImageOptions, takes_image

type Detector = str | os.PathLike[str]

_DETECTOR_NAMES = ("auto", "trained", "untrained")
_MAX_MODEL_BYTES = 1 << 28


class DetectorConfig(NamedTuple):
    """A boundary detector and its working resolution. The Rust extension reads these fields."""

    detector: str
    weights: bytes | None
    working_pixels: int | None
    #: A precomputed boundary map in raster order, which replaces the detector's output.
    strength: NDArray[np.float32] | None = None


def load_detector_config(detector: Detector, working_pixels: int | None) -> DetectorConfig:
    """Validate the detector's parameters, and read the weights if `detector` is a path."""
    if working_pixels is not None:
        working_pixels = _checks.check_integer("working_pixels", working_pixels, minimum=1)
    if isinstance(detector, str) and detector in _DETECTOR_NAMES:
        return DetectorConfig(detector, None, working_pixels)
    is_file = isinstance(detector, str | os.PathLike) and Path(detector).is_file()
    if not is_file or Path(detector).stat().st_size > _MAX_MODEL_BYTES:
        raise ValueError(
            f"detector must be one of {list(_DETECTOR_NAMES)} or a model file of at most "
            f"{_MAX_MODEL_BYTES >> 20} MiB, got {detector!r}"
        )
    return DetectorConfig("trained", Path(detector).read_bytes(), working_pixels)


def precompute_globalized_map(
    source: Input, config: DetectorConfig
) -> tuple[Input, DetectorConfig]:
    """Run the detector and globalize its boundary map.

    Return `source` with a callback for the remaining progress, and `config` with the map.
    """
    # SciPy is slow to import.
    from partita.methods._globalization import globalize_boundary_map

    detection_source = source._replace(runner=_rescale_progress(source.runner, 0, 0.25))
    local_strength = _core.contours.detect_boundaries(detection_source, config, False)
    mask_source = source._replace(runner=_rescale_progress(source.runner, 0.25, 0.25))
    is_valid = _core.prepared_image.compute_valid_mask(mask_source)
    globalization_runner = _rescale_progress(source.runner, 0.25, 0.75)
    strength = globalize_boundary_map(
        local_strength, is_valid, source.spacing, globalization_runner
    )
    remaining_source = source._replace(runner=_rescale_progress(source.runner, 0.75, 1))
    return remaining_source, config._replace(strength=strength.ravel())


def _rescale_progress(runner: Runner, start: float, end: float) -> Runner:
    """Return `runner` with its progress mapped from [0, 1] to [start, end]."""
    report_progress = runner.progress
    if report_progress is None:
        return runner
    return runner._replace(
        progress=lambda fraction: report_progress(start + (end - start) * fraction)
    )


@takes_image
def boundaries(
    image: ImageLike,
    *,
    detector: Detector = "auto",
    working_pixels: int | None = None,
    globalize: bool = False,
    thin: bool = False,
    **options: Unpack[ImageOptions],
) -> NDArray[np.float32]:
    """Detect color and texture boundaries with a convolutional network or gPb-style cues.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    detector : {"auto", "trained", "untrained"} or path-like
        "trained" is a small network for 2-D grayscale and color images, trained on data for
        non-commercial research. "untrained" accepts any image and never uses those weights.
        "auto" selects "trained" if it applies and the image is at least 8 pixels across. A path
        selects a network that you trained.
    working_pixels : int, optional
        A larger image is first downsampled to this many pixels, so that boundaries outline objects
        and not their surface detail. By default, 250,000 in 2-D and no limit in 3-D.
    globalize : bool
        Apply spectral globalization, which strengthens the boundaries between large regions and
        weakens the others. It uses the eigenvectors of the map's intervening-contour graph.
    thin : bool
        Apply non-maximum suppression, as boundary benchmarks expect.

    Returns
    -------
    strength : ndarray of float32, of shape ([D,] H, W)
        Likelihood that each pixel is on a boundary, in [0, 1]. Nodata is 0.

    Raises
    ------
    ValueError
        If `detector` is neither a known name nor a valid model file, or if it selects a network
        and the image is not 2-D grayscale or sRGB.

    See Also
    --------
    contour_hierarchy, segment

    Notes
    -----
    The network's output is averaged over three scales. The untrained detector combines multiscale
    gradient, histogram and texture cues in the manner of gPb [1]_, which is also the source of the
    spectral globalization.

    References
    ----------
    .. [1] P. Arbeláez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
       image segmentation", IEEE TPAMI, 2011.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> halves = np.repeat(np.uint8([[30, 220]]), 20, axis=1).repeat(30, axis=0)
    >>> int(pt.boundaries(halves)[15].argmax()) in (19, 20)
    True
    """
    config = load_detector_config(detector, working_pixels)
    thin = _checks.check_bool("thin", thin)
    source = prepare_image(image, **options)
    if _checks.check_bool("globalize", globalize):
        source, config = precompute_globalized_map(source, config)
    return _core.contours.detect_boundaries(source, config, thin)
