import re
from dataclasses import replace

import numpy as np
import pytest

import fw_agents
from fw_agents.common.intervals import Estimate
from fw_agents.evaluation.suite import fixed_suite
from fw_agents.policies.rollouts import Rollout
from fw_agents.reports.verdicts import verdicts
from fw_env import Rules, State, StateArray, solve
from fw_env.rules import sign_of
from support import SIDES, lowest
from tiny import TINY

RULES = Rules(cleaners=3)
TWO = Rules(cleaners=2)


class Valuing:
    """Its estimates are a function of the true values."""

    def __init__(self, distort, reward="score"):
        self.distort, self.reward = distort, reward

    def __call__(self, observations, masks):
        return lowest(observations, masks)

    def state_values(self, observations):
        states = StateArray.from_observations(observations, RULES)
        return self.distort(solve(RULES).returns(states, reward=self.reward))


def graded(policy, side="waves"):
    return fw_agents.evaluate(policy, side=side, rules=RULES, games=2, width=1).sides[side]


@pytest.mark.parametrize("reward", ["score", "win"])
def test_true_values_have_no_error_and_lie_on_the_diagonal(reward):
    report = graded(Valuing(lambda truth: truth[:, None], reward)).state_values
    assert report.reward == reward
    for errors in (report.overall, *report.by_stage.values()):
        assert errors.mean_absolute_error.mean == errors.wrong_sign_rate.mean == 0
        assert all(point.estimated == point.true for point in errors.calibration)


@pytest.mark.parametrize("side", SIDES)
def test_errors_equal_a_count_by_hand(side):
    report = graded(Valuing(lambda truth: 0.5 * truth + 0.75), side).state_values
    states, sign = list(fixed_suite(RULES, side).states), 1 if side == "cleaners" else -1
    margins = 2 * solve(RULES).values(StateArray.of(states)) - RULES.cleaners
    truth = sign * (margins - [state.saved - state.swallowed for state in states])
    middle = np.array([state.saved + state.swallowed == 1 for state in states])
    for errors, true in ((report.overall, truth), (report.by_stage["middle"], truth[middle])):
        assert errors.positions == len(true) == sum(p.positions for p in errors.calibration)
        assert errors.mean_absolute_error.mean == pytest.approx(abs(0.75 - 0.5 * true).mean())
        assert errors.wrong_sign_rate.mean == pytest.approx((true[true != 0] == -1).mean())
        assert all(p.estimated == pytest.approx(0.5 * p.true + 0.75) for p in errors.calibration)


@pytest.mark.parametrize(
    ("distort", "reason"),
    [(lambda truth: truth * np.nan, "are NaN"), (lambda truth: truth[:1], "not [n]")],
)
def test_bad_values_cost_only_their_own_grade(distort, reason):
    grade = graded(Valuing(distort))
    assert (grade.state_values, list(grade.missing)) == (None, ["state_values"])
    assert reason in grade.missing["state_values"]


class SelfPlaying:
    """Plays as `spec` does, and its estimates are a function of the positions."""

    def __init__(self, spec, estimate, reward="score", rules=TWO):
        self.policy = fw_agents.load(spec, rules=rules)
        self.estimate, self.reward, self.rules = estimate, reward, rules

    def __call__(self, observations, masks):
        return self.policy(observations, masks)

    def state_values(self, observations):
        return self.estimate(StateArray.from_observations(observations, self.rules))


def value_reports(policy, **options):
    result = fw_agents.evaluate(policy, grades=["state_values"], **options)
    return {side: grade.state_values for side, grade in result.sides.items()}


def positions_of_games(policy, rules, side):
    return Rollout(policy, policy, StateArray.initial(5000, rules), 1).decisions_of(side).states


@pytest.mark.parametrize("offset", [0, 0.5])
def test_the_luck_of_its_games_adds_nothing_to_the_error_against_its_own_play(offset):
    truth = fw_agents.policy_values("random", "random", rules=TWO)
    policy = SelfPlaying("random", lambda states: truth.returns(states) + offset)
    for report in value_reports(policy, games=4000).values():
        error = report.own_play.mean_squared_error
        assert error.low < offset**2 < error.high < error.low + 0.1
        assert report.aims_at == ""


@pytest.mark.parametrize("spec", ["baseline-ppo", "baseline-ppo:sample=true"])
def test_a_critic_is_held_against_the_play_of_its_training(spec):
    options = {"rules": TWO, "allow_other_rules": True}
    sampling = fw_agents.load("baseline-ppo:sample=true", **options)
    truth = fw_agents.policy_values(sampling, sampling, **options)
    for side, report in value_reports(spec, games=3000, **options).items():
        states = positions_of_games(sampling, TWO, side)
        exact = np.mean((sampling.state_values(states.observations()) - truth.returns(states)) ** 2)
        error = report.own_play.mean_squared_error
        assert error.mean == pytest.approx(exact, abs=error.high - error.low)
        assert error.high - error.low < exact / 2
        assert (report.aims_at, report.own_play.plays) == ("own play", "sampling")


