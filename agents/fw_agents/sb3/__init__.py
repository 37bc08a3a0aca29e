"""Freak Wave for stable-baselines3. It needs the extra `train`."""

from fw_agents.sb3.models import as_policy
from fw_agents.sb3.vec_env import make_vec_env

__all__ = ["as_policy", "make_vec_env"]
