"""Playing by Gumbel search, over a policy's priors and state values."""

import copy
import functools
from collections.abc import Callable

import numpy as np

from fw_agents.common.tensors import checksum
from fw_agents.networks.mlp import Mlp, side_by_side
from fw_agents.networks.network import ACTIONS
from fw_agents.policies.network_policy import NetworkPolicy
from fw_agents.policies.player import Player, player_of
from fw_agents.policies.rollouts import waiting_for
from fw_agents.policies.search_tree import Choice, Leaves, Trees
from fw_env import Policy, Rules, StateArray
from fw_env.arrays import Actions, Floats, Masks, Observations, Positions
from fw_env.engine import game
from fw_env.engine.compiling import kernel
from fw_env.engine.stepping import reward_for
from fw_env.errors import InputError, check_choice, check_int
from fw_env.policy import Traits, under_rules
from fw_env.rules import REWARDS, SIDES, Reward, check_rules
from fw_env.specs import PolicySpec, load
from fw_env.state_array import unchecked_array

MAX_SIMULATIONS = 4096
VALUE_SCALE = 0.1
_NODES_AT_ONCE = 1 << 19  # At a hundred bytes each.
Predict = Callable[[StateArray], Floats]  # [n, 8]: the logits, and then the mover's value.


def gumbel_search(
    states: StateArray,
    predict: Predict,
    simulations: int,
    noise: Floats,
    reward: Reward = "score",
    value_scale: float = VALUE_SCALE,
) -> Choice:
    """Search from each of n unfinished positions, and return its action and improved policy.

    Args:
        predict: The network. Each simulation asks it once, about one position of each tree.
        noise: [n, 7], added to the roots' logits when they choose: Gumbel noise, or zeros.
        reward: The reward whose sum the network's values estimate.
        value_scale: The paper's c_scale, by which action values count against logits.
    """
    zeros = np.zeros(len(states), np.float32)
    roots = _leaves(states, predict, rewards=zeros, discounts=zeros)
    trees = Trees(roots, simulations, noise, value_scale)
    rows = np.arange(len(states))
    codes = np.empty((simulations + 1, len(states)), np.int64)  # The position in each node.
    codes[0] = states.codes
    for node in range(1, simulations + 1):
        before = unchecked_array(codes[trees.parents, rows], states.rules)
        after = before.play(trees.actions)
        codes[node] = after.codes
        rewards, discounts = rewards_and_discounts(before, after, reward)
        trees.add(_leaves(after, predict, rewards, discounts))
    return trees.choice()


def rewards_and_discounts(
    before: StateArray, after: StateArray, reward: Reward = "score"
) -> tuple[Floats, Floats]:
    """The reward [n] of the side that made each move, and the discount [n] of what follows.

    A side moves three times in a row. So the discount is 1 within a turn, -1 where the turn passes
    to the other side, and 0 at the end of the game.
    """
    rewards, discounts = np.empty((2, len(after)), np.float32)
    _write_outcomes(before.codes, after.codes, reward == "win", rewards, discounts)
    return rewards, discounts


@kernel
def _write_outcomes(
    before: Positions, after: Positions, wins_only: bool, rewards: Floats, discounts: Floats
) -> None:
    for row in range(len(after)):
        sign = 1 - 2 * game.mover_of(before[row])
        rewards[row] = sign * reward_for(before[row], after[row], wins_only)
        next_sign = 1 - 2 * game.mover_of(after[row])
        discounts[row] = 0 if game.is_over(after[row]) else sign * next_sign


def _leaves(states: StateArray, predict: Predict, rewards: Floats, discounts: Floats) -> Leaves:
    outputs = predict(states)
    logits = outputs[:, :ACTIONS]
    values = outputs[:, ACTIONS]
    return Leaves(logits, states.masks(), values, rewards, discounts)


