import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_agents import text
from fw_env import Rules, State, solve
from support import random_game, seeds, vectors

START = str(State.initial())


def test_rewards_follow_the_independent_values():
    """In the vectors, the last move of a turn has a known regret."""
    completions, positions, expected = [], [], []
    for vector in vectors("values.jsonl"):
        if len(vector["moves"].replace(" ", "")) % 3 == 2:
            for action, value in vector["after"].items():
                completions.append(f"Answer: {action}")
                positions.append(str(State.from_moves(vector["moves"])))
                expected.append(0.5 ** abs(value - vector["value"]))
    assert {1, 0.5, 0.25} <= set(expected)
    rules = [""] * len(positions)
    assert text.reward(completions=completions, position=positions, rules=rules) == expected


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([3, 4]), seeds), min_size=1, max_size=3))
def test_whole_turns_under_mixed_rules_lose_what_the_value_changes(games):
    completions, positions, rules, expected = [], [], [], []
    for cleaners, seed in games:
        value = solve(Rules(cleaners=cleaners)).value
        states = random_game(Rules(cleaners=cleaners), seed)
        for first in range(0, len(states) - 1, 3):
            turn = states[first : first + 4]
            actions = [
                next(a for a in before.legal_actions() if before.play(a) == after)
                for before, after in itertools.pairwise(turn)
            ]
            completions.append(f"Answer: {actions}")
            positions.append(str(turn[0]))
            rules.append(f"cleaners={cleaners}")
            expected.append(0.5 ** abs(value(turn[0]) - value(turn[-1])))
    assert text.reward(completions=completions, position=positions, rules=rules) == expected


def test_completions_as_trl_passes_them():
    best = "Answer: 0 1 2"
    assert solve().value(State.from_moves("012")) == 5
    completions = [
        best,
        [{"role": "assistant", "content": best}],
        [{"role": "assistant", "content": "Hm."}, {"role": "assistant", "content": best}],
        [{"role": "assistant", "content": [{"type": "text", "text": best}]}],
        [{"role": "assistant", "content": None, "reasoning_content": best}],
        [{"role": "assistant", "content": "Answer: 3 3 3"}],
        [],
        None,
    ]
    rewards = text.reward(
        prompts=[None] * 8,
        completions=completions,
        position=[START] * 8,
        rules=["cleaners=11"] * 8,
        side=["cleaners"] * 8,
        trainer_state=object(),
    )
    assert rewards == [1, 1, 1, 1, 0, 0, 0, 0]
    assert {type(reward) for reward in rewards} == {float}


@pytest.mark.parametrize(
    ("position", "rules", "message"),
    [
        ([], [""], "position must be a list with one entry for each"),
        ([START], "c", "rules must be a list with one entry for each"),
        ([START], [{"cleaners": 11}], "rules are text such as"),
        ([START], ["cleaners=3"], "is no position under the rules cleaners=3"),
        (["012"], [""], "is no position"),
    ],
)
def test_a_bad_column_is_an_error_and_no_zero(position, rules, message):
    with pytest.raises(ValueError, match=message):
        text.reward(completions=["Answer: 0 0 0"], position=position, rules=rules)
