"""Random streams, one a game, so that results depend on neither batch size nor threads."""

import numpy as np

from fw_env.arrays import Actions, Doubles, Masks, Streams, Values
from fw_env.engine import game
from fw_env.engine.compiling import kernel

# The constants of the SplitMix64 generator.
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def _choice_table() -> Values:
    """For each set of actions as bits: its members in order, and last their number."""
    table = np.zeros((1 << game.ACTIONS, game.ACTIONS + 1), np.int8)
    for bits, row in enumerate(table):
        members = [action for action in range(game.ACTIONS) if bits >> action & 1]
        row[: len(members)] = members
        row[-1] = len(members)
    return table


_CHOICES = _choice_table()


@kernel
def scramble(value: int) -> int:
    """63 well-mixed bits of `value`."""
    bits = np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def _next_32_bits(streams: Streams, index: int) -> int:
    streams[index] += _GAMMA
    return scramble(streams[index]) >> 31


@kernel
def draw_action(bits: int, streams: Streams, index: int) -> int:
    """One of the actions in `bits`, uniformly, from stream `index`."""
    choices = _CHOICES[np.uint64(bits)]
    action: int = choices[np.uint64(_next_32_bits(streams, index) * choices[game.ACTIONS] >> 32)]
    return action


@kernel
def _draw_from_masks(masks: Masks, stream: Streams, actions: Actions) -> None:
    for row in range(len(masks)):
        bits = 0
        for action in range(game.ACTIONS):
            bits |= (masks[row, action] != 0) << action
        actions[row] = draw_action(bits, stream, 0)


def draw_from_masks(masks: Masks, stream: Streams) -> Actions:
    """For each row, one of its allowed actions, uniformly."""
    actions = np.empty(len(masks), np.int64)
    _draw_from_masks(masks, stream, actions)
    return actions


@kernel
def draw_weighted(probabilities: Doubles, stream: Streams) -> Actions:
    """For each row an action by its probability, and never one of probability 0."""
    actions = np.zeros(len(probabilities), np.int64)
    for row in range(len(probabilities)):
        left = _next_32_bits(stream, 0) / 2**32
        for action in range(game.ACTIONS):
            if probabilities[row, action] > 0 and left >= 0:
                actions[row] = action
                left -= probabilities[row, action]
    return actions
