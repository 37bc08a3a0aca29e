"""A game as annotated text."""

from collections.abc import Iterator

from fw_agents.playing.commentary import Judgement, narration
from fw_agents.playing.games import Game
from fw_env import State
from fw_env.drawing import text
from fw_env.rules import SIDES, describe_rules
from fw_env.state import position_of


def board_text(state: State) -> str:
    return text.draw(position_of(state), state.rules)


def transcript(game: Game, judgement: Judgement, *, boards: bool) -> Iterator[str]:
    """Its lines. The last board is always drawn; with `boards`, the one before each turn too."""
    yield f"Under {describe_rules(game.start.rules)}: {str(game) or 'no moves'}"
    if judgement.values:
        yield f"The value, the number saved under perfect play, starts at {judgement.values[0]}."
    for number, action in enumerate(game.actions, start=1):
        before = game.states[number - 1]
        if number == 1 or before.to_move != game.states[number - 2].to_move:
            yield ""
            yield board_text(before) if boards else f"Round {before.round}, {before.to_move}"
        yield f"{number:>5}. {action}  {narration(game, number)}"
        if blunder := judgement.blunder(number):
            yield f"{'?':>8}  {blunder}"
    yield ""
    yield board_text(game.end)
    yield f"Position: {game.end}"
    if judgement.values and not game.end.is_over:
        yield f"Value: {judgement.values[-1]}"
    for side in SIDES if judgement.moves else ():
        costs = [m.regret for m in judgement.moves if m.regret and m.before.to_move == side]
        yield f"Blunders of the {side}: {len(costs)}, which cost {sum(costs)}"
