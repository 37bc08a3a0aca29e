"""Everything that the page shows, worked out here so that it needs to know no rule."""

from typing import Any

from fw_agents.drawing import board_svg, clock_notes, events_of, headline
from fw_agents.playing.commentary import Judgement, best_actions, judge
from fw_agents.playing.lines import Line
from fw_agents.playing.links import Link, write_link
from fw_agents.playing.rulebook import rulebook
from fw_agents.playing.solving import BackgroundTable
from fw_agents.reports.tables import worst_case
from fw_agents.search.attacks import AttackResult
from fw_agents.web.agents import OfferedAgents
from fw_agents.web.bodies import Shown
from fw_env import FreakWaveError, State
from fw_env.rules import describe_rules

Json = dict[str, Any]


def setup_view(agents: OfferedAgents, table: BackgroundTable) -> Json:
    # Before the agents: the page asks again only as long as the table is missing.
    table_missing = table.why_missing()
    return {
        "variant": describe_rules(table.rules),
        "rulebook": rulebook(table.rules),
        "cleaners": table.rules.cleaners,
        "tableMissing": table_missing,
        "agents": [
            {"name": name, "sides": agents.sides(name), "waitsFor": agents.waits_for(name)}
            for name in agents.names
        ],
    }


def game_view(link: Link, agents: OfferedAgents, table: BackgroundTable) -> Json:
    line, state = link.line, link.line.states[link.at]
    judgement = judge(line, table.oracle) if link.analysis else Judgement([], [])
    values = table.oracle().action_values(state) if judgement.values else {}
    chances, agent_problem = _chances(link, agents)
    return {
        "sheet": Shown.of(link).model_dump(),
        "link": write_link(link),
        "record": str(line),
        "position": str(state),
        "board": board_svg(state, line.events(link.at)),
        "headline": headline(state),
        "facts": [
            f"Saved {state.saved}, swallowed {state.swallowed}",
            *clock_notes(state),
        ],
        "toMove": None if state.is_over else state.to_move,
        "choices": _choices(state, values, chances),
        "moves": [_move(line, judgement, number) for number in range(1, len(line.states))],
        "values": judgement.values,
        "valuesMissing": judgement.problem,
        "chancesMissing": agent_problem,
    }


def _chances(link: Link, agents: OfferedAgents) -> tuple[dict[int, float], str | None]:
    state = link.line.states[link.at]
    if not link.analysis or link.agent is None or state.is_over:
        return {}, None
    try:
        return agents.probabilities(link.agent, state), None
    except FreakWaveError as error:
        return {}, str(error)


def _choices(state: State, values: dict[int, int], chances: dict[int, float]) -> list[Json]:
    return [
        {
            "action": action,
            "text": events_of(state, action)[0].text,
            "value": values.get(action),
            "best": action in best_actions(state, values),
            "chance": chances.get(action),
        }
        for action in state.legal_actions()
    ]


def _move(line: Line, judgement: Judgement, number: int) -> Json:
    before = line.states[number - 1]
    return {
        "action": line.actions[number - 1],
        "round": before.round,
        "side": before.to_move,
        "events": [{**e._asdict(), "notable": e.is_notable} for e in line.events(number)],
        "blunder": judgement.blunder(number),
    }


def refutation_view(name: str, result: AttackResult, table: BackgroundTable) -> Json:
    """The attack's game, stopped where the agent is about to make its first blunder."""
    line = Line.of(State.initial(result.rules), result.moves)
    moves = judge(line, table.oracle).moves
    blunders = [m.number for m in moves if m.regret and m.before.to_move == result.side]
    link = Link(
        line,
        at=blunders[0] - 1 if blunders else 0,
        cleaners=name if result.side == "cleaners" else None,
        waves=name if result.side == "waves" else None,
        agent=name,
        analysis=True,
    )
    sentences = [
        f"In the worst game found for {name} as the {result.side}, the number saved is"
        f" {result.saved}; under perfect play it is {result.value}.",
        f"Its first blunder is move {blunders[0]}." if blunders else "It makes no blunder there.",
        f"Saved in the worst case: {worst_case(result)}.",
    ]
    if not result.exact:
        sentences.append(
            "This is a bound: a worse game may exist. `freakwave attack --exact` settles it."
        )
    if result.most_likely_move:
        sentences.append("The agent samples, so its most likely move was attacked.")
    if result.score_merging == "claimed and spot-checked":
        sentences.append("This relies on its claim to ignore the score, which was spot-checked.")
    return {"sheet": Shown.of(link).model_dump(), "note": " ".join(sentences)}
