"""An action either happens and is shown, or fails and changes nothing."""

from playwright.sync_api import expect

from browser.steps import (
    RECORD,
    branch_off,
    expect_game,
    forgive_refusals,
    hold,
    keys,
    let_through,
    lines_of,
    link_of,
    load,
    press,
    settle,
    stored_games,
)


def expect_no_answer(tab):
    expect(tab.get_by_role("alert")).to_contain_text("is freakwave serve still running?")
    expect(tab.locator("#message code")).to_have_text("freakwave serve")


def test_nothing_changes_and_each_tab_catches_up(open_tab, server, complaints):
    editing, playing, returning = (open_tab(server.address) for _ in range(3))
    branch_off(editing)
    held = hold(playing, "reply")
    with playing.expect_request("**/api/reply"):
        keys(playing, *"000")
    load(returning, "01")
    load(returning, "001")
    link, stored = link_of(editing), stored_games(returning)

    server.stop()
    for action in ("Delete", "Delete", "New game", "Undo"):
        press(editing, action)
        expect_no_answer(editing)
    keys(editing, "0")
    expect_no_answer(editing)
    assert link_of(editing) == link
    let_through(playing, "reply")
    held[0].continue_()
    expect_no_answer(playing)
    returning.go_back()
    expect_no_answer(returning)
    expect_game(returning, "001")
    assert stored_games(returning) == stored

    server.start()
    expect_game(playing, "000 123")
    expect_game(returning, "01")
    expect(editing.locator("#message")).to_be_hidden()
    settle(editing)
    keys(editing, "0")
    assert lines_of(editing) == [RECORD, "012 512 0"]
    forgive_refusals(complaints)
