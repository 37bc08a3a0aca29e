"""The optimiser Muon (Jordan and others, 2024), and a network that is trained with it.

Muon steps each weight matrix along its momentum, after bringing all singular values of that near 1.
Unlike its authors, we give it the first layer too, and by default orthogonalise in float32.
"""

import copy
import itertools
from collections.abc import Callable, Iterable
from typing import Self

import torch

from fw_agents.common.tensors import Tensors, prefixed, under
from fw_agents.config.settings import Config
from fw_agents.methods import torch_parts
from fw_agents.networks.layers import Layer
from fw_agents.networks.modules import copy_for_playing
from fw_agents.networks.network import WITHOUT_SCORE
from fw_env import OBSERVATION_LAYOUT, Policy
from fw_env.arrays import Floats, Observations

COUNT_SCALE = 5  # The `count_scale` of the methods that learn by self-play.
ADAM_SHARE = 0.15  # Their learning rate for Adam, as a share of that for Muon.
_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its Nesterov momentum, made nearly orthogonal in `dtype`.

    Torch's own always works in bfloat16, which takes several times as long as float32 on a
    processor without instructions for it.
    """

    def __init__(
        self, matrices: Iterable[torch.Tensor], dtype: torch.dtype, weight_decay: float
    ) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0})  # A group may be empty.
        self._dtype = dtype
        self._weight_decay = weight_decay

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            nesterov = matrix.grad.lerp(momentum, _MOMENTUM)
            update = _newton_schulz(nesterov.to(self._dtype))
            outputs, inputs = matrix.shape
            matrix.mul_(1 - group["lr"] * self._weight_decay)
            matrix.sub_(update, alpha=group["lr"] * max(outputs / inputs, 1) ** 0.5)


def _newton_schulz(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with the same singular vectors, and all singular values near 1."""
    if len(matrix) > matrix.shape[1]:  # The Gram matrix of the shorter side is cheaper.
        return _newton_schulz(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        # The published coefficients a, b and c.
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix


class MuonNetwork:
    """A network from float32 [n, 84] observations to [n, outputs], with its optimisers.

    Muon fits its inner matrices, and Adam all other weights. It never sees the score. Our own
    layers do not see the round either, as neither changes the best move. Their counts of cleaners
    are multiplied by `count_scale`, to matter as much as the one-hot inputs.
    """

    def __init__(
        self,
        config: Config,
        outputs: int,
        *,
        count_scale: float,
        weight_decay: float,
        bfloat16: bool,
    ) -> None:
        torch_parts.check_device(config.device)
        self.config = config
        self._outputs = outputs
        self._weight_decay = weight_decay
        self._bfloat16 = bfloat16
        self._device = torch.device(config.device)
        self._scale = WITHOUT_SCORE.copy()
        if config.network.module:
            self.model = torch_parts.make_module(config, outputs)
        else:
            self.model = _relu_layers(config, outputs)
            self._scale[OBSERVATION_LAYOUT["cleaners"]] = count_scale
            self._scale[OBSERVATION_LAYOUT["round"]] = 0
        self.model.to(self._device)
        self._optimisers = self._new_optimisers()

    def _new_optimisers(self) -> dict[str, torch.optim.Optimizer]:
        inner = inner_matrices(self.model, self._outputs)
        others = [weight for weight in self.model.parameters() if weight not in set(inner)]
        others.sort(key=lambda weight: -weight.ndim)  # The order of checkpoints.
        dtype = torch.bfloat16 if self._bfloat16 else torch.float32
        return {
            "muon": Muon(inner, dtype, self._weight_decay),
            "adam": torch.optim.Adam([{"params": others}]),
        }

    def inputs(self, observations: Observations) -> torch.Tensor:
        """What `model` takes for these observations: float32 [n, 84], on its device."""
        return torch.from_numpy(observations * self._scale).to(self._device)

    def __call__(self, observations: Observations) -> torch.Tensor:
        return self._forward(self.model, observations)

    def _forward(self, model: torch.nn.Module, observations: Observations) -> torch.Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
            outputs: torch.Tensor = model(self.inputs(observations))
        return outputs.float()

    def frozen(self) -> Callable[[Observations], Floats]:
        """The network as it is now, for another thread to ask while this one trains."""
        model = copy_for_playing(self.model)

        def outputs(observations: Observations) -> Floats:
            with torch.inference_mode():
                return self._forward(model, observations).cpu().numpy()

        return outputs

    def without_optimisers(self) -> Self:
        """A copy in evaluation mode."""
        twin = copy.copy(self)
        twin.model = copy_for_playing(self.model)
        twin._optimisers = {}
        return twin

    def with_new_optimisers(self) -> Self:
        """A copy in training mode."""
        twin = self.without_optimisers()
        twin.model.train()
        twin._optimisers = twin._new_optimisers()
        return twin

    def descend(self, loss: torch.Tensor, muon_rate: float, adam_rate: float) -> None:
        """One gradient step on `loss`, at these learning rates."""
        self.model.zero_grad()
        loss.backward()
        for optimiser, rate in zip(self._optimisers.values(), (muon_rate, adam_rate), strict=True):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def for_playing(self) -> torch.nn.Module | list[Layer]:
        """The network over plain observations, from which the caller must hide the score."""
        if self.config.network.module:
            return self.model
        return scaled_layers(self.model, self._scale)

    def warm_start(self, init: Policy) -> None:
        """Take the weights of the network that `init` plays by."""
        network = torch_parts.network_policy_in(init).network
        torch_parts.load_weights(self.model, network, self._outputs, self.config)
        if not self.config.network.module:
            first = torch_parts.linears_in(self.model)[0].weight
            first.data /= torch.from_numpy(self._scale).clamp(min=1).to(self._device)

    def state_dict(self) -> Tensors:
        tensors = prefixed("model", torch_parts.as_arrays(self.model.state_dict()))
        for name, optimiser in self._optimisers.items():
            tensors |= prefixed(name, torch_parts.optimiser_state(optimiser))
        return tensors

    def load_state_dict(self, tensors: Tensors) -> None:
        self.model.load_state_dict(torch_parts.as_torch(under("model", tensors)))
        for name, optimiser in self._optimisers.items():
            torch_parts.load_optimiser_state(optimiser, under(name, tensors))


def scaled_layers(model: torch.nn.Module, scale: Floats) -> list[Layer]:
    """Layers that give for `observations` what the model gives for `observations * scale`."""
    first, *rest = torch_parts.layers_in(model)
    return [first._replace(weight=first.weight * scale[:, None]), *rest]


def _relu_layers(config: Config, outputs: int) -> torch.nn.Module:
    sizes = [OBSERVATION_LAYOUT.size, *[config.network.width] * config.network.depth, outputs]
    stack: list[torch.nn.Module] = []
    for pair in itertools.pairwise(sizes):
        stack += [torch.nn.Linear(*pair), torch.nn.ReLU(inplace=True)]
    return torch.nn.Sequential(*stack[:-1])


def inner_matrices(model: torch.nn.Module, outputs: int) -> list[torch.Tensor]:
    """The weights for Muon: all matrices but those of embeddings and of the last layer."""
    heads = [each for each in torch_parts.linears_in(model) if each.out_features == outputs]
    tables = [each for each in model.modules() if isinstance(each, torch.nn.Embedding)]
    outer = {each.weight for each in (*heads[-1:], *tables)}
    return [
        weight
        for name, weight in model.named_parameters()
        if weight.ndim == 2 and "weight" in name and weight not in outer
    ]
