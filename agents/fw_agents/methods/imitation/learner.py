"""DAgger with attacks: attack the network, and teach it the best moves where the attack went."""

import numpy as np
import torch

import fw_env
from fw_agents import NetworkPolicy, Phase, Setup
from fw_agents.methods.imitation.corrections import correct_moves
from fw_agents.methods.imitation.hard_examples import HardExampleMiner
from fw_agents.methods.imitation.loss import imitation_losses
from fw_agents.methods.imitation.replay import Replay
from fw_agents.methods.torch_parts import MuonNetwork, relu_layers_of
from fw_agents.oracles import oracle_for
from fw_agents.search.counterexamples import attack_lines
from fw_agents.tensors import Tensors, prefixed, under
from fw_env.rules import Side

_BATCHES_PER_DRAW = 32
_WIDEST_FROM = 0.85  # The share of the run after which attacks have their final width.
_WARM_UP = 0.005
_MOST_FOCUS = 100
_CORRECTED_ROWS = 2_000_000


class ImitationLearner:
    """Stops learning once an exhaustive attack finds no line that misses the goal."""

    def __init__(self, setup: Setup) -> None:
        config, (self._side,) = setup.config, setup.sides
        self._settings, self._device = config.imitation, config.device
        hidden = [config.network.width] * config.network.depth
        self._network = MuonNetwork(
            hidden,
            7,
            count_scale=4,
            weight_decay=0.01,
            device=config.device,
            bfloat16=self._settings.bfloat16,
        )
        self._oracle = oracle_for(setup.rules)
        self._goal = self._oracle.value(fw_env.State.initial(setup.rules))
        if self._settings.goal is not None:
            self._goal = self._settings.goal
        self._replay = Replay(self._settings.replay, setup.rules)

    def warm_start(self, policy: fw_env.Policy) -> None:
        self._network.load_layers(relu_layers_of(policy))

    def learn(self, phase: Phase) -> dict[str, float]:
        settings, side, phases = self._settings, self._side, phase.total_steps // phase.steps
        random = np.random.default_rng(phase.seed)
        growth = min(phase.number / max(phases - 1, 1) / _WIDEST_FROM, 1) ** 3
        ratio = (settings.final_width or settings.width) / settings.width
        width = round(settings.width * ratio**growth)
        miner = HardExampleMiner(
            self.policy(side), side, self._oracle, self._goal, settings, width, random
        )
        lines = attack_lines(miner, side, self._oracle, self._goal, width, phase.seed)
        figures = {"attacked_turns": len(lines.turns), "fatal_moves": float(miner.fatal_moves)}
        if lines.exhaustive and not lines.failed:
            phase.finish()
            return figures
        states, surplus, losses = miner.findings()
        self._replay.add(states, surplus, losses)
        phase.advance(0, states)
        if phase.number >= phases:
            self._correct_last_mistakes()
            return figures
        # Dwelling on mistakes overfits early on, but removes the last ones that wide attacks find.
        focus = min(width / settings.width, _MOST_FOCUS)
        return {**figures, "loss": self._fit(phase, focus, random)}

    def _fit(self, phase: Phase, focus: float, random: np.random.Generator) -> float:
        replay, size = self._replay, self._settings.batch_size
        batches, total = phase.steps // size, 0.0
        for first in range(0, batches if len(replay.losses) else 0, _BATCHES_PER_DRAW):
            drawn = replay.draw(min(_BATCHES_PER_DRAW, batches - first), size, focus, random)
            for number, rows in enumerate(drawn, start=first):
                logits = self._network(replay.states[rows].observations())
                labels = torch.from_numpy(replay.surplus[rows]).to(self._device)
                losses = imitation_losses(logits, labels, self._settings)
                loss = (losses.goal + losses.surplus + losses.habit).mean()
                # A long, low tail: the last mistakes must go without making new ones.
                done = phase.share_done((number + 0.5) * size)
                rate = self._settings.learning_rate * min(done / _WARM_UP, (1 - done) ** 2)
                self._network.descend(loss, rate, rate / 5)
                replay.losses[rows] = losses.goal.detach().cpu().numpy()
                total += loss.item()
                phase.advance(size)
        return total / batches

    def _correct_last_mistakes(self) -> None:
        states = self._replay.states[-_CORRECTED_ROWS:]
        _, rows = np.unique(states.codes, return_index=True)
        if len(rows):
            surplus = torch.from_numpy(self._replay.surplus[-_CORRECTED_ROWS:][rows])
            inputs = self._network.inputs(states[rows].observations())
            correct_moves(self._network.linears, inputs, surplus.to(self._device))

    def policy(self, side: Side) -> NetworkPolicy:
        return NetworkPolicy(self._network.layers())

    def state_dict(self) -> Tensors:
        return self._network.state_dict() | prefixed("replay", self._replay.state_dict())

    def load_state_dict(self, state: Tensors) -> None:
        self._network.load_state_dict(state)
        self._replay.load_state_dict(under("replay", state))
