"""What a long exact search keeps in the cache folder, to go on after it was stopped.

Each search has a folder, whose name begins with a hash of what is searched. A later call takes it
up if the policy's whole content is known and the same, or if the user says that it is. The folder
also holds some of the policy's answers, which can show the user to be wrong, but never to be right.
"""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock
import numpy as np

from fw_agents.common.files import opening, write_atomically
from fw_agents.common.log import log
from fw_agents.common.tensors import Tensors, checksum, sealed, unsealed
from fw_agents.policies.player import Player
from fw_agents.search.checks import chances_of
from fw_agents.search.position_sets import PositionSet
from fw_env import StateArray
from fw_env.errors import InputError
from fw_env.folders import cache_folder, file_lock
from fw_env.rules import RULES_REVISION

FORMAT = 3  # Raise it whenever a search comes to list or value other things.
SECONDS_APART = 30.0
LEAST_SECONDS = 3.0  # A search that has taken less is not worth a file.
DAYS_KEPT = 30
_NOTED = 64  # Positions, for each move of each step.
_TOLERANCE = 1e-5  # Of a probability, for the rounding of another batch or processor.


class Checkpoint:
    """Named tensors of one sweep. With a `search`, they are kept in its folder too, under `name`.

    It writes new entries in their order, and then removes the dropped ones. So whenever the process
    is killed, the files are those of an earlier moment, with some to spare.
    """

    def __init__(self, search: "SavedSearch | None" = None, name: str = "") -> None:
        self.search = search
        self._name = name
        self.entries = dict(_read_all(search.folder, f"{self._name}/[!.]*")) if search else {}
        self._unsaved: set[str] = set()
        self._started = self._saved = time.monotonic()

    def put(self, name: str, tensors: Tensors) -> None:
        """Add or replace an entry, and save if that is due."""
        self.entries.pop(name, None)
        self.entries[name] = tensors
        self._unsaved.add(name)
        if time.monotonic() - self._saved > SECONDS_APART:
            self.save()

    def note_answers(self, name: str, player: Player, starts: PositionSet) -> None:
        """Keep the policy's answers in some of these positions, to check them later."""
        if not self.search:
            return
        members = np.unique(np.linspace(0, len(starts) - 1, _NOTED, dtype=np.int64))
        parts = [StateArray.concatenate(starts[each : each + 1] for each in members)]
        for _ in range(2):  # The later moves of the turn.
            after = parts[-1].expand().states
            after = after[(after.to_move == parts[0].to_move[0]) & ~after.is_over]
            parts.append(after[:: len(after) // _NOTED + 1])
        states = StateArray.concatenate(parts)
        kind = "probabilities" if player.samples else "moves"
        self.put(name, {"codes": states.codes, kind: chances_of(player, states)})

    def save(self) -> None:
        if not self.search or time.monotonic() - self._started < LEAST_SECONDS:
            return
        try:
            self.search.lock()  # Only now, so that a short search needs no disk.
            folder = self.search.folder / self._name
            folder.mkdir(exist_ok=True)
            for name in [name for name in self.entries if name in self._unsaved]:
                write_atomically(folder / f"{name}.safetensors", sealed(self.entries[name]))
                self._unsaved.remove(name)
            for file in folder.iterdir():
                if file.stem not in self.entries:
                    file.unlink()
        except OSError as error:  # A full disk must not end a search of hours.
            log.warning("The search goes on, but cannot be saved: %s", error)
        self._saved = time.monotonic()


class SavedSearch:
    """The folder of one call. A side that is finished stays until the whole call is."""

    def __init__(self, player: Player, *, resume: bool) -> None:
        self._player = player
        self._lock: ExitStack | None = None
        content = player.fingerprint()
        searched = FORMAT, RULES_REVISION, player.rules, player.sides, content
        self._key = checksum({}, repr(searched))[:16]
        if not content:
            self._key += "-" + checksum({}, ascii(player.name))[:8]
        self._root = cache_folder() / "searches"
        # A part of its own, as several policies of one name may be searched at the same time.
        self.folder = self._root / f"{self._key}-{uuid.uuid4().hex[:8]}"
        _remove_old(self._root)
        if content or resume:
            self._take_up_last()
            if resume and not self._lock:
                log.warning("No stopped search of this policy is saved, so it starts anew.")
        elif stopped := self._stopped():
            log.warning(
                "A stopped search is saved in %s, but we cannot know if it is of this very policy."
                " So this search starts anew. To go on with that one, give resume=True (--resume).",
                stopped[0],
            )

    def _stopped(self) -> list[Path]:
        """The latest first."""
        folders = filter(_is_free, self._root.glob(f"{self._key}-*"))
        return sorted(folders, key=_last_saved, reverse=True)

    def _take_up_last(self) -> None:
        for folder in self._stopped():
            if not self._gives_the_answers(folder):
                log.warning("The search in %s is of a policy that plays otherwise.", folder)
                continue
            with suppress(filelock.Timeout):  # Another process was quicker.
                self._lock = _locked(folder)
                self.folder = folder
                log.warning("Going on with the search in %s. Remove it to start anew.", folder)
                return

    def _gives_the_answers(self, folder: Path) -> bool:
        for side in self._player.sides:
            agent = self._player.on(side)
            for _, saved in _read_all(folder, f"{side}-*/answers-*"):
                states = StateArray.from_codes(saved.pop("codes"), agent.rules)
                kind, then = saved.popitem()
                samples = kind == "probabilities"
                if samples and not agent.probabilities:
                    return False
                now = agent._replace(samples=samples).as_played(states)
                if abs(now - then).max() > _TOLERANCE:
                    return False
        return True

    def lock(self) -> None:
        """Make its folder, and keep other processes from taking it up."""
        self._lock = self._lock or _locked(self.folder)

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def remove(self) -> None:
        """After the end, and once it is closed: its work, and that of this policy's other tries."""
        for folder in self._stopped():
            if folder == self.folder or self._gives_the_answers(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _locked(folder: Path) -> ExitStack:
    """Raises filelock's Timeout if a search is running in it."""
    held = ExitStack()
    held.enter_context(file_lock(folder / ".lock", timeout=0))
    return held


def _remove_old(root: Path) -> None:
    for path in root.glob("*"):
        with suppress(OSError):
            if time.time() - _last_saved(path) > DAYS_KEPT * 86_400:
                if path.is_file():
                    path.unlink()
                elif _is_free(path):
                    shutil.rmtree(path)


def _is_free(folder: Path) -> bool:
    """Whether no search is running in it."""
    try:
        with _locked(folder):
            return True
    except OSError:  # As is filelock's Timeout.
        return False


def _last_saved(path: Path) -> float:
    """A folder's own time also changes when its lock is tried."""
    sides = list(path.glob("[!.]*"))
    return max(each.stat().st_mtime for each in sides or [path])


def _read_all(folder: Path, pattern: str) -> Iterator[tuple[str, Tensors]]:
    for file in folder.glob(f"{pattern}.safetensors"):
        try:
            with opening(file, "checkpoint"):
                tensors = unsealed(file.read_bytes())
        except InputError as error:
            log.warning("That part is searched anew: %s.", error)
        else:
            yield file.stem, tensors
