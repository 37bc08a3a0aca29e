"""The rules once more, as JAX cannot call the engine. The tests hold the two together."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from fw_env.engine.game import BARREL_LEVELS, CANISTERS, FALLING, PLACES, RISING, SECTIONS, TURN
from fw_env.rules import PHASES, Rules

ALL_PLACES = np.arange(PLACES, dtype=np.int32)
BEACH = ALL_PLACES[1:]


class Position(NamedTuple):
    """int32 scalars. Small arrays in their place are much slower under `vmap`."""

    counts: Array  # Four bits for each of places 0-6.
    phases: Array  # Four bits for each place too, of which place 0 has no wave.
    moved: Array  # Bit s is set once wave s has moved in this turn.
    ply: Array  # 0-2 are the cleaners' steps, 3-5 the waves' moves.
    round: Array
    saved: Array
    swallowed: Array


def digit(digits: Array, place: ArrayLike) -> Array:
    return (digits >> 4 * place) & 15


def _one(place: Array) -> Array:
    return 1 << 4 * place


def initial(rules: Rules) -> Position:
    odd = PHASES.index(rules.first_wave)
    phases = odd * 0x0101010 + (RISING + FALLING - odd) * 0x1010100
    return Position(*map(jnp.int32, (rules.cleaners, phases, 0, 0, 1, 0, 0)))


def choose(condition: Array, chosen: Position, otherwise: Position) -> Position:
    return Position(*(jnp.where(condition, a, b) for a, b in zip(chosen, otherwise, strict=True)))


def mover(x: Position) -> Array:
    return (x.ply >= TURN).astype(jnp.int32)


def is_over(x: Position) -> Array:
    return x.counts == 0


def is_legal(x: Position, action: Array) -> Array:
    occupied = jnp.where(digit(x.counts, ALL_PLACES) > 0, 1 << ALL_PLACES, 0).sum()
    legal = jnp.where(x.ply < TURN, occupied, x.moved ^ 0b1111110)
    return (action >= 0) & (action < PLACES) & ((legal >> action) & 1 == 1)


def mask(x: Position) -> Array:
    return is_legal(x, jnp.asarray(ALL_PLACES))


def play(x: Position, action: Array, rules: Rules) -> Position:
    """The position after a legal action. A finished game keeps the ply of its last move."""
    x = choose(x.ply < TURN, _step_cleaner(x, action), _move_wave(x, action))
    next_ply = x._replace(ply=x.ply + 1, moved=x.moved | mover(x) << action)
    return choose(is_over(x), x, choose(next_ply.ply < 2 * TURN, next_ply, _end_round(x, rules)))


def _step_cleaner(x: Position, place: Array) -> Position:
    is_saved = place == SECTIONS
    arrival = jnp.where(is_saved, 0, _one(place + 1))
    return x._replace(counts=x.counts - _one(place) + arrival, saved=x.saved + is_saved)


def _move_wave(x: Position, section: Array) -> Position:
    swallows = (digit(x.phases, section) == RISING) & (digit(x.counts, section) > 0)
    return x._replace(
        counts=x.counts - swallows * _one(section),
        phases=(x.phases + _one(section)) & 0x3333330,
        swallowed=x.swallowed + swallows,
    )


def _end_round(x: Position, rules: Rules) -> Position:
    if rules.barrel:
        throws = x.round % BARREL_LEVELS == BARREL_LEVELS - 1
        x = x._replace(counts=x.counts + throws * (1 - _one(_barrel_victim(x, rules))))
    if rules.jet_ski:
        rides, middle_height = x.round % CANISTERS == 0, x.phases & 0x1111110
        x = x._replace(phases=x.phases ^ rides * middle_height << 1)
    return x._replace(moved=jnp.int32(0), ply=jnp.int32(0), round=x.round + 1)


def _barrel_victim(x: Position, rules: Rules) -> Array:
    """The section that the barrel would hit, or 0 on an empty beach."""
    phases = digit(x.phases, BEACH)
    heights = jnp.minimum(phases, 4 - phases) * (rules.barrel_target == "water")
    return jnp.where(digit(x.counts, BEACH) > 0, 8 * heights + BEACH, 0).max() & 7
