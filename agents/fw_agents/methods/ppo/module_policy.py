"""SB3's actor-critic policy over two of a user's modules."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from fw_agents.policies.modules import Masked


class _Extractor(torch.nn.Module):
    def __init__(self, actor: Masked, critic: Masked) -> None:
        super().__init__()
        self.forward_actor, self.forward_critic = actor, critic

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)


class ModulePolicy(MaskableActorCriticPolicy):
    """The modules give the logits and the value themselves, and keep their own first weights."""

    def __init__(self, *arguments: Any, actor: Masked, critic: Masked) -> None:
        super().__init__(*arguments, net_arch=[], ortho_init=False)  # type: ignore[misc]
        self.mlp_extractor = _Extractor(actor, critic)  # type: ignore[assignment]
        self.action_net = self.value_net = torch.nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), **self.optimizer_kwargs)
