"""Correcting a network's last fatal moves while changing as few others as possible.

Each other move that changes leads games to new positions, and so to new mistakes. Plain gradient
steps make more than they correct. These are natural-gradient steps (K-FAC), which are smallest in
their effect on the network's choices instead of its weights.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Linear

from fw_agents.methods.imitation.loss import NEVER
from fw_agents.oracles import MASKED

_MARGIN = 0.02  # By how much a safe move's logit should beat the fatal ones.
_WATCHED = 1.0  # Only margins below this could be upset by the change.
_MOST_STEPS = 100
_SAMPLE = 1 << 15
_DAMPING = 1e-3


def correct_moves(layers: Sequence[Linear], inputs: Tensor, surplus: Tensor) -> None:
    """Make the ReLU network prefer a safe move in each of the positions that has one."""
    sample = slice(None, None, len(inputs) // _SAMPLE + 1)
    metrics = _inverse_metrics(layers, inputs[sample], surplus[sample])
    with torch.no_grad():
        parts = zip(inputs.split(_SAMPLE), surplus.split(_SAMPLE), strict=True)
        margins = torch.cat([_margins(layers, *part) for part in parts])
    is_watched = (margins < _WATCHED) & (surplus.amax(1) >= 0)
    inputs, surplus = inputs[is_watched], surplus[is_watched]
    for _ in range(_MOST_STEPS):
        shortfalls = (_MARGIN - _margins(layers, inputs, surplus)).relu()
        if not (shortfalls > _MARGIN / 2).any():
            break
        _descend(layers, shortfalls.square().sum(), metrics)


def _outputs(layers: Sequence[Linear], inputs: Tensor) -> list[Tensor]:
    outputs = [layers[0](inputs)]
    for layer in layers[1:]:
        outputs.append(layer(outputs[-1].relu()))
    return outputs


def _margins(layers: Sequence[Linear], inputs: Tensor, surplus: Tensor) -> Tensor:
    logits = _outputs(layers, inputs)[-1]
    best_safe = logits.masked_fill(surplus < 0, -torch.inf).amax(1)
    best_fatal = logits.masked_fill((surplus >= 0) | (surplus == MASKED), -torch.inf).amax(1)
    return best_safe - best_fatal


def _inverse_metrics(
    layers: Sequence[Linear], inputs: Tensor, surplus: Tensor
) -> list[tuple[Tensor, Tensor]]:
    """For each layer's outputs and inputs, how little they sway the lead of the chosen move."""
    outputs = _outputs(layers, inputs)
    first, second = outputs[-1].masked_fill(surplus == MASKED, NEVER).topk(2).values.T
    sways = torch.autograd.grad((first - second).sum(), outputs)
    feeds = [inputs, *(output.detach().relu() for output in outputs[:-1])]
    return [
        (_inverse_moment(sway), _inverse_moment(torch.nn.functional.pad(feed, (0, 1), value=1)))
        for sway, feed in zip(sways, feeds, strict=True)
    ]


def _inverse_moment(rows: Tensor) -> Tensor:
    moment = rows.T @ rows / len(rows)
    moment.diagonal().add_(_DAMPING * moment.diagonal().mean() + 1e-12)
    return moment.inverse()


def _descend(
    layers: Sequence[Linear], loss: Tensor, metrics: Sequence[tuple[Tensor, Tensor]]
) -> None:
    found = torch.autograd.grad(loss, [p for layer in layers for p in (layer.weight, layer.bias)])
    gradients = [torch.column_stack(pair) for pair in zip(found[::2], found[1::2], strict=True)]
    steps = [left @ g @ right for g, (left, right) in zip(gradients, metrics, strict=True)]
    # Polyak's step size, which needs no learning rate as the loss can reach zero.
    slope = sum((g * step).sum().item() for g, step in zip(gradients, steps, strict=True))
    size = loss.item() / max(slope, 1e-12)
    with torch.no_grad():
        for layer, step in zip(layers, steps, strict=True):
            layer.weight.sub_(size * step[:, :-1])
            layer.bias.sub_(size * step[:, -1])
