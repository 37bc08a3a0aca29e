"""The solver's time, memory and disk for 1 to 15 cleaners, and the speed of look-ups."""

import os
import tempfile

import numpy as np

import fw_env
from measuring import isolated, markdown, per_second, timed


def solve(cleaners: int) -> tuple[float, float, int]:
    fw_env.solve(fw_env.Rules(cleaners=1), force=True)  # Loads the compiled kernels.
    rules = fw_env.Rules(cleaners=cleaners)
    seconds = timed(lambda: fw_env.solve(rules, force=True))
    oracle = fw_env.solve(rules)
    return seconds, oracle.path.stat().st_size / 1e6, oracle.value(fw_env.State.initial(rules))


def look_up() -> tuple[float, float]:
    opening = timed(lambda: fw_env.solve().value(fw_env.State.initial()))
    oracle, games, observations = fw_env.solve(), fw_env.Batch(2000), []
    for _ in range(250):
        games.step(games.random_actions())
        observations.append(games.observations.copy())
    mixed = np.random.default_rng(0).permutation(np.concatenate(observations))
    return opening, per_second(lambda: len(oracle.action_value_array(mixed)))


def main() -> None:
    rows = []
    for cleaners in (1, *range(1, 16)):  # The first is there to compile.
        with tempfile.TemporaryDirectory() as os.environ["FW_CACHE_DIR"]:
            (seconds, disk, value), peak = isolated(solve, cleaners, cores=2)
            rows.append((cleaners, value, f"{seconds:.1f}", f"{peak:,.0f}", f"{disk:,.1f}"))
            if cleaners == fw_env.Rules().cleaners:
                (opening, rate), _ = isolated(look_up)
    print(markdown(["cleaners", "saved", "seconds", "peak MB", "table MB"], rows[1:]))
    print(f"Opening the default table and reading a value, in a new process: {opening:.2f} s")
    print(f"Positions a second with all their action values, on one core: {rate:,.0f}")


if __name__ == "__main__":
    main()
