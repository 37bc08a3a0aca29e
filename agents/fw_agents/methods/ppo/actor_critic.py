"""The actor and the critic, as policies for MaskablePPO: our own layers, or a user's modules."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from fw_agents.methods.torch_parts import for_quick_products, linears_in
from fw_env.arrays import Floats

_MASKED_LOGIT = -1e8  # As in SB3.


class FastPolicy(MaskableActorCriticPolicy):
    """SB3's `MlpPolicy` with ReLU, over observations times the float32 [84] `input_scale`.

    It overrides the three methods that MaskablePPO trains by. They give SB3's results in less
    time, but round differently.
    """

    input_scale: torch.Tensor

    def __init__(self, *arguments: Any, input_scale: Floats, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.register_buffer("input_scale", torch.tensor(input_scale), persistent=False)
        self._actor = linears_in(self.mlp_extractor.policy_net, self.action_net)
        self._critic = linears_in(self.mlp_extractor.value_net, self.value_net)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        """Sampled actions [n], the values [n, 1], and the actions' log-probabilities [n]."""
        inputs = self._inputs(obs)
        log_probs = self._log_probs(inputs, action_masks)
        cumulative = log_probs.exp().cumsum(0)
        if cumulative[-1].isnan().any():
            raise ValueError("the logits are not finite")  # As SB3's own distribution does.
        draws = torch.rand_like(cumulative[-1]) * cumulative[-1]
        actions = (cumulative <= draws).sum(0)
        return actions, _run(self._critic, inputs), log_probs.gather(0, actions[None])[0]

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        """The values [n, 1], the actions' log-probabilities [n], and the entropies [n]."""
        inputs = self._inputs(obs)
        log_probs = self._log_probs(inputs, action_masks)
        entropies = -(log_probs.exp() * log_probs).sum(0)
        return _run(self._critic, inputs), log_probs.gather(0, actions[None])[0], entropies

    def predict_values(self, obs: Any) -> torch.Tensor:
        return _run(self._critic, self._inputs(obs))

    def _inputs(self, observations: torch.Tensor) -> torch.Tensor:
        return for_quick_products(observations * self.input_scale)

    def _log_probs(self, inputs: torch.Tensor, masks: Any) -> torch.Tensor:
        """Float32 [7, n], as sums along the long axis are several times as fast."""
        logits = _run(self._actor, inputs)
        is_legal = torch.as_tensor(masks, device=logits.device).view_as(logits).bool()
        return logits.where(is_legal, _MASKED_LOGIT).T.log_softmax(0)


def _run(layers: list[torch.nn.Linear], hidden: torch.Tensor) -> torch.Tensor:
    for layer in layers[:-1]:
        hidden = layer(hidden).relu_()
    outputs: torch.Tensor = layers[-1](hidden)
    return outputs.to_dense()


class ModulePolicy(MaskableActorCriticPolicy):
    """The modules give the logits and the value themselves, and keep their own first weights."""

    def __init__(self, *arguments: Any, actor: torch.nn.Module, critic: torch.nn.Module) -> None:
        super().__init__(*arguments, net_arch=[], ortho_init=False)  # type: ignore[misc]
        self.mlp_extractor = _Extractor(actor, critic)  # type: ignore[assignment]
        self.action_net = self.value_net = torch.nn.Identity()  # type: ignore[assignment]


class _Extractor(torch.nn.Module):
    """Stands in for SB3's `MlpExtractor`."""

    def __init__(self, actor: torch.nn.Module, critic: torch.nn.Module) -> None:
        super().__init__()
        self.forward_actor = actor
        self.forward_critic = critic

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)
