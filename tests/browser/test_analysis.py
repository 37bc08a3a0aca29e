from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import fw_agents
from browser.steps import (
    RECORD,
    add_agent,
    attack,
    button,
    choose,
    keys,
    link_of,
    load,
    press,
    recent,
)
from fw_agents.evaluation.review import review
from fw_env import State
from support import inputs_for, lowest


def column(tab, number, part="tbody"):
    return tab.locator(f"#choices {part} tr > :nth-child({number})")


def expect_table_of(tab, move):
    """Board, table, counter and list all speak of this move."""
    expect(tab.locator("#position")).to_have_value(str(move.before))
    expect(column(tab, 2)).to_have_text(
        [f"{value} ★" if value == move.best_value else str(value) for value in move.values.values()]
    )
    expect(tab.locator("#choices .played button")).to_have_attribute(
        "data-command", f'["play",{move.action}]'
    )
    expect(tab.locator("#counter")).to_contain_text(f"Move {move.number} of")
    marked = tab.locator("#moves [aria-current]").get_attribute("title")
    assert marked.startswith(f"Move {move.number}.")


def test_a_click_on_a_blunder_shows_that_move(tab, oracle):
    load(tab, "000 246")
    blunders = [move for move in review("000 246", oracle) if move.regret]
    assert len(blunders) == 2
    for index, move in enumerate(blunders):
        tab.locator("#moves .blunder").nth(index).click()
        expect_table_of(tab, move)
        verdict = f"Move {move.number} is a blunder by the {move.before.to_move}:"
        expect(tab.locator("#verdict")).to_contain_text(verdict)


def test_the_chart_shows_the_values_and_goes_to_a_move(tab, oracle):
    record = "000 246 011 135 002 456"
    moves = review(record, oracle)
    load(tab, record)
    points = tab.locator("#chart .course").get_attribute("points").split()
    xs, ys = zip(*(map(float, point.split(",")) for point in points), strict=True)
    values = [oracle.value(move.before) for move in moves] + [oracle.value(moves[-1].after)]
    assert ys == pytest.approx([88 - 80 * value / 11 for value in values])
    tab.locator("#chart").click(position={"x": xs[10], "y": 85})
    expect_table_of(tab, moves[10])
    blunders = [move for move in moves if move.regret]
    expect(tab.locator("#chart .blunder")).to_have_count(len(blunders))
    tab.locator("#chart .blunder").last.click()
    expect_table_of(tab, blunders[-1])


def test_an_attack_opens_at_the_first_blunder_and_tells_whose_each_is(tab, oracle):
    found = fw_agents.attack(lowest, side="waves", width=50)
    blunders = [move for move in review(found.moves, oracle) if move.regret]
    own = [move for move in blunders if move.before.to_move == "waves"]
    attackers = [move for move in blunders if move not in own]
    assert attackers
    attack(tab, "support:lowest", "waves")
    expect(tab.locator("#note")).to_contain_text(f"the number saved is {found.saved};")
    expect(tab.locator("#record")).to_have_value(found.moves)
    for move in own:
        expect_table_of(tab, move)
        expect(tab.locator("#verdict")).to_contain_text("by the waves (support:lowest)")
        keys(tab, "b")
    expect(button(tab, "Next blunder")).to_be_disabled()
    choose(tab, "blunders-of", "cleaners")
    keys(tab, "End", "Shift+B")
    expect_table_of(tab, attackers[-1])
    expect(tab.locator("#verdict")).to_contain_text("by the cleaners (the attacker)")


def test_a_note_on_a_sampling_agent_is_about_its_most_likely_move(tab):
    add_agent(tab, "random")
    attack(tab, "random", "waves")
    expect(tab.locator("#note")).to_contain_text("worst case of its most likely move: exactly 11")
    add_agent(tab, "expert")
    attack(tab, "expert", "waves")
    expect(tab.locator("#note code")).to_have_text("attack --exact")
    assert "`" not in tab.inner_text("body")


def test_who_plays_and_who_is_analysed_are_chosen_apart(tab):
    choose(tab, "waves", "perfect")
    expect(tab.locator("#agents b")).to_have_text(["support:lowest"])
    attack(tab, "support:lowest", "cleaners")
    add_agent(tab, "random")
    press(tab, "Stop analysing support:lowest")
    link = link_of(tab)
    assert (link.cleaners, link.waves, link.agents) == (None, "perfect", ("random",))


