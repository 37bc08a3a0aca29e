"""JAX positions as observations, and back.

The observation is packed into four int32 words, from which one expression cuts all of its columns.
Concatenating its parts takes XLA several times as long.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from fw_env.engine.encoding import OBSERVATION_LAYOUT as LAYOUT
from fw_env.engine.game import BARREL_LEVELS, CANISTERS, LAST_ROUND, SECTIONS, TURN
from fw_env.pgx.game import ALL_PLACES, BEACH, Position, digit, mover
from fw_env.rules import MAX_CLEANERS, Rules
from fw_env.state_array import StateArray

_WORD_STARTS = [LAYOUT[part].start for part in ("cleaners", "crowds", "waves", "side")]

# For each column: its number of bits, what divides it, its word, and its lowest bit there.
_WIDTHS, _SCALES = np.ones(LAYOUT.size, np.int32), np.ones(LAYOUT.size)
for _part, _scale in {"cleaners": MAX_CLEANERS, "score": MAX_CLEANERS, "round": LAST_ROUND}.items():
    _WIDTHS[LAYOUT[_part]], _SCALES[LAYOUT[_part]] = _scale.bit_length(), _scale
_WORDS = np.digitize(np.arange(LAYOUT.size), _WORD_STARTS) - 1
_OFFSETS = _WIDTHS.cumsum(dtype=np.int32) - _WIDTHS
_SHIFTS = _OFFSETS - _OFFSETS[_WORD_STARTS][_WORDS]
_AT = {part: int(_SHIFTS[columns.start]) for part, columns in LAYOUT.items()}
# XLA's division can be off in the last bit. A reciprocal in two parts rounds correctly.
_COARSE = (1 / _SCALES).astype(np.float16).astype(np.float32)
_FINE = (1 / _SCALES - _COARSE).astype(np.float32)


def observe(x: Position, rules: Rules) -> Array:
    counts, phases = digit(x.counts, ALL_PLACES), digit(x.phases, BEACH)
    clocks = {
        "side": 1 << mover(x),
        "move": 1 << x.ply - TURN * mover(x),
        "barrel": 1 << (x.round - 1) % BARREL_LEVELS * rules.barrel,
        "canisters": 1 << (x.round - 1) % CANISTERS * rules.jet_ski,
        "score": x.saved | x.swallowed << 4,
        "round": x.round,
    }
    # XLA stores a sum, while for any other word it would compute the whole move again.
    words = (
        jnp.sum(counts << 4 * ALL_PLACES),
        jnp.sum(1 << 4 * ALL_PLACES + jnp.minimum(counts, 3)),
        jnp.sum(1 << 4 * (BEACH - 1) + phases | (x.moved & 1 << BEACH) << _AT["moved"] - 1),
        jnp.sum(jnp.stack([bits << _AT[part] for part, bits in clocks.items()])),
    )
    bits = sum(jnp.where(number == _WORDS, word, 0) for number, word in enumerate(words))
    numbers = jnp.asarray((bits >> _SHIFTS) & (1 << _WIDTHS) - 1, jnp.float32)
    return numbers * _COARSE + numbers * _FINE


def decode(states: StateArray) -> Position:
    """A position whose fields are [n]."""
    observations = states.observations()
    phases = observations[:, LAYOUT["waves"]].reshape(-1, SECTIONS, 4).argmax(axis=2)
    fields = (
        states.counts @ (1 << 4 * ALL_PLACES),
        phases @ (1 << 4 * BEACH),
        observations[:, LAYOUT["moved"]] @ (1 << BEACH),
        TURN * states.to_move + observations[:, LAYOUT["move"]].argmax(axis=1),
        states.round,
        states.saved,
        states.swallowed,
    )
    return Position(*(jnp.asarray(field, jnp.int32) for field in fields))
