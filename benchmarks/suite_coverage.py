"""How often the 95% interval from 100 of the suite's positions holds the whole suite's rate."""

import numpy as np

import fw_agents
import fw_env
from fw_agents.evaluation.blunders import count_blunders
from fw_agents.evaluation.suite import fixed_suite
from fw_env.rules import SIDES, Side
from measuring import markdown

DRAWS, POSITIONS = 1000, 100
SPECS = ("expert", "champion", "lookahead", "perfect:error_rate=0.1", "random")


def coverage(spec: str, side: Side) -> list[str]:
    oracle, random = fw_env.solve(), np.random.default_rng(0)
    answers = fixed_suite(oracle.rules, side).answers_of(fw_agents.load(spec))
    whole, held = count_blunders(oracle, answers).overall.rate.mean, 0
    for _ in range(DRAWS):
        drawn = answers.rows(random.choice(len(answers.games), POSITIONS, replace=False))
        rate = count_blunders(oracle, drawn).overall.rate
        held += rate.low <= whole <= rate.high
    return [spec, side, f"{whole:.1%}", f"{held / DRAWS:.1%}"]


if __name__ == "__main__":
    rows = [coverage(spec, side) for spec in SPECS for side in SIDES]
    print(markdown(["policy", "side", "blunder rate", "held"], rows))
