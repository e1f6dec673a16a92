"""SalFoM's encoder: a ViT-L/16 in which every patch of 16 frames attends to every other."""

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

import salzoo

WIDTH = 1024
_HEADS = 16
_GRID = (16, 14, 14)


class Block(nn.Module):
    """A pre-norm transformer block. Unlike timm's, it uses the host's attention, which is faster on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6), nn.LayerNorm(WIDTH, eps=1e-6)
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.proj(salzoo.attention(query, key, value).transpose(1, 2).flatten(2))
        result: Tensor = tokens + self.mlp(self.norm2(tokens))
        return result


class Encoder(nn.Module):
    """Has no class token and no final norm. The position embedding is not trained."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.patch_embed = nn.Conv3d(3, WIDTH, (1, 16, 16), stride=(1, 16, 16))
        self.pos_embed: Tensor
        self.register_buffer("pos_embed", torch.empty(1, torch.Size(_GRID).numel(), WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(depth))

    def forward(self, clips: Tensor) -> Tensor:
        """Clips × channels × time × rows × columns, channels last in memory.

        In training only each block's input is kept, and the rest is computed again for the gradients.
        """
        tokens: Tensor = self.patch_embed(clips).flatten(2).mT.contiguous() + self.pos_embed
        for block in self.blocks:
            tokens = checkpoint(block, tokens, use_reentrant=False) if tokens.requires_grad else block(tokens)
        return tokens.view(-1, *_GRID, WIDTH).movedim(-1, 1)
