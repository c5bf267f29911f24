"""The hyperparameters of a training run, and its learning rate schedule."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

WARMUP_STEPS = 100
#: The fields of `TrainingConfig` whose key in a checkpoint is not their name.
_CHECKPOINT_KEYS = {"batch_size": "crops", "learning_rate": "rate"}


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters that are constant throughout a run."""

    widths: tuple[int, ...] = (16, 32, 48, 64)
    depths: tuple[int, ...] = (2, 3, 2, 2)
    batch_size: int = 8
    crop_size: int = 160
    learning_rate: float = 0.01
    weight_decay: float = 0.04
    #: The weight of the positive class in the binary cross-entropy.
    boundary_weight: float = 3.0
    bfloat16: bool = True
    seed: int = 0

    @classmethod
    def from_checkpoint_dict(cls, values: dict[str, Any]) -> Self:
        """Invert `to_checkpoint_dict`."""
        field_names = {key: name for name, key in _CHECKPOINT_KEYS.items()}
        return cls(**{field_names.get(key, key): value for key, value in values.items()})

    def to_checkpoint_dict(self) -> dict[str, Any]:
        """Return the fields as a checkpoint stores them."""
        return {_CHECKPOINT_KEYS.get(name, name): value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Schedule:
    """A linear warmup, a constant learning rate, and a linear decay to 0 over `decay_steps`."""

    total_steps: int
    decay_steps: int

    def compute_rate_factor(self, step: int) -> float:
        """Return the fraction of the peak learning rate at the zero-based `step`."""
        warmup_factor = (step + 1) / WARMUP_STEPS
        decay_factor = (self.total_steps - step) / max(self.decay_steps, 1)
        return min(1.0, warmup_factor, decay_factor)

    def get_checkpoint_path(self, run_directory: Path, step: int) -> Path:
        """Return the path for the state after `step` steps. Before its decay, it is shared."""
        file_name = f"{step:06}.pt"
        if step <= self.total_steps - self.decay_steps:
            return run_directory / file_name
        return run_directory / f"cooled-{self.total_steps}-{self.decay_steps}" / file_name
