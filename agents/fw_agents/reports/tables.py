"""Results as titled tables of text, which terminal and HTML show alike."""

import dataclasses
import itertools

from fw_agents.common.records import Record, Shown
from fw_agents.evaluation.blunders import BlunderReport, Blunders
from fw_agents.evaluation.comparison import Comparison
from fw_agents.evaluation.grader import Grade
from fw_agents.evaluation.grades import Evaluation
from fw_agents.evaluation.matches import MatchResult
from fw_agents.evaluation.own_play import OWN_PLAY
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.evaluation.transfer import Transfer
from fw_agents.evaluation.value_errors import ValueErrors, ValueReport
from fw_agents.reports.cells import (
    INTERVALS,
    Table,
    at_least,
    at_most,
    bounds,
    number,
    percent,
    root,
)
from fw_agents.reports.comparison import comparison_tables
from fw_agents.reports.players import player_name, way_in_transfer, way_of_grade, way_of_search
from fw_agents.reports.tournament import tournament_tables
from fw_agents.search.attacks import AttackResult, AttackResults
from fw_agents.search.exploitability import BestResponse, NashConv
from fw_agents.search.policy_values import PolicyValues
from fw_env.rules import Side, changed_rules, describe_rules

_OUT_OF_BUDGET = (
    "The budget ran out, so this is a bound."
    " See --max-positions and --max-seconds, and eval's --max-calls."
)
_LIKELY_MOVE = "The policy samples, so its most likely move (the lowest of equals) was attacked."
_MAY_DO_WORSE = " As it really plays it may do worse: freakwave best-response measures that."
_ONE_SIDED = (
    "A match shows, with 95% confidence, that the policy is at least this exploitable."
    " A better opponent may exist."
)
_WIDER = "With best-response, a larger --width finds a stronger opponent, and --exact the best."
_NASH_CONV = (
    "The number saved against it as the waves minus that as the cleaners, each on average"
    " against a best response. It is 0 for perfect play."
)
_SCORE_CLAIM = "This relies on the policy's claim to ignore the score, which was spot-checked."
_BATCH_CLAIM = (
    "That the policy's answers do not depend on the batch was only spot-checked. Rounding can tip"
    " a near tie, and this result may not hold at another batch size."
)
_VALUE_HEADER = ["against", "positions", "error", "wrong sign"]


def tables_of(result: Shown, *, details: bool = True) -> list[Table]:
    """The tables of a result or of a part of one. `details` adds those that break it down."""
    match result:
        case Comparison():
            return comparison_tables(result, details=details)
        case MatchResult():
            return [_match(result)]
        case PolicyValues():
            return [_policy_values(result)]
        case AttackResult():
            return [_attack(result)]
        case BestResponse():
            return [_best_response(result)]
        case NashConv():
            return [_nash_conv(result), *map(_best_response, result.sides.values())]
        case TournamentResult():
            return tournament_tables(result, details=details)
        case Evaluation():
            by_side = [tables_of(grade, details=details) for grade in result.sides.values()]
            return [*itertools.chain(*by_side), *summary_tables(result)]
        case Transfer():
            return _transfer(result, details)
        case AttackResults():
            return [_attack(each) for each in result.sides.values()]
        case Grade():
            return list(grade_tables(result, details=details).values())
        case BlunderReport():
            return [_blunders("Blunders", _blunder_rows("in all", result, details=True))]
        case Blunders():
            return [_blunders("Blunders", [_blunder_row("", result)])]
        case ValueReport():
            return [_state_values("State values", result, details=True)]
        case ValueErrors():
            return [
                Table(
                    "State values", _VALUE_HEADER, [_value_row("perfect play", result)], [INTERVALS]
                )
            ]
    return _any_record(result, details)


def _any_record(result: Shown, details: bool) -> list[Table]:
    """Its plain fields, and then the results that it holds."""
    rows = []
    held = []
    for field in dataclasses.fields(result):
        if not field.repr:
            continue
        value = getattr(result, field.name)
        label = field.name.replace("_", " ")
        parts = value if isinstance(value, dict) else {"": value}
        for key, part in enumerate(value) if isinstance(value, tuple) else parts.items():
            if isinstance(part, Shown):
                held += tables_of(part, details=details)
            elif part is not None:
                text = f"{part:,.4g}" if isinstance(part, float) and part < 1000 else str(part)
                rows.append([f"{label}, {key}" if key else label, text])
    title = result.kind.capitalize() if isinstance(result, Record) else type(result).__name__
    return [Table(title, ["", ""], rows, []), *held]


def _transfer(result: Transfer, details: bool) -> list[Table]:
    """A row for each variant, and then the tables of any further grades."""
    tables = [
        _blunders(
            f"{player_name(result.policy, way_in_transfer(result, side))} as the {side}:"
            " blunders on each variant's fixed suite",
            [_blunder_row(*each) for each in variants],
            INTERVALS,
        )
        for side, variants in blunders_by_variant(result).items()
    ]
    for graded in result.grades:
        more = summary_tables(graded)
        for grade in graded.sides.values():
            more += grade_tables(dataclasses.replace(grade, suite=None), details=details).values()
        tables += [
            t._replace(title=f"{t.title}, under {describe_rules(graded.rules)}") for t in more
        ]
    return tables


