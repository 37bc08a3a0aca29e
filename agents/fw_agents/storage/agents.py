"""A policy as plain data, which is what saved agents, checkpoints and leagues hold."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from fw_agents.common.tensors import Tensors, prefixed, under
from fw_agents.config.loading import read_config
from fw_agents.config.settings import Config
from fw_agents.learners.protocol import code_of_learner
from fw_agents.networks.layers import layers_from
from fw_agents.networks.network import ACTIONS, UnsavableError
from fw_agents.policies.mcts import MctsPolicy
from fw_agents.policies.network_policy import NetworkPolicy, at_temperature
from fw_agents.policies.player import player_of
from fw_agents.policies.value_search import ValuePolicy
from fw_agents.storage.description import Description
from fw_agents.storage.learner_policy import ANSWERS, LearnerPolicy, answers_of, difference
from fw_env import Policy, Rules
from fw_env.erring import ErringPolicy
from fw_env.errors import InputError, listing, needs_extra, quote
from fw_env.rules import Side


class Agent(NamedTuple):
    """What every format is read into. `restore` makes its policy.

    Attributes:
        state: That of the learner which made its network, where `init` would need it.
        networks: The network and the critic that play in place of its `tensors`: a run's modules
            on their device, or those of a file that gives us no tensors.
    """

    description: Description
    tensors: Tensors
    state: Tensors = {}  # noqa: RUF012
    networks: tuple[Any, Any] | None = None

    def changed(self, **fields: Any) -> "Agent":
        """A copy with these fields in its description."""
        return self._replace(description=self.description.changed(**fields))

    def noted(self, **facts: Any) -> "Agent":
        """A copy with more facts about its training."""
        return self.changed(trained=self.description.trained | facts)

    def check_code(self, policy: Policy, sources: Mapping[str, str]) -> None:
        """Refuse `policy`, which today's code has made for this agent, if it plays otherwise. Warn
        if only the `sources`, today's hashes of what it was made with, have changed."""
        if self.description.kind == "learner":  # One from before 1.2 has no answers.
            answers = under(ANSWERS, self.tensors)
        else:
            answers = answers_of(player_of(self.restore()))
        if found := difference(player_of(policy, rules=self.description.rules), answers):
            config = self.config()
            module = f" with {quote(config.network.module)}" if config.network.module else ""
            raise InputError(
                f"the code of {quote(config.method)}{module} now gives {found}:"
                " go back to the code that the agent was trained with; if that takes a network's"
                " softmax from probabilities(), as before 1.4, write priors() there"
            )
        before = self.description.trained.get("sources", {})
        changed = [quote(name) for name, now in sources.items() if before.get(name, now) != now]
        if changed:
            warnings.warn(
                f"{listing(changed)} has changed since the agent was saved, and is used as it is",
                stacklevel=2,
            )

    def check_storable(self) -> None:
        """Refuse an agent that has only `networks`, which no format holds."""
        if not self.tensors:
            raise UnsavableError(
                "the agent is an ONNX file or has a normalizer, and so goes into no other format"
            )

    def outside_code(self) -> list[str]:
        """What `restore` would import."""
        return code_of_learner(self.config()) if self.description.kind == "learner" else []

    def config(self) -> Config:
        """The config of the run that trained it."""
        return read_config(self.description.settings)

    def network_and_critic(self) -> tuple[Tensors, Tensors]:
        """The tensors of each. The critic's are empty if it has none."""
        network = {k: v for k, v in self.tensors.items() if not k.startswith("critic/")}
        return network, under("critic", self.tensors)

    def restore(
        self,
        *,
        sample: bool | None = None,
        temperature: float = 1.0,
        depth: int | None = None,
        device: str = "cpu",
    ) -> Policy:
        """Make the policy that it describes.

        An option that is None stays as it was saved. A policy ignores one that it cannot use.
        """
        stored = self.description
        policy: Policy
        if stored.kind == "learner":
            if stored.side is None:
                raise InputError("an agent that is a learner's state must name its one side")
            config = self.config().model_copy(update={"device": device})
            policy = LearnerPolicy(config, stored.side, self.tensors, sample, temperature)
        elif stored.kind == "value":
            network, _ = self._networks(outputs=1)
            policy = ValuePolicy(
                network,
                rules=stored.rules,
                side=stored.side,
                per_cleaner=stored.per_cleaner,
                depth=stored.depth if depth is None else depth,
                habit=stored.habit,
                precise=stored.precise,
            )
        else:
            actor, critic = self._networks(outputs=ACTIONS)
            network_policy = NetworkPolicy(
                actor,
                rules=stored.rules,
                side=stored.side,
                activation=stored.activation,
                critic=critic,
                reward=stored.reward,
                sample=stored.sample if sample is None else sample,
            )
            policy = at_temperature(network_policy, temperature)
        vars(policy)["_agent"] = self  # For `agents_behind`.
        return policy

    def _networks(self, *, outputs: int) -> tuple[Any, Any]:
        network, critic = self.network_and_critic()
        return self.networks or (
            _network(network, outputs, hide_score=self.description.ignores_score),
            # A critic may see the score though its actor does not. Its own graph says which.
            _network(critic, 1, hide_score=False) if critic else None,
        )


