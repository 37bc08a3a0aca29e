"""Random legal play, with observation and mask, beside other libraries' Connect Four."""

import argparse
import random
import statistics
import subprocess
import sys
from typing import Any

import numpy as np

from measuring import REPEATS, isolated, markdown, per_second, timed

ID = "fw_env:fw_env/FreakWave-v0"
CHILD = "one child of StateArray.expand with its observation, 1,024 parents"
LIBRARIES = "import gymnasium, numba, pettingzoo"
FIRST_STEP = """
import sys, fw_env
env = fw_env.env(); env.reset(); env.last(); env.step(0)
assert "torch" not in sys.modules
"""


def aec(env_id: str) -> float:
    import pettingzoo

    import fw_env  # noqa: F401 (registers our id)

    env = pettingzoo.make("aec", env_id)

    def one_game() -> int:
        env.reset()
        moves = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            legal = observation["action_mask"].nonzero()[0]
            env.step(legal[int(random.random() * len(legal))])
            moves += 1
        return moves

    return per_second(one_game)


def open_spiel() -> float:
    from open_spiel.python import rl_environment

    env = rl_environment.Environment("connect_four")

    def one_game() -> int:
        step, moves = env.reset(), 0
        while not step.last():
            legal = step.observations["legal_actions"][step.observations["current_player"]]
            step = env.step([legal[int(random.random() * len(legal))]])
            moves += 1
        return moves

    return per_second(one_game)


def pgx_batch(size: int) -> float:
    import jax
    import jax.numpy as jnp
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("connect_four")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def move(state: Any, key: Any) -> Any:
        key, choosing, stepping = jax.random.split(key, 3)
        # One random number a game, which is quicker than jax.random.categorical.
        totals = state.legal_action_mask.cumsum(axis=1)
        actions = jnp.argmax(totals > jax.random.uniform(choosing, (size, 1)) * totals[:, -1:], 1)
        return step(state, actions, jax.random.split(stepping, size)), key

    key = jax.random.PRNGKey(0)
    carry = jax.vmap(env.init)(jax.random.split(key, size)), key

    def ten_steps() -> int:
        nonlocal carry
        for _ in range(10):
            carry = move(*carry)
        jax.block_until_ready(carry)
        return 10 * size

    return per_second(ten_steps)


def under_way(size: int, threads: int = 1) -> Any:
    import fw_env

    games = fw_env.Batch(size, threads=threads)
    for _ in range(300):  # Until the games are out of step with each other, which is slower.
        games.step(games.random_actions())
    return games


def batch(size: int, threads: int = 1) -> float:
    games = under_way(size, threads)
    return per_second(lambda: games.step(games.random_actions()) or size)


def parts_of_a_step(size: int) -> dict[str, float]:
    """Each alone, in nanoseconds a move."""
    from fw_env.engine import encoding, game, stepping

    games = under_way(size)
    positions, actions = games.state_array().codes.copy(), games.random_actions()
    options, outputs = game.options_of(games.rules), (games.observations, games.masks)
    parts = {
        "drawing the actions": games.random_actions,
        "checking them": lambda: stepping.first_illegal(positions, actions),
        "the rules": lambda: stepping.play_all(positions, actions, options),
        "observations and masks": lambda: encoding.encode_all(positions, options, *outputs),
    }
    return {name: 1e9 / per_second(lambda p=part: (p(), size)[1]) for name, part in parts.items()}


def expand(size: int) -> float:
    states = under_way(size).state_array()
    return per_second(lambda: len(states.expand().states.observations()))


def buffers(size: int, threads: int = 1) -> float:
    import fw_env
    from fw_env.engine.threads import in_parts

    games = fw_env.Batch(size)
    names = ("observations", "masks", "to_move", "rewards", "terminated", "final_saved")
    outputs = [getattr(games, name).view(np.uint8) for name in names]

    def write(part: slice) -> None:
        for output in outputs:
            output[part].fill(1)

    return per_second(lambda: in_parts(write, size, threads) and size)


