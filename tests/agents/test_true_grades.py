"""A true grade or a refusal, whatever a policy offers, declares or gets wrong."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fw_agents
import fw_env
from fw_agents import NetworkPolicy, ValuePolicy, attack, best_response, evaluate, nash_conv
from fw_env import OBSERVATION_LAYOUT, Rules
from networks import random_layers
from plain_search import expected_saved
from support import DATA, RULE_OPTIONS, SIDES, inputs_for, random_states, seeds

TWO, FOUR = Rules(cleaners=2), Rules(cleaners=4)


class Drawing:
    """Plays by `chances`, a function of the position. It offers and declares only `members`."""

    def __init__(self, chances, seed=0, **members):
        self.chances, self.random = chances, np.random.default_rng(seed)
        vars(self).update(members)

    def __call__(self, observations, masks):
        limits = self.chances(observations, masks).cumsum(axis=1)
        return (limits > self.random.random((len(masks), 1)) * limits[:, -1:]).argmax(axis=1)


def truth(chances, side, rules):
    return expected_saved(Drawing(chances, deterministic=False, probabilities=chances), side, rules)


def uniform(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def mixed(chances, noise):
    return lambda o, m: (1 - noise) * chances(o, m) + noise * uniform(o, m)


def most_likely(chances):
    return lambda o, m: np.eye(7)[chances(o, m).argmax(axis=1)]


def optimal(rules):
    return lambda o, m: uniform(o, fw_env.solve(rules).regrets(o) == 0)


def hashed(salt, rules, sees_score, skill):
    """Whole weights from a hash of the position, some of them 0. `skill` favours optimal moves."""
    factors = np.random.default_rng(salt).integers(2**20, size=(OBSERVATION_LAYOUT.size, 7))
    factors[OBSERVATION_LAYOUT["score"]] *= sees_score

    def chances(observations, masks):
        weights = np.rint(observations * 1000).astype(np.int64) @ factors % 1009 % 4 * masks
        weights += skill * (fw_env.solve(rules).regrets(observations) == 0)
        return uniform(observations, np.where(weights.any(axis=1)[:, None], weights, masks))

    return chances


@st.composite
def policies(draw):
    """Rules, an honest policy, and the chances that it really plays by."""
    rules = Rules(cleaners=2, **draw(st.sampled_from(RULE_OPTIONS[::5])))
    sees_score, seed = draw(st.booleans()), draw(seeds)
    chances = hashed(seed, rules, sees_score, draw(st.sampled_from([0, 5])))
    noise = draw(st.sampled_from([0, 1e-6, 1e-3, 0.3, None]))
    if noise is not None:
        chances = mixed(most_likely(chances), noise)
    members = {"probabilities": chances}
    if noise == 0:  # A fixed move needs no probabilities, and a softmax beside it is no lie.
        members = draw(st.sampled_from([members, {}, {"probabilities": mixed(chances, 0.7)}]))
    if draw(st.booleans()):
        members = members | {"deterministic": noise == 0}
    if not sees_score and draw(st.booleans()):
        members = members | {"ignores_score": True}
    return rules, Drawing(chances, seed, **members), chances


def assert_holds(found, value):
    assert found.lower - 1e-9 <= value <= found.upper + 1e-9
    assert not found.exact or found.upper == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(
    "examples", [10, pytest.param(100, marks=[pytest.mark.slow, pytest.mark.long])]
)
def test_every_search_agrees_with_brute_force(examples):
    options = st.sampled_from([1, 20, 2000]), st.sampled_from([60, 3000]), st.booleans()
    settings(max_examples=examples)(given(policies(), *options)(check_every_search))()


def check_every_search(generated, width, positions, oracle):
    rules, policy, chances = generated
    values = {side: truth(chances, side, rules) for side in SIDES}
    options = {"rules": rules, "width": width}
    exact = nash_conv(policy, exact=True, **options)
    assert exact.value == pytest.approx(values["waves"] - values["cleaners"], abs=1e-9)
    assert_holds(nash_conv(policy, max_positions=positions, **options), exact.value)
    budgeted = evaluate(
        policy, grades=["worst_case", "best_response"], games=5, max_calls=80_000, **options
    )
    for side, value in values.items():
        assert_holds(exact.sides[side], value)
        assert_holds(budgeted.sides[side].best_response, value)
        proof = attack(policy, side=side, exact=True, oracle=oracle, **options)
        worst = truth(most_likely(chances), side, rules) if proof.most_likely_move else value
        assert (proof.exact, proof.saved) == (True, worst)
        assert_holds(budgeted.sides[side].worst_case, worst)
        cut = attack(policy, side=side, threshold=1, max_positions=positions, **options)
        assert_holds(cut, worst)
        assert cut.holds in (None, worst >= 1 if side == "cleaners" else worst <= 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_random_move_counts_though_nothing_is_declared(seed):
    chances, side = mixed(most_likely(optimal(TWO)), 0.001), SIDES[seed % 2]
    policy = Drawing(chances, seed, probabilities=chances)
    found = best_response(policy, side=side, rules=TWO, exact=True, width=1)
    assert found.samples
    assert found.value == pytest.approx(truth(chances, side, TWO), abs=1e-9)
    assert 0 < abs(found.value - found.perfect_play) < 0.01


@pytest.mark.parametrize("members", [{}, {"deterministic": False}])
@pytest.mark.parametrize("side", SIDES)
def test_optimal_play_that_reports_uniform_chances_is_refused(side, members):
    liar = Drawing(optimal(TWO), probabilities=uniform, **members)
    for search in (best_response, attack):
        with pytest.raises(ValueError, match="does not play by its probabilities"):
            search(liar, side=side, rules=TWO)
    honest = Drawing(optimal(TWO), probabilities=optimal(TWO), **members)
    assert nash_conv(honest, rules=TWO, exact=True, width=1).value == 0


@pytest.mark.parametrize("calls", [600, 2000, 19_999, 20_000])
@pytest.mark.parametrize("name", ["worst_case", "best_response"])
@pytest.mark.parametrize("side", SIDES)
def test_no_budget_lets_false_probabilities_pass(side, name, calls):
    liar = Drawing(optimal(TWO), probabilities=uniform)
    grade = evaluate(liar, side=side, rules=TWO, grades=[name], max_calls=calls).sides[side]
    assert ("does not play by" if calls == 20_000 else "too small") in grade.missing[name]


def test_one_fixed_optimal_move_is_graded_by_its_moves_whatever_it_reports():
    policy = Drawing(most_likely(optimal(TWO)), probabilities=uniform)
    assert nash_conv(policy, rules=TWO, exact=True, width=1).value == 0


@pytest.mark.parametrize("noise", [0.03, 0.7])
def test_the_most_likely_move_of_a_softmax_is_not_taken_for_sampling(noise):
    moves = most_likely(optimal(TWO))
    policy = Drawing(moves, probabilities=mixed(moves, noise))
    assert nash_conv(policy, rules=TWO, exact=True, width=1).value == 0


def test_uniform_chances_are_refused_for_a_habit_that_has_nothing_to_do_with_value():
    liar = Drawing(hashed(0, TWO, False, 0), probabilities=uniform)
    with pytest.raises(ValueError, match="played there before"):
        best_response(liar, side="waves", rules=TWO)


def on_suite(policy, rules=None, size=300):
    found = evaluate(policy, side="waves", rules=rules, grades=["suite"], suite_size=size)
    return found.sides["waves"].suite


def test_a_saved_agent_keeps_its_depth_and_its_sampling(tmp_path):
    layers = random_layers(0, outputs=1)
    deep, shallow = (ValuePolicy(layers, rules=FOUR, per_cleaner=0.45, depth=d) for d in (3, 1))
    saved = on_suite(fw_agents.save(deep, tmp_path / "deep"))
    assert saved == on_suite(deep)
    assert saved.overall.blunders < on_suite(shallow).overall.blunders
    sampling = NetworkPolicy(random_layers(0), rules=TWO, sample=True)
    path = fw_agents.save(sampling, tmp_path / "sampling")
    found = best_response(path, side="waves", exact=True, width=1)
    assert found.value == pytest.approx(expected_saved(sampling, "waves", TWO))


@pytest.mark.parametrize("factor", [1e3, 1e-3, 1e9])
@pytest.mark.parametrize("layer", [0, 3])
def test_an_unevenly_scaled_value_network_plays_as_the_same_function(layer, factor):
    expert = fw_agents.load("expert")
    layers = [[weight.copy(), bias.copy()] for weight, bias in expert.layers]
    unit = abs(layers[layer + 1][0]).sum(axis=1).argmax()
    layers[layer][0][:, unit] *= factor
    layers[layer][1][unit] *= factor
    layers[layer + 1][0][unit] /= factor
    even, uneven = (
        ValuePolicy(each, rules=FOUR, per_cleaner=expert.per_cleaner)
        for each in (expert.layers, layers)
    )
    rates = [on_suite(policy, size=500).overall.rate.mean for policy in (even, uneven)]
    assert rates[1] == pytest.approx(rates[0], abs=0.005)
    states = fw_agents.suite("waves", rules=FOUR, size=60).states
    together = uneven.more_saved(states)
    assert together == pytest.approx(even.more_saved(states), abs=0.03)
    np.testing.assert_equal([uneven.more_saved(states[[n]])[0] for n in range(60)], together)


@pytest.mark.parametrize("spec", ["expert", "champion", "values", "values:depth=2"])
def test_released_networks_keep_every_move(spec, monkeypatch):
    monkeypatch.chdir(DATA / "release-1.1.0")
    stored = json.loads((DATA / "release-1.1.0" / "moves.json").read_text())[spec]
    is_shipped = isinstance(stored, str)
    states = random_states(Rules(), 20) if is_shipped else random_states(Rules(cleaners=3), 3)
    assert fw_agents.load(spec)(*inputs_for(states)).tolist() == list(map(int, stored))


def test_allowing_the_other_side_keeps_the_agents_rules(tmp_path):
    policy = NetworkPolicy(random_layers(0), rules=TWO, side="waves")
    path = fw_agents.save(policy, tmp_path / "agent")
    options = {"side": "cleaners", "allow_other_rules": True, "exact": True, "width": 1}
    worst = expected_saved(policy, "cleaners", TWO)
    for found in (attack(path, **options), best_response(path, **options)):
        assert (found.rules, found.lower, found.upper) == (TWO, worst, worst)
    assert evaluate(path, games=5, **options).rules == TWO
    assert fw_agents.match(path, "random", games=5, allow_other_rules=True).rules == TWO
