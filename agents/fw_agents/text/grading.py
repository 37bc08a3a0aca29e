"""Grading any chat function on puzzles and in whole games."""

from collections.abc import Callable
from typing import Any

from fw_agents.common.log import log
from fw_agents.text import puzzle_sets
from fw_agents.text.games import MAX_GAMES, Game, load_opponent, new_game
from fw_agents.text.prompts import PROMPT_VERSION, Messages
from fw_agents.text.puzzle_sets import Puzzle
from fw_agents.text.results import PuzzleScores, Reply, TextGrade, score_puzzles
from fw_agents.text.rewards import judge
from fw_env import Rules, State
from fw_env.errors import InputError, check_int, quote
from fw_env.progress import Progress, progress_bar
from fw_env.rules import Side, check_rules
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec

Chat = Callable[[Messages], str | None]


def grade(
    chat: Chat,
    *,
    puzzles: int = 200,
    hard: bool = False,
    games: int = 0,
    side: Side | None = None,
    opponent: PolicySpec = "perfect",
    rules: Rules | None = None,
    seed: int = 0,
    allow_other_rules: bool = False,
    trust: bool = False,
    progress: Progress = True,
) -> TextGrade:
    """Grade a model on test puzzles, and then in whole games.

    A puzzle gets one reply. In a game, a faulty reply gets one retry with the reason, and after
    that a random turn is played and counted.

    If `chat` raises or you press Ctrl-C, grading stops with a warning. The result then holds all
    replies so far, and names the cause in `error`. Before the first reply there is nothing to
    keep, so the error is raised.

    Args:
        chat: A function from chat messages to the text of a reply. None counts as an empty one.
        puzzles: How many of `puzzles(..., split="test")` to ask.
        hard: Ask the puzzles that shallow play fails.
        games: How many to play against `opponent`, at most 10,000.
        side: The model's. By default it takes both in turn.
    """
    if not callable(chat):
        raise InputError(f"chat must be a function from messages to a reply, not {quote(chat)}")
    player = None
    if check_int("games", games, 0, MAX_GAMES):
        player = load_opponent(
            opponent, side, rules, allow_other_rules=allow_other_rules, trust=trust
        )
        rules = player.rules
    rules = check_rules(rules)
    rows = puzzle_sets.puzzles(puzzles, side=side, rules=rules, seed=seed, hard=hard)
    if not rows and not games:
        raise InputError("there is nothing to grade: ask for at least one puzzle or game")
    oracle_for(rules)  # If there is no table, fail before a reply is paid for.

    replies: list[Reply] = []
    played: list[Game] = []
    error = None
    try:
        with progress_bar("Grading", len(rows) + games, shown=progress) as advance:
            for row in rows:
                state = State.parse(row["position"], rules)
                replies.append(judge(state, _ask(chat, row["prompt"])))
                advance(1)
            while player and len(played) < games:
                game = new_game(len(played), player, seed)
                played.append(game)
                while not game.state.is_over:
                    game.answer(_ask(chat, game.messages()))
                advance(1)
    except (Exception, KeyboardInterrupt, SystemExit) as raised:
        if not replies and not any(game.result().replies for game in played):
            raise
        error = repr(raised)
        log.warning("Grading stopped early: %s", error)

    rows = rows[: len(replies)]
    return TextGrade(
        **vars(score_puzzles(replies, [row["chance"] for row in rows], rules)),
        by_side=_scores_by("side", rows, replies, rules),
        by_difficulty=_scores_by("difficulty", rows, replies, rules),
        replies=tuple(replies),
        games=tuple(game.result() for game in played),
        error=error,
        prompt_version=PROMPT_VERSION,
        rules=rules,
        opponent=player.name if player else None,
        seed=int(seed),
        hard=bool(hard),
    )


def _ask(chat: Chat, messages: Messages) -> str:
    reply = chat(messages)
    if reply is None:  # Providers send it for a refusal, or when the tokens ran out.
        return ""
    if not isinstance(reply, str):
        raise InputError(f"chat must return the text of the reply, not {quote(reply)}")
    return reply


def _scores_by(
    column: str, rows: list[Puzzle], replies: list[Reply], rules: Rules
) -> dict[Any, PuzzleScores]:
    scores = {}
    for value in sorted({row[column] for row in rows}):
        chosen = [index for index, row in enumerate(rows) if row[column] == value]
        chances = [rows[index]["chance"] for index in chosen]
        scores[value] = score_puzzles([replies[index] for index in chosen], chances, rules)
    return scores