def blunders_by_variant(result: Transfer) -> dict[Side, list[tuple[str, Blunders]]]:
    """A variant in which no choice matters is left out."""
    by_side: dict[Side, list[tuple[str, Blunders]]] = {}
    for graded in result.grades:
        others = [rule for rule in changed_rules(graded.rules) if not rule.startswith("cleaners=")]
        name = ", ".join([f"cleaners={graded.rules.cleaners}", *others])
        for side, grade in graded.sides.items():
            if grade.suite and grade.suite.overall:
                by_side.setdefault(side, []).append((name, grade.suite.overall))
    return by_side


def summary_tables(result: Evaluation) -> list[Table]:
    """What is about both sides."""
    tables = []
    if result.nash_conv:
        tables.append(_nash_conv(result.nash_conv))
    if result.calls is not None:
        note = f"The policy was asked about {result.calls:,} positions."
        tables.append(Table(f"{result.policy}: budget", [], [], [note]))
    return tables


def _match(result: MatchResult) -> Table:
    rows = [
        ["saved", number(result.saved)],
        ["the cleaners win", percent(result.cleaners_win_rate)],
        ["the waves win", percent(result.waves_win_rate)],
    ]
    if result.rules.cleaners % 2 == 0:
        rows.append(["draws", percent(result.draw_rate)])
    note = f"{result.games:,} games ({result.distinct_games:,} different ones)"
    notes = [f"{note} under {describe_rules(result.rules)}. {INTERVALS}"]
    if result.games == 1:
        notes = ["Every game was the same, so they count as one. --opening-moves 12 varies them."]
    return Table(_pairing(result), ["", "mean"], rows, notes)


def _pairing(result: MatchResult | PolicyValues) -> str:
    cleaners = player_name(result.cleaners, result.plays["cleaners"])
    waves = player_name(result.waves, result.plays["waves"])
    return f"{cleaners} as the cleaners against {waves} as the waves"


def _policy_values(result: PolicyValues) -> Table:
    notes = [f"The exact expected value under {describe_rules(result.rules)}."]
    if not result.same_in_any_batch:
        notes.append(_BATCH_CLAIM)
    if "claimed and spot-checked" in result.score_merging.values():
        notes.append(_SCORE_CLAIM)
    return Table(_pairing(result), ["", "mean"], [["saved", f"{result.saved:.5f}"]], notes)


def _attack(result: AttackResult) -> Table:
    rows = [
        ["saved in the worst case", result.bounds_in_words() + result.condition()],
        *([] if result.value is None else [["saved in perfect play", str(result.value)]]),
        ["positions searched", f"{result.positions:,}"],
    ]
    if result.threshold is not None:
        rows.append(["verdict", result.verdict])
    notes = [f"The worst game found, with {result.saved} saved: {result.moves}"]
    title = f"{player_name(result.policy, way_of_search(result))} as the {result.side}: worst case"
    return Table(title, ["", ""], rows, notes + caveats(result))


def caveats(result: AttackResult | BestResponse) -> list[str]:
    """What a search's result rests on."""
    notes = [_OUT_OF_BUDGET] if result.out_of_budget else []
    if isinstance(result, AttackResult):
        if not result.exact and not result.out_of_budget:
            notes.append("This is a bound: a worse game may exist. `attack --exact` settles it.")
        if result.most_likely_move:
            worst_possible = 0 if result.side == "cleaners" else result.rules.cleaners
            notes.append(_LIKELY_MOVE + ("" if result.saved == worst_possible else _MAY_DO_WORSE))
    if not result.same_in_any_batch:
        notes.append(_BATCH_CLAIM)
    if result.score_merging == "claimed and spot-checked":
        notes.append(_SCORE_CLAIM)
    return notes


def _best_response(response: BestResponse, played: MatchResult | None = None) -> Table:
    estimate = response.estimate or (played.saved if played else None)
    rows = [["saved on average", bounds(response)]]
    notes = []
    if estimate and not response.exact:
        in_words = at_most if response.side == "cleaners" else at_least
        rows.append(["by a match against the opponent found", in_words(estimate)])
        notes.append(_ONE_SIDED)
    rows.append(["saved in perfect play", str(response.perfect_play)])
    rows.append(["positions searched", f"{response.positions:,}"])
    if not response.exact:
        end = "upper" if response.side == "cleaners" else "lower"
        notes.append(f"Both bounds are proved. The opponent found gets the {end} one, or better.")
        if not response.out_of_budget:
            notes.append(_WIDER)
    player = player_name(response.against, way_of_search(response))
    title = f"{player} as the {response.side}: against a best response"
    return Table(title, ["", ""], rows, notes + caveats(response))


