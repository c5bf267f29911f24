"""The training loop. A step depends only on the previous state, the seed and the step index."""

import copy
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from partita.io._output_path import OutputPath

from .augmentation import sample_crops
from .config import Schedule, TrainingConfig
from .dataset import Example
from .muon import Muon
from .network import BoundaryNetwork, compute_input_features

CHECKPOINT_INTERVAL_STEPS = 250
#: The time constant of the exponential moving average (EMA) of the weights.
EMA_STEPS = 500
#: Adam's learning rate, relative to Muon's.
ADAM_RATE_FACTOR = 0.2


class Trainer:
    """The network, the exponential moving average of its weights, and its optimizers."""

    def __init__(self, config: TrainingConfig) -> None:
        torch.manual_seed(config.seed)
        self.config = config
        self.step = 0
        self.network = BoundaryNetwork(config.widths, config.depths)
        self.ema_network = copy.deepcopy(self.network)
        hidden_kernels: list[Tensor] = []
        other_parameters: list[Tensor] = []
        for name, parameter in self.network.named_parameters():
            if parameter.ndim == 4 and "head" not in name:
                hidden_kernels.append(parameter)
            else:
                other_parameters.append(parameter)
        self.muon = Muon(hidden_kernels, config.learning_rate, config.weight_decay)
        self.adam = torch.optim.Adam(other_parameters, betas=(0.9, 0.99), fused=True)

    @classmethod
    def from_checkpoint(cls, checkpoint_path: Path) -> Self:
        """Restore the state that `save_checkpoint` wrote."""
        state = torch.load(checkpoint_path, weights_only=True)
        trainer = cls(TrainingConfig.from_checkpoint_dict(state["recipe"]))
        trainer.step = state["step"]
        for key, component in trainer._get_components().items():
            component.load_state_dict(state[key])
        return trainer

    def save_checkpoint(self, checkpoint_path: Path) -> None:
        """Write the complete state atomically."""
        state = {key: component.state_dict() for key, component in self._get_components().items()}
        checkpoint = {**state, "recipe": self.config.to_checkpoint_dict(), "step": self.step}
        checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
        with OutputPath.create(checkpoint_path).open() as file:
            torch.save(checkpoint, file)

    def sample_batch(self, examples: Sequence[Example], step: int) -> tuple[Tensor, Tensor]:
        """Return the network's inputs and targets at `step`."""
        rng = np.random.default_rng([self.config.seed, step])
        images, targets = sample_crops(examples, self.config.batch_size, self.config.crop_size, rng)
        return compute_input_features(images), F.pixel_unshuffle(targets, 2)

    def run_step(self, examples: Sequence[Example], rate_factor: float) -> float:
        """Run one step at `rate_factor` times the peak learning rate, and return its loss."""
        inputs, targets = self.sample_batch(examples, self.step)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.config.bfloat16):
            logits = self.network(inputs)
        boundary_weight = torch.tensor(self.config.boundary_weight)
        loss = F.binary_cross_entropy_with_logits(
            logits.float().contiguous(), targets, pos_weight=boundary_weight
        )
        self.network.zero_grad()
        torch.autograd.backward(loss)
        for optimizer, relative_rate in ((self.muon, 1.0), (self.adam, ADAM_RATE_FACTOR)):
            optimizer.param_groups[0]["lr"] = (
                self.config.learning_rate * relative_rate * rate_factor
            )
            optimizer.step()
        self.step += 1
        self._update_ema()
        return loss.item()

    @torch.no_grad()
    def _update_ema(self) -> None:
        # A shorter time constant in the first steps discards the random initialization.
        weight = max(1 / EMA_STEPS, 10 / (self.step + 9))
        parameter_pairs = zip(self.ema_network.parameters(), self.network.parameters(), strict=True)
        for ema_parameter, parameter in parameter_pairs:
            ema_parameter.lerp_(parameter, weight)

    def _get_components(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        """Return the stateful objects by their keys in a checkpoint."""
        return {
            "network": self.network,
            "average": self.ema_network,
            "muon": self.muon,
            "adam": self.adam,
        }


def train_network(
    examples: Sequence[Example], config: TrainingConfig, schedule: Schedule, run_directory: Path
) -> Path:
    """Train to the end of `schedule`, and return the path of the final checkpoint."""
    trainer = _resume_run(config, schedule, run_directory)
    losses = []
    start_time = time.process_time()
    while trainer.step < schedule.total_steps:
        losses.append(trainer.run_step(examples, schedule.compute_rate_factor(trainer.step)))
        if trainer.step % CHECKPOINT_INTERVAL_STEPS == 0 or trainer.step == schedule.total_steps:
            trainer.save_checkpoint(schedule.get_checkpoint_path(run_directory, trainer.step))
            steps_per_second = len(losses) / (time.process_time() - start_time)
            print(
                f"{time.strftime('%X')} step {trainer.step}: loss {np.mean(losses):.4f}, "
                f"{steps_per_second:.1f} steps per CPU second",
                flush=True,
            )
            losses.clear()
            start_time = time.process_time()
    return schedule.get_checkpoint_path(run_directory, schedule.total_steps)


def _resume_run(config: TrainingConfig, schedule: Schedule, run_directory: Path) -> Trainer:
    """Return the trainer of the last checkpoint on `schedule`, or a new one if there is none."""
    for step in range(schedule.total_steps, 0, -1):
        checkpoint_path = schedule.get_checkpoint_path(run_directory, step)
        if checkpoint_path.exists():
            trainer = Trainer.from_checkpoint(checkpoint_path)
            if trainer.config != config:
                raise ValueError(
                    f"{run_directory} was started with another configuration: {trainer.config}"
                )
            return trainer
    return Trainer(config)
