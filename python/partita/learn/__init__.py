"""Distance metric learning for pixels, from labeled images."""

from partita.learn._forest import Forest, forest
from partita.learn._itml import itml
from partita.learn._lmnn import lmnn
from partita.learn._metric import Metric

__all__ = ["Forest", "Metric", "forest", "itml", "lmnn"]
