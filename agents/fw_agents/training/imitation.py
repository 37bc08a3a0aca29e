"""Oracle-guided training: attack the network, and teach it the best moves where the attack went."""

import itertools

import numpy as np
import torch

from fw_agents.policies.network import Layer, Network
from fw_agents.training.config import Config
from fw_agents.training.harvest import attack_lines
from fw_agents.training.imitation_loss import imitation_losses
from fw_agents.training.learner import (
    Lesson,
    Phase,
    Tensors,
    as_torch,
    optimiser_tensors,
    prefixed,
    restore_optimiser,
    under,
)
from fw_agents.training.mending import mend
from fw_agents.training.mining import Miner
from fw_agents.training.replay import Replay
from fw_env import OBSERVATION_LAYOUT, State
from fw_env.arrays import Floats, Positions, Values
from fw_env.engine import encoding, game
from fw_env.rules import SIDES, Side
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for

_BATCHES_PER_DRAW = 32
_WIDEST_FROM = 0.85  # The share of the run after which attacks have their final width.
_WARM_UP = 0.005
_MOST_FOCUS = 100
_MENDED_ROWS = 2_000_000


def _input_scale() -> Floats:
    """Counts are enlarged to matter as much as one-hot inputs. Score and round never matter."""
    scale = np.ones(OBSERVATION_LAYOUT.size, np.float32)
    scale[OBSERVATION_LAYOUT["cleaners"]] = 4
    scale[OBSERVATION_LAYOUT["score"]] = scale[OBSERVATION_LAYOUT["round"]] = 0
    return scale


class ImitationLearner:
    """Stops learning once an exhaustive attack finds no line that misses the goal."""

    def __init__(self, config: Config, side: Side) -> None:
        self._config, self._settings, self._side = config, config.imitation, side
        self._oracle = oracle_for(config.game_rules)
        self._goal = self._oracle.value(State.initial(config.game_rules))
        if self._settings.goal is not None:
            self._goal = self._settings.goal
        self._replay = Replay(self._settings.replay)
        self._scale = _input_scale()
        torch.manual_seed(derive_seed(config.seed, SIDES.index(side)))
        sizes = [
            OBSERVATION_LAYOUT.size,
            *[config.network.width] * config.network.depth,
            game.ACTIONS,
        ]
        self._layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
        stack = [part for layer in self._layers for part in (layer, torch.nn.ReLU(inplace=True))]
        self._model = torch.nn.Sequential(*stack[:-1]).to(config.device)
        # Muon fits these labels in far fewer steps than Adam, but is for inner weights only.
        *inner, last = (layer.weight for layer in self._layers)
        self._optimisers: dict[str, torch.optim.Optimizer] = {
            "muon": torch.optim.Muon(inner, weight_decay=0.01),
            "adam": torch.optim.Adam([last, *(layer.bias for layer in self._layers)]),
        }

    def learn(self, phase: Phase) -> Lesson:
        config, settings = self._config, self._settings
        random = np.random.default_rng(phase.seed)
        growth = min(phase.number / max(config.phases - 1, 1) / _WIDEST_FROM, 1) ** 3
        ratio = (settings.final_width or settings.width) / settings.width
        width = round(settings.width * ratio**growth)
        miner = Miner(self.network(), self._side, self._oracle, self._goal, settings, width, random)
        harvest = attack_lines(miner, self._side, self._oracle, self._goal, width, phase.seed)
        figures = {"attacked_turns": len(harvest.turns), "fatal_moves": float(miner.fatal_moves)}
        if harvest.exhaustive and not harvest.failed:
            return Lesson(figures, np.empty(0, np.int64), is_proved=True)
        positions, slack, losses = miner.findings()
        self._replay.add(positions, slack, losses)
        if phase.number >= config.phases:
            self._mend()
            return Lesson(figures, positions)
        # Dwelling on mistakes overfits early on, but mends the last ones that wide attacks find.
        focus = min(width / settings.width, _MOST_FOCUS)
        return Lesson({**figures, "loss": self._fit(phase, focus, random)}, positions)

    def _fit(self, phase: Phase, focus: float, random: np.random.Generator) -> float:
        config, replay, size = self._config, self._replay, self._settings.batch_size
        batches = config.phase_length // size
        total = 0.0
        for first in range(0, batches if len(replay.losses) else 0, _BATCHES_PER_DRAW):
            drawn = replay.draw(min(_BATCHES_PER_DRAW, batches - first), size, focus, random)
            for number, rows in enumerate(drawn, start=phase.number * batches + first):
                self._set_learning_rate((number + 0.5) / (config.phases * batches))
                loss, replay.losses[rows] = self._descend(
                    replay.positions[rows], replay.slack[rows]
                )
                total += loss
                phase.on_steps(size)
        return total / batches

    def _mend(self) -> None:
        positions, rows = np.unique(self._replay.positions[-_MENDED_ROWS:], return_index=True)
        if len(positions):
            mend(self._layers, *self._examples(positions, self._replay.slack[-_MENDED_ROWS:][rows]))

    def _examples(self, positions: Positions, slack: Values) -> tuple[torch.Tensor, torch.Tensor]:
        observations, _ = encoding.observe(positions, game.options_of(self._oracle.rules))
        inputs, device = torch.from_numpy(observations * self._scale), self._config.device
        return inputs.to(device), torch.from_numpy(slack).to(device)

    def _set_learning_rate(self, done: float) -> None:
        # A long, low tail: the last mistakes must be mended without making new ones.
        rate = self._settings.learning_rate * min(done / _WARM_UP, (1 - done) ** 2)
        self._optimisers["muon"].param_groups[0]["lr"] = rate
        self._optimisers["adam"].param_groups[0]["lr"] = rate / 5

    def _descend(self, positions: Positions, slack: Values) -> tuple[float, Floats]:
        """One update. Returns the mean loss, and each position's goal loss."""
        inputs, labels = self._examples(positions, slack)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self._settings.bfloat16):
            logits = self._model(inputs)
        losses = imitation_losses(logits.float(), labels, self._settings)
        total = (losses.goal + losses.slack + losses.habit).mean()
        self._model.zero_grad()
        total.backward()
        for optimiser in self._optimisers.values():
            optimiser.step()
        return total.item(), losses.goal.detach().cpu().numpy()

    def network(self) -> Network:
        layers = [
            Layer(layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy())
            for layer in self._layers
        ]
        layers[0] = layers[0]._replace(weight=layers[0].weight * self._scale[:, None])
        return Network(layers)

    def tensors(self) -> Tensors:
        tensors = prefixed("model", self._model.state_dict()) | prefixed(
            "replay", self._replay.tensors()
        )
        for name, optimiser in self._optimisers.items():
            tensors |= prefixed(name, optimiser_tensors(optimiser))
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self._model.load_state_dict(as_torch(under("model", tensors)))
        self._replay.restore(under("replay", tensors))
        for name, optimiser in self._optimisers.items():
            restore_optimiser(optimiser, under(name, tensors))
