"""Attention, which on a CPU is about twice as fast by plain matrix products as by torch's fused kernel."""

import itertools

import torch
from torch import Tensor, nn

from salzoo.models.accelerate.base import needs_gradient, on_onednn
from salzoo.models.accelerate.layers import Product

_SCORES = 1 << 21
"""Attention weights held at a time, so that they stay in the cache."""
_MANY_KEYS = 1024
"""From here on, packing each head's keys and values pays off in float32."""


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Scaled dot-product attention on batch × heads × tokens × channels. `bias` is heads × queries × keys."""
    bias = None if bias is None else bias.to(query.dtype)
    inputs = [query, key, value] + ([] if bias is None else [bias])
    if on_onednn(query) and not any(map(needs_gradient, inputs)):
        if query.dtype == torch.bfloat16:
            return _by_products(query, key, value, bias)
        if bias is None and key.shape[2] >= _MANY_KEYS:
            return _by_packed_products(query, key, value)
    return nn.functional.scaled_dot_product_attention(query, key, value, None if bias is None else bias[None])


def _by_products(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    batch, heads, tokens, channels = query.shape
    result, scale = _empty_result(query, value), channels**-0.5
    step = max(_SCORES // (tokens * key.shape[2]), 1)
    for item, first in itertools.product(range(batch), range(0, heads, step)):
        some = slice(first, first + step)
        q, k = query[item, some], key[item, some].mT
        scores = (q * scale) @ k if bias is None else torch.baddbmm(bias[some], q, k, alpha=scale)
        result[item, some] = scores.softmax(-1) @ value[item, some]
    return result


def _by_packed_products(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    batch, heads, _, channels = query.shape
    result, rows = _empty_result(query, value), max(_SCORES // key.shape[2], 1)
    for head in itertools.product(range(batch), range(heads)):
        keys, values = Product(key[head] * channels**-0.5, rows), Product(value[head].T, rows)
        for queries, target in zip(query[head].split(rows), result[head].split(rows), strict=True):
            target.copy_(values(keys(queries).softmax(-1)))
    return result


def _empty_result(query: Tensor, value: Tensor) -> Tensor:
    """Laid out so that merging the heads afterwards is a view."""
    batch, heads, tokens, _ = query.shape
    return value.new_empty(batch, tokens, heads, value.shape[-1]).transpose(1, 2)
