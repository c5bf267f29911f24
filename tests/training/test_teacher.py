"""The conversion of the teacher's masks to boundary maps."""

from pathlib import Path

import numpy as np
import pytest
import torch


@pytest.fixture(autouse=True)
def _training_on_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def create_step_logits(column, size=64):
    """Return logits that are positive to the left of the edge before `column`."""
    return (column - 0.5 - torch.arange(size)).expand(size, -1) * 8


def test_ridge_follows_zero_level():
    from training.teacher.boundary_map import sum_ridges

    strength = sum_ridges(create_step_logits(20)[None], torch.ones(1))
    assert strength.shape == (63, 63)
    np.testing.assert_array_equal(strength.argmax(1), 19)
    np.testing.assert_allclose(strength[:, 18], strength[:, 20])
    assert strength[:, 25:].max() == 0


def test_duplicate_and_unstable_masks_dropped():
    from training.teacher.boundary_map import select_masks

    logits = [create_step_logits(20), create_step_logits(21), create_step_logits(50)]
    logits.append(create_step_logits(35) / 1000)
    indices, weights = select_masks(torch.stack(logits), torch.tensor([0.8, 0.9, 0.7, 0.99]))
    assert indices.tolist() == [1, 2]
    assert (weights > 0).all()
