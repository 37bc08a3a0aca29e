"""What a long exact search keeps in the cache folder, to go on after it was stopped.

Only the same policy may go on. Its weights, where we know them, are part of the folder's name. And
the files hold some of its answers from every round, which it must give again.
"""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from fw_agents.files import opening, replacing
from fw_agents.search.position_sets import PositionSet
from fw_agents.search.targets import ActionProbabilities
from fw_agents.tensors import Tensors, checksum
from fw_env import StateArray
from fw_env.errors import InputError
from fw_env.folders import cache_folder
from fw_env.locks import file_lock
from fw_env.rules import RULES_REVISION, Side

FORMAT = 1
SECONDS_APART = 30.0
LEAST_SECONDS = 3.0  # A search that has taken less is not worth a file.
_NOTED = 64  # Positions, for each move of each step.
_TOLERANCE = 1e-5  # Of a probability, for the rounding of another batch or processor.
_log = logging.getLogger("fw_agents")


class Checkpoint:
    """Named tensors, in the order of their making. This one holds them in memory only."""

    is_stored = False

    def __init__(self) -> None:
        self.entries: dict[str, Tensors] = {}

    def put(self, name: str, tensors: Tensors) -> None:
        self.entries.pop(name, None)
        self.entries[name] = tensors

    def drop(self, name: str) -> None:
        self.entries.pop(name, None)

    def note_answers(self, name: str, starts: PositionSet) -> None:
        """Keep the policy's answers in some of these positions, if we are to check them later."""


class _StoredCheckpoint(Checkpoint):
    """It writes new entries in their order, and then removes the dropped ones. So whenever the
    process is killed, the files are those of an earlier moment, with some to spare."""

    is_stored = True

    def __init__(self, folder: Path, chances: ActionProbabilities) -> None:
        super().__init__()
        self._folder, self._chances = folder, chances
        self._unsaved: set[str] = set()
        self._started = self._saved = time.monotonic()

    def load(self) -> None:
        if not (files := list(self._folder.glob("[!.]*.safetensors"))):
            return
        try:
            self.entries = {file.stem: self._read(file) for file in files}
        except InputError as error:
            _log.warning("Starting the search in %s anew: %s.", self._folder, error)
            shutil.rmtree(self._folder)
        else:
            _log.warning("Going on with the search in %s. Remove it to start anew.", self._folder)

    def _read(self, file: Path) -> Tensors:
        with opening(file.name, "checkpoint"):
            tensors = safetensors.numpy.load_file(file)
            if tensors.pop("sha256").tobytes().decode() != checksum(tensors, file.stem):
                raise InputError("it is damaged")
        if "probabilities" in tensors:
            states = StateArray.from_codes(tensors["codes"], self._chances.probes.rules)
            if abs(self._chances.of(states) - tensors["probabilities"]).max() > _TOLERANCE:
                raise InputError("the policy has changed")
        return tensors

    def put(self, name: str, tensors: Tensors) -> None:
        super().put(name, tensors)
        self._unsaved.add(name)
        if time.monotonic() - self._saved > SECONDS_APART:
            self.save()

    def note_answers(self, name: str, starts: PositionSet) -> None:
        members = np.unique(np.linspace(0, len(starts) - 1, _NOTED, dtype=np.int64))
        parts = [StateArray.concatenate(starts[each : each + 1] for each in members)]
        for _ in range(2):  # The later moves of the turn.
            after = parts[-1].expand().states
            after = after[(after.to_move == parts[0].to_move[0]) & ~after.is_over]
            parts.append(after[:: len(after) // _NOTED + 1])
        states = StateArray.concatenate(parts)
        self.put(name, {"codes": states.codes, "probabilities": self._chances.of(states)})

    def save(self) -> None:
        if not self._unsaved or time.monotonic() - self._started < LEAST_SECONDS:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for name in [name for name in self.entries if name in self._unsaved]:
                self._write(name, self.entries[name])
                self._unsaved.remove(name)
            for file in self._folder.iterdir():
                if file.stem not in self.entries:
                    file.unlink()
        except OSError as error:  # A full disk must not end a search of hours.
            _log.warning("The search goes on, but cannot be saved: %s", error)
        self._saved = time.monotonic()

    def _write(self, name: str, tensors: Tensors) -> None:
        digest = np.frombuffer(checksum(tensors, name).encode(), np.uint8)
        with replacing(self._folder / f"{name}.safetensors") as unfinished:
            unfinished.write_bytes(safetensors.numpy.save(tensors | {"sha256": digest}))


class Checkpoints:
    """Those of one call. A side that is finished stays until the whole call is."""

    def __init__(self) -> None:
        self._folders: list[Path] = []

    @contextmanager
    def open(self, chances: ActionProbabilities, side: Side) -> Iterator[Checkpoint]:
        # A mean, as the last digits of single answers may differ on another processor.
        mean_answer = chances.of(chances.probes).mean(axis=0).round(4).tolist()
        rules, merging = chances.probes.rules, chances.score_merging
        search = FORMAT, RULES_REVISION, rules, merging, chances.plays_everything
        name = checksum(chances.weights(), repr((search, mean_answer)))[:16]
        folder = cache_folder() / "searches" / f"{side}-{name}"
        with file_lock(folder.with_suffix(".lock")):
            self._folders.append(folder)
            checkpoint = _StoredCheckpoint(folder, chances)
            checkpoint.load()
            try:
                yield checkpoint
            finally:
                checkpoint.save()

    def remove(self) -> None:
        for folder in self._folders:
            with file_lock(folder.with_suffix(".lock")):
                shutil.rmtree(folder, ignore_errors=True)
