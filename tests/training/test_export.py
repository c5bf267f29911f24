"""The exported model, as the Rust extension runs it."""

import numpy as np
import safetensors.torch
import torch

from partita import _core
from partita._input import prepare_image
from training.export import FORMAT_METADATA, fold_batch_norms
from training.network import BoundaryNetwork, compute_input_features


def test_rust_inference_matches_pytorch():
    torch.manual_seed(0)
    network = BoundaryNetwork((16, 24, 32), (2, 1, 2))
    image = torch.rand(1, 3, 32, 48)
    features = compute_input_features(image)
    with torch.no_grad():
        # These passes accumulate the batch statistics.
        for _ in range(20):
            network(features)
        network.eval()
        expected = torch.pixel_shuffle(network(features), 2).sigmoid()[0, 0]
    weights = safetensors.torch.save(fold_batch_norms(network), FORMAT_METADATA)
    actual = _core.network.predict_boundaries(
        prepare_image(image[0].numpy(), channel_axis=0), weights
    )
    np.testing.assert_allclose(actual, expected.numpy(), atol=1e-5)
