"""Reading checkpoints of format 1, whose learners' tensors are in torch's layout."""

import re
from typing import Any

import numpy as np

from fw_agents.policies.layers import Layer, layer_tensors
from fw_agents.tensors import Tensors, prefixed, under
from fw_env import OBSERVATION_LAYOUT
from fw_env.rules import SIDES


def upgraded(fields: dict[str, Any], old: Tensors, reward: str) -> tuple[dict[str, Any], Tensors]:
    """The same run in format 2."""
    tensors = {}
    for name, tensor in old.items():
        name = re.sub(r"^(cleaners|waves)/league/", r"league/\1/", name)
        tensors[re.sub(r"^(cleaners|waves)/", r"learner/\1/", name)] = tensor
    sides = [side for side in SIDES if under(side, old)]
    for side in sides:
        tensors |= prefixed(f"last/{side}", _policy_in(under(side, old)))
    changes = {
        "format": 2,
        "cpu_seconds": fields["seconds"],
        "finished": fields["proved"],
        "architectures": {side: {"reward": reward} for side in sides},
    }
    return fields | changes, tensors


def _policy_in(state: Tensors) -> Tensors:
    if model := under("model", state):  # Imitation scaled its inputs.
        scale = np.ones((OBSERVATION_LAYOUT.size, 1), np.float32)
        scale[OBSERVATION_LAYOUT["cleaners"]] = 4
        scale[OBSERVATION_LAYOUT["score"]] = scale[OBSERVATION_LAYOUT["round"]] = 0
        first, *rest = _layers(model, "")
        return layer_tensors([first._replace(weight=first.weight * scale), *rest])
    model = under("policy", state)
    actor = _layers(model, "mlp_extractor.policy_net.", "action_net")
    critic = _layers(model, "mlp_extractor.value_net.", "value_net")
    return layer_tensors(actor) | layer_tensors(critic, "critic/")


def _layers(model: Tensors, stack: str, *last: str) -> list[Layer]:
    count = sum(name.startswith(stack) for name in model) // 2
    names = [*(f"{stack}{2 * number}" for number in range(count)), *last]
    return [Layer(model[f"{name}.weight"].T.copy(), model[f"{name}.bias"]) for name in names]
