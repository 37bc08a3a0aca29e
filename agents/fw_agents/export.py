"""A learner as an ordinary SB3 zip."""

from pathlib import Path

from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.interface import load
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.storage import Agent
from fw_agents.sb3.archive import write_zip
from fw_agents.training.run_folder import RunFolder
from fw_env.errors import InputError
from fw_env.rules import Side


def export_learner(source: str, side: Side, path: Path) -> bool:
    """Write the zip, and return whether its critic is trained.

    Only a PPO run's checkpoint has a critic, so for its folder that last learner is written.
    """
    last = {agent.side: agent.policy for agent in _last_agents(Path(source))}
    if side in last and last[side].architecture.kind == "policy":
        policy = last[side].restore(None, side)
    else:
        policy = load(source, side=side, allow_other_rules=True)
    policy = policy.agents[side] if isinstance(policy, BothSides) else policy
    if not isinstance(policy, NetworkPolicy) or side not in policy.sides:
        raise InputError(
            f"{source} has no network for the {side}: name a run, an agent or champion"
        )
    write_zip(path, policy)
    return policy.critic is not None


def _last_agents(folder: Path) -> list[Agent]:
    return RunFolder(folder).last_agents() if (folder / "config.yaml").is_file() else []
