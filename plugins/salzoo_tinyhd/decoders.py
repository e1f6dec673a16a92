"""TinyHD's three decoders, which draw on one numbered list of blocks."""

from collections.abc import Callable

from torch import Tensor, nn

from salzoo_tinyhd.encoder import Pyramid
from salzoo_tinyhd.layers import Bottleneck, shuffle

_Step = Callable[[Tensor], Tensor]

_HALVE_TIME = {0, 2, 3, 4, 6, 8}
_SINGLE_HALVE_TIME = {*_HALVE_TIME, 12, 18, *range(20, 26), *range(29, 36)}
_SINGLE_SPATIAL = {1, 5, 7, 9, 10, 11, 13, 14, 15, 16, 17, 19, 26, 27, 28, 36}


def _widths(reduction: int) -> list[tuple[int, int]]:
    """Each block's input and output channels."""
    a, b, c, d = (width // reduction for width in (28, 24, 136, 520))
    return [
        *[(a, 24), (24, 48), (12, 24), (24, 1)],
        *[(b, 56), (14, 56), (14, 28), (28, 1)],
        *[(c, 56), (14, 56), (14, 56), (14, 1)],
        *[(130, 136), (34, 136), (34, 136), (34, 1)],
        *[(d, 4 * c), (c, 4 * b), (b, b), (b, 4 * a), (a, a), (a, a), (a, a), (7, 1)],
        *[(a, 6), (b, 34), (c, 130), (6, 8), (34, 32), (130, 128)],
        *[(7, 2), (6, 8), (34, 32), (2, 2), (8, 8), (2, 2), (2, 1)],
    ]


def _enlarge(*factors: int) -> nn.Module:
    return nn.Upsample(scale_factor=factors, mode="trilinear", align_corners=True)


class Decoders(nn.Module):
    """Each decoder gives logits at the input's size. With `multi`, the last two give them for every frame."""

    def __init__(self, multi: bool, reduction: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        for index, (inputs, outputs) in enumerate(_widths(reduction)):
            span = 1 if not multi and index in _SINGLE_SPATIAL else 3
            stride = 2 if index in (_HALVE_TIME if multi else _SINGLE_HALVE_TIME) else 1
            self.blocks.append(Bottleneck(inputs, outputs, 2, span, (stride, 1, 1), skip=False))
        self._in_time: _Step = _enlarge(2, 1, 1) if multi else nn.Identity()
        # Both leave the same number of channels, since the narrow networks start from a quarter of them.
        self._double: _Step = shuffle if reduction == 1 else _enlarge(1, 2, 2)

    def hierarchical(self, features: Pyramid) -> list[Tensor]:
        """One map from each level."""
        a, b, c, d = features
        return [
            self._chain(a, 0, 1, shuffle, 2, 3),
            self._chain(b, 4, shuffle, 5, shuffle, 6, 7),
            self._chain(c, 8, shuffle, 9, shuffle, 10, shuffle, 11),
            self._chain(d, self._double, 12, shuffle, 13, shuffle, 14, shuffle, 15),
        ]

    def unet(self, features: Pyramid) -> Tensor:
        """From the coarsest level to the finest, adding each on the way."""
        a, b, c, d = features
        x = self._chain(d, 16, self._up) + c
        x = self._chain(x, 17, self._up) + self._chain(b, 18)
        x = self._chain(x, 19, self._up) + self._chain(a, 20, 21)
        return self._chain(x, 22, self._lift, 23)

    def aggregating(self, features: Pyramid) -> Tensor:
        """Merges neighbouring levels, again and again, until one is left."""
        a, b, c, d = map(self._lift, features)
        b = b + self._chain(features.a, 24)
        c = c + self._chain(features.b, 25)
        d = d + self._chain(features.c, 26)
        e = self._chain(b, 27, self._up) + self._chain(a, 30)
        f = self._chain(c, 28, self._up) + self._chain(b, 31)
        g = self._chain(d, 29, self._up) + self._chain(c, 32)
        h = self._up(f) + self._chain(e, 33)
        i = self._up(g) + self._chain(f, 34)
        return self._chain(self._up(i) + self._chain(h, 35), 36)

    def _chain(self, x: Tensor, *steps: int | _Step) -> Tensor:
        for step in steps:
            x = (self.blocks[step] if isinstance(step, int) else step)(x)
        return x

    def _up(self, x: Tensor) -> Tensor:
        return self._in_time(shuffle(x))

    def _lift(self, x: Tensor) -> Tensor:
        return self._in_time(self._double(x))
