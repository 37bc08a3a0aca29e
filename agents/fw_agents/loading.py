"""Policies from paths: an agent's folder, a run folder, an exported file or a MaskablePPO zip."""

import functools
import zipfile
from pathlib import Path

from fw_agents.common.files import opening
from fw_agents.common.log import log
from fw_agents.learners.protocol import check_trusted, hashes_of_code
from fw_agents.networks.temperature import HIGHEST_TEMPERATURE, LOWEST_TEMPERATURE
from fw_agents.policies.both_sides import BothSides
from fw_agents.policies.mcts import MctsPolicy
from fw_agents.storage.agents import Agent
from fw_agents.storage.description import WEIGHTS, Description
from fw_agents.storage.files import DESCRIPTION, read_agent, read_safetensors
from fw_agents.storage.learner_policy import LearnerPolicy
from fw_agents.storage.run_folder import RunFolder
from fw_env import Policy, Rules
from fw_env.errors import InputError, check_flag, check_number, needs_extra
from fw_env.rules import SIDES, Side

_POLICIES = Path(__file__).parent / "policies"
_BASELINES = ("ppo", "ppo-2", "klent", "alphazero")
SHIPPED = {
    "champion": _POLICIES / "champions",
    **{name: _POLICIES / name for name in ("expert", "master", "grandmaster")},
    **{f"baseline-{name}": _POLICIES / "baselines" / name for name in _BASELINES},
}


def saved(
    *,
    rules: Rules,
    path: str,
    side: Side | None = None,
    seed: int = 0,
    trust: bool = False,
    sample: bool | None = None,
    temperature: float | None = None,
    depth: int | None = None,
    simulations: int | None = None,
    device: str | None = None,
    normalizer: str | None = None,
) -> Policy:
    """The entry point that opens a path. Its caller checks the `side`, and applies the `seed`."""
    if simulations is not None and sample:
        raise InputError("a search is deterministic: give either sample or simulations")
    if sample is not None:
        check_flag("sample", sample)
    if temperature is not None:
        check_number("temperature", temperature, LOWEST_TEMPERATURE, HIGHEST_TEMPERATURE)
        if simulations is not None:
            raise InputError("a search is deterministic: give either temperature or simulations")
    location = Path(path)
    policies = {}
    for agent in agents_in(location, normalizer=normalizer, sample=bool(sample)):
        check_trusted(str(location), agent.outside_code(), trust)
        _check_options(
            location,
            agent.description,
            sample=sample,
            temperature=temperature,
            depth=depth,
            device=device,
        )
        with opening(f"the agent {location}", "agent for today's code"):
            policy = agent.restore(
                sample=sample, temperature=temperature or 1.0, depth=depth, device=device or "cpu"
            )
            if isinstance(policy, LearnerPolicy):
                agent.check_code(policy.unchanged, hashes_of_code(agent.outside_code()))
                if sample is not None and policy.deterministic in (None, sample):
                    raise InputError("sample needs a policy with probabilities()")
        policies[agent.description.sides[0]] = policy
    if len(policies) == len(SIDES):
        policy = BothSides(policies)
    if simulations is None:
        return policy
    return MctsPolicy(policy, simulations=simulations, rules=agent.description.rules or rules)


def agents_in(
    location: Path, *, normalizer: str | None = None, sample: bool = False
) -> list[Agent]:
    """A saved or exported agent, a finished run's best ones, or an unfinished run's last ones.

    `normalizer` is the option of a zip. `sample` refuses a graph that cannot be sampled from.
    """
    if location.name in (DESCRIPTION, WEIGHTS) and location.with_name(DESCRIPTION).exists():
        location = location.parent
    suffix = location.suffix.lower() if location.is_file() else None
    # SB3 adds no suffix to a name with a dot, such as ppo_lr0.001.
    is_unknown = suffix not in (None, ".onnx", ".safetensors")
    if suffix == ".zip" or (is_unknown and zipfile.is_zipfile(location)):
        with needs_extra("train"):
            from fw_agents.sb3.archive import read_zip
        return [read_zip(location, normalizer)]
    if normalizer is not None:
        raise InputError(f"normalizer is an option of SB3's zips, and {location} is none")
    if suffix == ".onnx":
        with needs_extra("onnx"):
            from fw_agents.storage.onnx_policy import read_onnx
        return [read_onnx(location, sample=sample)]
    if suffix == ".safetensors":
        return [read_safetensors(location)]
    return _agents_in_folder(location)


