import numpy as np
import pytest

from fw_agents import NetworkPolicy, attack
from fw_agents.search import frontier
from fw_env import OBSERVATION_LAYOUT, Rules, State, solve
from networks import random_layers
from plain_search import expected_saved
from support import RULE_OPTIONS, SIDES, actions_of, highest, inputs_for, lowest

SCORE = OBSERVATION_LAYOUT["score"]


class Hashing:
    """Plays by a hash of the position. With an oracle it errs only now and then, which hides its
    worst game from a narrow beam."""

    def __init__(self, salt, *, sees_score, oracle=None):
        self.factors = np.random.default_rng(salt).integers(2**30, size=OBSERVATION_LAYOUT.size)
        self.factors[SCORE] *= sees_score
        self.oracle, self.ignores_score = oracle, not sees_score

    def __call__(self, observations, masks):
        hashes = observations.view(np.int32) @ self.factors % 1_000_003
        allowed = masks.astype(bool)
        if self.oracle:
            values = self.oracle.action_value_array(observations)
            optimal = values == self.oracle.values(observations)[:, None]
            allowed = np.where(hashes[:, None] % 37 == 0, allowed, optimal)
        nth = (hashes >> 8) % allowed.sum(axis=1)
        return (allowed.cumsum(axis=1) > nth[:, None]).argmax(axis=1)


def assert_replays(found, policy):
    state = State.initial(found.rules)
    for action in actions_of(found.moves):
        assert state.to_move != found.side or policy(*inputs_for([state]))[0] == action
        state = state.play(action)
    assert (state.is_over, state.saved) == (True, found.saved)


def check_against_minimax(policy, side, rules):
    """Returns whether the narrowest beam missed the worst game."""
    truth = expected_saved(policy, side, rules)
    beam = attack(policy, side=side, rules=rules, width=1)
    exact = attack(policy, side=side, rules=rules, width=1, exact=True)
    assert beam.lower <= truth <= beam.upper
    assert (exact.lower, exact.saved, exact.upper, exact.exact) == (truth, truth, truth, True)
    for threshold in range(rules.cleaners + 1):
        found = attack(policy, side=side, rules=rules, width=1, threshold=threshold)
        assert found.holds == (truth >= threshold if side == "cleaners" else truth <= threshold)
        assert found.lower <= truth <= found.upper
        assert not found.out_of_budget
        assert_replays(found, policy)
    assert_replays(beam, policy)
    assert_replays(exact, policy)
    return beam.saved != truth


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("number", range(len(RULE_OPTIONS)))
def test_exact_attacks_agree_with_plain_minimax(number, side):
    rules = Rules(cleaners=2, **RULE_OPTIONS[number])
    sees_score = number % 3 == 0
    network = NetworkPolicy(random_layers(number, sees_score=sees_score))
    is_network = (number + SIDES.index(side)) % 2
    check_against_minimax(
        network if is_network else Hashing(number, sees_score=sees_score), side, rules
    )


@pytest.mark.parametrize(("side", "cleaners"), [("cleaners", 3), ("waves", 4)])
@pytest.mark.parametrize("sees_score", [False, True])
@pytest.mark.slow
def test_exact_attacks_find_what_a_beam_misses(side, cleaners, sees_score, monkeypatch):
    monkeypatch.setattr(frontier, "_LARGEST_PORTION", 500)
    monkeypatch.setattr(frontier, "_MOST_UNMERGED", 2000)
    rules = Rules(cleaners=cleaners)
    policies = (Hashing(salt, sees_score=sees_score, oracle=solve(rules)) for salt in range(30))
    hard = next(
        policy
        for policy in policies
        if len({attack(policy, side=side, rules=rules, width=width).saved for width in (1, 300)})
        == 2
    )
    assert check_against_minimax(hard, side, rules)


@pytest.mark.parametrize(
    ("policy", "side", "worst"),
    [
        (lowest, "cleaners", 1),
        (lowest, "waves", 11),
        (highest, "cleaners", 0),
        (highest, "waves", 11),
    ],
)
@pytest.mark.slow
def test_known_worst_cases(policy, side, worst, oracle):
    found = attack(policy, side=side, exact=True)
    assert (found.saved, found.exact) == (worst, True)
    assert_replays(found, policy)


@pytest.mark.parametrize("limit", [{"max_positions": 5000}, {"max_seconds": 0}])
def test_a_spent_budget_gives_a_bound_labelled_as_one(limit, oracle):
    found = attack("perfect", side="cleaners", width=5, threshold=5, **limit)
    assert (found.out_of_budget, found.exact, found.holds) == (True, False, None)
    assert found.lower < found.upper == 5


def test_a_policy_that_samples_is_attacked_by_its_most_likely_move():
    rules, network = Rules(cleaners=4), random_layers(3)
    found = attack(NetworkPolicy(network, sample=True), side="waves", rules=rules, exact=True)
    assert (found.most_likely_move, found.score_merging) == (True, "by construction")
    assert_replays(found, NetworkPolicy(network))


@pytest.mark.parametrize("options", [{"threshold": 2}, {"exact": True}, {"width": 1}])
def test_a_verdict_on_the_most_likely_move_says_so_and_points_to_the_best_response(options):
    found = attack("perfect:error_rate=0.9", side="cleaners", rules=Rules(cleaners=4), **options)
    assert found.saved == 2
    for text in (found.verdict, repr(found), found.to_json(), found._repr_html_()):
        assert "for its most likely move only (see best_response)" in text


def test_a_bare_callable_whose_answers_vary_is_refused():
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="answers vary"):
        attack(lambda o, m: (m * random.random(m.shape)).argmax(axis=1), side="waves")


def test_a_foreign_claim_to_ignore_the_score_is_checked_and_named():
    rules, liar = Rules(cleaners=4), Hashing(0, sees_score=True)
    honest = attack(Hashing(0, sees_score=False), side="waves", rules=rules)
    assert honest.score_merging == "claimed and spot-checked"
    liar.ignores_score = True
    with pytest.raises(ValueError, match="claims ignores_score"):
        attack(liar, side="waves", rules=rules)
