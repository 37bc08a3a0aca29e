"""Random legal play in `fw_env.pgx` beside Pgx's Connect Four: one core, or JAX's default device.

python benchmarks/pgx_speed.py
python benchmarks/pgx_speed.py 1024 16384 262144 1048576   # on a GPU
"""

import argparse
import itertools
import statistics
import time
from typing import Any

from measuring import isolated, markdown, per_second

GAMES = OURS, PEER = "Freak Wave", "Connect Four"
LOOPS = "in one scan", "a call a move"
# What users write, and a quicker way that leaves more of the time to the game.
DRAWS = CATEGORICAL, ONE_NUMBER = "jax.random.categorical", "one random number a game"
MOVES = 20


def measure(game: str, size: int, draw: str) -> dict[str, Any]:
    import jax
    import jax.numpy as jnp
    import pgx
    from pgx.experimental import auto_reset

    if game == OURS:
        import fw_env.pgx

        env = fw_env.pgx.make()
    else:
        env = pgx.make("connect_four")
    step = jax.vmap(auto_reset(env.step, env.init))

    def random_actions(key: Any, masks: Any) -> Any:
        if draw == CATEGORICAL:
            return jax.random.categorical(key, jnp.where(masks, 0, -jnp.inf))
        totals = masks.cumsum(axis=1)
        return jnp.argmax(totals > jax.random.uniform(key, (size, 1)) * totals[:, -1:], axis=1)

    def move(carry: Any) -> Any:
        state, key = carry
        key, choosing, stepping = jax.random.split(key, 3)
        actions = random_actions(choosing, state.legal_action_mask)
        return step(state, actions, jax.random.split(stepping, size)), key

    def moves(carry: Any) -> Any:
        return jax.lax.scan(lambda carry, _: (move(carry), None), carry, length=MOVES)[0]

    key = jax.random.PRNGKey(0)
    carry = jax.jit(jax.vmap(env.init))(jax.random.split(key, size)), key
    started = time.perf_counter()
    scanned = jax.jit(moves).lower(carry).compile()
    compiling = time.perf_counter() - started

    def rate(function: Any, calls: int) -> float:
        def work() -> int:
            nonlocal carry
            for _ in range(calls):
                carry = function(carry)
            jax.block_until_ready(carry)
            return MOVES * size

        return per_second(work)

    device = jax.devices()[0]
    return {
        LOOPS[0]: rate(scanned, 1),
        LOOPS[1]: rate(jax.jit(move).lower(carry).compile(), MOVES),
        "compiling": compiling,
        "state": sum(leaf.nbytes for leaf in jax.tree.leaves(carry[0])) / size,
        "device": device.device_kind,
        "device peak": (device.memory_stats() or {}).get("peak_bytes_in_use", 0) / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[4096], help="games in a batch")
    parser.add_argument("--laps", type=int, default=7, help="processes for each figure")
    options = parser.parse_args()
    if min(options.laps, *options.sizes) < 1:
        parser.error("sizes and laps must be at least 1")
    rows, ratios = [], []
    for size, draw in itertools.product(options.sizes, DRAWS):
        # In laps, so that a slow spell of a shared machine does not fall on one game alone.
        laps = [{g: isolated(measure, g, size, draw) for g in GAMES} for _ in range(options.laps)]
        rates = {}
        for game in GAMES:
            runs, peaks = zip(*(lap[game] for lap in laps), strict=True)
            rates[game] = [statistics.median(run[loop] for run in runs) for loop in LOOPS]
            on_device = max(run["device peak"] for run in runs)
            rows.append(
                [
                    f"{game}, {size:,} games",
                    draw,
                    *(f"{rate:,.0f}" for rate in rates[game]),
                    f"{statistics.median(run['compiling'] for run in runs):.1f}",
                    f"{runs[0]['state']:.0f}",
                    f"{max(peaks):.0f}" + f", and {on_device:.0f} on the device" * (on_device > 0),
                ]
            )
        pairs = zip(rates[OURS], rates[PEER], strict=True)
        ratios.append([f"{size:,}", draw, *(f"{ours / peer:.2f}" for ours, peer in pairs)])
    print(f"Device: {runs[0]['device']}\n")
    speeds = [f"moves a second, {loop}" for loop in LOOPS]
    costs = ["seconds to compile", "bytes a state", "peak MB"]
    print(markdown(["path", "actions drawn with", *speeds, *costs], rows))
    print(markdown(["games", "actions drawn with", *(f"ratio, {loop}" for loop in LOOPS)], ratios))


if __name__ == "__main__":
    main()
