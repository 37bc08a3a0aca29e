"""What several test files share. It imports only the core, so that it works without torch."""

import functools
import itertools
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from fw_env import Rules, State
from fw_env.engine import game
from fw_env.engine.encoding import observe
from fw_env.state import legal_actions_of, position_of

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SIDES = ("cleaners", "waves")
RULE_OPTIONS = [
    {"first_wave": first, "barrel_target": target, "barrel": barrel, "jet_ski": jet_ski}
    for first, target, barrel, jet_ski in itertools.product(
        ("falling", "rising"), ("water", "leader"), (True, False), (True, False)
    )
]

any_rules = st.builds(
    lambda cleaners, options: Rules(cleaners=cleaners, **options),
    st.integers(1, 15),
    st.sampled_from(RULE_OPTIONS),
)
seeds = st.integers(0, 2**32 - 1)


def vectors(name):
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


def actions_of(record):
    return [int(digit) for digit in record.replace(" ", "")]


def random_game(rules, seed):
    """Every state of one random game, the finished one last."""
    choose, states = random.Random(seed).choice, [State.initial(rules)]
    while not states[-1].is_over:
        states.append(states[-1].play(choose(states[-1].legal_actions())))
    return states


def random_states(rules, games, seed=0):
    return [state for number in range(games) for state in random_game(rules, seed + number)[:-1]]


def inputs_for(states):
    masks = np.zeros((len(states), 7), np.int8)
    for mask, state in zip(masks, states, strict=True):
        mask[state.legal_actions()] = 1
    return np.array([state.observation() for state in states]), masks


def lowest(observations, masks):
    return masks.argmax(axis=1)


def highest(observations, masks):
    return 6 - masks[:, ::-1].argmax(axis=1)


def minimax(rules, fixed_side=None, policy=None):
    """Plain memoised minimax, one move at a time; `policy` decides for `fixed_side`."""
    options = game.options_of(rules)

    @functools.cache
    def value(position):
        least, most = game.saved_of(position), rules.cleaners - game.swallowed_of(position)
        if least == most:
            return least
        side = SIDES[game.mover_of(position)]
        actions = legal_actions_of(position)
        if side == fixed_side:
            actions = policy(*observe(np.array([position]), options)).tolist()
        values = []
        for action in actions:
            values.append(value(game.play(position, action, options)))
            if values[-1] == (most if side == "cleaners" else least):
                break
        return max(values) if side == "cleaners" else min(values)

    return lambda state: value(position_of(state))


def run_python(code, *, cwd=None, **environment):
    """What the code prints in a process of its own, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@st.composite
def damaged(draw, content):
    """`content` with a stretch cut out or replaced, or any other bytes."""
    start = draw(st.integers(0, len(content)))
    end = draw(st.one_of(st.integers(start, min(start + 4, len(content))), st.just(len(content))))
    patched = st.binary(max_size=6).map(lambda patch: content[:start] + patch + content[end:])
    return draw(st.one_of(patched, patched, patched, st.binary(max_size=60)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def documented_rows(page, heading):
    """Each name in the first column of the table under a heading, with its row by column."""
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    return {
        name: dict(zip(header[1:], row[1:], strict=True))
        for row in rows
        for name in row[0].split("`")[1::2]
    }
