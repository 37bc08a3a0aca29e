"""Our network and the two examples under value iteration, for the same processor time.

Runs that the folder holds already are reused.
"""

import argparse
import json
import sys
from pathlib import Path

import fw_agents
from fw_agents.common.intervals import mean_of
from fw_agents.reports.cells import percent
from fw_env.rules import SIDES
from measuring import markdown, trained

NETWORKS = {
    "ours": {},
    "residual": {"module": "examples.networks:ResNet"},
    "transformer": {"module": "examples.networks:Transformer"},
}
SEEDS = range(3)
WIDTH = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cpu-seconds", type=float, default=45)
    arguments = parser.parse_args()
    sys.path.append(str(Path(__file__).parent.parent))
    table = []
    for name, network in NETWORKS.items():
        settings = {"method": "value_iteration", "network": network, "phase_steps": 16_384}
        settings["cpu_seconds"] = arguments.cpu_seconds
        runs = [trained(arguments.folder / f"{name}-{s}", seed=s, **settings) for s in SEEDS]
        results = [json.loads((run / "result.json").read_text()) for run in runs]
        spent = " ".join(f"{result['cpu_seconds']:.0f}" for result in results)
        grades = [fw_agents.evaluate(run, games=1, width=WIDTH).sides for run in runs]
        for side in SIDES:
            rates = [grade[side].suite.overall.rate.mean for grade in grades]
            worst = ", ".join(grade[side].worst_case.bounds_in_words() for grade in grades)
            table.append([f"{name}, {side}", spent, percent(mean_of(rates, 0, 1)), worst])
    print(markdown(["network", "CPU seconds", "blunders", "worst case of each seed"], table))


if __name__ == "__main__":
    main()
