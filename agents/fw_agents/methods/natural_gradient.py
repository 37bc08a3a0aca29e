"""Correcting a network's last fatal choices while changing as few others as possible.

Each other choice that changes leads games to new positions, and so to new mistakes. Plain gradient
steps make more than they correct. These are natural-gradient steps (K-FAC), which are smallest in
their effect on the network's outputs instead of its weights.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import Linear, Module

from fw_agents.methods.torch_parts import linears_in
from fw_env.errors import InputError

_MOST_STEPS = 100
_DAMPING = 1e-3
_LARGEST_WEIGHT = 1e6  # Far above any that training gives.


class NaturalGradient:
    """Steps the model's linear layers, so that `to_keep(outputs)` changes as little as it can on
    the `sample` of inputs. The model must be in evaluation mode."""

    def __init__(self, model: Module, sample: Tensor, to_keep: Callable[[Tensor], Tensor]) -> None:
        calls: dict[Linear, tuple[Tensor, Tensor]] = {}

        def note_call(layer: Linear, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            calls[layer] = inputs[0].detach().clone(), output
            return output.clone()  # An activation may work in place.

        hooks = [layer.register_forward_hook(note_call) for layer in correctable_layers(model)]
        kept = to_keep(model(sample)).sum()
        for hook in hooks:
            hook.remove()
        outputs = [output for _, output in calls.values()]
        gradients = torch.autograd.grad(kept, outputs, materialize_grads=True)
        self._inverse_factors = {}
        for (layer, (inputs, _)), gradient in zip(calls.items(), gradients, strict=True):
            if layer.bias is not None:
                inputs = torch.nn.functional.pad(inputs, (0, 1), value=1)
            self._inverse_factors[layer] = _inverse_moment(gradient), _inverse_moment(inputs)
        self._weights = [weight for layer in calls for weight in layer.parameters()]

    def raise_margins(self, margins: Callable[[], Tensor], target: float) -> None:
        """Step towards `target`, until each of the margins is at least half of that.

        If the steps diverge, as they can in a network that has hardly learnt, they are undone.
        """
        before = [weight.detach().clone() for weight in self._weights]
        for _ in range(_MOST_STEPS):
            shortfalls = (target - margins()).relu()
            if not (shortfalls > target / 2).any():
                break
            self._descend(shortfalls.square().sum())
        if not all(weight.abs().max() < _LARGEST_WEIGHT for weight in self._weights):
            for weight, old in zip(self._weights, before, strict=True):
                weight.data.copy_(old)

    def _descend(self, loss: Tensor) -> None:
        gradients = iter(torch.autograd.grad(loss, self._weights, materialize_grads=True))
        steps = {}
        slope = 0.0
        for layer, (left, right) in self._inverse_factors.items():
            gradient = torch.column_stack([next(gradients) for _ in layer.parameters()])
            steps[layer] = left @ gradient @ right
            slope += (gradient * steps[layer]).sum().item()
        # Polyak's step size, which needs no learning rate as the loss can reach zero.
        size = loss.item() / max(slope, 1e-12)
        with torch.no_grad():
            for layer, step in steps.items():
                layer.weight.sub_(size * step[:, : layer.in_features])
                if layer.bias is not None:
                    layer.bias.sub_(size * step[:, -1])


def correctable_layers(model: Module) -> list[Linear]:
    """Not those of a subclass, which may compute its weight from others."""
    layers = [layer for layer in linears_in(model) if type(layer) is Linear]
    layers = [layer for layer in layers if all(each.requires_grad for each in layer.parameters())]
    if not layers:
        raise InputError("mending corrects torch.nn.Linear layers, and network.module trains none")
    return layers


def _inverse_moment(rows: Tensor) -> Tensor:
    rows = rows.flatten(end_dim=-2)
    moment = rows.T @ rows / len(rows)
    moment.diagonal().add_(_DAMPING * moment.diagonal().mean() + 1e-12)
    return moment.inverse()
