"""Policies as ONNX files. It needs the extra `onnx`."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from scipy import special

from fw_agents.files import opening, read_bytes, write_atomically
from fw_agents.policies.exported import MAX_FILE_BYTES, METADATA_KEY, Description, read_description
from fw_agents.policies.interface import SeededPolicy, mask_array
from fw_agents.policies.layers import ACTIONS, Layer
from fw_agents.policies.network import NetworkPolicy
from fw_env import OBSERVATION_LAYOUT
from fw_env.arrays import Actions, Doubles, Floats, Masks, Observations
from fw_env.errors import InputError, quote
from fw_env.rules import rules_from

_OPSET, _IR_VERSION = 17, 8  # Of 2022, so that older runtimes open it too.
_ROWS_AT_ONCE = 2048
_SIZE = OBSERVATION_LAYOUT.size


class OnnxPolicy(SeededPolicy):
    """Plays the legal action with the largest logit, or samples from their softmax."""

    def __init__(self, content: bytes, *, sample: bool) -> None:
        super().__init__(0)
        self._content, self.deterministic = content, not sample
        model = onnx.load_from_string(content)
        if any(each.data_location == TensorProto.EXTERNAL for each in model.graph.initializer):
            raise InputError("its weights are in another file: export it with external_data=False")
        self._session = _session_of(content)
        self._inputs = _inputs_of(model.graph, self._session)
        outputs = {each.name: each.shape for each in self._session.get_outputs()}
        wide = [name for name, shape in outputs.items() if shape[1:] == [ACTIONS]]
        if "logits" not in wide and len(wide) != 1:
            raise InputError("it must have one output of the shape [n, 7], or one named logits")
        self._logits_name = "logits" if "logits" in wide else wide[0]
        if "state_values" in outputs:
            self.state_values = self._state_values
        for entry in model.metadata_props:
            if entry.key == METADATA_KEY:
                self._declare(read_description(entry.value))

    def _declare(self, description: Description) -> None:
        self.rules = None if description.rules is None else rules_from(description.rules)
        self.sides, self.reward = tuple(description.sides), description.architecture.reward
        self.ignores_score = description.ignores_score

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
        for start in range(0, len(masks), _ROWS_AT_ONCE):
            feed = {
                name: by_width[width][start : start + _ROWS_AT_ONCE].astype(dtype)
                for name, width, dtype in self._inputs
            }
            try:
                answers += self._session.run([output], feed)
            except Exception as error:  # ONNX Runtime's errors have no base of their own.
                raise InputError(f"the ONNX graph fails: {quote(str(error))}") from error
        return np.concatenate(answers)

    def __copy__(self) -> "OnnxPolicy":
        """Copies share the session, which pickling leaves out."""
        twin = object.__new__(OnnxPolicy)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _session=_session_of(state["_content"]))


def read_onnx(path: Path, *, sample: bool) -> OnnxPolicy:
    content = read_bytes(path, MAX_FILE_BYTES)
    with opening(path, "ONNX model"):
        return OnnxPolicy(content, sample=sample)


def _session_of(content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Its idle threads spin, and do not survive a fork.
    options.log_severity_level = 4  # Its errors are raised as well as logged.
    return onnxruntime.InferenceSession(
        content, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def _inputs_of(graph: onnx.GraphProto, session: Any) -> list[tuple[str, int, Any]]:
    """Each input's name, width and type."""
    shapes = {each.name: each.shape for each in session.get_inputs()}
    if sorted(repr(shape[1:]) for shape in shapes.values()) not in (["[84]"], ["[7]", "[84]"]):
        raise InputError(
            f"it takes {quote(shapes)}, not observations [n, 84] with or without masks [n, 7]"
        )
    if any(isinstance(shape[0], int) for shape in shapes.values()):
        raise InputError("it takes one size of batch only: export it with a dynamic first axis")
    types = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    return [
        (name, shape[1], helper.tensor_dtype_to_np_dtype(types[name]))
        for name, shape in shapes.items()
    ]


def write_onnx(path: Path, policy: NetworkPolicy, description: Description) -> None:
    nodes: list[onnx.NodeProto] = []
    constants: dict[str, Any] = {"never": np.float32(-np.inf), "last_axis": np.array([1], np.int64)}

    def add(operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_layers(prefix: str, layers: list[Layer]) -> str:
        hidden = "observations"
        for number, layer in enumerate(layers):
            name = f"{prefix}/{number}"
            if number:
                hidden = add(policy.activation.capitalize(), [hidden], f"{name}.input")
            constants.update({f"{name}.weight": layer.weight, f"{name}.bias": layer.bias})
            hidden = add("Gemm", [hidden, f"{name}.weight", f"{name}.bias"], name)
        return hidden

    def batch_of(name: str, element: int, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, element, ["n", *shape])

    legal = add("Cast", ["masks"], "legal", to=TensorProto.BOOL)
    add("Where", [legal, add_layers("actor", policy.layers), "never"], "logits")
    add("ArgMax", ["logits"], "actions", axis=1, keepdims=0)
    outputs = [
        batch_of("actions", TensorProto.INT64),
        batch_of("logits", TensorProto.FLOAT, ACTIONS),
    ]
    if policy.critic:
        add("Squeeze", [add_layers("critic", policy.critic), "last_axis"], "state_values")
        outputs.append(batch_of("state_values", TensorProto.FLOAT))
    else:
        del constants["last_axis"]
    inputs = [
        batch_of("observations", TensorProto.FLOAT, _SIZE),
        batch_of("masks", TensorProto.INT8, ACTIONS),
    ]
    weights = [
        numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="freak-wave",
    )
    helper.set_model_props(model, {METADATA_KEY: description.model_dump_json()})
    write_atomically(path, model.SerializeToString())
