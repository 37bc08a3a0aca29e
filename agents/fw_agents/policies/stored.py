"""A policy as plain data, which is what saved agents, checkpoints and leagues hold."""

import copy
from typing import Any, Literal, NamedTuple

import pydantic

from fw_agents.config.files import load_config
from fw_agents.learner import Learner, learner_sides, make_learner, outside_method, setup_for
from fw_agents.policies.interface import reseed
from fw_agents.policies.layers import Activation, layer_tensors, layers_from
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.value_search import ValuePolicy
from fw_agents.tensors import Tensors, under
from fw_env import Policy, Rules
from fw_env.arrays import Masks, Observations
from fw_env.errors import InputError
from fw_env.rules import SIDES, Reward, Side

_OPTIONAL_MEMBERS = ("probabilities", "state_values", "deterministic", "ignores_score", "reward")


class Architecture(pydantic.BaseModel, strict=True, frozen=True):
    """How to read an agent's tensors.

    Attributes:
        kind: A `NetworkPolicy`, a `ValuePolicy`, or the state of the learner that `config` makes.
    """

    kind: Literal["policy", "value", "learner"] = "policy"
    activation: Activation = "relu"
    reward: Reward = "score"
    per_cleaner: float = 0.0
    config: dict[str, Any] | None = None


class StoredPolicy(NamedTuple):
    architecture: Architecture
    tensors: Tensors

    @property
    def outside_code(self) -> str | None:
        """What `restore` would import."""
        if self.architecture.kind != "learner":
            return None
        return outside_method(load_config(self.architecture.config, warn=False).method)

    def restore(
        self, rules: Rules | None, side: Side | None, *, sample: bool = False, depth: int = 1
    ) -> Policy:
        """`sample` is for a policy network and `depth` for a value network; others ignore them."""
        made = self.architecture
        if made.kind == "learner":
            return LearnerPolicy(self, side)
        critic = under("critic", self.tensors)
        layers = layers_from({k: v for k, v in self.tensors.items() if not k.startswith("critic/")})
        if made.kind == "value":
            return ValuePolicy(
                layers, rules=rules, side=side, per_cleaner=made.per_cleaner, depth=depth
            )
        return NetworkPolicy(
            layers,
            rules=rules,
            side=side,
            activation=made.activation,
            critic=layers_from(critic) if critic else None,
            reward=made.reward,
            sample=sample,
        )


def store_network(policy: object) -> StoredPolicy | None:
    """None unless it is one of our two kinds of network, as a subclass may play otherwise."""
    if type(policy) is ValuePolicy:
        made = Architecture(kind="value", per_cleaner=policy.per_cleaner)
        return StoredPolicy(made, layer_tensors(policy.layers))
    if type(policy) is NetworkPolicy:
        tensors = layer_tensors(policy.layers) | layer_tensors(policy.critic or [], "critic/")
        return StoredPolicy(
            Architecture(activation=policy.activation, reward=policy.reward), tensors
        )
    return None


class LearnerPolicy:
    """The policy of a learner that is made anew from its state, so that no training changes it."""

    def __init__(self, stored: StoredPolicy, side: Side | None) -> None:
        config = load_config(stored.architecture.config, warn=False)
        if side is None:
            raise InputError("an agent that is a learner's state must name its one side")
        self.method, self.state, self.rules = config.method, stored.tensors, config.rules
        self.sides = (side,)
        sides = SIDES if learner_sides(config) == [SIDES] else self.sides
        learner: Learner = make_learner(setup_for(config, sides))
        try:
            learner.load_state_dict({name: array.copy() for name, array in self.state.items()})
        except KeyError as error:
            raise InputError(
                f"the method {self.method!r} asks for {error} in load_state_dict, which its agent"
                " lacks; names that begin with training/ are kept only for resuming"
            ) from error
        self._take_up(learner.policy(side))

    def _take_up(self, policy: Policy) -> None:
        self._policy = policy
        for name in _OPTIONAL_MEMBERS:
            if hasattr(policy, name):
                setattr(self, name, getattr(policy, name))

    def __call__(self, observations: Observations, masks: Masks, /) -> Any:
        return self._policy(observations, masks)

    def reseeded(self, seed: int) -> "LearnerPolicy":
        twin = copy.copy(self)
        twin._take_up(reseed(self._policy, seed))
        return twin
