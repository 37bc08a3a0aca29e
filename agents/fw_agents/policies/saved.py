"""Policies from paths: an agent's folder, a run folder, an exported file or a MaskablePPO zip."""

import logging
from pathlib import Path
from typing import cast

from fw_agents.learner import check_trusted
from fw_agents.policies.both_sides import one_policy
from fw_agents.policies.exported import read_safetensors
from fw_agents.policies.storage import DESCRIPTION, WEIGHTS, Agent, read_agent
from fw_env import Policy, Rules
from fw_env.errors import InputError, check_flag, import_extra
from fw_env.rules import SIDES, Side

_SHIPPED = Path(__file__).parent


def saved(
    *,
    rules: Rules,
    side: Side | None,
    seed: int,
    path: str,
    trust: bool = False,
    sample: bool = False,
    depth: int = 1,
    normalizer: str | None = None,
) -> Policy:
    """The entry point that the resolver opens paths with."""
    sample, location = check_flag("sample", sample), Path(path)
    suffix = location.suffix.lower() if location.is_file() else ""
    if suffix in (".zip", ".onnx"):
        _check_options(location, "policy", sample, depth)
    if suffix == ".zip":
        statistics = None if normalizer is None else Path(normalizer).expanduser()
        zips = import_extra("fw_agents.sb3.archive", "train")
        return cast(Policy, zips.read_zip(location, statistics, sample=sample))
    if normalizer is not None:
        raise InputError(f"normalizer is an option of SB3's zips, and {location} is none")
    if suffix == ".onnx":
        graphs = import_extra("fw_agents.policies.onnx", "onnx")
        return cast(Policy, graphs.read_onnx(location, sample=sample))
    policies = {}
    for agent in agents_in(location):
        check_trusted(str(location), agent.policy.outside_code, trust)
        _check_options(location, agent.policy.architecture.kind, sample, depth)
        policy = agent.policy.restore(agent.rules, agent.side, sample=sample, depth=depth)
        policies[agent.side or SIDES[0]] = policy
    return one_policy(policies)


def agents_in(location: Path) -> list[Agent]:
    """A saved or exported agent, a finished run's best ones, or an unfinished run's last ones."""
    if location.name in (DESCRIPTION, WEIGHTS) and location.with_name(DESCRIPTION).exists():
        location = location.parent
    if location.suffix.lower() == ".safetensors" and location.is_file():
        return [read_safetensors(location)]
    # Imported here, as training builds on the policies.
    run = import_extra("fw_agents.training.run_folder", "train").RunFolder(location)
    if run.is_unfinished():
        agents: list[Agent] = run.last_agents()
        logging.getLogger("fw_agents").warning(
            "%s is unfinished, so its last checkpoint plays, after %s steps.",
            location,
            f"{agents[0].trained['steps']:,}",
        )
        return agents
    if (location / DESCRIPTION).exists():
        return [_open(location)]
    folders = {side: location / side for side in SIDES if (location / side).is_dir()}
    if not folders:
        raise InputError(
            f"{location} holds no agent: expected a folder with {DESCRIPTION},"
            " the folder of a run with a checkpoint, or a .safetensors, .onnx or .zip file"
        )
    agents = [_open(folder) for folder in folders.values()]
    if len(agents) == 1:
        return agents
    return [agent._replace(side=side) for side, agent in zip(folders, agents, strict=True)]


def _open(folder: Path) -> Agent:
    try:
        return read_agent(folder)
    except InputError as error:
        raise InputError(f"cannot open the agent {folder}: {error}") from None


def _check_options(location: Path, kind: str, sample: bool, depth: int) -> None:
    if sample and kind != "policy":
        raise InputError(f"sample is an option of policy networks, and {location} is none")
    if depth != 1 and kind != "value":
        raise InputError(f"depth is an option of value networks, and {location} is none")


def champion(*, rules: Rules, side: Side | None, seed: int, sample: bool = False) -> Policy:
    """The pair of policy networks that ships in the package."""
    return saved(rules=rules, side=side, seed=seed, path=str(_SHIPPED / "champions"), sample=sample)


def expert(*, rules: Rules, side: Side | None, seed: int, depth: int = 1) -> Policy:
    """The value network that ships in the package."""
    return saved(rules=rules, side=side, seed=seed, path=str(_SHIPPED / "expert"), depth=depth)
