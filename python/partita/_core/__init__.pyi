from . import (
    clustering,
    cuts,
    evaluate,
    features,
    felzenszwalb,
    hierarchy,
    network,
    picture,
    source,
    spanning,
    swa,
)

__all__ = [
    "__version__",
    "clustering",
    "cuts",
    "evaluate",
    "features",
    "felzenszwalb",
    "hierarchy",
    "network",
    "picture",
    "source",
    "spanning",
    "swa",
]

__version__: str