def _agents_in_folder(location: Path) -> list[Agent]:
    run = RunFolder(location)
    if run.is_unfinished():
        agents = run.checkpoint_agents("last")
        log.warning(
            "%s is unfinished, so its last checkpoint plays, after %s steps.",
            location,
            f"{agents[0].description.trained['steps']:,}",
        )
        return agents
    if (location / DESCRIPTION).exists():
        agents = [read_agent(location)]
    else:
        agents = _agents_of_sides(location)
    if not agents:
        raise InputError(
            f"{location} holds no agent: expected a folder with {DESCRIPTION},"
            " the folder of a run with a checkpoint, or a .safetensors, .onnx or .zip file"
        )
    home = RunFolder.containing(location)
    return [home.completed(agent) for agent in agents] if home else agents


def _agents_of_sides(folder: Path) -> list[Agent]:
    """Those in its folders `cleaners` and `waves`. Each of a pair plays that side alone."""
    found = {side: read_agent(folder / side) for side in SIDES if (folder / side).is_dir()}
    if len(found) < len(SIDES):
        return list(found.values())
    for side, agent in found.items():
        if side not in agent.description.sides:
            raise InputError(f"{folder / side} holds an agent of the {agent.description.side}")
    return [agent.changed(sides=[side]) for side, agent in found.items()]


def _check_options(
    location: Path,
    stored: Description,
    *,
    sample: bool | None,
    temperature: float | None,
    depth: int | None,
    device: str | None,
) -> None:
    kind = stored.kind
    if temperature and kind == "value":
        raise InputError(f"temperature is an option of policy networks, and {location} is none")
    if temperature and not (stored.sample if sample is None else sample):
        raise InputError("temperature has no effect on the most likely move: add sample=true")
    if sample and kind == "value":
        raise InputError(f"sample is an option of policy networks, and {location} is none")
    if depth is not None and kind != "value":
        raise InputError(f"depth is an option of value networks, and {location} is none")
    if device not in (None, "cpu") and kind != "learner":
        raise InputError(f"device is an option of learners' states, and {location} plays on a CPU")


def champion(
    *,
    rules: Rules,
    side: Side | None,
    seed: int,
    sample: bool = False,
    temperature: float | None = None,
) -> Policy:
    """The pair of policy networks that ships in the package."""
    return saved(rules=rules, path=str(SHIPPED["champion"]), sample=sample, temperature=temperature)


def _values(name: str, *, rules: Rules, side: Side | None, seed: int, depth: int = 1) -> Policy:
    return saved(rules=rules, path=str(SHIPPED[name]), depth=depth)


expert = functools.partial(_values, "expert")
master = functools.partial(_values, "master")
grandmaster = functools.partial(_values, "grandmaster")


def _baseline(
    method: str,
    *,
    rules: Rules,
    side: Side | None,
    seed: int,
    sample: bool = False,
    temperature: float | None = None,
    simulations: int | None = None,
) -> Policy:
    path = str(SHIPPED[f"baseline-{method}"])
    return saved(
        rules=rules, path=path, sample=sample, temperature=temperature, simulations=simulations
    )


baseline_ppo = functools.partial(_baseline, "ppo")
baseline_ppo_2 = functools.partial(_baseline, "ppo-2")
baseline_klent = functools.partial(_baseline, "klent")
baseline_alphazero = functools.partial(_baseline, "alphazero")
