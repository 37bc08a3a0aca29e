"""What the rules say about the games that a library collected."""

from fw_env import State


def true_margin(actions, rules=None):
    """The cleaners' margin in a whole game. A masked action raises."""
    end = State.from_moves("".join(str(int(action)) for action in actions), rules)
    assert end.is_over
    return end.saved - end.swallowed


def whole_games(ends):
    """A slice for each finished game in a stream of steps, given which steps end one."""
    stops = [step + 1 for step, is_end in enumerate(ends) if is_end]
    assert stops, "no game was finished"
    return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


def margin_of(observation, rules=None):
    state = State.from_observation(observation, rules)
    return state.saved - state.swallowed
