"""The parts of UNISAL that torchvision lacks."""

import torch
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation


def conv_norm_relu6(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Module:
    """It keeps the height and width."""
    layer: nn.Module = Conv2dNormActivation(inputs, outputs, kernel, groups=groups, activation_layer=nn.ReLU6)
    return layer


def skip_connection(inputs: int, outputs: int) -> nn.Module:
    """Prepares backbone features for the decoder."""
    reduction = nn.Sequential(nn.Conv2d(2 * inputs, outputs, 1), nn.BatchNorm2d(outputs))
    return nn.Sequential(conv_norm_relu6(inputs, 2 * inputs), reduction)


class Priors(nn.Module):
    """Appends learned Gaussian maps to the channels."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.gaussians = nn.Parameter(torch.empty(count, 2, 2))
        """For each map, y then x; for each of those, the mean then the log of the standard deviation."""

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = (self._profiles(axis, size) for axis, size in enumerate(x.shape[-2:]))
        maps = (6 * rows[:, None] * columns).to(x.dtype).expand(len(x), -1, -1, -1)
        return torch.cat([x.movedim(1, -1), maps], -1).movedim(-1, 1)

    def _profiles(self, axis: int, size: int) -> Tensor:
        mean, log_std = self.gaussians[:, axis].unbind(1)
        positions = torch.linspace(0, 1, size, device=mean.device)[:, None]
        return (((positions - mean) / log_std.exp()) ** 2 / -2).exp()


class _Term(nn.Module):
    """A separable convolution, a norm and a gain for each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            conv_norm_relu6(channels, channels, 3, groups=channels),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )
        self.gain = nn.Parameter(torch.empty(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.conv(x)
        return y * self.gain


class _Gate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.input, self.state = _Term(channels), _Term(channels)
        self.bias = nn.Parameter(torch.empty(channels, 1, 1))

    def forward(self, x: Tensor, state: Tensor, reset: Tensor | None = None) -> Tensor:
        recurrent = self.state(state)
        total: Tensor = self.input(x) + (recurrent if reset is None else reset * recurrent) + self.bias
        return total


class ConvGRU(nn.Module):
    """The reset gate scales the state after its convolution. The state stays in float32."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reset, self.update, self.candidate = (_Gate(channels) for _ in range(3))

    def forward(self, x: Tensor, state: Tensor | None) -> Tensor:
        if state is None:
            state = torch.zeros_like(x, dtype=torch.float32)
        candidate = self.candidate(x, state, self.reset(x, state).sigmoid()).tanh()
        return state.lerp(candidate, self.update(x, state).sigmoid())


class Smoothing(nn.Module):
    """Nearest-neighbour enlargement by `scale`, then a learned kernel with replicated borders, in float32.

    The taps that fall in one cell of the small map are summed first, for each place within a cell. That
    leaves a small convolution with `scale`² outputs, and a pixel shuffle.
    """

    def __init__(self, size: int, scale: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(1, 1, size, size))
        self._radius, self._scale = size // 2, scale

    def forward(self, x: Tensor) -> Tensor:
        reach = -(-self._radius // self._scale)
        taps = torch.arange(-self._radius, self._radius + 1, device=x.device)
        cells = (torch.arange(self._scale, device=x.device)[:, None] + taps) // self._scale
        falls_in = (cells[:, None] == torch.arange(-reach, reach + 1, device=x.device)[:, None]).float()
        with torch.autocast(x.device.type, enabled=False):
            kernels = torch.einsum("aik,kl,bjl->abij", falls_in, self.weight[0, 0], falls_in)
            padded = nn.functional.pad(x.float(), [reach] * 4, mode="replicate")
            places = nn.functional.conv2d(padded, kernels.flatten(0, 1)[:, None])
        return nn.functional.pixel_shuffle(places, self._scale)
