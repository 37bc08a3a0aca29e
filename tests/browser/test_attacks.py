"""An attack takes its time, and then joins the game in which it was started."""

import pytest
from playwright.sync_api import expect

from browser.steps import (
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
    pass_time,
    press,
    recent,
    stop_the_clock,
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
    expect(tab.get_by_role("alert")).to_contain_text("The attack is done")
    assert lines_of(tab) == ["0"]
    expect(recent(tab).first).to_contain_text("00" if moves else "Cleaners: the attacker.")
    recent(tab).first.click()
    expect(tab.locator("#note")).to_contain_text("found for support:lowest")
    assert len(lines_of(tab)) == (2 if moves else 1)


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
    press(tab, "Cancel")
    expect(tab.get_by_role("progressbar")).to_be_hidden()
    let_through(tab, "attack")
    with tab.expect_response("**/api/cancel"):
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
