"""The rules again, slowly and with single pieces, sharing no code with the engine."""

import copy
from dataclasses import dataclass

NEXT_PHASE = {"ebb": "rising", "rising": "flood", "flood": "falling", "falling": "ebb"}
HEIGHT = {"ebb": 0, "rising": 1, "falling": 1, "flood": 2}
TURNED = {"rising": "falling", "falling": "rising"}


@dataclass
class Cleaner:
    place: int = 0
    fate: str | None = None


class LiteralGame:
    def __init__(self, rules):
        self.rules = rules
        self.cleaners = [Cleaner() for _ in range(rules.cleaners)]
        self.waves = {
            section: rules.first_wave if section % 2 else TURNED[rules.first_wave]
            for section in range(1, 7)
        }
        self.round, self.barrel, self.canisters = 1, 1, 0
        self.steps_taken, self.waves_moved = 0, []

    def walking(self):
        return [cleaner for cleaner in self.cleaners if cleaner.fate is None]

    def on(self, place):
        return [cleaner for cleaner in self.walking() if cleaner.place == place]

    def number(self, fate):
        return sum(cleaner.fate == fate for cleaner in self.cleaners)

    @property
    def to_move(self):
        return "cleaners" if self.steps_taken < 3 else "waves"

    def legal_actions(self):
        if not self.walking():
            return []
        if self.to_move == "cleaners":
            return sorted({cleaner.place for cleaner in self.walking()})
        return [section for section in self.waves if section not in self.waves_moved]

    def after(self, action):
        game = copy.copy(self)
        game.cleaners = [copy.copy(cleaner) for cleaner in self.cleaners]
        game.waves, game.waves_moved = dict(self.waves), list(self.waves_moved)
        (game._step if self.to_move == "cleaners" else game._move_wave)(action)
        return game

    def _step(self, place):
        cleaner = self.on(place)[0]
        cleaner.place += 1
        if cleaner.place == 7:
            cleaner.fate = "saved"
        if self.walking():
            self.steps_taken += 1

    def _move_wave(self, section):
        self.waves[section] = NEXT_PHASE[self.waves[section]]
        if self.waves[section] == "flood" and self.on(section):
            self.on(section)[0].fate = "swallowed"
        self.waves_moved.append(section)
        if self.walking() and len(self.waves_moved) == 3:
            self._raise_barrel()
            self._fuel_jet_ski()
            self.round, self.steps_taken, self.waves_moved = self.round + 1, 0, []

    def _raise_barrel(self):
        if not self.rules.barrel:
            return
        self.barrel = 1 if self.barrel == 5 else self.barrel + 1
        on_beach = [cleaner for cleaner in self.walking() if cleaner.place > 0]
        if self.barrel == 5 and on_beach:
            on_beach.sort(key=lambda cleaner: cleaner.place)
            if self.rules.barrel_target == "water":
                on_beach.sort(key=lambda cleaner: HEIGHT[self.waves[cleaner.place]])
            on_beach[-1].place = 0

    def _fuel_jet_ski(self):
        if not self.rules.jet_ski:
            return
        self.canisters += 1
        if self.canisters == 6:
            self.waves = {s: TURNED.get(phase, phase) for s, phase in self.waves.items()}
            self.canisters = 0

    def facts(self):
        return {
            "counts": tuple(len(self.on(place)) for place in range(7)),
            "waves": tuple(self.waves.values()),
            "round": self.round,
            "barrel": self.barrel,
            "canisters": self.canisters,
            "saved": self.number("saved"),
            "swallowed": self.number("swallowed"),
            "to_move": self.to_move,
            "is_over": not self.walking(),
        }
