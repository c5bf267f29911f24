from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from partita._input import Runner
from partita.graph._max_flow import CutProblem

__all__ = ["MaxFlowSolver", "Network", "minimize_energy", "pair_arcs", "solve_min_cut"]

@final
class Network:
    @staticmethod
    def grid(shape: Sequence[int], offsets: Sequence[Sequence[int]]) -> Network: ...
    @staticmethod
    def from_edges(node_count: int, endpoints: NDArray[np.uint32]) -> Network: ...

@final
class MaxFlowSolver:
    def __new__(cls) -> MaxFlowSolver: ...
    def solve(
        self, problem: CutProblem, changed_nodes: NDArray[np.uint32], runner: Runner
    ) -> tuple[int | float, NDArray[np.bool_]]: ...

def solve_min_cut(problem: CutProblem, runner: Runner) -> tuple[int | float, NDArray[np.bool_]]: ...
def pair_arcs(
    row_starts: NDArray[np.uint32], columns: NDArray[np.uint32], excluded_nodes: Sequence[int]
) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]: ...
def minimize_energy(
    network: Network,
    weights: Sequence[NDArray[Any]],
    unary: NDArray[Any],
    pairwise: NDArray[Any],
    initial_labels: NDArray[np.uint32] | None,
    max_cycles: int,
    runner: Runner,
) -> NDArray[np.int32]: ...
