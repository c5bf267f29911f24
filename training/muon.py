"""The Muon optimizer (Jordan et al., 2024): Nesterov momentum with orthogonalized updates."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """Optimizes convolution kernels, each as a matrix with a row for each output channel."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                gradient = kernel.grad.flatten(1)
                velocity = self.state[kernel].setdefault("velocity", torch.zeros_like(gradient))
                velocity.lerp_(gradient, 1 - group["momentum"])
                update = _orthogonalize_matrix(gradient.lerp(velocity, group["momentum"]))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.view(kernel.shape), alpha=group["lr"])


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Return `matrix` with singular values near 1, by a quintic Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram_matrix = matrix @ matrix.T
        polynomial = torch.addmm(gram_matrix, gram_matrix, gram_matrix, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