def _nash_conv(result: NashConv) -> Table:
    rows = [["in cleaners", bounds(result)]]
    notes = [_NASH_CONV]
    if result.estimate:
        rows.append(["by matches against the opponents found", at_least(result.estimate)])
        notes.append(_ONE_SIDED)
    ways = dict.fromkeys(map(way_of_search, result.sides.values()))
    player = player_name(result.against, " or ".join(ways))
    return Table(f"{player}: NashConv", ["", ""], rows, notes)


def _state_values(title: str, report: ValueReport, details: bool) -> Table:
    """The error that its method aims at comes first."""
    stages = {f"· {stage} game": errors for stage, errors in report.by_stage.items() if details}
    labelled = {"perfect play, fixed suite": report.overall, **stages}
    rows = [_value_row(*each) for each in labelled.items()]
    notes = [
        f"Against the {report.reward} rewards that the mover still gets under that play."
        " Signs count where that is not 0."
    ]
    if own := report.own_play:
        error = number(root(own.mean_squared_error), ".3f")
        row = ["own play, own games", f"{own.positions:,}", f"RMS {error}", ""]
        rows.insert(0 if report.aims_at == OWN_PLAY else len(rows), row)
        games = f"{own.games:,} games" if own.games > 1 else "one game"
        played = player_name(f"{games} against itself", own.plays)
        notes.append(f"RMS is the root mean squared error, from {played}.")
    if report.aims_at:
        notes.append(f"Its method trains the values for {report.aims_at}.")
    else:
        notes.append("We do not know which play its values are meant to estimate.")
    return Table(title, _VALUE_HEADER, rows, notes)


def _value_row(label: str, errors: ValueErrors) -> list[str]:
    wrong = percent(errors.wrong_sign_rate) if errors.wrong_sign_rate else ""
    error = number(errors.mean_absolute_error, ".3f")
    return [label, f"{errors.positions:,}", f"mean absolute {error}", wrong]


def grade_tables(grade: Grade, *, details: bool) -> dict[str, Table]:
    """By the name of what each shows."""
    title = f"{player_name(grade.policy, way_of_grade(grade))} as the {grade.side}"
    results = []
    for opponent, match in grade.results.items():
        wins = match.cleaners_win_rate if grade.side == "cleaners" else match.waves_win_rate
        results.append([opponent, number(match.saved), percent(wins), f"{match.games:,}"])
    tables = {}
    if results:
        header = ["against", "saved", "wins", "games"]
        tables["results"] = Table(f"{title}: results", header, results, [INTERVALS])
    blunders = []
    illegal = []
    for name, report in {"own games": grade.own_games, "fixed suite": grade.suite}.items():
        if report:
            blunders += _blunder_rows(name, report, details)
        if report and report.illegal and report.illegal.mean:
            illegal.append(
                f"Illegal answers, {name}: {percent(report.illegal)}."
                " Each was played as the worst legal move."
            )
    if blunders:
        tables["blunders"] = _blunders(f"{title}: blunders", blunders, *illegal)
    if grade.state_values:
        tables["state_values"] = _state_values(
            f"{title}: state values", grade.state_values, details
        )
    if grade.worst_case:
        tables["worst_case"] = _attack(grade.worst_case)
    if grade.best_response:
        tables["best_response"] = _best_response(grade.best_response, grade.against_responder)
    notes = [f"No {name.replace('_', ' ')}: {why}." for name, why in grade.missing.items()]
    notes += [f"Reduced {name.replace('_', ' ')}: {how}." for name, how in grade.reduced.items()]
    if notes:
        tables["missing"] = Table(f"{title}: not graded in full", [], [], notes)
    return tables


def blunder_groups(report: BlunderReport) -> dict[str, Blunders]:
    return {
        **{f"difficulty {level}": group for level, group in report.by_difficulty.items()},
        **{f"{stage} game": group for stage, group in report.by_stage.items()},
        **{f"barrel {when}": group for when, group in report.by_barrel.items()},
        **{f"jet-ski {when}": group for when, group in report.by_jet_ski.items()},
    }


def _blunder_rows(name: str, report: BlunderReport, details: bool) -> list[list[str]]:
    if report.overall is None:
        return [[name, "0", "", "", ""]]
    groups = {f"· {label}": group for label, group in blunder_groups(report).items() if details}
    return [_blunder_row(*each) for each in {name: report.overall, **groups}.items()]


def _blunder_row(label: str, blunders: Blunders) -> list[str]:
    return [
        label,
        f"{blunders.choices:,}",
        percent(blunders.rate),
        number(blunders.mean_regret, ".3f"),
        percent(blunders.decisive_rate),
    ]


def _blunders(title: str, rows: list[list[str]], *notes: str) -> Table:
    note = "Counted where the legal actions differ in value. Regret is in cleaners."
    header = ["", "choices", "blunders", "mean regret", "change winner"]
    return Table(title, header, rows, [note, *notes])
