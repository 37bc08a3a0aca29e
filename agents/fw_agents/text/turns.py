"""How far a position is into its turn."""

from fw_env import State
from fw_env.errors import InputError, quote

MOVES_PER_TURN = 3


def check_unfinished(state: State) -> None:
    if not isinstance(state, State):
        raise InputError(f"expected a fw_env.State, not {quote(state)}")
    if state.is_over:
        raise InputError(f"the game is over in {state}, so there is no turn to play")


def moves_left(state: State) -> int:
    """In the mover's turn, unless the game ends sooner."""
    mover = str(state).split()[2]  # As in `c1`: the cleaners' first move.
    return MOVES_PER_TURN + 1 - int(mover[1])
