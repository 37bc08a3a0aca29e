"""sb3-contrib: MaskablePPO learns the cleaners against random waves.

pip install ".[train]"
python examples/sb3_maskable_ppo.py
freakwave eval runs/sb3/best_model.zip --side cleaners
"""

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.env_util import make_vec_env

import fw_env  # noqa: F401 (it registers the id)

FOLDER = "runs/sb3"
ENVS = 16


def make_env() -> gymnasium.Env:
    # Its wrappers hide `action_masks`. Your own code finds it as MaskablePPO does:
    # env.get_wrapper_attr("action_masks")()
    return gymnasium.make(
        "fw_env/FreakWave-v0", side="cleaners", opponent="random", on_illegal="raise"
    )


def train(steps: int = 100_000, seed: int = 0) -> MaskablePPO:
    model = MaskablePPO(
        "MlpPolicy",
        make_vec_env(make_env, ENVS, seed=seed),
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        learning_rate=2e-3,
        gae_lambda=0.9,
        seed=seed,
        device="cpu",
    )
    # SB3's plain EvalCallback knows no masks, and would play masked actions.
    evaluation = MaskableEvalCallback(
        make_vec_env(make_env, ENVS, seed=seed + ENVS),
        n_eval_episodes=4 * ENVS,
        eval_freq=steps // (5 * ENVS),
        best_model_save_path=FOLDER,
    )
    return model.learn(steps, callback=evaluation)


if __name__ == "__main__":
    train()
