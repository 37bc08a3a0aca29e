"""Muon in a number format of our choice. Torch's own always works in bfloat16, which takes
several times as long as float32 on a processor without instructions for it."""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.95
# Five Newton-Schulz steps with these published coefficients bring all singular values near 1.
_STEPS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its Nesterov momentum, made nearly orthogonal."""

    def __init__(
        self, matrices: Iterable[torch.Tensor], dtype: torch.dtype, weight_decay: float
    ) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0})  # A group may be empty.
        self._dtype, self._weight_decay = dtype, weight_decay

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM).to(self._dtype))
            outputs, inputs = matrix.shape
            matrix.mul_(1 - group["lr"] * self._weight_decay)
            matrix.sub_(direction, alpha=group["lr"] * max(outputs / inputs, 1) ** 0.5)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if len(matrix) > matrix.shape[1]:  # The Gram matrix of the shorter side is cheaper.
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_STEPS):
        gram = matrix @ matrix.T
        matrix = _LINEAR * matrix + (_CUBIC * gram + _QUINTIC * gram @ gram) @ matrix
    return matrix