class MctsPolicy:
    """Searches before each move, guided by another policy's priors and state values.

    The search is that of Gumbel AlphaZero without its noise, so it is deterministic. Over plain
    layers, its move does not depend on the other positions in the batch. It is mctx's
    `gumbel_muzero_policy` with `gumbel_scale=0` and `rescale_values=False`.

    Args:
        policy: A policy for both sides, or its spec. It needs `state_values`, and `priors` or
            else `probabilities`.
        simulations: How many positions it looks at for each move, up to 4,096. With 0 it plays
            the policy's most likely move.
        rules: The variant that it searches under; by default the policy's own.
    """

    deterministic = True
    sides = SIDES

    def __init__(
        self, policy: PolicySpec, *, simulations: int = 64, rules: Rules | None = None
    ) -> None:
        self.simulations = check_int("simulations", simulations, 0, MAX_SIMULATIONS)
        self.policy = load(policy, rules=rules)
        self._take_up(check_rules(rules or player_of(self.policy).rules))

    def _take_up(self, rules: Rules) -> None:
        player = player_of(self.policy, None, rules)
        if player.sides != SIDES:
            raise InputError(
                "a search looks at the moves of both sides, and this policy plays only the"
                f" {player.sides[0]}: name the whole run"
            )
        if player.error_rate:
            raise InputError(
                "a search takes no error_rate from its policy: write RUN:simulations=N,error_rate=X"
            )
        if not (player.priors and player.state_values):
            raise InputError(
                "a search needs a policy with priors or probabilities and state_values."
                " A value network searches further with :depth=2"
            )
        self.rules = rules
        self.reward = check_choice("reward", player.reward, REWARDS)
        agents = [player.on(side) for side in SIDES]
        self._predictors = [_predictor(agent) for agent in agents]
        self._traits = Traits(thread_safe=player.thread_safe)
        pairs = [_plain_layers(agent.policy) for agent in agents]
        if all(pairs):
            contents = [checksum({}, " ".join(str(mlp.content) for mlp in pair)) for pair in pairs]
            if len(set(contents)) == 1:
                del self._predictors[1:]
            is_blind = all(mlp.ignores_score for pair in pairs for mlp in pair)
            self._traits = Traits(
                hides_score=is_blind and self.reward == "score",
                same_in_any_batch=True,
                thread_safe=True,
                content=f"{contents} {self.reward} {self.simulations}",
            )
        self.ignores_score = self._traits.hides_score

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        states = StateArray.from_observations(observations, self.rules)
        if states.is_over.any():
            raise InputError("a finished game has no move to choose")
        actions = np.empty(len(states), np.int64)
        size = _NODES_AT_ONCE // (self.simulations + 1)
        for start in range(0, len(states), size):
            actions[start : start + size] = self._choose(states[start : start + size])
        return actions

    def with_rules(self, rules: Rules) -> "MctsPolicy":
        """The same policy, searching under other rules."""
        twin = copy.copy(self)
        twin.policy = under_rules(self.policy, rules)
        twin._take_up(rules)
        return twin

    def _choose(self, states: StateArray) -> Actions:
        if not self.simulations:
            chances = player_of(self.policy, None, self.rules).prior_chances(states)
            return np.asarray(chances.argmax(axis=1))
        noise = np.zeros((len(states), ACTIONS), np.float32)
        return gumbel_search(states, self._predict, self.simulations, noise, self.reward).actions

    def _predict(self, states: StateArray) -> Floats:
        if len(self._predictors) == 1:  # Both sides have the same network.
            return self._predictors[0](states)
        outputs = np.zeros((len(states), ACTIONS + 1), np.float32)
        for side, predict in zip(SIDES, self._predictors, strict=True):
            if len(rows := waiting_for(states, side)):
                outputs[rows] = predict(states[rows])
        return outputs


def _plain_layers(policy: Policy) -> list[Mlp]:
    """Its actor and its critic, if it plays by these alone and both are plain layers."""
    if type(policy) is not NetworkPolicy:
        return []
    actor, critic = policy.network, policy.critic_network
    return [actor, critic] if isinstance(actor, Mlp) and isinstance(critic, Mlp) else []


def _predictor(agent: Player) -> Predict:
    """A `partial`, unlike a closure, can be pickled with the policy."""
    if pair := _plain_layers(agent.policy):
        return functools.partial(_ask_networks, side_by_side(*pair))
    return functools.partial(_ask_policy, agent)


def _ask_networks(networks: list[Mlp], states: StateArray) -> Floats:
    return np.hstack([network.on_states(states) for network in networks])


def _ask_policy(agent: Player, states: StateArray) -> Floats:
    logits = np.log(np.maximum(agent.prior_chances(states), np.finfo(np.float32).tiny))
    values, _ = agent.values(states)
    return np.column_stack([logits, values]).astype(np.float32)
