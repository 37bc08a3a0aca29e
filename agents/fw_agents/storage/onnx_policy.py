"""An ONNX file as a policy. It needs the extra `onnx`."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper
from scipy import special

from fw_agents.files import opening, read_bytes
from fw_agents.policies.functions import ACTIONS
from fw_agents.policies.graphs import Graph
from fw_agents.policies.interface import SeededPolicy, mask_array
from fw_agents.storage.description import read_description
from fw_agents.storage.exports import MAX_FILE_BYTES, METADATA_KEY
from fw_env import OBSERVATION_LAYOUT
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.errors import InputError, quote

_ROWS_AT_ONCE = 2048
_SIZE = OBSERVATION_LAYOUT.size


class OnnxPolicy(SeededPolicy):
    """Plays the legal action with the largest logit, or samples from their softmax."""

    def __init__(self, content: bytes, *, sample: bool | None) -> None:
        super().__init__(0)
        self._graph, self.deterministic = Graph(content), not sample
        self._inputs = _inputs_of(self._graph)
        outputs = {each.name: each.shape for each in self._graph.session.get_outputs()}
        wide = [name for name, shape in outputs.items() if shape[1:] == [ACTIONS]]
        if "logits" not in wide and len(wide) != 1:
            raise InputError("it must have one output of the shape [n, 7], or one named logits")
        self._logits_name = "logits" if "logits" in wide else wide[0]
        if "state_values" in outputs:
            self.state_values = self._state_values
        for entry in self._graph.model.metadata_props:
            if entry.key == METADATA_KEY:
                made = read_description(entry.value, METADATA_KEY)
                self.rules, self.sides, self.reward = made.rules, tuple(made.sides), made.reward
                self.ignores_score = made.ignores_score
                self.deterministic = not (made.sample if sample is None else sample)

    def __call__(self, observations: Observations, masks: Masks, /) -> Actions:
        if not self.deterministic:
            return self._sample(self.probabilities(observations, masks))
        actions: Actions = self._logits(observations, masks).argmax(axis=1)
        return actions

    def probabilities(self, observations: Observations, masks: Masks, /) -> Doubles:
        return special.softmax(self._logits(observations, masks), axis=1)

    def _state_values(self, observations: Observations, /) -> Floats:
        return self._run("state_values", observations, np.ones((len(observations), ACTIONS)))

    def _logits(self, observations: Observations, masks: Masks) -> Doubles:
        legal = mask_array(masks) > 0
        logits = self._run(self._logits_name, observations, legal).astype(np.float64)
        if logits.shape != legal.shape:
            raise InputError(f"the ONNX graph gives {list(logits.shape)} logits, not [n, 7]")
        logits[~legal] = -np.inf
        if not np.isfinite(logits.max(axis=1)).all():
            raise InputError("the ONNX graph's output is not finite")
        return logits

    def _run(self, output: str, observations: Observations, masks: Any) -> Floats:
        by_width, answers = {_SIZE: np.asarray(observations), ACTIONS: masks}, []
        for start in range(0, max(len(masks), 1), _ROWS_AT_ONCE):
            feed = {
                name: by_width[width][start : start + _ROWS_AT_ONCE].astype(dtype)
                for name, width, dtype in self._inputs
            }
            answers.append(self._graph.run(output, feed))
        return np.concatenate(answers)


def read_onnx(path: Path, *, sample: bool | None) -> OnnxPolicy:
    content = read_bytes(path, MAX_FILE_BYTES)
    with opening(path, "ONNX model"):
        return OnnxPolicy(content, sample=sample)


def _inputs_of(graph: Graph) -> list[tuple[str, int, Any]]:
    """Each input's name, width and type."""
    shapes = {each.name: each.shape for each in graph.session.get_inputs()}
    if sorted(repr(shape[1:]) for shape in shapes.values()) not in (["[84]"], ["[7]", "[84]"]):
        raise InputError(
            f"it takes {quote(shapes)}, not observations [n, 84] with or without masks [n, 7]"
        )
    if any(isinstance(shape[0], int) for shape in shapes.values()):
        raise InputError("it takes one size of batch only: export it with a dynamic first axis")
    types = {each.name: each.type.tensor_type.elem_type for each in graph.model.graph.input}
    return [
        (name, shape[1], helper.tensor_dtype_to_np_dtype(types[name]))
        for name, shape in shapes.items()
    ]
