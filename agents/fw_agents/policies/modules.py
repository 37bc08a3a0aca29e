"""A torch module as a network, and its way into an ONNX graph."""

import copy
import io
import logging
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch

from fw_agents.policies.functions import WITHOUT_SCORE, Network, UnsavableError
from fw_agents.tensors import Tensors, as_array
from fw_env import StateArray
from fw_env.arrays import Observations
from fw_env.errors import InputError, needs_extra

_OPSET = 20
_ROWS_ON_A_DEVICE = 16_384  # A GPU would spend smaller batches waiting for us.
_TOLERANCE = 1e-3  # Of the largest output.
_PROBED_MOVES = (1, 9, 23, 40, 56, 72)
# An export takes seconds, so a module that trains on only puts new weights into its last one.
_last_exports: weakref.WeakKeyDictionary[torch.nn.Module, dict[bool, bytes]]
_last_exports = weakref.WeakKeyDictionary()


def copy_for_playing(module: torch.nn.Module) -> torch.nn.Module:
    """In evaluation mode. `deepcopy` alone refuses an attribute that a pass with gradients set."""
    computed = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in (*vars(part).values(), *part.buffers(recurse=False))
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, computed).eval()


class Masked(torch.nn.Module):
    """`module`, which gets zeros in place of the score if `hide_score`."""

    factor: torch.Tensor

    def __init__(self, module: torch.nn.Module, *, hide_score: bool) -> None:
        super().__init__()
        self.module = module
        factor = WITHOUT_SCORE if hide_score else np.ones_like(WITHOUT_SCORE)
        self.register_buffer("factor", torch.tensor(factor), persistent=False)

    def forward(self, observations: torch.Tensor) -> Any:
        return self.module(observations * self.factor)


class ModuleNetwork(Network):
    """A copy of the module, in evaluation mode and on the module's device."""

    def __init__(self, module: torch.nn.Module, outputs: int, *, hide_score: bool) -> None:
        super().__init__(self._run, outputs, hide_score=hide_score)
        self._module = copy_for_playing(module)
        tensors = [*module.parameters(), *module.buffers()]
        self._device = tensors[0].device if tensors else torch.device("cpu")
        if self._device.type != "cpu":
            self.rows_at_once = _ROWS_ON_A_DEVICE
        self._exports = _last_exports.setdefault(module, {})

    def _run(self, observations: Observations) -> Any:
        with torch.no_grad():
            return self._module(torch.from_numpy(observations).to(self._device))

    def weights(self) -> Tensors:
        return {name: as_array(tensor) for name, tensor in self._module.state_dict().items()}

    def tensors(self) -> Tensors:
        """A graph that is seen to give the module's outputs, for many positions and for one."""
        with needs_extra("onnx"):
            import onnxscript  # noqa: F401 (the exporter needs it)

            from fw_agents.policies.graphs import GraphNetwork
        if not all(tensor.isfinite().all() for tensor in self._module.parameters()):
            raise InputError("the network has NaN or infinite weights")
        games = [StateArray.initial(16, opening_moves=moves) for moves in _PROBED_MOVES]
        probes = StateArray.concatenate(games).observations()
        self(probes)  # A module that cannot play is an error of another kind.
        # On the CPU, where the graph will run: a GPU may round far more.
        module = Masked(copy_for_playing(self._module), hide_score=self.ignores_score).cpu().eval()
        try:
            expected = ModuleNetwork(module, self.outputs, hide_score=False)(probes)
            for content in self._graphs(module, torch.from_numpy(probes)):
                graph = GraphNetwork(content, self.outputs, hide_score=self.ignores_score)
                if _agree(graph(probes), expected) and _agree(graph(probes[-1:]), expected[-1:]):
                    self._exports[self.ignores_score] = content
                    return graph.tensors()
            cause = "the graph gives other outputs than the module"
        except Exception as error:  # Those of the exporter, of ONNX Runtime and of the module.
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UnsavableError(f"{type(self._module).__name__} cannot be saved as ONNX ({cause})")

    def _graphs(self, module: Masked, example: torch.Tensor) -> Iterator[bytes]:
        if last := self._exports.get(self.ignores_score):
            yield _with_weights(last, module)
        yield _with_weights(_export(module, example), module)


def _agree(found: Any, expected: Any) -> bool:
    largest = abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(found, expected, rtol=0, atol=_TOLERANCE * largest + 1e-6)


def _export(module: Masked, example: torch.Tensor) -> bytes:
    with _quiet():
        program: Any = torch.onnx.export(
            module,
            (example,),
            input_names=["observations"],
            output_names=["outputs"],
            dynamic_shapes=({0: "n"},),
            opset_version=_OPSET,
            optimize=False,  # It would merge weights, which then could not be replaced by name.
        )
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")  # They quote the module's source, with its paths.
    return bytes(model.SerializeToString())


def _with_weights(content: bytes, module: Masked) -> bytes:
    import onnx

    model, weights = onnx.load_from_string(content), module.state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            array = as_array(weights[tensor.name])
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    return bytes(model.SerializeToString())


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports its steps and its own deprecations on every channel."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(disabled)
