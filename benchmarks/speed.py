"""Random legal play, with observation and mask, beside other libraries' Connect Four."""

import argparse
import random
import statistics
from typing import Any

from measuring import isolated, markdown, per_second

ID = "fw_env:fw_env/FreakWave-v0"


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


def batch(size: int, threads: int = 1) -> float:
    import fw_env

    games = fw_env.Batch(size, threads=threads)
    for _ in range(300):  # Until the games are out of step with each other, which is slower.
        games.step(games.random_actions())
    return per_second(lambda: games.step(games.random_actions()) or size)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("laps", type=int, nargs="?", default=7, help="processes for each figure")
    count = parser.parse_args().laps
    if count < 1:
        parser.error("laps must be 1 or more")
    cases = {
        "AEC loop": (aec, "fw_env/freak_wave-v0"),
        "PettingZoo Connect Four": (aec, "classic/connect_four-v3"),
        "OpenSpiel Connect Four": (open_spiel,),
        "Batch, 4,096 games": (batch, 4096),
        "Pgx Connect Four, 4,096 games": (pgx_batch, 4096),
        "Batch, 65,536 games, 2 threads": (batch, 65_536, 2),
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


if __name__ == "__main__":
    main()
