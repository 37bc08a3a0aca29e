"""A policy as plain data, which is what saved agents, checkpoints and leagues hold."""

from typing import Any, NamedTuple

from fw_agents.config.loading import read_config
from fw_agents.config.settings import Config
from fw_agents.learner import code_of_learner
from fw_agents.policies.functions import ACTIONS, UnsavableError
from fw_agents.policies.layers import layers_from
from fw_agents.policies.network_policy import NetworkPolicy
from fw_agents.policies.value_search import ValuePolicy
from fw_agents.storage.description import Description
from fw_agents.storage.learner_policy import LearnerPolicy
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import Policy, Rules
from fw_env.errors import InputError, needs_extra, quote
from fw_env.rules import SIDES, Side


class Agent(NamedTuple):
    description: Description
    tensors: Tensors

    def changed(self, **fields: Any) -> "Agent":
        return Agent(self.description.changed(**fields), self.tensors)

    def outside_code(self) -> list[str]:
        """What `restore` would import."""
        return code_of_learner(self._config()) if self.description.kind == "learner" else []

    def restore(
        self, *, sample: bool | None = None, depth: int | None = None, device: str = "cpu"
    ) -> Policy:
        """An option that is None stays as it was saved. A policy ignores one that it cannot use."""
        made = self.description
        if made.kind == "learner":
            if made.side is None:
                raise InputError("an agent that is a learner's state must name its one side")
            config = self._config().model_copy(update={"device": device})
            return LearnerPolicy(config, made.side, self.tensors, sample)
        critic = under("critic", self.tensors)
        own = {k: v for k, v in self.tensors.items() if not k.startswith("critic/")}
        if made.kind == "value":
            return ValuePolicy(
                self._network(own, 1),
                rules=made.rules,
                side=made.side,
                per_cleaner=made.per_cleaner,
                depth=made.depth if depth is None else depth,
            )
        return NetworkPolicy(
            self._network(own, ACTIONS),
            rules=made.rules,
            side=made.side,
            activation=made.activation,
            critic=self._network(critic, 1) if critic else None,
            reward=made.reward,
            sample=made.sample if sample is None else sample,
        )

    def _config(self) -> Config:
        return read_config(self.description.settings)

    def _network(self, tensors: Tensors, outputs: int) -> Any:
        if "network.onnx" not in tensors:
            return layers_from(tensors)
        with needs_extra("onnx"):
            from fw_agents.policies.graphs import GraphNetwork
        content, hide_score = tensors["network.onnx"].tobytes(), self.description.ignores_score
        return GraphNetwork(content, outputs, hide_score=hide_score)


def is_network_policy(policy: object) -> bool:
    """A subclass is none, as it may play otherwise."""
    return type(policy) in (NetworkPolicy, ValuePolicy)


def store_network(policy: Any, rules: Rules | None, side: Side | None) -> Agent:
    """Raises an UnsavableError if the policy cannot be kept without its code."""
    if not is_network_policy(policy):
        raise UnsavableError(f"{quote(policy)} is no NetworkPolicy or ValuePolicy")
    tensors = policy.network.tensors()
    if isinstance(policy, ValuePolicy):
        fields = {"kind": "value", "per_cleaner": policy.per_cleaner, "depth": policy.depth}
    else:
        fields = {"activation": policy.activation, "sample": not policy.deterministic}
        if policy.critic_network:
            tensors |= prefixed("critic", policy.critic_network.tensors())
    described = Description(
        rules=rules,
        sides=list(SIDES) if side is None else [side],
        ignores_score=policy.network.ignores_score,
    )
    return Agent(described.changed(reward=policy.reward, **fields), tensors)
