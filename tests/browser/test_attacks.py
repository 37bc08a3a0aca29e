"""An attack takes its time, and then joins the game in which it was started."""

import pytest
from playwright.sync_api import expect

from browser.steps import (
    add_agent,
    attack,
    button,
    expect_game,
    hold,
    keys,
    let_through,
    lines_of,
    link_of,
    listed_move,
    load,
    open_elsewhere,
    pass_time,
    press,
    recent,
    stop_the_clock,
    stored_games,
)


def start_attack(tab):
    """Returns its first request, unanswered."""
    held = hold(tab, "attack")
    with tab.expect_request("**/api/attack"):
        button(tab, "Attack support:lowest as the waves").click()
    expect(button(tab, "Cancel")).to_be_visible()
    let_through(tab, "attack")
    return held[0]


@pytest.mark.parametrize("moves", ["", "00"])
def test_an_attack_stays_out_of_a_new_game(tab, moves):
    keys(tab, *moves)
    request = start_attack(tab)
    press(tab, "New game")
    keys(tab, "0")
    request.continue_()
    expect(tab.get_by_role("alert")).to_have_text("Attack on support:lowest as the waves: done.")
    expect(recent(tab).first).to_contain_text("00" if moves else "Cleaners: the attacker.")
    keys(tab, "1")
    assert lines_of(tab) == ["01"]
    press(tab, "Open")
    expect(tab.locator("#message")).to_be_hidden()
    expect(tab.locator("#note")).to_contain_text("found for support:lowest")
    assert len(lines_of(tab)) == (2 if moves else 1)


def test_an_attack_leaves_the_board_to_somebody_who_is_playing(tab):
    keys(tab, "0")
    start_attack(tab).continue_()
    expect(button(tab, "Open")).to_be_visible()
    keys(tab, "1")
    assert lines_of(tab)[0] == "01"
    assert len(lines_of(tab)) == 2


def test_a_move_made_just_as_an_attack_ends_stays_out_of_it(tab):
    request, held = start_attack(tab), hold(tab, "tree")
    with tab.expect_request("**/api/tree"):
        request.continue_()
    tab.keyboard.press("0")
    let_through(tab, "tree")
    held[0].continue_()
    assert lines_of(tab) == ["0"]
    press(tab, "Open")
    assert [line.end.is_over for line in link_of(tab).lines] == [True]


def test_two_attacks_that_find_the_same_line_are_both_named(tab, twins, open_tab):
    for name in twins:
        add_agent(tab, name)
        attack(tab, name, "waves")
    assert len(lines_of(tab)) == 1
    expect(tab.locator("#note")).to_contain_text(f"found for {twins[0]} as")
    labels = ["name/last as the waves", "name as the waves"]
    expect(tab.locator("#moves i")).to_contain_text(labels)
    expect(open_elsewhere(tab, open_tab).locator("#moves i")).to_contain_text(labels)


def test_the_link_to_an_attack_names_its_agent_although_another_has_the_line(tab, twins, open_tab):
    for name in twins:
        press(tab, "New game")
        add_agent(tab, name)
        attack(tab, name, "waves")
    first, second = stored_games(tab)
    assert first["lines"] == second["lines"]
    other = open_tab(tab.input_value("#link"))
    assert [found.agent for found in link_of(other).attacks] == [twins[1]]
    expect(other.locator("#note")).to_have_text(tab.inner_text("#note"))


def test_a_game_that_an_attack_begins_with_stays_the_main_line(tab):
    attack(tab, "support:lowest", "waves")
    found = link_of(tab).line
    load(tab, found.digits[:1])
    attack(tab, "support:lowest", "waves")
    tab.reload()
    assert lines_of(tab) == [found.digits[:1], str(found)]
    press(tab, "Main line")
    keys(tab, found.digits[1])
    expect_game(tab, found.digits[:2])
    assert lines_of(tab) == [found.digits[:2], str(found)]
    listed_move(tab, found.digits[:3]).click()
    press(tab, "Promote")
    assert lines_of(tab) == [str(found), found.digits[:2]]
    tab.locator("#moves .variation .end").click()
    expect_game(tab, found.digits[:2])


def test_an_attack_shows_its_progress_and_can_be_cancelled(tab):
    request = start_attack(tab)
    held = hold(tab, "attack")
    with tab.expect_request("**/api/attack"):
        request.fulfill(json={"searching": True, "progress": 0.25})
    expect(tab.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    with tab.expect_request("**/api/attack"):
        held.pop().fulfill(json={"searching": True, "progress": None})
    expect(tab.locator("#attack-text")).to_contain_text("Waiting for an earlier attack")
    press(tab, "Cancel")
    expect(tab.get_by_role("progressbar")).to_be_hidden()
    let_through(tab, "attack")
    with tab.expect_response("**/api/attack"):
        held[0].continue_()
    tab.reload()
    assert lines_of(tab) == [""]
    expect(button(tab, "Cancel")).to_be_hidden()
    attack(tab, "support:lowest", "cleaners")


def test_news_of_an_attack_does_not_put_off_the_opponents_move(tab):
    tab.select_option("#speed", label="slow")
    stop_the_clock(tab)
    request = start_attack(tab)
    hold(tab, "attack")
    keys(tab, *"012")
    assert pass_time(tab, 1000) == 0
    with tab.expect_request("**/api/attack"):
        request.fulfill(json={"searching": True, "progress": 0.25})
    assert pass_time(tab, 500) == 1


def test_closing_a_tab_ends_its_attack_and_the_next_says_why_it_waits(tab, open_tab, address):
    other, order = open_tab(address), {"agent": "browser.slow:agent", "side": "waves"}
    add_agent(tab, "browser.slow:agent")
    add_agent(other, "support:highest")
    with tab.expect_response("**/api/attack"):
        button(tab, "Attack browser.slow:agent as the waves").click()
    button(other, "Attack support:highest as the waves").click()
    expect(other.locator("#attack-text")).to_contain_text("Waiting for an earlier attack")
    tab.close()
    expect(other.locator("#note")).to_contain_text("found for support:highest")
    # Had the search run to its end, the server would have its result.
    assert other.request.post(f"{address}api/attack", data=order).json()["searching"]
