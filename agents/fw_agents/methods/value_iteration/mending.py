"""The phases after value iteration: each side attacks itself, and mends what that finds.

A side corrects the fatal turns that it finds, and then those to which the corrections lead. If
they are too many, it is fitted to its own lines. The phases end once each side is proved to hold
its goal. A goal that both hold is the game's value, since the cleaners get at least as much and the
waves allow no more.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import torch

from fw_agents import Phase, ValuePolicy
from fw_agents.common.grouping import distinct_rows
from fw_agents.common.tensors import Tensors, prefixed, under
from fw_agents.methods.parts import state_of
from fw_agents.methods.value_iteration.attack_fitting import AttackFitting
from fw_agents.methods.value_iteration.corrections import correct_turns, optimiser_for
from fw_agents.methods.value_iteration.game_tree import GameTree
from fw_agents.methods.value_iteration.self_attack import AttackOutcome, SelfAttack
from fw_agents.methods.value_iteration.self_play import median_saved
from fw_agents.methods.value_iteration.value_network import ValueNetwork
from fw_env import Rules, StateArray
from fw_env.rules import SIDES, Side, sign_of

_NARROW = 50_000  # The width of the first attack on a network, or on a new goal.
_WIDE = 40_000_000  # That of the later ones, which are meant to leave out no line.
_RERUN_NARROWING = 16  # A rerun's width is the attack's, divided by this.
_MOST_CORRECTIONS = 8  # After one attack.
_WEIGHTS_PER_MISTAKE = 250  # A network with fewer is fitted, as corrections would upset too much.
_STEPS_PER_ATTACK = 32_000  # The first fit has an attack for so many steps of self-play.
_MOST_FITS = 2  # The second is twice as long as the first.
_RATE_SHARE = 0.5  # A fit's learning rate, as a share of that of self-play.
_PATIENCE = 20  # After so many attacks without a proof, a side tries a lesser goal.
_GAMES_PER_GUESS = 500
_NOTHING = -1


class _Player:
    """One side, with its own copy of the network and another of what it has proved."""

    def __init__(self, side: Side, network: ValueNetwork, start: StateArray) -> None:
        self.side = side
        self.start = start
        self.network = network.without_optimisers()
        # The waves have so many near ties that coarse rounding would change about one turn in
        # twenty after every correction, however small. Their fatal turns would never die out.
        self.network.precise = side == "waves"
        self.proved_network = self.network.without_optimisers()
        self.proved = _NOTHING
        self.attacks = 0  # Since its last proof.
        self.fits = 0
        self.fitting: AttackFitting | None = None  # One that is under way.
        self.hopeless_goal = _NOTHING  # That of its last attack, if no turn was to blame.
        self.width = _NARROW
        self.tree = GameTree()
        self.mistakes = start[:0]
        weights = sum(map(torch.numel, network.model.parameters()))
        self.most_mistakes = weights / _WEIGHTS_PER_MISTAKE

    def holds(self, goal: int) -> bool:
        return self.proved != _NOTHING and sign_of(self.side) * (self.proved - goal) >= 0

    def guess_value(self, random: np.random.Generator) -> int:
        """The game's value, as its games against itself suggest, or its last attack.

        Its estimate of the start would not do, as that can lie halfway between two numbers.
        """
        if self.hopeless_goal != _NOTHING:
            return self.hopeless_goal - sign_of(self.side)
        starts = StateArray.initial(_GAMES_PER_GUESS, self.start.rules)
        return median_saved(starts, self.network.value_function(), random)

    def next_goal(self, aim: int) -> int:
        """The aim, or after many attacks a lesser goal that is not yet proved."""
        goal = aim
        for _ in range(self.attacks // _PATIENCE):
            lesser_goal = goal - sign_of(self.side)
            if not self.holds(lesser_goal):
                goal = lesser_goal
        return goal

    def mend(
        self, goal: int, first_fit: int, learning_rate: float, random: np.random.Generator
    ) -> Counter[str]:
        """Attack its own moves once, or go on with its fit, and return counts for the logs.

        `first_fit` is the number of narrow attacks that its first fit takes.
        """
        counts = Counter() if self.fitting else self._attack(goal, first_fit, random)
        if self.fitting:
            counts["fitted_turns"] = self.fitting.go_on(learning_rate, random)
            if self.fitting.is_done:
                self.network = self.fitting.network.without_optimisers()
                self.fitting = None
        return counts

    def _attack(self, goal: int, first_fit: int, random: np.random.Generator) -> Counter[str]:
        """It ends with a proof, with corrections, or with the beginning of a fit."""
        attack = SelfAttack(self.network, self.side, goal, self.tree, random)
        found = attack.run(self.width)
        self.attacks += 1
        counts = _counts(found)

        is_stuck = found.has_failed and not found.mistakes
        self.hopeless_goal = goal if is_stuck else _NOTHING
        if found.is_exhaustive and not found.has_failed:
            self._keep_proof(goal)
            return counts

        is_weak = is_stuck or len(found.mistakes) > self.most_mistakes
        if is_weak and first_fit > 0 and self.fits < _MOST_FITS:
            self.fitting = AttackFitting(self.network, self.side, goal, first_fit * 2**self.fits)
            self.fits += 1
            self._start_afresh()
        elif is_stuck:  # The tree may be wrong about what is lost.
            self._start_afresh()
        elif found.mistakes:
            counts.update(self._correct(attack, found))
        if not is_weak:
            self.width = _WIDE
        return counts

    def _keep_proof(self, goal: int) -> None:
        self.proved = goal
        self.proved_network = self.network.without_optimisers()
        self.width = _NARROW
        self.attacks = 0

    def _start_afresh(self) -> None:
        self.tree.clear()
        self.mistakes = self.start[:0]
        self.width = _NARROW

    def _correct(self, attack: SelfAttack, found: AttackOutcome) -> Counter[str]:
        """Correct the mistakes, and then those to which that leads. Returns the reruns' counts.

        Reruns also follow lines that can no longer come up, and more of those each time. So they
        end once they have played as many turns as a new attack would.
        """
        optimiser = optimiser_for(self.network, found.lines)
        most_turns = _counts(found)["attacked_turns"]
        counts: Counter[str] = Counter()
        for _ in range(_MOST_CORRECTIONS):
            # The earlier ones stay, or a correction could bring them back.
            known = StateArray.concatenate([self.mistakes, found.mistakes])
            self.mistakes = known[distinct_rows(known.codes)[0]]
            correct_turns(self.network, optimiser, self.mistakes, attack.is_safe)
            found = attack.rerun(found.mistakes, self.width // _RERUN_NARROWING)
            counts.update(_counts(found))
            is_mendable = 0 < len(found.mistakes) <= self.most_mistakes
            if not is_mendable or counts["attacked_turns"] > most_turns:
                break
        return counts

    def state_dict(self) -> Tensors:
        return {
            **prefixed("network", self.network.state_dict()),
            **prefixed("proved_network", self.proved_network.state_dict()),
            **prefixed("tree", self.tree.state_dict()),
            **prefixed("fitting", self.fitting.state_dict() if self.fitting else {}),
            "mistakes": self.mistakes.codes,
            "width_and_proved": np.array([self.width, self.proved]),
            "attacks": np.array(self.attacks),
            "precise": np.array(self.network.precise),
            "fits": np.array(self.fits),
            "hopeless_goal": np.array(self.hopeless_goal),
        }

    def load_state_dict(self, state: Tensors) -> None:
        """Earlier releases stored less: 1.2 had one network, and none of the counts."""
        self.network.load_state_dict(under("network", state))
        self.proved_network.load_state_dict(
            under("proved_network", state) or under("network", state)
        )
        self.network.precise = self.proved_network.precise = bool(state.get("precise", False))
        self.tree.load_state_dict(under("tree", state))
        if fitting := under("fitting", state):
            self.fitting = AttackFitting.resumed(self.network, self.side, fitting)
        self.mistakes = StateArray.from_codes(state["mistakes"], self.start.rules)
        self.width, self.proved = state["width_and_proved"].tolist()
        self.attacks = int(state.get("attacks", 0))
        self.fits = int(state.get("fits", 0))
        self.hopeless_goal = int(state.get("hopeless_goal", _NOTHING))


def _counts(found: AttackOutcome) -> Counter[str]:
    return Counter(attacked_turns=sum(map(len, found.lines)), fatal_turns=len(found.mistakes))


class Mending:
    """Both sides begin with `network`, which self-play has fitted from `learning_rate` on."""

    def __init__(self, network: ValueNetwork, rules: Rules, learning_rate: float) -> None:
        start = StateArray.initial(1, rules)
        self._rules = rules
        self._learning_rate = _RATE_SHARE * learning_rate
        self._players = {side: _Player(side, network, start) for side in SIDES}

    def policy(self, side: Side) -> ValuePolicy:
        player = self._players[side]
        return (player.network if player.proved == _NOTHING else player.proved_network).policy()

    def proved(self) -> dict[Side, int]:
        players = self._players.items()
        return {side: player.proved for side, player in players if player.proved != _NOTHING}

    def mend(self, phase: Phase, given: Mapping[Side, int | None]) -> dict[str, float]:
        """Mend each side that is not proved to hold its aim, and return figures for the logs."""
        random = np.random.default_rng(phase.seed)
        first_fit = phase.total_steps // _STEPS_PER_ATTACK
        aims = self._aims(given, random)
        figures = Counter(attacked_turns=0, fitted_turns=0, fatal_turns=0)
        for side, player in self._players.items():
            goal = figures[f"{side}_goal"] = player.next_goal(aims[side])
            if not player.holds(aims[side]):
                figures.update(player.mend(goal, first_fit, self._learning_rate, random))
            figures["proved_sides"] += player.holds(aims[side])
            figures["searched_turns"] += player.tree.turns
            figures["tree_positions"] += len(player.tree)
            player.tree.turns = 0
        if figures["proved_sides"] == len(SIDES):
            phase.finish()
        return dict(figures)

    def _aims(
        self, given: Mapping[Side, int | None], random: np.random.Generator
    ) -> dict[Side, int]:
        """The given goals, or else the game's value, as far as the proofs so far allow them.

        Where the sides guess differently, each aims at the guess that is harder for it. One of them
        cannot hold that, and its attacks then put its guess right.
        """
        guesses = [player.guess_value(random) for player in self._players.values()]
        aims: dict[Side, int] = {"cleaners": max(guesses), "waves": min(guesses)}
        aims |= {side: goal for side, goal in given.items() if goal is not None}
        proved = self.proved()
        least = proved.get("cleaners", 0)
        most = proved.get("waves", self._rules.cleaners)
        return {side: int(np.clip(aim, least, most)) for side, aim in aims.items()}

    def state_dict(self) -> Tensors:
        return state_of([(f"{side}/", player) for side, player in self._players.items()])

    def load_state_dict(self, state: Tensors) -> None:
        shared_tree = prefixed("tree", under("tree", state))  # Up to release 1.3.
        for side, player in self._players.items():
            player.load_state_dict(shared_tree | under(side, state))
