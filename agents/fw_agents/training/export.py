"""A learner as an ordinary SB3 zip."""

from pathlib import Path

from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.saved import BothSeats
from fw_agents.sb3.archive import network_of, write_zip
from fw_agents.training.learner import as_torch, under
from fw_agents.training.run_folder import RunFolder
from fw_env.errors import InputError
from fw_env.rules import Side
from fw_env.specs import load


def export_learner(source: str, side: Side, path: Path) -> bool:
    """Write the zip, and return whether its critic is trained.

    Only a PPO run's checkpoint has a critic, so for its folder that last learner is written.
    """
    tensors = as_torch(under(f"{side}/policy", RunFolder(Path(source)).load_checkpoint()[1]))
    if tensors:
        write_zip(path, network_of(tensors, "relu"), tensors)
        return True
    policy = load(source, side=side, allow_other_rules=True)
    policy = policy.agents[side] if isinstance(policy, BothSeats) else policy
    if not isinstance(policy, NetworkPolicy) or side not in policy.sides:
        raise InputError(
            f"{source} has no network for the {side}: name a run, an agent or champion"
        )
    write_zip(path, policy.network, {})
    return False
