"""The Rust forward pass of the boundary network, against a NumPy reference."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save
from scipy.special import expit

from partita import _core
from partita._input import prepare_image

FORMAT_METADATA = {"partita_boundary_network": "1"}
OPPONENT_COLOR_MATRIX = np.array([[1, 2, 1], [6, -6, 0], [2, 2, -4]])


def create_random_tensors(widths=(16, 32, 48, 64), depths=(2, 3, 2, 2)):
    """Return the tensors of a network with these channel and layer counts per level."""
    weight_shapes = {"head": (4, widths[0], 3, 3)}
    input_channels = 16
    for level, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        if level > 0:
            weight_shapes[f"project.{level - 1}"] = (input_channels, width, 1, 1)
            weight_shapes[f"up.{level - 1}"] = (input_channels, input_channels, 3, 3)
        for index in range(depth):
            weight_shapes[f"down.{level}.{index}"] = (width, input_channels, 3, 3)
            input_channels = width
    rng = np.random.default_rng(0)
    tensors = {}
    for name, shape in weight_shapes.items():
        fan_in = np.prod(shape[1:])
        tensors[f"{name}.weight"] = rng.normal(0, 1.2 / np.sqrt(fan_in), shape).astype(np.float32)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0]).astype(np.float32)
    return tensors


def compute_input_features(image, level_count):
    """Return the opponent colors and the Roberts cross response of each 2 x 2 block."""
    padding = [(0, -side % 2**level_count + 1) for side in image.shape[:2]]
    padded = np.pad(image / 255 - 0.5, [*padding, (0, 0)], "symmetric")
    color = padded @ OPPONENT_COLOR_MATRIX.T
    diagonal_difference = color[1:, 1:] - color[:-1, :-1]
    antidiagonal_difference = color[1:, :-1] - color[:-1, 1:]
    squared_gradient = (diagonal_difference**2 + antidiagonal_difference**2).sum(2)
    features = np.dstack([color[:-1, :-1], 3 * (squared_gradient + 1e-3) ** 0.25 - 1.5])
    blocks = sliding_window_view(features, (2, 2), (0, 1))[::2, ::2]
    return blocks.reshape(*blocks.shape[:2], 16)


def run_reference_network(image, tensors, depths):
    def apply_convolution(name, features, stride=1):
        kernel = tensors[f"{name}.weight"]
        radius = kernel.shape[-1] // 2
        padded = np.pad(features, [(radius, radius), (radius, radius), (0, 0)])
        windows = sliding_window_view(padded, kernel.shape[2:], (0, 1))[::stride, ::stride]
        return np.tensordot(windows, kernel, [(2, 3, 4), (1, 2, 3)]) + tensors[f"{name}.bias"]

    features = compute_input_features(image, len(depths))
    skip_connections = []
    for level, depth in enumerate(depths):
        for index in range(depth):
            stride = 2 if level > 0 and index == 0 else 1
            features = apply_convolution(f"down.{level}.{index}", features, stride).clip(0)
        skip_connections.append(features)
    for level in reversed(range(len(depths) - 1)):
        upsampled = apply_convolution(f"project.{level}", features).repeat(2, 0).repeat(2, 1)
        features = apply_convolution(f"up.{level}", skip_connections[level] + upsampled).clip(0)
    logit_blocks = apply_convolution("head", features).reshape(*features.shape[:2], 2, 2)
    logits = logit_blocks.swapaxes(1, 2).reshape(2 * len(features), -1)
    return expit(logits)[: image.shape[0], : image.shape[1]]


def run_network(image, tensors=None, metadata=FORMAT_METADATA, **options):
    if tensors is None:
        tensors = create_random_tensors()
    return _core.network.predict_boundaries(
        prepare_image(image, **options), save(tensors, metadata)
    )


def create_noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (33, 2), (64, 48), (81, 123)])
@pytest.mark.parametrize(
    ("widths", "depths"), [((16, 32, 48, 64), (2, 3, 2, 2)), ((5, 21), (1, 2)), ((33,), (1,))]
)
def test_matches_reference(shape, widths, depths):
    image = create_noise(*shape, 3)
    tensors = create_random_tensors(widths, depths)
    expected = run_reference_network(image, tensors, depths)
    assert_allclose(run_network(image, tensors), expected, atol=2e-5)


@pytest.mark.parametrize("depths", [(1,), (3, 1), (2, 3, 2, 2)])
def test_tiling_has_no_seams(depths):
    image = create_noise(1100, 1100, 3)
    tensors = create_random_tensors([8] * len(depths), depths)
    # The crop fits in one tile, and contains the tile seams of the full image.
    crop_strength = run_network(image[320:800, 320:800], tensors)
    strength = run_network(image, tensors)
    assert_array_equal(strength[448:672, 448:672], crop_strength[128:352, 128:352])


def test_encoding_and_thread_invariance():
    gray = create_noise(50, 70)
    expected = run_network(np.dstack([gray] * 3), threads=1)
    assert_array_equal(run_network(gray), expected)
    assert_array_equal(run_network(gray * np.uint16(257), data_range=(0, 65535)), expected)


def test_nodata_values_are_ignored():
    image = create_noise(60, 70, 3)
    mask = create_noise(60, 70) > 40
    mask[:25, 30:] = False
    strength = run_network(image, mask=mask)
    assert_array_equal(run_network(np.where(mask[..., None], image / 255, np.nan)), strength)
    assert_array_equal(strength > 0, mask)
    assert not run_network(image, mask=np.zeros_like(mask)).any()


@pytest.mark.parametrize("valid_fraction", [0.002, 0.5, 0.98])
def test_no_response_at_nodata_boundary(valid_fraction):
    image = np.full((60, 70), 200, np.uint8)
    mask = create_noise(60, 70) < 256 * valid_fraction
    assert_array_equal(run_network(image, mask=mask)[mask], run_network(image)[mask])


def test_nodata_is_filled_by_reflection():
    left_half = create_noise(40, 32, 3)
    image = np.hstack([left_half, left_half[:, ::-1]])
    mask = np.tile(np.arange(64) < 32, (40, 1))
    assert_array_equal(run_network(image, mask=mask)[mask], run_network(image)[mask])


def test_overflow_stays_in_range():
    tensors = {name: 1e20 * values for name, values in create_random_tensors().items()}
    strength = run_network(create_noise(20, 20), tensors)
    assert ((strength >= 0) & (strength <= 1)).all()


@pytest.mark.parametrize(("shape", "channel_axis"), [((4, 9, 9), None), ((9, 9, 5), -1)])
def test_rejects_volume_and_multichannel(shape, channel_axis):
    with pytest.raises(ValueError, match=r"2-D and gr[ae]y or RGB"):
        run_network(create_noise(*shape), channel_axis=channel_axis)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("head.bias", None, "without head.bias"),
        ("down.0.0.weight", None, "without down.0.0.weight"),
        ("head.bias", np.zeros(4), "F64"),
        ("up.1.weight", np.zeros((32, 16, 3, 3), np.float32), r"must be F32 \[32, 32, 3, 3\]"),
        ("head.bias", np.full(4, np.nan, np.float32), "NaN"),
        ("down.0.0.bias", np.zeros(0, np.float32), "0 channels"),
        ("down.0.0.bias", np.zeros(999, np.float32), "999 channels"),
        ("down.9.0.bias", np.zeros(4, np.float32), r"tensor.*down\.9\.0\.bias"),
    ],
)
def test_rejects_invalid_tensor(name, values, message):
    tensors = create_random_tensors()
    if values is None:
        del tensors[name]
    else:
        tensors[name] = values
    with pytest.raises(ValueError, match=message):
        run_network(create_noise(9, 9), tensors)


def test_rejects_invalid_file():
    image = create_noise(9, 9)
    with pytest.raises(ValueError, match="must be a boundary network"):
        run_network(image, metadata=None)
    with pytest.raises(ValueError, match="version 2"):
        run_network(image, metadata=dict.fromkeys(FORMAT_METADATA, "2"))
    valid_bytes = save(create_random_tensors(), FORMAT_METADATA)
    for corrupt_bytes in (b"", b"not a model", valid_bytes[:100], valid_bytes[:-1]):
        with pytest.raises(ValueError, match="must be a safetensors file"):
            _core.network.predict_boundaries(prepare_image(image), corrupt_bytes)
