"""What may change when a run goes on, and what it must not import unasked."""

from collections.abc import Mapping
from typing import Any

from fw_agents.config.files import ConfigSource, flattened, load_config, overridden, read_tree
from fw_agents.config.settings import Config
from fw_agents.learner import check_trusted, outside_method
from fw_agents.policies.interface import outside_code
from fw_agents.training.checkpoints import Checkpoint
from fw_agents.training.run_folder import RunFolder
from fw_env.errors import InputError, quote

_BUDGETS = ("steps", "cpu_seconds")


def resumed_config(
    folder: RunFolder, source: ConfigSource, settings: Mapping[str, Any], trust: bool
) -> tuple[Config, Checkpoint | None]:
    """The run's config, with a larger budget if one is given, and where it goes on from."""
    stored = folder.config()
    named = [outside_method(stored.method), outside_code(stored.opponent)]
    for code in [*named, outside_code(stored.init) if stored.init else None]:
        check_trusted(f"the run {folder.path}", code, trust)
    given = overridden(overridden(read_tree(source), settings), {"format": stored.format})
    config = load_config(stored.model_dump(), given, warn=False)
    before, after = flattened(stored), flattened(config)
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new and not (key in _BUDGETS and old and new and new > old):
            raise InputError(
                f"a resumed run keeps its own config, where {key} is {quote(old)} and not"
                f" {quote(new)}: only {' or '.join(_BUDGETS)} may grow; init= starts a new run"
            )
    checkpoint = folder.read_checkpoint()
    if checkpoint:
        # The checkpoint names code too, and need not agree with config.yaml.
        for policy in checkpoint.policies("last").values():
            check_trusted(f"the run {folder.path}", policy.outside_code, trust)
    if config != stored and checkpoint:
        # Steps are counted in phases, so those keep their length.
        config = load_config(config.model_dump(), {"phase_steps": stored.phase_length}, warn=False)
        state = checkpoint.state
        state.phases_done = min(
            state.phases_done, stored.phases, state.phases_in_budget or stored.phases
        )
        state.phases_in_budget = None
    return config, checkpoint
