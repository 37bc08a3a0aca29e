"""What our PPO adds to MaskablePPO: its policy, Muon and the schedules."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

import fw_agents
from fw_agents.config.loading import load_config
from fw_agents.methods import torch_parts
from fw_agents.methods.ppo import actor_critic
from fw_agents.methods.ppo.learner import PpoLearner
from fw_env import Rules, StateArray

STATES = StateArray.initial(64, opening_moves=15)
SCALE = np.linspace(1, 5, 84, dtype=np.float32)


def make_policy(policy_class, **options):
    games = fw_agents.sb3.make_vec_env(1)
    spaces = games.observation_space, games.action_space
    torch.manual_seed(0)
    policy = policy_class(*spaces, lambda _progress: 0, net_arch=[16, 8], **options)
    policy.action_net.weight.data *= 100  # Far from uniform.
    return policy


def make_learner(network=None, **settings):
    config = load_config({"network": network or {"width": 8}})
    setup = fw_agents.Setup(Rules(), ("waves",), 0, config)
    torch.manual_seed(0)
    return PpoLearner(setup, games=8, n_steps=4, batch_size=32, **settings)


def make_phase(number, steps, total_steps):
    opponents = (fw_agents.load("random"),)
    return fw_agents.Phase(number, number, steps, total_steps, opponents, STATES)


@pytest.mark.parametrize("uses_onednn", {False, torch_parts._HAS_ONEDNN_AVX512})
def test_the_fast_policy_gives_the_figures_and_gradients_of_sb3s(uses_onednn, monkeypatch):
    monkeypatch.setattr(torch_parts, "_HAS_ONEDNN_AVX512", uses_onednn)
    fast = make_policy(actor_critic.FastPolicy, input_scale=SCALE)
    stock = make_policy(MaskableActorCriticPolicy, activation_fn=torch.nn.ReLU)
    observations = torch.from_numpy(STATES.observations())
    scaled = observations * torch.from_numpy(SCALE)
    masks = torch.from_numpy(STATES.masks()).float()
    actions, values, log_probs = fast(observations, action_masks=STATES.masks())
    found = fast.evaluate_actions(observations, actions, masks)
    expected = stock.evaluate_actions(scaled, actions, masks)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close((values, log_probs), expected[:2])
    torch.testing.assert_close(fast.predict_values(observations), expected[0])
    gradients = [
        torch.autograd.grad(sum(each.mean() for each in figures), list(policy.parameters()))
        for policy, figures in ((fast, found), (stock, expected))
    ]
    torch.testing.assert_close(*gradients)


def test_the_fast_policy_samples_the_legal_actions_by_their_probabilities():
    policy = make_policy(actor_critic.FastPolicy, input_scale=SCALE)
    states = STATES[np.zeros(10_000, np.int64)]
    observations = torch.from_numpy(states.observations())
    with torch.no_grad():
        actions, _, log_probs = policy(observations, action_masks=states.masks())
    shares = np.bincount(actions, minlength=7) / len(states)
    np.testing.assert_array_equal(shares > 0, states.masks()[0])
    np.testing.assert_allclose(shares[actions], log_probs.exp(), atol=0.02)


@pytest.mark.parametrize(
    ("final_entropy", "entropies"), [(0.1, [0.4, 0.35, 0.3, 0.25]), (None, [0.5] * 4)]
)
def test_the_schedules_are_linear_over_the_whole_run(final_entropy, entropies, monkeypatch):
    used, fit = [], MaskablePPO.train

    def note(model):
        fit(model)
        used.append((model.ent_coef, model.policy.optimizer.param_groups[0]["lr"]))

    monkeypatch.setattr(MaskablePPO, "train", note)
    learner = make_learner(
        entropy=0.5, final_entropy=final_entropy, learning_rate=0.01, final_learning_rate=0.002
    )
    for number in 1, 2:
        learner.learn(make_phase(number, steps=64, total_steps=256))
    np.testing.assert_allclose(np.transpose(used), [entropies, [0.008, 0.007, 0.006, 0.005]])


@pytest.mark.parametrize("network", [None, {"module": "examples.networks:ResNet"}])
def test_muon_takes_the_inner_matrices_and_leaves_the_other_weights_to_adam(network):
    weights = []
    for optimizer in "muon", "adam":
        learner = make_learner(network, optimizer=optimizer, epochs=1)
        learner.learn(make_phase(0, steps=32, total_steps=32))  # A single gradient step.
        weights.append({k: v for k, v in learner.state_dict().items() if k.startswith("policy/")})
    muon, adam = weights
    differ = {name for name in muon if not np.allclose(muon[name], adam[name], atol=1e-5)}
    # A last layer has 7 outputs or 1.
    assert differ == {name for name, each in muon.items() if each.ndim == 2 and len(each) > 7}


@pytest.mark.parametrize("stock_policy", [False, True])
def test_a_warm_start_plays_and_values_as_its_init_does(stock_policy):
    init = fw_agents.load("baseline-ppo").agents["waves"]
    learner = make_learner({"width": 128}, stock_policy=stock_policy)
    learner.warm_start(init)
    level = STATES[STATES.saved + STATES.swallowed == 0]  # That agent's critic sees the score.
    policy, given = learner.policy("waves"), (level.observations(), level.masks())
    np.testing.assert_allclose(policy.priors(*given), init.priors(*given), atol=1e-4)
    np.testing.assert_allclose(
        policy.state_values(given[0]), init.state_values(given[0]), atol=1e-4
    )


@pytest.mark.parametrize("stock_policy", [False, True])
def test_the_agent_plays_as_the_model_that_was_trained(stock_policy):
    learner = make_learner(stock_policy=stock_policy)
    learner.learn(make_phase(0, steps=128, total_steps=128))
    observations, masks = STATES.observations(), STATES.masks()
    with torch.no_grad():
        model = learner._model.policy
        actions, values, log_probs = model(torch.from_numpy(observations), action_masks=masks)
    agent = learner.policy("waves")
    played = agent.priors(observations, masks)[np.arange(len(STATES)), actions]
    np.testing.assert_allclose(played, log_probs.exp(), atol=1e-5)
    np.testing.assert_allclose(agent.state_values(observations), values[:, 0], atol=1e-5)
    assert agent.ignores_score


@pytest.mark.parametrize("section", ["ppo", "options"])
def test_an_entropy_that_is_set_alone_stays_constant(section):
    assert load_config({section: {"entropy": 0.01}}).ppo.final_entropy is None
    assert load_config({section: {"entropy": 0.01, "final_entropy": 0}}).ppo.final_entropy == 0


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_older_format_keeps_adam_the_stock_policy_and_its_schedules(version):
    ppo = load_config({"format": version}).ppo
    assert (ppo.optimizer, ppo.stock_policy) == ("adam", True)
    assert (ppo.final_entropy, ppo.final_learning_rate) == (None, 0)
