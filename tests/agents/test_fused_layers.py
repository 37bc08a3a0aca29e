"""The quick ways from positions to probabilities agree with the plain ones."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_agents.networks.mlp import Mlp
from fw_agents.networks.network import masked_softmax
from fw_agents.networks.rounding import RoundedMlp
from fw_agents.networks.softmax import quick_softmax
from fw_env import Rules, StateArray
from support import seeds


def random_layers(widths, seed):
    random = np.random.default_rng(seed)
    shapes = itertools.pairwise((84, *widths))
    return [(random.normal(size=shape) / 8, random.normal(size=shape[1])) for shape in shapes]


@pytest.mark.parametrize(
    "widths", [(128, 128, 7), pytest.param((70, 200, 5, 1), marks=pytest.mark.slow)]
)
@settings(max_examples=10)
@given(st.integers(0, 50), st.integers(0, 20), seeds)
def test_fused_layers_give_the_sums_of_single_ones_to_the_bit(widths, count, moves, seed):
    network = Mlp(random_layers(widths, seed), widths[-1], "relu", hide_score=False)
    states = StateArray.initial(count, opening_moves=moves, seed=seed)
    outputs = network._fused(states)
    assert np.array_equal(outputs, network._layer_by_layer(states))
    np.testing.assert_allclose(outputs, network(states.observations()), atol=1e-4)


@pytest.mark.parametrize(
    ("widths", "unevenness", "is_fused"),
    [
        ((33, 50, 1), 1, True),
        ((33, 50, 1), 1e4, False),  # It needs float64.
        ((33, 1), 1, False),
        pytest.param((70, 200, 5, 1), 1, True, marks=pytest.mark.slow),
    ],
)
@settings(max_examples=10)
@given(
    st.builds(Rules, cleaners=st.integers(7, 15), barrel=st.booleans(), jet_ski=st.booleans()),
    st.integers(0, 50),
    st.integers(0, 40),
    seeds,
)
def test_rounded_layers_give_the_same_bits_from_positions_as_from_observations(
    widths, unevenness, is_fused, rules, count, moves, seed
):
    layers = random_layers(widths, 0)
    layers[0][0][:, 0] *= unevenness
    layers[1][0][0] /= unevenness
    network = RoundedMlp(layers, 1, "relu", hide_score=False)
    states = StateArray.initial(count, rules, opening_moves=moves, seed=seed)
    assert network.on_states(states).tobytes() == network(states.observations()).tobytes()
    assert bool(network._fused) == is_fused


@given(st.sampled_from([0.1, 3, 30, 1e4]), seeds)
def test_the_quick_softmax_is_as_exact_as_single_precision(spread, seed):
    masks = StateArray.initial(100, opening_moves=seed % 20, seed=seed).masks()
    logits = np.random.default_rng(seed).normal(0, spread, masks.shape).astype(np.float32)
    chances = quick_softmax(logits, masks)
    assert np.array_equal(chances > 0, masks)
    np.testing.assert_allclose(chances, masked_softmax(logits, masks), rtol=2e-5, atol=1e-30)
    np.testing.assert_allclose(chances, masked_softmax(logits, masks), atol=4e-7)
