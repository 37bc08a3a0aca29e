"""The grades in plain lines: who played, how well, and how sure that is."""

import math
import re
from collections.abc import Iterator, Mapping

from fw_agents.evaluation.grader import GRADES, Grade
from fw_agents.evaluation.grades import Evaluation
from fw_agents.evaluation.own_play import OWN_PLAY
from fw_agents.evaluation.value_errors import ValueReport
from fw_agents.reports.cells import Table, root
from fw_agents.reports.players import way_of_grade, way_of_search
from fw_agents.search.attacks import AttackResult
from fw_agents.search.exploitability import BestResponse
from fw_env import Rules, State
from fw_env.errors import listing
from fw_env.rules import Side, sign_of
from fw_env.solver.cache import oracle_for

_WAYS = {
    "most likely move": "playing its most likely move",
    "sampling": "sampling its moves",
    "deterministic": "playing one fixed move in each position",
    ", random ties": " and breaking ties at random",
    r"search depth 1\b": "searching 1 turn ahead",
    r"search depth (\d+)": r"searching \1 turns ahead",
    "search with": "playing by a tree search with",
}
_LOWER_BOUND = "This is a bound, from a quick search. The best opponent may do far better."
_OPPONENTS = {"random": "random play", "perfect": "perfect play"}
_POSITION = re.compile("the policy fails in the position '.*?': ")  # The tables name it.
_LABELS = {
    "suite": "test positions",
    "state_values": "value estimates",
    "when_sampling": "exploitability when sampling",
}


def yardstick(rules: Rules) -> str:
    """What all figures are to be compared with. It needs the oracle."""
    saved = oracle_for(rules).value(State.initial(rules))
    return f"Perfect play on both sides saves {saved} of {rules.cleaners}."


def verdicts(
    result: Evaluation, when_sampling: Mapping[Side, BestResponse] | None = None
) -> list[Table]:
    """A title and some sentences for each side, for the best responses, and for what is lacking.

    `when_sampling` has the best responses to the same network as it played in training.
    """
    tables = [_side(grade) for grade in result.sides.values()]
    if responses := best_responses(result):
        tables.append(_exploitability(responses))
    elif when_sampling:
        tables.append(_exploitability(when_sampling, " as it did in training"))
    if gaps := _gaps(result.sides):
        tables.append(Table("Not graded in full", [], [], gaps))
    return tables


def best_responses(result: Evaluation) -> dict[Side, BestResponse]:
    """Of the sides that have one."""
    return {side: g.best_response for side, g in result.sides.items() if g.best_response}


def _side(grade: Grade) -> Table:
    """One side's results, blunders, value estimates and worst case, as far as it has them."""
    title = f"As the {grade.side}, {_in_words(way_of_grade(grade))}"
    return Table(title, [], [], list(_sentences(grade)))


def _in_words(way: str) -> str:
    for short, long in _WAYS.items():
        way = re.sub(short, long, way)
    return way or "playing the moves that it returns"


def _gets(side: Side, number: object) -> str:
    return f"saves {number}" if side == "cleaners" else f"lets {number} escape"


def _sentences(grade: Grade) -> Iterator[str]:
    if grade.results:
        yield _results(grade)
    if grade.suite and grade.suite.overall:
        rate = grade.suite.overall.rate
        yield (
            f"It plays a wrong move in {rate.mean:.1%} of {grade.suite.overall.choices:,} test"
            f" positions (95% interval: {rate.low:.1%} to {rate.high:.1%})."
        )
    elif grade.suite:
        yield "It cannot play a wrong move, as no choice matters under these rules."
    reports = {"on test positions": grade.suite, "in its games": grade.own_games}
    illegal = [
        f"{report.illegal.mean:.1%} {where}"
        for where, report in reports.items()
        if report and report.illegal and report.illegal.mean
    ]
    if illegal:
        yield f"Illegal answers, played as the worst move: {' and '.join(illegal)}."
    if grade.state_values:
        yield _value_errors(grade.state_values, grade.plays)
    # A policy that samples is judged by its best response, unless there is a proof to tell.
    if grade.worst_case and (grade.worst_case.exact or not grade.best_response):
        yield _worst_case(grade.worst_case)


def _value_errors(report: ValueReport, plays: str) -> str:
    """In one line. The error that its method aims at comes first."""
    error = f"{report.overall.mean_absolute_error.mean:.2f}"
    own = report.own_play
    if own is None:
        unit = f"{report.reward} rewards"
        return f"Its values are off by {error} on average for perfect play, in {unit}."
    play = "own" if own.plays == plays else "sampled"
    rms = root(own.mean_squared_error)
    # An interval that reaches 0 shows only how large the error may be.
    amount = (
        f"about {rms.mean:.2f}" if rms.low else f"at most {math.ceil(100 * rms.high) / 100:.2f}"
    )
    errors = [f"{error} (mean) for perfect play", f"{amount} (RMS) for its {play} play"]
    if report.aims_at == OWN_PLAY:
        errors.reverse()
    return f"Its values are off by {', and '.join(errors)}."


