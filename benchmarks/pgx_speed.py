"""Random legal play in `fw_env.pgx` beside Pgx's Connect Four: one core, or JAX's default device.

python benchmarks/pgx_speed.py
python benchmarks/pgx_speed.py 1024 16384 262144 1048576   # on a GPU
"""

import argparse
import statistics
import time
from typing import Any

from measuring import isolated, markdown, per_second

GAMES = OURS, PEER = "Freak Wave", "Connect Four"
LOOPS = "in one scan", "a call a move"
MOVES = 20


def measure(game: str, size: int) -> dict[str, Any]:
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

    def move(carry: Any) -> Any:
        state, key = carry
        key, choosing, stepping = jax.random.split(key, 3)
        # One random number a game, which is quicker than jax.random.categorical.
        totals = state.legal_action_mask.cumsum(axis=1)
        actions = jnp.argmax(totals > jax.random.uniform(choosing, (size, 1)) * totals[:, -1:], 1)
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
    for size in options.sizes:
        # In laps, so that a slow spell of a shared machine does not fall on one game alone.
        laps = [{g: isolated(measure, g, size) for g in GAMES} for _ in range(options.laps)]
        rates = {}
        for game in GAMES:
            runs, peaks = zip(*(lap[game] for lap in laps), strict=True)
            rates[game] = [statistics.median(run[loop] for run in runs) for loop in LOOPS]
            on_device = max(run["device peak"] for run in runs)
            rows.append(
                [
                    f"{game}, {size:,} games",
                    *(f"{rate:,.0f}" for rate in rates[game]),
                    f"{statistics.median(run['compiling'] for run in runs):.1f}",
                    f"{runs[0]['state']:.0f}",
                    f"{max(peaks):.0f}" + f", and {on_device:.0f} on the device" * (on_device > 0),
                ]
            )
        pairs = zip(rates[OURS], rates[PEER], strict=True)
        ratios.append([f"{size:,}", *(f"{ours / peer:.2f}" for ours, peer in pairs)])
    print(f"Device: {runs[0]['device']}\n")
    speeds = [f"moves a second, {loop}" for loop in LOOPS]
    print(markdown(["path", *speeds, "seconds to compile", "bytes a state", "peak MB"], rows))
    print(markdown(["games", *(f"ratio, {loop}" for loop in LOOPS)], ratios))


if __name__ == "__main__":
    main()