def test_agents_stand_side_by_side(tab, twins, oracle):
    load(tab, "012")
    for name in (*twins, "random"):
        add_agent(tab, name)
    state, policy = State.from_moves("012"), fw_agents.load(twins[0])
    observations, masks = inputs_for([state])
    choice, estimate = policy(observations, masks)[0], policy.state_values(observations)[0]
    expect(tab.locator("#choices thead th")).to_contain_text(
        ["Move", "Exact", "support:lowest", "long-name", "long-name/last", "random"]
    )
    expect(column(tab, 6)).to_have_text(["○ 17%"] * 6)
    expect(column(tab, 3)).to_have_text(["●", "", "", "", "", ""])
    chances = policy.priors(observations, masks)[0]
    expect(column(tab, 4)).to_have_text(
        [f"{'● ' * int(action == choice)}{chances[action]:.0%}" for action in range(1, 7)]
    )
    expect(tab.locator("#choices tfoot td")).to_have_text(
        [
            str(oracle.value(state)),
            "\N{EN DASH}",
            f"{(11 - estimate) / 2:.2f}",
            f"{estimate:+.2f}win reward; exact: +1",
            "\N{EN DASH}",
        ]
    )


def test_the_jump_to_where_agents_differ(tab, oracle):
    load(tab, RECORD)
    expect(button(tab, "Next difference")).to_be_disabled()
    add_agent(tab, "perfect")
    differing = [
        move for move in review(RECORD, oracle) if min(move.values) not in move.best_actions
    ]
    keys(tab, "Home")
    for move in differing[:2]:
        press(tab, "Next difference")
        expect_table_of(tab, move)
    press(tab, "Previous difference")
    expect_table_of(tab, differing[0])
    keys(tab, "Shift+D")
    expect(tab.locator("#message")).to_contain_text("differ nowhere earlier")


def test_a_difference_outlasts_a_reload_and_the_moves_of_another_tab(tab, open_tab, address):
    load(tab, RECORD)
    add_agent(tab, "support:highest")
    keys(tab, "Home", "d")
    expect(tab.locator("#counter")).to_contain_text("Move 2 of")
    verdict = tab.inner_text("#verdict")
    assert verdict.startswith("The agents differ here.")
    keys(open_tab(address), "0")
    expect(recent(tab)).to_have_count(2)
    expect(tab.locator("#verdict")).to_have_text(verdict)
    keys(tab, "d")
    expect(tab.locator("#counter")).to_contain_text("Move 3 of")
    tab.reload()
    expect(tab.locator("#verdict")).to_contain_text("The agents differ here.")
    keys(tab, "d")
    expect(tab.locator("#counter")).to_contain_text("Move 4 of")
    press(tab, "Stop analysing support:highest")
    expect(tab.locator("#verdict")).not_to_contain_text("differ")


def test_a_difference_at_move_1_is_found_and_says_who_is_right(tab, oracle):
    # The lowest move loses a cleaner here, and the highest does not.
    first = next(m for m in review("000 246", oracle) if 0 not in m.best_actions)
    assert max(first.values) in first.best_actions
    load(tab, f"{first.before}  0")
    add_agent(tab, "support:highest")
    keys(tab, "Home", "d")
    expect(tab.locator("#counter")).to_have_text("Move 1 of 1")
    expect(tab.locator("#verdict")).to_have_text(
        "The agents differ here. Wrong: support:lowest. Right: support:highest."
    )
    keys(tab, "d")
    expect(tab.locator("#counter")).to_have_text("End, after 1")


def test_names_stay_text_and_keep_their_case(open_tab, address, marked_up_agent):
    tab = open_tab(f"{address}#v=1&waves=%3Cimg+src%3Dy%3E")
    expect(tab.locator("#message")).to_contain_text("Opened without <img src=y>, which")
    expect(tab.locator("#message code")).to_have_text("freakwave serve NAME")
    add_agent(tab, marked_up_agent)
    choose(tab, "waves", marked_up_agent)
    expect(tab.locator("#agents [data-attack]")).to_have_text(["Attack its waves"])
    attack(tab, marked_up_agent, "waves")
    expect(tab.locator("img")).to_have_count(0)
    add_agent(tab, "perfect")
    load(tab, "0/0/0/0/0/0/11 frfrfr c1 - 1 0 0")
    expect(tab.locator("#problems")).to_contain_text("No answer from perfect: the table")
    load(tab, f"#v=1&cleaners={quote(marked_up_agent)}")
    expect(tab.locator("#message code")).to_have_text("freakwave serve --allow-other-rules")
