"""Freak Wave for stable-baselines3. It needs the extra `train`."""

from fw_agents.sb3.vec_env import make_vec_env

__all__ = ["make_vec_env"]
