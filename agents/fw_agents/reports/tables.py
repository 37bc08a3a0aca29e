"""Results as titled tables of text, which terminal and HTML show alike."""

from typing import NamedTuple

from fw_agents.evaluation.blunders import BlunderReport, Blunders
from fw_agents.evaluation.grades import Evaluation, Grade
from fw_agents.evaluation.intervals import Estimate
from fw_agents.evaluation.matches import MatchResult
from fw_agents.evaluation.tournaments import TournamentResult
from fw_agents.search.attacks import AttackResult, AttackResults
from fw_env.rules import Side, describe_rules

Result = MatchResult | AttackResult | AttackResults | Evaluation | TournamentResult
INTERVALS = "Brackets hold 95% intervals."


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def number(estimate: Estimate, style: str = ".2f") -> str:
    return f"{estimate.mean:{style}} [{estimate.low:{style}}, {estimate.high:{style}}]"


def percent(estimate: Estimate) -> str:
    return f"{estimate.mean:.1%} [{100 * estimate.low:.1f}, {100 * estimate.high:.1f}]"


def worst_case(result: AttackResult) -> str:
    """The worst case in a few words, a bound as a bound."""
    if result.exact:
        return f"exactly {result.saved}"
    if result.lower > 0 and result.upper < result.rules.cleaners:
        return f"{result.lower} to {result.upper}"
    return f"at most {result.upper}" if result.side == "cleaners" else f"at least {result.lower}"


def tables_of(result: Result, *, details: bool = True) -> list[Table]:
    match result:
        case MatchResult():
            return [_match(result)]
        case AttackResult():
            return [_attack(result)]
        case AttackResults():
            return [_attack(each) for each in result.sides.values()]
        case TournamentResult():
            return _tournament(result)
    return [
        table
        for side, grade in result.sides.items()
        for table in grade_tables(result.policy, side, grade, details=details)
    ]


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
    title = f"{result.cleaners} as the cleaners against {result.waves} as the waves"
    return Table(title, ["", "mean"], rows, notes)


def _attack(result: AttackResult) -> Table:
    rows = [
        ["saved in the worst case", worst_case(result)],
        *([] if result.value is None else [["saved in perfect play", str(result.value)]]),
        ["positions searched", f"{result.positions:,}"],
    ]
    if result.threshold is not None:
        verdict = {True: "proved", False: "refuted", None: "not decided"}[result.holds]
        rows.append([f"no game is worse than {result.threshold}", verdict])
    notes = [f"The worst game found, with {result.saved} saved: {result.moves}"]
    if result.out_of_budget:
        notes.append(
            "The budget ran out, so this is a bound. See --max-positions and --max-seconds."
        )
    elif not result.exact:
        notes.append("This is a bound: a worse game may exist. --exact settles it.")
    if result.most_likely_move:
        notes.append(
            "The policy samples, so its most likely move (the lowest of equals) was attacked."
        )
    if result.score_merging == "claimed and spot-checked":
        notes.append(
            "This relies on the policy's claim to ignore the score, which was spot-checked."
        )
    return Table(f"{result.policy} as the {result.side}: worst case", ["", ""], rows, notes)


def grade_tables(policy: str, side: Side, grade: Grade, *, details: bool) -> list[Table]:
    title = f"{policy} as the {side}"
    results = [
        [
            opponent,
            number(result.saved),
            percent(result.cleaners_win_rate if side == "cleaners" else result.waves_win_rate),
            f"{result.games:,}",
        ]
        for opponent, result in grade.results.items()
    ]
    blunders = [
        *_blunder_rows("own games", grade.own_games, details),
        *_blunder_rows("fixed suite", grade.suite, details),
    ]
    return [
        Table(f"{title}: results", ["against", "saved", "wins", "games"], results, [INTERVALS]),
        Table(
            f"{title}: blunders",
            ["", "choices", "blunders", "mean regret", "change winner"],
            blunders,
            ["Counted where the legal actions differ in value. Regret is in cleaners."],
        ),
        _attack(grade.worst_case),
    ]


def blunder_groups(report: BlunderReport) -> dict[str, Blunders]:
    return {
        **{f"{stage} game": found for stage, found in report.by_stage.items()},
        **{f"barrel {when}": found for when, found in report.by_barrel.items()},
        **{f"jet-ski {when}": found for when, found in report.by_jet_ski.items()},
    }


def _blunder_rows(name: str, report: BlunderReport, details: bool) -> list[list[str]]:
    if report.overall is None:
        return [[name, "0", "", "", ""]]
    groups = {f"· {label}": found for label, found in blunder_groups(report).items() if details}
    return [
        [
            label,
            f"{b.choices:,}",
            percent(b.rate),
            number(b.mean_regret, ".3f"),
            percent(b.decisive_rate),
        ]
        for label, b in {name: report.overall, **groups}.items()
    ]


def _tournament(result: TournamentResult) -> list[Table]:
    columns = list(result.ratings["waves"])
    cross = [
        [row, *(number(result.table[row][column], "+.2f") for column in columns)]
        for row in result.ratings["cleaners"]
    ]
    note = (
        f"Each pairing played the same {result.openings:,} different openings of"
        f" {result.opening_moves} random moves, worth {result.opening_value:.2f} on average."
    )
    meaning = "Cleaners gained on the opening's exact value, against this field. More is better."
    return [
        Table(
            "Saved beyond the opening's value",
            ["cleaners \\ waves", *columns],
            cross,
            [note, INTERVALS],
        ),
        *(
            Table(
                f"Ratings as the {side}",
                ["policy", "rating"],
                [[name, number(rating, "+.2f")] for name, rating in ratings.items()],
                [meaning],
            )
            for side, ratings in result.ratings.items()
        ),
    ]
