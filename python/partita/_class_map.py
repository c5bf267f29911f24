"""Label arrays in which 0 is a class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

NODATA_CLASS = -1


class ClassMap(np.ndarray[Any, np.dtype[np.signedinteger[Any]]]):
    """A NumPy array of class ids, in which 0 is a class and -1 is nodata.

    In any other label array, 0 is nodata. The type tells `partita.io.write` and the functions of
    `partita.regions` which convention applies. Slices and copies keep the type, and the results
    of arithmetic are plain arrays.

    Parameters
    ----------
    classes : array_like of int
        The class of each pixel. Masked pixels become -1.

    Raises
    ------
    TypeError
        If `classes` does not hold integers or booleans.

    Examples
    --------
    >>> import partita as pt
    >>> pt.regions.statistics(pt.ClassMap([[0, 0, 1, -1]]))["label"]
    array([0, 1])
    """

    def __new__(cls, classes: ArrayLike) -> Self:
        array: Any = np.asanyarray(classes)
        if array.dtype.kind not in "bui":
            raise TypeError(f"classes must hold integers or booleans, got dtype {array.dtype}")
        array = array.astype(
            np.int32 if np.can_cast(array.dtype, np.int32) else np.int64, copy=False
        )
        if hasattr(array, "filled"):
            array = array.filled(NODATA_CLASS)
        class_map: Self = array.view(cls)
        return class_map

    def __array_wrap__(
        self, array: NDArray[Any], context: object = None, return_scalar: bool = False, /
    ) -> Any:
        return array[()] if return_scalar else np.asarray(array)
