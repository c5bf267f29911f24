"""Graph algorithms for user-supplied graphs, which are SciPy sparse matrices."""

from partita.graph._expansion import alpha_expansion
from partita.graph._flow_files import FlowProblem, read_bk, read_dimacs
from partita.graph._max_flow import Cut, MaxFlow, grid_max_flow, max_flow
from partita.graph._normalized_cut import normalized_cut, normalized_cut_value
from partita.graph._paths import ShortestPaths, shortest_paths
from partita.graph._spanning import felzenszwalb, minimum_spanning_tree
from partita.graph._spectral import affinity, dncuts, eigenvectors, laplacian

__all__ = [
    "Cut",
    "FlowProblem",
    "MaxFlow",
    "ShortestPaths",
    "affinity",
    "alpha_expansion",
    "dncuts",
    "eigenvectors",
    "felzenszwalb",
    "grid_max_flow",
    "laplacian",
    "max_flow",
    "minimum_spanning_tree",
    "normalized_cut",
    "normalized_cut_value",
    "read_bk",
    "read_dimacs",
    "shortest_paths",
]