def vector(mode: str, size: int = 1024) -> float:
    import gymnasium

    import fw_agents

    envs = gymnasium.make_vec(ID, num_envs=size, vectorization_mode=mode, opponent="random")
    policy = fw_agents.load("random")
    observations, infos = envs.reset(seed=0)

    def step() -> int:
        nonlocal observations, infos
        observations, _, _, _, infos = envs.step(policy(observations, infos["action_mask"]))
        return size

    return per_second(step)


def start_seconds(code: str) -> float:
    command = [sys.executable, "-c", code]
    times = [timed(lambda: subprocess.run(command, check=True)) for _ in range(1 + REPEATS)]
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("laps", type=int, nargs="?", default=7, help="each takes half a minute")
    count = parser.parse_args().laps
    if count < 1:
        parser.error("laps must be 1 or more")
    cases = {
        "AEC loop": (aec, "fw_env/freak_wave-v0"),
        "PettingZoo Connect Four": (aec, "classic/connect_four-v3"),
        "OpenSpiel Connect Four": (open_spiel,),
        "Batch, 4,096 games": (batch, 4096),
        "Pgx Connect Four, 4,096 games": (pgx_batch, 4096),
        "writing the buffers, 4,096 games": (buffers, 4096),
        CHILD: (expand, 1024),
        "Batch, 65,536 games": (batch, 65_536),
        "Batch, 65,536 games, 2 threads": (batch, 65_536, 2),
        "writing the buffers, 65,536 games": (buffers, 65_536),
        "writing the buffers, 65,536 games, 2 threads": (buffers, 65_536, 2),
        "Batch, 409,600 games": (batch, 409_600),
        "writing the buffers, 409,600 games": (buffers, 409_600),
        "native vector env, 1,024 games": (vector, "vector_entry_point"),
        "SyncVectorEnv, 1,024 games": (vector, "sync"),
    }
    # In laps, so that neither compiling nor a slow spell of a shared machine decides a figure.
    laps = [
        {name: isolated(*case, cores=1 + ("2 threads" in name)) for name, case in cases.items()}
        for _ in range(count)
    ]
    rates = {name: statistics.median(lap[name][0] for lap in laps) for name in cases}
    peaks = {name: statistics.median(lap[name][1] for lap in laps) for name in cases}
    rows = [(n, f"{r:,.0f}", f"{1e9 / r:,.1f}", f"{peaks[n]:.0f}") for n, r in rates.items()]
    print(markdown(["path", "moves a second", "ns a move", "peak MB"], rows))
    comparisons = [
        ("AEC loop", "PettingZoo Connect Four"),
        ("AEC loop", "OpenSpiel Connect Four"),
        ("Batch, 4,096 games", "Pgx Connect Four, 4,096 games"),
        ("Batch, 4,096 games", "writing the buffers, 4,096 games"),
        ("Batch, 4,096 games", CHILD),
        ("Batch, 65,536 games, 2 threads", "Batch, 65,536 games"),
        ("writing the buffers, 65,536 games, 2 threads", "writing the buffers, 65,536 games"),
        ("Batch, 409,600 games", "Batch, 4,096 games"),
        ("native vector env, 1,024 games", "SyncVectorEnv, 1,024 games"),
    ]
    rows = [(a, b, f"{rates[a] / rates[b]:.2f}") for a, b in comparisons]
    print(markdown(["path", "beside", "times as fast"], rows))
    for size in (65_536, 409_600):
        grown = peaks[f"Batch, {size:,} games"] - peaks["Batch, 4,096 games"]
        print(f"Memory for each game from 4,096 to {size:,}: {grown * 1e6 / (size - 4096):.0f} B")
    splits = [isolated(parts_of_a_step, 4096)[0] for _ in range(count)]
    rows = [(part, f"{statistics.median(s[part] for s in splits):.1f}") for part in splits[0]]
    print(markdown(["part of a Batch's step, 4,096 games", "ns a move"], rows))
    ours, libraries = (start_seconds(code) for code in (FIRST_STEP, LIBRARIES))
    print(f"Import and first step: {ours:.2f} s; the libraries' imports alone: {libraries:.2f} s")


if __name__ == "__main__":
    main()
