"""Teaching a plain policy network the moves that the value search would choose."""

import numpy as np
import torch

from fw_agents import Phase
from fw_agents.methods.muon import MuonNetwork
from fw_agents.methods.torch_parts import NEVER
from fw_agents.methods.value_iteration.self_play import TurnValues, Values
from fw_env import StateArray
from fw_env.arrays import Floats

_TEMPERATURE = 0.05  # In cleaners.
_STARTS_AT_ONCE = 2048


def distil(
    student: MuonNetwork,
    teacher: Values,
    starts: list[StateArray],
    phase: Phase,
    random: np.random.Generator,
) -> float:
    """Fit it on turns from each variant's `starts`. Returns its moves' mean regret in the
    teacher's eyes."""
    labelled, count = [], _STARTS_AT_ONCE // len(starts)
    for states in starts * (phase.steps // (4 * _STARTS_AT_ONCE) + 1):
        labelled += _label_turns(states[random.integers(len(states), size=count)], teacher, random)
    observations = np.concatenate([states.observations() for states, _ in labelled])
    payoffs = np.concatenate([payoffs for _, payoffs in labelled])
    settings = student.config.value_iteration
    batches, regrets = max(len(payoffs) * settings.reuse // settings.batch_size, 1), []
    for number in range(batches):
        rows = random.integers(len(payoffs), size=settings.batch_size)
        logits = student(observations[rows])
        wanted = torch.from_numpy(payoffs[rows]).to(logits.device)
        logits = logits.masked_fill(wanted.isinf(), NEVER)
        loss = torch.nn.functional.cross_entropy(logits, (wanted / _TEMPERATURE).softmax(1))
        rate = settings.learning_rate * (1 - phase.share_done(phase.steps * number / batches))
        student.descend(loss, rate, rate / 5)
        chosen = wanted.gather(1, logits.argmax(1, keepdim=True))[:, 0]
        regrets.append((wanted.amax(1) - chosen).mean().item())
    return float(np.mean(regrets))


def _label_turns(
    states: StateArray, teacher: Values, random: np.random.Generator
) -> list[tuple[StateArray, Floats]]:
    """For each move of the turns: the positions, and each action's worth to the mover."""
    labelled = []
    while len(states):
        moves = states.expand()
        children, parents = moves.states, moves.parents
        goes_on = (children.to_move == states.to_move[parents]) & ~children.is_over
        worth = (children.saved - states.saved[parents]).astype(np.float32)
        if goes_on.any():
            worth[goes_on] += TurnValues.of(children[goes_on], teacher).backed_up()
        if not goes_on.all():
            worth[~goes_on] += teacher(children[~goes_on])
        payoffs = np.full((len(states), 7), -np.inf, np.float32)
        payoffs[parents, moves.actions] = worth * (1 - 2 * states.to_move[parents])
        labelled.append((states, payoffs))
        # The student will slip, so the turn goes on from moves that are good but not always best.
        after = states.play(
            (payoffs / (4 * _TEMPERATURE) + random.gumbel(size=payoffs.shape)).argmax(1)
        )
        states = after[(after.to_move == states.to_move) & ~after.is_over]
    return labelled
