"""Correcting a ReLU network's last fatal choices while changing as few others as possible.

Each other choice that changes leads games to new positions, and so to new mistakes. Plain gradient
steps make more than they correct. These are natural-gradient steps (K-FAC), which are smallest in
their effect on the network's outputs instead of its weights.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import Linear

_MOST_STEPS = 100
_DAMPING = 1e-3


class NaturalGradient:
    """Its steps change `to_keep(outputs)` as little as they can on the `sample` of inputs."""

    def __init__(
        self, layers: Sequence[Linear], sample: Tensor, to_keep: Callable[[Tensor], Tensor]
    ) -> None:
        self._layers = layers
        outputs = self._all_outputs(sample)
        sways = torch.autograd.grad(to_keep(outputs[-1]).sum(), outputs)
        feeds = [sample, *(output.detach().relu() for output in outputs[:-1])]
        feeds = [torch.nn.functional.pad(feed, (0, 1), value=1) for feed in feeds]  # For the bias.
        self._metrics = [
            (_inverse_moment(sway), _inverse_moment(feed))
            for sway, feed in zip(sways, feeds, strict=True)
        ]

    def outputs(self, inputs: Tensor) -> Tensor:
        return self._all_outputs(inputs)[-1]

    def raise_margins(self, margins: Callable[[], Tensor], wanted: float) -> None:
        """Step towards `wanted`, until each of the margins is at least half of that."""
        for _ in range(_MOST_STEPS):
            shortfalls = (wanted - margins()).relu()
            if not (shortfalls > wanted / 2).any():
                break
            self._descend(shortfalls.square().sum())

    def _all_outputs(self, inputs: Tensor) -> list[Tensor]:
        outputs = [self._layers[0](inputs)]
        for layer in self._layers[1:]:
            outputs.append(layer(outputs[-1].relu()))
        return outputs

    def _descend(self, loss: Tensor) -> None:
        weights = [each for layer in self._layers for each in (layer.weight, layer.bias)]
        found = torch.autograd.grad(loss, weights)
        gradients = [torch.column_stack(pair) for pair in zip(found[::2], found[1::2], strict=True)]
        steps = [
            left @ gradient @ right
            for gradient, (left, right) in zip(gradients, self._metrics, strict=True)
        ]
        # Polyak's step size, which needs no learning rate as the loss can reach zero.
        slope = sum((g * step).sum().item() for g, step in zip(gradients, steps, strict=True))
        size = loss.item() / max(slope, 1e-12)
        with torch.no_grad():
            for layer, step in zip(self._layers, steps, strict=True):
                layer.weight.sub_(size * step[:, :-1])
                layer.bias.sub_(size * step[:, -1])


def _inverse_moment(rows: Tensor) -> Tensor:
    moment = rows.T @ rows / len(rows)
    moment.diagonal().add_(_DAMPING * moment.diagonal().mean() + 1e-12)
    return moment.inverse()
