"""Writes the file that the crate reads: plain convolutions in safetensors."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn

from partita.io._output_path import OutputPath

from .examples import Example
from .fit import Trainer
from .network import Layer, Network

FORMAT = {"partita_boundary_network": "1"}
CALIBRATION_BATCHES = 60


@torch.no_grad()
def export(checkpoint: Path, examples: Sequence[Example], model: Path) -> None:
    """Writes the running average of the weights, with batch statistics measured for it."""
    trainer = Trainer.load(checkpoint)
    batches = (trainer.recipe.batch(examples, step) for step in range(CALIBRATION_BATCHES))
    torch.optim.swa_utils.update_bn(batches, trainer.average)
    tensors = folded(trainer.average)
    # Without the loss's extra weight on boundaries, the output is a share of annotators.
    tensors["head.bias"] = tensors["head.bias"] - math.log(trainer.recipe.boundary_weight)
    OutputPath.create(model, checkpoint).write_bytes(save(tensors, FORMAT))


def folded(network: Network) -> dict[str, Tensor]:
    """Each convolution's weights and biases, with its batch normalisation folded in."""
    convolutions: dict[str, nn.Module] = {"head": network.head}
    convolutions |= dict(network.project.named_modules(prefix="project"))
    for name, layer in network.named_modules():
        if isinstance(layer, Layer):
            convolutions[name] = layer.fused()
    return {
        f"{name}.{kind}": values.detach().contiguous()
        for name, convolution in convolutions.items()
        for kind, values in convolution.named_parameters(recurse=False)
    }
