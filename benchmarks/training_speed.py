"""Our trainer beside MaskablePPO at its defaults on one Gymnasium env, and where its time goes."""

import cProfile
import pstats
import statistics

import gymnasium
from fw_agents.training.learner import Phase
from fw_agents.training.ppo import PpoLearner
from fw_agents.training.torch_setup import borrowed_process
from sb3_contrib import MaskablePPO

from fw_agents.config.settings import Config
from measuring import isolated, markdown, timed

REPEATS = 3
PARTS = {
    "gradient updates": ("ppo_mask.py", "train"),
    "choosing the learner's actions": ("policies.py", "forward"),
    "the opponent's network": ("network.py", "__call__"),
    "the environment, its infos and the opponent": ("vec_env.py", "step_wait"),
}


def plain() -> float:
    model = MaskablePPO("MlpPolicy", gymnasium.make("fw_env/FreakWave-v0"), seed=0)
    steps = 2 * model.n_steps
    times = [timed(lambda: model.learn(steps)) for _ in range(1 + REPEATS)]
    return steps / statistics.median(times[1:])


def ours() -> tuple[float, dict[str, float]]:
    config = Config()
    with borrowed_process(config.threads):
        cleaners = PpoLearner(config, "cleaners", lambda: waves.network())
        waves = PpoLearner(config, "waves", cleaners.network)

        def both_sides(number: int) -> None:
            for learner in (cleaners, waves):
                learner.learn(Phase(number, number, lambda _steps: None))

        times = [timed(lambda n=number: both_sides(n)) for number in range(1 + REPEATS)]
        with cProfile.Profile() as profile:
            both_sides(1 + REPEATS)
    stats = pstats.Stats(profile)
    shares = {
        part: max(
            entry[3] / stats.total_tt
            for (path, _, name), entry in stats.stats.items()
            if path.endswith(f"/{file}") and name == function
        )
        for part, (file, function) in PARTS.items()
    }
    opponent = shares["the opponent's network"]
    shares["the environment and its infos"] = shares.pop(list(PARTS)[-1]) - opponent
    shares["SB3's bookkeeping and the rest"] = 1 - sum(shares.values())
    return 2 * config.phase_length / statistics.median(times[1:]), shares


def main() -> None:
    (baseline, _), ((rate, shares), _) = isolated(plain), isolated(ours)
    rows = [("MaskablePPO, defaults", f"{baseline:,.0f}"), ("configs/quick.yaml", f"{rate:,.0f}")]
    print(markdown(["one core", "steps a second"], rows))
    print(f"Ratio: {rate / baseline:.1f} (target 10)\n")
    print(markdown(["part", "share of time"], [(p, f"{s:.0%}") for p, s in shares.items()]))


if __name__ == "__main__":
    main()
