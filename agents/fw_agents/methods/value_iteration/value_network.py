"""The value network. It estimates how many more cleaners get saved from the start of a turn."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from fw_agents import Setup, ValuePolicy
from fw_agents.methods.losses import mean_squared_error
from fw_agents.methods.muon import ADAM_SHARE, COUNT_SCALE, MuonNetwork
from fw_agents.methods.replay import Replay
from fw_agents.methods.torch_parts import for_quick_products
from fw_agents.methods.value_iteration.backups import ValueFunction
from fw_agents.networks.conversion import NetworkLike, as_network
from fw_agents.policies.value_search import in_play
from fw_env import StateArray

# About 45% of the cleaners in play get saved, so the network learns only the difference from that.
_PER_CLEANER = 0.45
Work = Callable[[], Any]


class ValueNetwork(MuonNetwork):
    def __init__(self, setup: Setup, *, weight_decay: float, bfloat16: bool, habit: float) -> None:
        super().__init__(
            setup.config, 1, count_scale=COUNT_SCALE, weight_decay=weight_decay, bfloat16=bfloat16
        )
        self.habit = habit
        self.precise = False

    def fit(
        self,
        replay: Replay,
        batches: int,
        batch_size: int,
        learning_rate: float,
        random: np.random.Generator,
    ) -> list[float]:
        """Take so many gradient steps towards the replay's targets, and return their losses."""
        losses = []
        for _ in range(batches if replay.states else 0):
            states, labels = replay.sample(batch_size, random)
            targets = labels["more_saved"] - _PER_CLEANER * in_play(states).astype(np.float32)
            loss = mean_squared_error(self._outputs_to_fit(states)[:, 0], targets)
            self.descend(loss, learning_rate, ADAM_SHARE * learning_rate)
            losses.append(loss.item())
        return losses

    def _outputs_to_fit(self, states: StateArray) -> torch.Tensor:
        if self.config.network.module or self._bfloat16:
            return self(states.observations())
        outputs: torch.Tensor = self.model(for_quick_products(self.inputs(states.observations())))
        return outputs.to_dense()

    def value_function(self) -> ValueFunction:
        """Its estimates as they are now, for another thread to ask while this one trains.

        They are quicker than those of `policy`, as they are not rounded to suit every processor.
        """
        network = self.for_playing() if self.config.device == "cpu" else self.frozen()
        return self._policy_over(as_network(network, 1, hide_score=True)).more_saved

    def policy(self) -> ValuePolicy:
        has_layers = not self.config.network.module
        return self._policy_over(self.for_playing(), precise=self.precise and has_layers)

    def _policy_over(self, network: NetworkLike, *, precise: bool = False) -> ValuePolicy:
        return ValuePolicy(
            network,
            rules=self.config.rules,
            per_cleaner=_PER_CLEANER,
            habit=self.habit,
            precise=precise,
            hide_score=True,
        )


@contextmanager
def fitting_threads(network: ValueNetwork) -> Iterator[Callable[[Work], Work]]:
    """Gives a function that begins some play beside the fitting, and returns a wait for its result.

    Not every device takes two threads. There the play runs only when it is waited for.
    """
    with ExitStack() as undo:
        # Dead units' momentum decays into denormals, which are many times slower to compute with.
        torch.set_flush_denormal(True)
        undo.callback(torch.set_flush_denormal, False)
        if network.config.device != "cpu":
            yield lambda play: play
            return
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(torch.get_num_threads() - 1, 1))
        other_thread = undo.enter_context(ThreadPoolExecutor(1))
        yield lambda play: other_thread.submit(play).result
