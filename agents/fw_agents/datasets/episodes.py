"""One side's episodes, as a Minari dataset. It needs the extra `minari`."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from fw_agents.datasets.source import METADATA_KEY, Source
from fw_agents.files import new_folder
from fw_env import Policy, StateArray
from fw_env.adapters import contract
from fw_env.adapters.seats import Seats
from fw_env.errors import InputError, import_extra, quote
from fw_env.policy import ask, reseed
from fw_env.progress import progress_bar
from fw_env.rules import Side, other_side
from fw_env.seeds import derive_seed

_GAMES_AT_ONCE = 256
_DATASET_ID = re.compile(r"[-\w]+-v(0|[1-9][0-9]*)")


def write_episodes(path: Path, source: Source, side: Side, episodes: int) -> int:
    """Write `side`'s episodes into a new folder, whose name is their id. Returns their steps."""
    if not _DATASET_ID.fullmatch(path.name):
        raise InputError(
            "a Minari dataset's folder is named for its id, such as perfect-cleaners-v0,"
            f" not {quote(path.name)}"
        )
    import_extra("h5py", "minari")  # Minari itself would miss it only later, with a traceback.
    # Plain values alone, as Minari stores them as JSON to make the environment again.
    keywords: dict[str, Any] = {
        "side": side,
        "opponent": source.spec_of(other_side(side)),
        "opening_moves": source.opening_moves,
        "allow_other_rules": source.allow_other_rules,
        **vars(source.rules),
    }
    with new_folder(path) as folder:
        player = reseed(source.policy_of(side), derive_seed(source.seed, 0))
        storage = MinariStorage.new(
            folder.absolute() / "data",  # Minari cannot measure a dataset at a relative path.
            contract.observation_box(),
            contract.action_space(),
            dataclasses.replace(gymnasium.spec("fw_env/FreakWave-v0"), kwargs=keywords),
            "hdf5",
        )
        storage.update_metadata(
            {
                "dataset_id": path.name,
                "minari_version": minari.__version__,
                "algorithm_name": source.spec_of(side),
                METADATA_KEY: source.describe("episodes", side=side),
            }
        )
        with progress_bar("Writing episodes", episodes) as advance:
            for first in range(0, episodes, _GAMES_AT_ONCE):
                seats = Seats(min(_GAMES_AT_ONCE, episodes - first), **keywords)
                seats.seed(derive_seed(source.seed, 1, first))
                storage.update_episodes(_play(player, seats))
                advance(seats.count)
        return int(storage.total_steps)


def _play(player: Policy, seats: Seats) -> list[EpisodeBuffer]:
    """One game in each seat, with what the Gymnasium environment would have returned."""
    seats.reset()
    views, steps = [_view(seats)], []
    finished = np.zeros(seats.count, np.bool_)
    while not finished.all():
        actions = np.zeros(seats.count, np.int64)
        actions[~finished] = ask(
            player, StateArray.from_codes(seats.positions[~finished], seats.rules)
        )
        rewards, finished = seats.step(actions)
        views.append(_view(seats))
        steps.append((actions, rewards, finished))
    infos = {key: np.stack([view[key] for view in views]) for key in views[0]}
    observations = infos.pop("observation")
    all_actions, all_rewards, terminations = map(np.stack, zip(*steps, strict=True))
    return [
        EpisodeBuffer(
            observations=observations[: length + 1, seat],
            actions=all_actions[:length, seat],
            rewards=all_rewards[:length, seat],
            terminations=terminations[:length, seat],
            truncations=np.zeros(length, np.bool_),
            infos={key: values[: length + 1, seat] for key, values in infos.items()},
        )
        for seat, length in enumerate(terminations.argmax(axis=0) + 1)
    ]


def _view(seats: Seats) -> dict[str, Any]:
    observations, masks = seats.observe()
    return {"observation": observations, "action_mask": masks, **seats.infos()}
