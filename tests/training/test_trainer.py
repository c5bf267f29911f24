"""The training loop, from Python and from the CLI."""

from functools import partial

import numpy as np
import pytest

import partita as pt
from helpers.cli_runner import run_cli
from training.__main__ import main
from training.config import Schedule, TrainingConfig
from training.dataset import load_examples
from training.export import export_model
from training.trainer import train_network


def test_resumed_equals_uninterrupted(data_directories, tmp_path, monkeypatch):
    monkeypatch.setattr("training.trainer.CHECKPOINT_INTERVAL_STEPS", 2)
    monkeypatch.setattr("training.export.CALIBRATION_BATCH_COUNT", 2)
    examples = load_examples(*data_directories)
    config = TrainingConfig(batch_size=2, crop_size=32)
    resumed_directory = tmp_path / "resumed"
    fresh_directory = tmp_path / "fresh"
    train_network(examples, config, Schedule(10, 2), resumed_directory)
    for run_directory in (resumed_directory, fresh_directory):
        checkpoint_path = train_network(examples, config, Schedule(7, 3), run_directory)
        export_model(checkpoint_path, examples, run_directory / "model")
    assert (resumed_directory / "model").read_bytes() == (fresh_directory / "model").read_bytes()
    with pytest.raises(ValueError, match="another configuration"):
        train_network(examples, TrainingConfig(seed=1), Schedule(7, 3), resumed_directory)


def test_cli_trains_usable_model(data_directories, tmp_path, monkeypatch):
    create_small_config = partial(TrainingConfig, batch_size=4, crop_size=32)
    monkeypatch.setattr("training.config.TrainingConfig", create_small_config)
    monkeypatch.setattr("training.config.WARMUP_STEPS", 5)
    monkeypatch.setattr("training.export.CALIBRATION_BATCH_COUNT", 8)
    options = ["--steps", 80, "--cool-down", 20, "--float32"]
    run_cli("fit", *data_directories, tmp_path / "run", *options, command=main)

    model_path = tmp_path / "run/model.safetensors"
    rows, columns = np.indices((48, 64))
    expected_labels = 1 + (columns > 40) + 2 * (rows > 11)
    image = np.uint8(50 * expected_labels)
    labels = pt.segment(image, 4, detector=model_path)
    assert pt.evaluate.scores(labels, expected_labels).covering > 0.95
    strength = pt.boundaries(image, detector=model_path)
    assert strength[20:40, 39:42].max(axis=1).mean() > 5 * strength[20:40, 10:30].mean()
