"""TinyHD's encoder: MobileNetV2, inflated in time."""

from typing import NamedTuple

from torch import Tensor, nn

from salzoo_tinyhd.layers import Bottleneck, conv_norm_relu6, join, shuffle

_WIDTHS = (32, 16, 24, 24, 32, 32, 32, 64, 64, 64, 64, 96, 96, 96, 160, 160, 160, 320, 1280)
_STRIDES = {2: (1, 2, 2), 4: (2, 2, 2), 7: (2, 2, 2), 14: (1, 2, 2)}
_MULTI_SPANS = {14: 2, 15: 1, 16: 1, 17: 1}


class Pyramid(NamedTuple):
    """Features at 1/2, 1/4, 1/8 and 1/16 of the input's size."""

    a: Tensor
    b: Tensor
    c: Tensor
    d: Tensor


class Encoder(nn.ModuleList):
    """`reduction` divides every width."""

    def __init__(self, multi: bool, reduction: int) -> None:
        widths = [width // reduction for width in _WIDTHS]
        super().__init__([conv_norm_relu6(3, widths[0], (3, 3, 3), (2, 2, 2))])
        for index in range(1, 18):
            inputs, outputs = widths[index - 1 : index + 1]
            span = _MULTI_SPANS.get(index, 3) if multi else 3
            stride = _STRIDES.get(index, (1, 1, 1))
            self.append(Bottleneck(inputs, outputs, 1 if index == 1 else 6, span, stride, inputs == outputs))
        self.append(conv_norm_relu6(widths[17], widths[18], (1, 1, 1), (1, 1, 1)))

    def forward(self, x: Tensor) -> Pyramid:
        outputs = []
        for block in self:
            x = block(x)
            outputs.append(x)
        a, b, c, d = (shuffle(join(outputs[start:end])) for start, end in ((2, 4), (4, 7), (7, 14), (14, 19)))
        return Pyramid(join([outputs[1], a]), b, c, d)
