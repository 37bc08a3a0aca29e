"""A method of your own, in a package of its own: DQN as a `fw_agents.Learner`.

cd examples/own_method
freakwave train method=my_dqn:Dqn steps=100_000 phase_steps=10_000 options.learning_rate=0.002
"""

import copy

import gymnasium
import numpy as np
import torch

import fw_agents

GAMES, BATCH = 64, 256


class Dqn:
    def __init__(
        self, setup: fw_agents.Setup, *, learning_rate: float = 1e-3, replay: int = 20_000
    ) -> None:
        self.rules, (self.side,), self.capacity = setup.rules, setup.sides, replay
        self.network = torch.nn.Sequential(
            torch.nn.Linear(84, 128), torch.nn.LayerNorm(128), torch.nn.GELU(),
            torch.nn.Linear(128, 7),
        )  # fmt: skip
        self.learning_rate = learning_rate
        self.replay: dict[str, np.ndarray] = {}

    def learn(self, phase: fw_agents.Phase) -> dict[str, float]:
        # Made anew for each phase, so that neither has a state to save.
        optimiser = torch.optim.Adam(self.network.parameters(), self.learning_rate)
        target, random, losses = copy.deepcopy(self.network), np.random.default_rng(phase.seed), []
        for opponent in phase.opponents:
            games = gymnasium.make_vec(
                "fw_env/FreakWave-v0", GAMES, side=self.side, opponent=opponent, rules=self.rules,
                autoreset_mode="SameStep",
            )  # fmt: skip
            before, info = games.reset(seed=phase.seed)
            for step in range(max(phase.steps // (GAMES * len(phase.opponents)), 1)):
                explores = random.random(GAMES) < max(1 - 3 * phase.share_done(step * GAMES), 0.1)
                anything = (info["action_mask"] * (1 + random.random((GAMES, 7)))).argmax(axis=1)
                actions = np.where(explores, anything, self.greedy(before, info["action_mask"]))
                after, rewards, ended, _, info = games.step(actions)
                self.remember(
                    before=before, actions=actions, rewards=rewards, ended=ended, after=after,
                    masks=info["action_mask"],
                )  # fmt: skip
                losses.append(self.fit(target, optimiser, random))
                if step % 10 == 0:
                    target.load_state_dict(self.network.state_dict())
                before = after
                phase.advance(GAMES)
        return {"loss": np.mean(losses)}

    def remember(self, **columns: np.ndarray) -> None:
        for name, new in columns.items():
            rows = np.concatenate([self.replay.get(name, new[:0]), new])
            self.replay[name] = rows[-self.capacity :]

    def fit(self, target, optimiser, random: np.random.Generator) -> float:
        rows = random.integers(len(self.replay["actions"]), size=BATCH)
        batch = {name: torch.from_numpy(column[rows]) for name, column in self.replay.items()}
        with torch.no_grad():
            later = target(batch["after"]).masked_fill(batch["masks"] == 0, -torch.inf).amax(1)
        values = self.network(batch["before"]).gather(1, batch["actions"][:, None])[:, 0]
        loss = torch.nn.functional.huber_loss(values, batch["rewards"] + later * ~batch["ended"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    @torch.no_grad()
    def greedy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = self.network(torch.from_numpy(observations)).numpy()
        return np.where(masks, values, -np.inf).argmax(axis=1)

    def policy(self, side: str):
        return self.greedy

    def state_dict(self) -> dict:
        # What begins with training/ is kept for resuming, but left out of saved agents.
        return self.network.state_dict() | {f"training/{k}": v for k, v in self.replay.items()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.network.load_state_dict({k: torch.tensor(state[k]) for k in self.network.state_dict()})
        self.replay = {k.removeprefix("training/"): v for k, v in state.items() if "/" in k}
