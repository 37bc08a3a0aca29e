"""The exact NashConv with five cleaners on two cores, beside the time of its networks on one.

That time is for NumPy's plain float32 products on 60 million positions, scaled up from a sample.
"""

import argparse
from pathlib import Path

import numpy as np

import fw_agents
import fw_env
from measuring import isolated, markdown, per_second, timed

POSITIONS = 60_000_000
RULES = fw_env.Rules(cleaners=5)


def network_seconds(run: Path) -> float:
    layers = fw_agents.load(run / "waves").layers
    observations = fw_agents.suite("waves", size=1024).states.observations()

    def forward() -> int:
        hidden = observations
        for number, (weight, bias) in enumerate(layers, start=1):
            hidden = hidden @ weight
            hidden += bias
            if number < len(layers):
                np.maximum(hidden, 0, out=hidden)
        return len(observations)

    return POSITIONS / per_second(forward, seconds=0.5)


def search_seconds(run: Path) -> float:
    def search(rules: fw_env.Rules) -> None:
        fw_agents.nash_conv(f"{run}:sample=true", rules=rules, allow_other_rules=True, exact=True)

    search(fw_env.Rules(cleaners=2))  # It compiles the kernels.
    fw_env.solve(RULES)
    return timed(lambda: search(RULES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a PPO run with our own networks")
    run = parser.parse_args().run
    network, _ = isolated(network_seconds, run)
    search, peak = isolated(search_seconds, run, cores=2)
    row = [f"{network:.1f}", f"{search:.1f}", f"{search / network:.2f}", f"{peak:,.0f}"]
    print(markdown(["network seconds", "search seconds", "ratio", "peak MB"], [row]))


if __name__ == "__main__":
    main()