def _results(grade: Grade) -> str:
    """Against the weakest opponent that it has met, and against the strongest."""
    weakest, *stronger = grade.results
    gets = _gets(grade.side, f"{grade.results[weakest].saved.mean:.2f}")
    text = f"On average it {gets} against {_OPPONENTS.get(weakest, weakest)}"
    for strongest in stronger[-1:]:
        saved = grade.results[strongest].saved.mean
        text += f", and {saved:.2f} against {_OPPONENTS.get(strongest, strongest)}"
    return f"{text}."


def _worst_case(attack: AttackResult) -> str:
    gets = _gets(attack.side, attack.saved)
    if attack.most_likely_move:
        game = "its worst game" if attack.exact else "the worst game we found"
        certainty = _unless(attack, "proved") if attack.exact else "a bound"
        return f"If it always plays its most likely move, it {gets} in {game} ({certainty})."
    if not attack.exact:
        return f"In the worst game we found it {gets}. This is a bound: a worse game may exist."
    meaning = ", like perfect play, so it is unbeatable" if attack.saved == attack.value else ""
    return f"In its worst game it {gets}{meaning}. This is {_unless(attack, 'proved')}."


def _unless(search: AttackResult | BestResponse, certainty: str) -> str:
    """`certainty`, with what the search could only spot-check."""
    conditions = []
    if not search.same_in_any_batch:
        conditions.append("its answers do not depend on the batch")
    if search.score_merging == "claimed and spot-checked":
        conditions.append("it ignores the score as it claims")
    return f"{certainty}, if {' and '.join(conditions)}" if conditions else certainty


def _exploitability(responses: Mapping[Side, BestResponse], remark: str = "") -> Table:
    """What one or both sides get against their best responses, and how far from perfect that is."""
    gets = []
    loss = 0.0
    for side, response in responses.items():
        saved, text = _saved_against(response)
        gets.append(f"{_gets(side, text)} as the {side}")
        loss += max(sign_of(side) * (response.perfect_play - saved), 0)
    if all(response.exact for response in responses.values()):
        opponent = "the best possible opponent"
        amount = f"{loss:.3g}"
        certainties = (_unless(response, "exact") for response in responses.values())
        certainty = f"This is {max(certainties, key=len)}."
    else:
        opponent = "an opponent that we made to exploit it"
        amount = f"at least {math.floor(10 * loss + 1e-9) / 10}"
        certainty = _LOWER_BOUND
    name = "over both sides (its NashConv)" if len(responses) > 1 else "(its exploitability)"
    ways = dict.fromkeys(_in_words(way_of_search(each)) for each in responses.values())
    sentences = [
        f"On average it {', and '.join(gets)}.",
        f"That is {amount} cleaners worse than perfect play {name}.",
        certainty,
    ]
    title = f"{' or '.join(ways).capitalize()}{remark}, against {opponent}"
    return Table(title, [], [], sentences)


def _saved_against(response: BestResponse) -> tuple[float, str]:
    """The number saved, and the same in words. A bound is rounded so that it still holds."""
    if response.exact:
        return response.reached, f"{response.reached:.3g}"
    # A quick search misses much, so its estimate is shown as no more than the bound that it is.
    estimate = response.estimate
    if response.side == "cleaners":
        saved = math.ceil(10 * (estimate.high if estimate else response.upper)) / 10
        return saved, f"at most {saved}"
    saved = math.floor(10 * (estimate.low if estimate else response.lower)) / 10
    return saved, f"at least {saved}"


def _gaps(grades: Mapping[Side, Grade]) -> list[str]:
    """Each reason once, with the grades and sides that it is about."""
    affected: dict[tuple[str, str], dict[str, list[Side]]] = {}
    for name in (*GRADES, "when_sampling"):
        label = _LABELS.get(name, name.replace("_", " "))
        for side, grade in grades.items():
            for gap, reasons in {"Left out": grade.missing, "Cut short": grade.reduced}.items():
                if name in reasons:
                    reason = _POSITION.sub("", reasons[name])
                    affected.setdefault((gap, reason), {}).setdefault(label, []).append(side)
    sentences = []
    for (gap, reason), sides_by_label in affected.items():
        labels = [
            label if len(sides) == len(grades) else f"the {sides[0]}' {label}"
            for label, sides in sides_by_label.items()
        ]
        sentences.append(f"{gap}: {listing(labels)} ({reason}).")
    return sentences
