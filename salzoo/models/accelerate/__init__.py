"""General speed-ups for any frozen module: folded norms, fused activations, channels-last and oneDNN."""

from salzoo.models.accelerate.attention import attention
from salzoo.models.accelerate.rewrite import accelerate, keep_float32

__all__ = ["accelerate", "attention", "keep_float32"]
