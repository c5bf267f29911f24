"""Masks for a grid of point prompts.

The decoder is SAM 2.1's, with its cross-attention projections applied to the 8 prompt tokens
instead of the 4,096 image cells. The result is the same, and it takes less time on a CPU.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

INPUT_SIZE = 1024
CELLS_PER_SIDE = 64
CHANNEL_COUNT = 256
TOKEN_COUNT = 8
HEAD_COUNT = 8
HEAD_SIZE = 16
MASKS_PER_POINT = 3
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class MaskPredictor:
    """Predicts `MASKS_PER_POINT` masks for each point of a square grid with a `Sam2Model`."""

    def __init__(self, model: Any, grid_size: int) -> None:
        self._model = model.eval()
        self._decoder = model.mask_decoder
        coordinates = (torch.arange(grid_size, device=model.device) + 0.5) * INPUT_SIZE / grid_size
        points = torch.cartesian_prod(coordinates, coordinates).view(1, -1, 1, 2)
        is_foreground = torch.ones(points.shape[:3], dtype=torch.int32, device=model.device)
        point_tokens, self._no_mask_embedding = model.prompt_encoder(
            points, is_foreground, None, None
        )
        embeddings = (
            self._decoder.obj_score_token,
            self._decoder.iou_token,
            self._decoder.mask_tokens,
        )
        output_tokens = torch.cat([embedding.weight for embedding in embeddings])
        self._tokens = torch.cat([output_tokens.expand(grid_size**2, -1, -1), point_tokens[0]], 1)
        positions = model.get_image_wide_positional_embeddings()[0]
        self._positions = positions.flatten(1).T.contiguous()

    def predict_masks(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits (N, 256, 256) and predicted IoUs (N,) for a uint8 image (H, W, 3)."""
        cells, *skip_features = self._encode_image(image)
        # On a CPU, small batches stay in the cache.
        batches = self._tokens.split(256 if cells.is_cuda else 2)
        results = [self._decode_masks(batch, cells, skip_features) for batch in batches]
        logits = torch.cat([logits for logits, _ in results])
        ious = torch.cat([ious for _, ious in results])
        logits = logits.view(-1, CELLS_PER_SIDE, CELLS_PER_SIDE, 2, 2, 2, 2)
        logits = logits.permute(0, 1, 3, 5, 2, 4, 6)
        mask_side = 4 * CELLS_PER_SIDE
        return logits.reshape(-1, mask_side, mask_side).float(), ious.flatten().float()

    def _encode_image(self, image: Tensor) -> list[Tensor]:
        """Return the cell embeddings and the skip features of both upsampling stages."""
        pixels = image.to(self._model.device).permute(2, 0, 1)[None] / 255
        pixels = F.interpolate(pixels, INPUT_SIZE, mode="bicubic").clamp(0, 1)
        mean = pixels.new_tensor(IMAGENET_MEAN).view(3, 1, 1)
        std = pixels.new_tensor(IMAGENET_STD).view(3, 1, 1)
        fine, middle, coarse = self._model.get_image_embeddings((pixels - mean) / std)
        cells = (coarse + self._no_mask_embedding)[0].flatten(1).T.contiguous()
        # Subpixels are stored by cell, which makes each transposed convolution a matrix product.
        side = CELLS_PER_SIDE
        middle = middle[0] + self._decoder.upscale_conv1.bias.view(-1, 1, 1)
        middle = middle.reshape(64, side, 2, side, 2).permute(1, 3, 2, 4, 0)
        fine = fine[0] + self._decoder.upscale_conv2.bias.view(-1, 1, 1)
        fine = fine.reshape(32, side, 2, 2, side, 2, 2).permute(1, 4, 2, 5, 3, 6, 0)
        return [cells, middle.reshape(-1, 4 * 64), fine.reshape(-1, 4 * 32)]

    def _decode_masks(
        self, tokens: Tensor, cells: Tensor, skip_features: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        decoder = self._decoder
        queries, cells = self._apply_transformer(tokens, cells)
        norm = decoder.upscale_layer_norm
        features = _upsample(cells, decoder.upscale_conv1, skip_features[0])
        features = F.gelu(F.layer_norm(features, norm.weight.shape, norm.weight, norm.bias, 1e-6))
        features = F.gelu(_upsample(features, decoder.upscale_conv2, skip_features[1]))
        # Tokens 0 and 1 predict the object score and the IoUs. Mask 0 is the single-mask output.
        mask_weights = [
            decoder.output_hypernetworks_mlps[index](queries[:, 2 + index])
            for index in range(1, 1 + MASKS_PER_POINT)
        ]
        logits = torch.stack(mask_weights, 1) @ features.mT
        return logits, decoder.iou_prediction_head(queries[:, 1])[:, 1:]

    def _apply_transformer(self, tokens: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        transformer = self._decoder.transformer
        queries = tokens
        for index, layer in enumerate(transformer.layers):
            keys = queries + tokens if index else queries
            update = layer.self_attn(query=keys[None], key=keys[None], value=queries[None])[0][0]
            queries = layer.layer_norm1(queries + update if index else update)
            cell_keys = cells + self._positions
            attention = layer.cross_attn_token_to_image
            update = _attend_to_image(attention, queries + tokens, cell_keys, cells)
            queries = layer.layer_norm2(queries + update)
            queries = layer.layer_norm3(queries + layer.mlp(queries))
            attention = layer.cross_attn_image_to_token
            update = _attend_to_tokens(attention, cell_keys, queries + tokens, queries)
            cells = layer.layer_norm4(update.add_(cells))
        attention = transformer.final_attn_token_to_image
        update = _attend_to_image(attention, queries + tokens, cells + self._positions, cells)
        return transformer.layer_norm_final_attn(queries + update), cells


def _upsample(features: Tensor, convolution: Any, skip_features: Tensor) -> Tensor:
    """Apply a 2x2 transposed convolution to (points, positions, channels) features."""
    weight = convolution.weight.permute(2, 3, 1, 0).reshape(-1, convolution.in_channels)
    upsampled = F.linear(features, weight).add_(skip_features)
    return upsampled.view(len(features), -1, convolution.out_channels)


def _split_heads(tokens: Tensor) -> Tensor:
    return tokens.view(-1, TOKEN_COUNT, HEAD_COUNT, HEAD_SIZE)


def _project_to_cells(tokens: Tensor, projection: Any) -> Tensor:
    """Multiply each head of `tokens` by the transposed `projection` of the image cells."""
    weight = projection.weight.view(HEAD_COUNT, HEAD_SIZE, CHANNEL_COUNT)
    return torch.einsum("pthd,hdc->pthc", tokens, weight).flatten(1, 2)


def _attend_to_image(attention: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    queries = _split_heads(attention.q_proj(queries)) / HEAD_SIZE**0.5
    weights = (_project_to_cells(queries, attention.k_proj) @ keys.mT).softmax(-1)
    pooled = (weights @ values).view(-1, TOKEN_COUNT, HEAD_COUNT, CHANNEL_COUNT)
    value_weight = attention.v_proj.weight.view(HEAD_COUNT, HEAD_SIZE, CHANNEL_COUNT)
    pooled = torch.einsum("pthc,hdc->pthd", pooled, value_weight).flatten(2)
    output: Tensor = attention.o_proj(pooled + attention.v_proj.bias)
    return output


def _attend_to_tokens(attention: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    point_count = len(keys)
    keys = _split_heads(attention.k_proj(keys)) / HEAD_SIZE**0.5
    bias = (keys * attention.q_proj.bias.view(HEAD_COUNT, HEAD_SIZE)).sum(-1)
    scores = _project_to_cells(keys, attention.q_proj) @ queries.mT + bias.view(point_count, -1, 1)
    weights = scores.view(point_count, TOKEN_COUNT, -1).softmax(1).view(scores.shape)
    output_weight = attention.o_proj.weight.view(CHANNEL_COUNT, HEAD_COUNT, HEAD_SIZE)
    values = torch.einsum("pthd,chd->pthc", _split_heads(attention.v_proj(values)), output_weight)
    # The weights of each head sum to 1, so each head contributes an equal part of the bias.
    values = values + attention.o_proj.bias / HEAD_COUNT
    output: Tensor = weights.mT @ values.flatten(1, 2)
    return output
