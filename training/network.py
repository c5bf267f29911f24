"""The boundary network: a small U-Net whose finest level has half of the image's resolution."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

#: The rows give the luminance, red-green and yellow-blue channels.
RGB_TO_OPPONENT = torch.tensor([[1.0, 2.0, 1.0], [6.0, -6.0, 0.0], [2.0, 2.0, -4.0]])
INPUT_CHANNEL_COUNT = 16


def compute_input_features(images: Tensor) -> Tensor:
    """Return the opponent colors and contrast of sRGB from 0 to 1, pixel-unshuffled by 2."""
    color = (RGB_TO_OPPONENT @ (images - 0.5).flatten(2)).view(images.shape)
    padded_color = F.pad(color, (0, 1, 0, 1), mode="replicate")
    # The Roberts cross is centered on a pixel's bottom-right corner, as the targets are.
    diagonal = padded_color[..., 1:, 1:] - color
    antidiagonal = padded_color[..., 1:, :-1] - padded_color[..., :-1, 1:]
    squared_gradient = (diagonal * diagonal + antidiagonal * antidiagonal).sum(1, keepdim=True)
    contrast = 3 * (squared_gradient + 1e-3).sqrt().sqrt() - 1.5
    features = F.pixel_unshuffle(torch.cat([color, contrast], 1), 2)
    return features.contiguous(memory_format=torch.channels_last)


class ConvBlock(nn.Sequential):
    """A 3x3 convolution, batch normalization and ReLU."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))

    def fuse_batch_norm(self) -> nn.Conv2d:
        """Return a single convolution that includes the batch normalization."""
        convolution, batch_norm, _ = self.eval()
        return nn.utils.fuse_conv_bn_eval(
            cast(nn.Conv2d, convolution), cast(nn.BatchNorm2d, batch_norm)
        )


class BoundaryNetwork(nn.Module):
    """A U-Net whose level ``i`` has ``widths[i]`` channels at 1 / 2^(i + 1) of the resolution.

    The encoder has ``depths[i]`` blocks on level ``i``. The decoder projects and upsamples the
    coarser level, adds the skip connection, and applies one block. The names of the submodules
    are the tensor names in the model file.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList()
        for level, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            if level == 0:
                blocks = [ConvBlock(INPUT_CHANNEL_COUNT, width)]
            else:
                blocks = [ConvBlock(widths[level - 1], width, stride=2)]
            blocks += [ConvBlock(width, width) for _ in range(depth - 1)]
            self.down.append(nn.Sequential(*blocks))
        self.project = nn.ModuleList(
            nn.Conv2d(coarse_width, fine_width, 1) for fine_width, coarse_width in pairwise(widths)
        )
        self.up = nn.ModuleList(ConvBlock(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4, 3, padding=1)
        nn.init.constant_(self.head.get_parameter("bias"), -2.0)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        """Return the pixel-unshuffled logits for the result of `compute_input_features`."""
        skip_features = []
        for encoder_stage in self.down:
            features = encoder_stage(features)
            skip_features.append(features)
        for level in reversed(range(len(self.up))):
            upsampled = F.interpolate(self.project[level](features), scale_factor=2.0)
            features = self.up[level](skip_features[level] + upsampled)
        logits: Tensor = self.head(features)
        return logits
