import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_agents import NetworkPolicy
from fw_agents.policies.ordered_layers import OrderedLayers
from fw_env import StateArray
from networks import random_layers
from support import any_rules, random_game, seeds


@settings(max_examples=40)
@given(
    any_rules, st.lists(st.integers(1, 70), max_size=3), st.sampled_from(["relu", "tanh"]), seeds
)
def test_they_give_the_networks_outputs_whatever_the_batch(rules, widths, activation, seed):
    network = NetworkPolicy(random_layers(seed, widths), activation=activation).network
    ordered, states = (
        OrderedLayers(network.layers, activation),
        StateArray.of(random_game(rules, seed)),
    )
    wanted = network(states.observations())
    np.testing.assert_allclose(ordered(states), wanted, atol=1e-5 * abs(wanted).max())
    assert np.array_equal(ordered(states[-1:]), ordered(states)[-1:])
