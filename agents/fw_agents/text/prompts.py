"""All that a language model is told."""

from fw_agents.text.replies import check_unfinished
from fw_agents.text.rulebook import rulebook
from fw_env import State
from fw_env.clocks import rounds_to_barrel, rounds_to_jet_ski
from fw_env.state import moves_left

# Scores compare only under the same prompt. Raise this with any change to the wording, here or in
# the rulebook.
PROMPT_VERSION = 2

Messages = list[dict[str, str]]


def prompt(state: State) -> Messages:
    """Chat messages that ask for the rest of the mover's turn.

    They hold the rules and the whole position, so no earlier turn needs to be sent with them.
    A finished game is a ValueError.
    """
    check_unfinished(state)
    parts = [
        f"You play the {state.to_move} in Freak Wave, a board game for two.",
        "\n".join(f"{heading}: {text}" for heading, text in rulebook(state.rules)),
        _position(state),
        f"{_task(state)} {_answer_form(state)}",
    ]
    # One user message, as some models' chat templates refuse a system message.
    return [{"role": "user", "content": "\n\n".join(parts)}]


def retry_prompt(state: State, reply: str, reason: str) -> Messages:
    """The conversation after a faulty reply."""
    complaint = f"That reply cannot be played: {reason}. Try once more. {_answer_form(state)}"
    return [
        *prompt(state),
        # Some providers refuse an empty message.
        {"role": "assistant", "content": reply.strip() or "(no reply)"},
        {"role": "user", "content": complaint},
    ]


def _position(state: State) -> str:
    counts = state.counts
    lines = [
        f"This is round {state.round}. Saved: {state.saved}. Swallowed: {state.swallowed}.",
        f"Start: {_count(counts[0], 'cleaner')}",
    ]
    for section, phase in enumerate(state.waves, start=1):
        lines.append(f"Section {section}: {_count(counts[section], 'cleaner')}, {phase}")
    if state.rules.barrel:
        due = state.round + rounds_to_barrel(state.round, state.rules)
        lines.append(f"The barrel next throws after round {due}.")
    if state.rules.jet_ski:
        due = state.round + rounds_to_jet_ski(state.round, state.rules)
        lines.append(f"The jet-ski next rides after round {due}.")
    return "\n".join(lines)


def _task(state: State) -> str:
    if state.to_move == "cleaners":
        return (
            f"It is your turn, with {_count(moves_left(state), 'step')} to take. For each step in"
            " order, name the place that a cleaner leaves: 0 for the start, or its section."
        )
    sections = ", ".join(map(str, state.legal_actions()))
    return (
        f"It is your turn, with {_count(moves_left(state), 'wave')} to move. Name each by its"
        f" section, out of {sections}."
    )


def _answer_form(state: State) -> str:
    # Letters, as a model would copy an example that can be played.
    letters = " ".join("XYZ"[: moves_left(state)])
    return (
        f'The last line of your reply must be "Answer: {letters}", with a number in place of each'
        " letter. Write nothing after it."
    )


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