def _network(tensors: Tensors, outputs: int, *, hide_score: bool) -> Any:
    if "network.onnx" not in tensors:
        return layers_from(tensors)
    with needs_extra("onnx"):
        from fw_agents.networks.graphs import GraphNetwork
    return GraphNetwork(tensors["network.onnx"].tobytes(), outputs, hide_score=hide_score)


def agents_behind(policy: Policy) -> list[Agent]:
    """The agents that it was restored from, if any."""
    agent = getattr(policy, "_agent", None)
    if isinstance(agent, Agent):
        return [agent]
    if isinstance(policy, MctsPolicy | ErringPolicy):
        return agents_behind(policy.policy)
    parts = player_of(policy).agents.values()
    return [agent for part in parts for agent in agents_behind(part)]


def oracle_marks(policy: Policy) -> set[str]:
    """What the agents behind it have had from the oracle."""
    return {mark for agent in agents_behind(policy) for mark in agent.description.oracle_marks()}


def is_network_policy(policy: object) -> bool:
    """Whether it is a `NetworkPolicy` or a `ValuePolicy`, and no subclass, which may differ."""
    return type(policy) in (NetworkPolicy, ValuePolicy)


def refuse_error_rate(policy: object) -> None:
    """Refuse a policy with an `error_rate`, which no format holds."""
    if isinstance(policy, ErringPolicy):
        raise UnsavableError(
            "an agent cannot be saved with an error_rate: leave it out, and give it again in the"
            " spec that loads the agent"
        )


def store_network(policy: Any, rules: Rules | None = None, side: Side | None = None) -> Agent:
    """The agent of a network policy, by default for its own rules and sides.

    Raises an UnsavableError if it cannot be kept without its code.
    """
    for source in agents_behind(policy):
        source.check_storable()
    description = Description(
        rules=rules or policy.rules,
        sides=[side] if side else list(policy.sides),
        reward=policy.reward,
        ignores_score=policy.network.ignores_score,
        trained=dict.fromkeys(sorted(oracle_marks(policy)), True),
    )
    tensors = policy.network.tensors()
    if isinstance(policy, ValuePolicy):
        return Agent(description, tensors).changed(
            kind="value",
            per_cleaner=policy.per_cleaner,
            depth=policy.depth,
            habit=policy.habit,
            precise=policy.precise,
        )
    if policy.critic_network:
        tensors |= prefixed("critic", policy.critic_network.tensors())
    return Agent(description, tensors).changed(
        activation=policy.activation, sample=not policy.deterministic
    )