@pytest.mark.parametrize("reward", ["score", "win"])
def test_a_deterministic_policy_has_the_exact_error_of_its_one_game(reward):
    policy = SelfPlaying(lowest, lambda states: np.full(len(states), 0.25), reward, RULES)
    policy.deterministic = True
    game = [State.initial(RULES)]
    while not game[-1].is_over:
        game.append(game[-1].play(game[-1].legal_actions()[0]))
    *states, end = game
    for side, report in value_reports(policy).items():
        returns = np.array([s.swallowed - s.saved for s in states if s.to_move == side])
        returns += end.saved - end.swallowed
        if reward == "win":
            returns[:] = np.sign(end.saved - end.swallowed)
        expected = np.mean((0.25 - sign_of(side) * returns) ** 2)
        own = report.own_play
        assert (own.games, own.positions) == (1, len(returns))
        assert own.mean_squared_error.low == own.mean_squared_error.high == pytest.approx(expected)


def test_a_policy_is_not_asked_about_a_side_that_it_may_not_know():
    policy = SelfPlaying("random", lambda states: states.saved)
    assert value_reports(policy, side="waves")["waves"].own_play is None
    policy.sides = SIDES
    assert value_reports(policy, side="waves", games=10)["waves"].own_play.games == 10
    policy.sides = ("waves",)
    assert value_reports(policy)["waves"].own_play is None


@pytest.mark.parametrize(("calls", "gap"), [(100, "too small"), (3000, "of 1,000 games")])
def test_a_small_budget_says_what_it_left_of_its_own_play(calls, gap):
    policy = SelfPlaying("random", lambda states: states.saved)
    result = fw_agents.evaluate(policy, grades=["state_values"], max_calls=calls)
    assert result.calls <= calls
    for grade in result.sides.values():
        assert gap in grade.reduced["state_values"].partition("against its own play")[2]
        assert (grade.state_values.own_play is None) == (gap == "too small")


def test_ctrl_c_in_its_own_games_keeps_the_errors_against_perfect_play():
    policy = SelfPlaying("random", lambda states: states.saved)

    def interrupt(observations, masks):
        raise KeyboardInterrupt

    policy.policy = interrupt
    grade = fw_agents.evaluate(policy, grades=["state_values"]).sides["cleaners"]
    assert grade.state_values.overall.positions and grade.state_values.own_play is None
    assert grade.reduced == {"state_values": "against its own play: interrupted"}


@pytest.mark.parametrize(
    ("spec", "line", "note"),
    [
        ("baseline-klent", r"\(RMS\) for its sampled play, and .* for perfect", "own play"),
        ("expert", r"for perfect play, and .* \(RMS\) for its own play", "perfect play"),
    ],
)
def test_the_error_that_the_method_aims_at_comes_first(freakwave, spec, line, note):
    options = "--rule", "cleaners=2", "--allow-other-rules", "--games", 10, "--details"
    _, output, _ = freakwave("eval", spec, "--grades", "state_values", *options)
    assert len(re.findall(line, output)) == 2
    assert f"Its method trains the values for {note}." in output


@pytest.mark.extras
@pytest.mark.slow
def test_a_run_of_both_sides_is_graded_against_its_own_play(tmp_path):
    run = fw_agents.train(**TINY, output=str(tmp_path / "run"))
    for side, report in value_reports(run).items():
        assert report.own_play.plays == "sampling"
        assert report == run.grades.sides[side].state_values


@pytest.mark.extras
@pytest.mark.slow
def test_a_ppo_run_offers_its_critic(tmp_path, freakwave):
    run = fw_agents.train(**TINY, side="waves", opponent="random", output=str(tmp_path / "run"))
    assert graded(run).state_values == run.grades.sides["waves"].state_values
    status, output, _ = freakwave("eval", run.folder, "--width", 2, "--html", tmp_path / "r.html")
    assert (status, "Its values are off by" in output) == (0, True)
    assert 'alt="calibration of the state values"' in (tmp_path / "r.html").read_text()
    assert len(repr(run)) < 500
    assert "state values" in run._repr_html_()


@pytest.mark.parametrize(
    ("squared", "words"),
    [((-0.007, -0.083, 0.069), "at most 0.27 (RMS)"), ((0.04, 0.01, 0.07), "about 0.20 (RMS)")],
)
def test_an_error_that_may_be_0_is_told_as_a_bound(squared, words):
    result = fw_agents.evaluate(
        "expert", rules=TWO, allow_other_rules=True, grades=["state_values"], suite_size=9
    )
    grade = result.sides["waves"]
    own_play = replace(grade.state_values.own_play, mean_squared_error=Estimate(*squared))
    grade = replace(grade, state_values=replace(grade.state_values, own_play=own_play))
    assert words in str(verdicts(replace(result, sides={"waves": grade})))
