"""The phases after value iteration: each side attacks itself and corrects what that finds.

They end once each side is proved to hold its goal. A goal that both hold is the game's value, since
the cleaners get at least as much and the waves allow no more.

Only the order of a turn's ends is put right. Fitting their values too would change the network so
much that it made more new mistakes than it lost.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from fw_agents import Phase, ValuePolicy
from fw_agents.common.grouping import best_rows, distinct_rows, highest_by_parent
from fw_agents.common.tensors import Tensors, prefixed, under
from fw_agents.methods.natural_gradient import NaturalGradient
from fw_agents.methods.value_iteration.game_tree import GameTree
from fw_agents.methods.value_iteration.self_attack import Attacked, SelfAttack
from fw_agents.methods.value_iteration.self_play import TurnValues, ValueNetwork
from fw_agents.policies.value_search import habit_bonus
from fw_agents.search.attacks import MAX_WIDTH
from fw_env import Rules, StateArray
from fw_env.arrays import Bools, Integers
from fw_env.rules import SIDES, Side, sign_of

_FIRST_WIDTH = 10_000
_WIDENING = 4
_FEW_MISTAKES = 30  # An attack that finds fewer is followed by a wider one.
_PATIENCE = 30  # After so many attacks without a proof, a side tries a lesser goal.
_NOTHING = -1
_MARGIN = 0.015  # By how many cleaners a safe end should beat the fatal ones.
_WATCHED = 0.05  # Only margins below this could be upset by the change.
_NEAR_TIE = 0.3
_SAMPLE = 30_000
_PASSES = 4


@dataclass
class _Player:
    """Each side has its own copy of the network, and keeps another of what it has proved."""

    side: Side
    network: ValueNetwork
    mistakes: StateArray
    proved_network: ValueNetwork
    proved: int = _NOTHING
    width: int = _FIRST_WIDTH
    attacks: int = 0  # Since its last proof.

    def holds(self, goal: int) -> bool:
        return self.proved != _NOTHING and sign_of(self.side) * (self.proved - goal) >= 0

    def next_goal(self, aim: int) -> int:
        """The aim, or after many attacks a lesser goal that is not yet proved."""
        goal, sign = aim, sign_of(self.side)
        for _ in range(self.attacks // _PATIENCE):
            if not self.holds(goal - sign):
                goal -= sign
        return goal

    def mend(self, goal: int, tree: GameTree, random: np.random.Generator) -> Attacked:
        attack = SelfAttack(self.network.policy(), self.side, goal, tree, random)
        found = attack.run(self.width)
        self.attacks += 1
        if found.is_exhaustive and not found.has_failed:
            self.proved, self.proved_network = goal, self.network.without_optimisers()
            self.width, self.attacks = _FIRST_WIDTH, 0
        elif found.is_exhaustive:  # Quicker attacks find most of what the correction upsets.
            self.width = max(self.width // _WIDENING**2, _FIRST_WIDTH)
        elif len(found.mistakes) < _FEW_MISTAKES:
            self.width = min(self.width * _WIDENING, MAX_WIDTH)
        if found.mistakes:
            # The earlier ones stay, or a correction could bring them back.
            known = StateArray.concatenate([self.mistakes, found.mistakes])
            self.mistakes = known[distinct_rows(known.codes)[0]]
            correct_turns(self.network, self.mistakes, attack.is_safe, found.sample)
        return found

    def state_dict(self) -> Tensors:
        return {
            **prefixed("network", self.network.state_dict()),
            **prefixed("proved_network", self.proved_network.state_dict()),
            "mistakes": self.mistakes.codes,
            "width_and_proved": np.array([self.width, self.proved]),
            "attacks": np.array(self.attacks),
        }

    def load_state_dict(self, state: Tensors) -> None:
        """Release 1.2 stored one network, and no count of attacks."""
        self.network.load_state_dict(under("network", state))
        self.proved_network.load_state_dict(
            under("proved_network", state) or under("network", state)
        )
        self.mistakes = StateArray.from_codes(state["mistakes"], self.mistakes.rules)
        self.width, self.proved = state["width_and_proved"].tolist()
        self.attacks = int(state.get("attacks", 0))


class Mending:
    def __init__(self, network: ValueNetwork, rules: Rules) -> None:
        self._rules, self._tree = rules, GameTree()
        copy, none = network.without_optimisers, StateArray.initial(0, rules)
        self._players = {side: _Player(side, copy(), none, copy()) for side in SIDES}

    def policy(self, side: Side) -> ValuePolicy:
        player = self._players[side]
        return (player.network if player.proved == _NOTHING else player.proved_network).policy()

    def proved(self) -> dict[Side, int]:
        players = self._players.items()
        return {side: player.proved for side, player in players if player.proved != _NOTHING}

    def mend(self, phase: Phase, given: Mapping[Side, int | None]) -> dict[str, float]:
        """Attack each side that is not proved to hold its aim, and return figures for the logs."""
        random, searched = np.random.default_rng(phase.seed), self._tree.turns
        guess, figures, attacks, reached = self._guess_value(random), {}, [], 0
        for side, player in self._players.items():
            aim = guess if (goal := given[side]) is None else goal
            goal = figures[f"{side}_goal"] = player.next_goal(aim)
            if not player.holds(aim):
                attacks.append(player.mend(goal, self._tree, random))
            reached += player.holds(aim)
        if reached == len(SIDES):
            phase.finish()
        return {
            **figures,
            "proved_sides": reached,
            "attacked_turns": sum(found.turns for found in attacks),
            "searched_turns": self._tree.turns - searched,
            "fatal_turns": sum(len(found.mistakes) for found in attacks),
            "tree_positions": len(self._tree),
        }

    def _guess_value(self, random: np.random.Generator) -> int:
        """One side cannot hold a wrong guess, and its attacks then put the tree right."""
        start, proved = StateArray.initial(1, self._rules), self.proved()
        policy = self._players["cleaners"].network.policy()
        self._tree.search(start, policy, random)
        guess = self._tree.estimates(start, policy)[0]
        least, most = proved.get("cleaners", 0), proved.get("waves", self._rules.cleaners)
        return min(max(round(float(guess)), least), most)

    def state_dict(self) -> Tensors:
        tensors = prefixed("tree", self._tree.state_dict())
        for side, player in self._players.items():
            tensors |= prefixed(side, player.state_dict())
        return tensors

    def load_state_dict(self, state: Tensors) -> None:
        self._tree.load_state_dict(under("tree", state))
        for side, player in self._players.items():
            player.load_state_dict(under(side, state))


def correct_turns(
    network: ValueNetwork,
    mistakes: StateArray,
    is_safe: Callable[[StateArray], Bools],
    sample: StateArray,
) -> None:
    """Make the network prefer a safe end of the turn in each of the `mistakes` that has one.

    Its turns in `sample` should stay as they are.
    """
    usual = _as_played(sample, network)
    scores = usual.for_the_mover()
    rivals = usual.ends[
        scores > highest_by_parent(scores, usual.parents)[usual.parents] - _NEAR_TIE
    ]
    inputs = network.inputs(rivals[:: len(rivals) // _SAMPLE + 1].observations())
    steps = NaturalGradient(network.model, inputs, lambda outputs: outputs)
    safe = is_safe(mistakes.turn_ends().states)
    for _ in range(_PASSES):
        turn = _as_played(mistakes, network)
        scores = turn.for_the_mover()
        best_safe = best_rows(np.where(safe, scores, -np.inf), turn.parents)[turn.parents]
        margins = np.where(safe[best_safe] & ~safe, scores[best_safe] - scores, np.inf)
        if margins.min() >= _MARGIN / 4:
            break
        fatal = np.flatnonzero(margins < _WATCHED)
        _separate(network, steps, turn, np.stack([best_safe[fatal], fatal]))


def _as_played(states: StateArray, network: ValueNetwork) -> TurnValues:
    policy = network.policy()
    return TurnValues.of(states, lambda e: policy.more_saved(e) + habit_bonus(e, policy.habit))


def _separate(
    network: ValueNetwork, steps: NaturalGradient, turn: TurnValues, pairs: Integers
) -> None:
    """`pairs` is [2, n]: each end of the first row should beat the one below it."""
    firsts, places = distinct_rows(pairs.ravel())
    rows = pairs.ravel()[firsts]
    inputs = network.inputs(turn.ends[rows].observations())
    # The output counts for the mover, and not at all where the game is over.
    factors = turn.signs[turn.parents[rows]] * ~turn.ends[rows].is_over
    signs, scores = (inputs.new_tensor(each) for each in (factors, turn.for_the_mover()[rows]))
    before = network.model(inputs)[:, 0].detach()
    better, worse = torch.from_numpy(places.reshape(pairs.shape)).to(inputs.device)

    def margins() -> torch.Tensor:
        now: torch.Tensor = scores + signs * (network.model(inputs)[:, 0] - before)
        return now[better] - now[worse]

    steps.raise_margins(margins, _MARGIN)
