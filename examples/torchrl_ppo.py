"""TorchRL: PPO learns the cleaners against random waves, through `PettingZooWrapper`.

pip install ".[torchrl]"
python examples/torchrl_ppo.py
freakwave eval examples.torchrl_ppo:policy --side cleaners
"""

import functools
from pathlib import Path

import numpy as np
import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import fw_env

WEIGHTS = Path("runs/torchrl_ppo.pt")
LEARNER, OPPONENT = "cleaners", "waves"
OBSERVATION = ("observation", "observation")
FRAMES_PER_BATCH, EPOCHS, MINIBATCH = 1024, 6, 128


def make_network(outputs: int) -> MLP:
    return MLP(fw_env.OBSERVATION_LAYOUT.size, outputs, num_cells=[64, 64])


def make_collector(network: MLP, frames: int, seed: int) -> Collector:
    env = PettingZooWrapper(
        fw_env.env(on_illegal="raise"), use_mask=True, categorical_actions=True, seed=seed
    )
    # Both sides are asked at every step; the environment takes the mover's action.
    random_player = TensorDictModule(
        lambda masks: torch.multinomial(masks.float(), 1).squeeze(-1),
        in_keys=[(OPPONENT, "action_mask")],
        out_keys=[(OPPONENT, "action")],
    )
    players = TensorDictSequential(make_actor(network, LEARNER), random_player)
    return Collector(env, players, frames_per_batch=FRAMES_PER_BATCH, total_frames=frames)


def make_actor(network: MLP, *group: str) -> ProbabilisticActor:
    return ProbabilisticActor(
        TensorDictModule(network, [(*group, *OBSERVATION)], [(*group, "logits")]),
        in_keys={"logits": (*group, "logits"), "mask": (*group, "action_mask")},
        out_keys=[(*group, "action")],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
        log_prob_key=(*group, "action_log_prob"),
    )


def own_moves(frames: TensorDictBase, gae: GAE) -> TensorDictBase:
    """The learner's moves, with their advantages."""
    steps = frames[LEARNER].squeeze(-1).set("next", frames["next", LEARNER].squeeze(-1))
    # First GAE and then the filter, or what the waves swallow in their turns would be lost.
    with torch.no_grad():
        steps = gae(steps)
    return steps[steps["mask"]]


def train(batches: int = 24, seed: int = 0) -> None:
    torch.manual_seed(seed)
    network = make_network(7)
    critic = TensorDictModule(make_network(1), [OBSERVATION], ["state_value"])
    gae = GAE(gamma=0.99, lmbda=0.9, value_network=critic)
    ppo = ClipPPOLoss(make_actor(network), critic, normalize_advantage=True, entropy_coeff=0.01)
    optimiser = torch.optim.Adam(ppo.parameters(), lr=2e-3)
    collector = make_collector(network, batches * FRAMES_PER_BATCH, seed)
    for frames in collector:
        moves = own_moves(frames, gae)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(moves)).tensor_split(len(moves) // MINIBATCH):
                losses = ppo(moves[rows])
                optimiser.zero_grad()
                sum(
                    losses[f"loss_{part}"] for part in ("objective", "critic", "entropy")
                ).backward()
                optimiser.step()
        collector.update_policy_weights_()
        ends = frames["next", LEARNER][frames["next", "done"]]
        print(f"saved {ends['info', 'saved'].float().mean():.2f}")
    collector.shutdown()
    WEIGHTS.parent.mkdir(exist_ok=True)
    torch.save(network.state_dict(), WEIGHTS)


@functools.cache
def trained_network() -> MLP:
    network = make_network(7)
    network.load_state_dict(torch.load(WEIGHTS))
    return network


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    logits = trained_network()(torch.tensor(observations)).numpy()
    return np.where(masks, logits, -np.inf).argmax(axis=1)


if __name__ == "__main__":
    train()
