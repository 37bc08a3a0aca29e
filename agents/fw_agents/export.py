"""An agent as one file, for other programs: safetensors, ONNX or SB3's zip."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fw_agents.config.settings import Config
from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.exported import FORMAT, Description, write_safetensors
from fw_agents.policies.interface import is_named, load
from fw_agents.policies.network import NetworkPolicy
from fw_agents.policies.saved import agents_in
from fw_agents.policies.storage import DESCRIPTION, Agent
from fw_agents.policies.stored import StoredPolicy, store_network
from fw_agents.tensors import Tensors
from fw_agents.training.run_folder import RunFolder
from fw_env import OBSERVATION_LAYOUT
from fw_env.errors import InputError, import_extra
from fw_env.rules import SIDES, Side

Checkpoint = Literal["best", "last"]


class _Source(NamedTuple):
    """`config` is that of the run that the agents come from, if any."""

    agents: list[Agent]
    config: Config | None


def export(source: str, path: Path, side: Side | None, checkpoint: Checkpoint | None) -> str:
    """Write the format that the suffix names, or else the zip. Returns what to tell the user."""
    suffix = path.suffix.lower()
    is_zip = suffix not in (".safetensors", ".onnx")
    agents, config = _open(source, checkpoint, is_zip)
    agent = _agent_for(source, agents, side)
    policy: Any = agent.policy.restore(agent.rules, agent.side)
    description = Description(
        format=FORMAT,
        observation_version=OBSERVATION_LAYOUT.version,
        rules=None if agent.rules is None else vars(agent.rules),
        sides=list(policy.sides),
        architecture=agent.policy.architecture,
        ignores_score=policy.ignores_score,
        trained=agent.trained,
        settings=config.model_dump(mode="json", exclude={"output"}) if config else None,
    )
    ppo = config.ppo if config and config.method == "ppo" else None
    if suffix == ".safetensors":
        write_safetensors(path, agent.policy.tensors, description)
    elif not isinstance(policy, NetworkPolicy):
        raise InputError(
            f"{source} plays by searching over a value network, which {path.name} cannot hold:"
            " export it as .safetensors, or train with value_iteration.distil=true"
        )
    elif is_zip:
        steps = agent.trained.get("steps")
        zips = import_extra("fw_agents.sb3.archive", "train")
        text = description.model_dump_json()
        zips.write_zip(path, policy, ppo, steps if isinstance(steps, int) else 0, text)
    else:
        import_extra("fw_agents.policies.onnx", "onnx").write_onnx(path, policy, description)
    notes = [f"Wrote {path}{_origin(agent, Path(source))}."]
    notes += ["Its critic is untrained."] * (is_zip and policy.critic is None)
    notes += ["Its training settings are SB3's defaults."] * (is_zip and ppo is None)
    return " ".join(notes)


def _open(source: str, checkpoint: Checkpoint | None, is_zip: bool) -> _Source:
    folder = Path(source).expanduser()
    is_folder = not is_named(source) and folder.is_dir()
    if is_folder and _is_run(folder):
        return _open_run(RunFolder(folder), checkpoint, is_zip)
    if checkpoint is not None:
        raise InputError(f"--checkpoint chooses within a run's folder, and {source} is none")
    if not is_folder:
        return _Source(_networks_of(source), None)
    # An agent that still lies in its run's folder, or in that folder's last/.
    home = folder.resolve().parent if (folder / DESCRIPTION).exists() else folder.resolve()
    home = home.parent if home.name == "last" else home
    is_own = folder.resolve().name in (*SIDES, "last") and _is_run(home)
    return _Source(agents_in(folder), RunFolder(home).config() if is_own else None)


def _is_run(folder: Path) -> bool:
    return (folder / "config.yaml").is_file() and (folder / "run.json").is_file()


def _open_run(run: RunFolder, which: Checkpoint | None, is_zip: bool) -> _Source:
    config, stored = run.config(), run.read_checkpoint()
    if which is None:
        # A PPO run's zip is for training on. Otherwise it is the agent that grading takes.
        for_training = is_zip and config.method == "ppo" and stored is not None
        which = "last" if for_training or run.is_unfinished() else "best"
    if stored is None or (which == "best" and not run.is_unfinished()):
        agents = agents_in(run.path / "last" if which == "last" else run.path)
    else:
        agents = []
        for side, policy in stored.policies(which).items():
            steps = stored.state.best[side][1] if which == "best" else stored.state.steps_of(side)
            trained = {"method": config.method, "seed": config.seed, "steps": steps}
            agents.append(Agent(policy, config.rules, side, trained))
        if not agents:
            raise InputError(f"{run.path} has no {which} checkpoint yet")
    return _Source([a._replace(trained=a.trained | {"checkpoint": which}) for a in agents], config)


def _networks_of(spec: str) -> list[Agent]:
    loaded = load(spec)
    agents = []
    policies: Any = loaded.agents.values() if isinstance(loaded, BothSides) else [loaded]
    for policy in policies:
        stored: StoredPolicy | None = store_network(policy)
        if stored is None:
            continue
        if getattr(policy, "depth", 1) != 1:
            raise InputError("a file holds no depth: give that when you load it")
        side = None if policy.sides == SIDES else policy.sides[0]
        agents.append(Agent(stored, policy.rules, side, {}))
    return agents


def _agent_for(source: str, agents: list[Agent], side: Side | None) -> Agent:
    fitting = [agent for agent in agents if side is None or agent.side in (side, None)]
    if not fitting:
        raise InputError(
            f"{source} has no network{f' for the {side}' * bool(side)} that we can export: name a"
            " run, an agent, champion or expert"
        )
    if fitting[0].policy.architecture.kind == "learner":
        raise InputError(
            f"{source} holds a learner's own state, which only its code can play: copy the folder,"
            " or let the learner's policy() return a NetworkPolicy"
        )
    if len(fitting) == 1:
        if side is None and fitting[0].side:
            raise InputError(f"{source} plays only the {fitting[0].side}: choose that with --side")
        return fitting[0]._replace(side=side or fitting[0].side)
    first, second = (agent.policy for agent in fitting)
    if first.architecture != second.architecture or not _are_equal(first.tensors, second.tensors):
        raise InputError(f"{source} has an agent for each side: choose one with --side")
    return fitting[0]._replace(side=None)


def _are_equal(first: Tensors, second: Tensors) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def _origin(agent: Agent, source: Path) -> str:
    which, steps = agent.trained.get("checkpoint"), agent.trained.get("steps")
    if which is None:
        return ""
    graded = "last" if RunFolder(source.expanduser()).is_unfinished() else "best"
    of_side = f" of the {agent.side}" if agent.side else ""
    after = f", after {steps:,} steps" if isinstance(steps, int) else ""
    advice = f". Grading takes the {graded}: --checkpoint {graded} exports that" * (which != graded)
    return f" from the {which} checkpoint{of_side}{after}{advice}"
