"""Plays for a long time through every interface, and fails if memory grows."""

import gymnasium
import psutil

import fw_agents
import fw_env

LAPS = 10
ALLOWED_GROWTH_MB = 5


def main() -> None:
    batch, env, policy = (
        fw_env.Batch(4096, opening_moves=4, threads=2),
        fw_env.env(),
        fw_agents.load("random"),
    )
    envs = gymnasium.make_vec("fw_env/FreakWave-v0", num_envs=1024, side="waves")
    observations, infos = envs.reset(seed=0)
    sizes, moves = [], 0
    for _ in range(LAPS):
        for _ in range(2000):
            batch.step(batch.random_actions())
            observations, *_, infos = envs.step(policy(observations, infos["action_mask"]))
            env.reset()
            for _ in env.agent_iter():
                seen, _, terminated, _, _ = env.last()
                env.step(None if terminated else seen["action_mask"].argmax())
                moves += not terminated
            moves += len(batch) + envs.num_envs
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    print(f"{moves:,} moves. Resident MB after each tenth:", *(f"{size:.1f}" for size in sizes))
    raise SystemExit(sizes[-1] - sizes[0] > ALLOWED_GROWTH_MB)


if __name__ == "__main__":
    main()
