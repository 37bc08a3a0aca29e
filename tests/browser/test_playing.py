import re

import filelock
import pytest
from playwright.sync_api import expect

from browser.steps import (
    RECORD,
    add_agent,
    button,
    choose,
    expect_game,
    forgive_refusals,
    hold,
    keys,
    let_through,
    lines_of,
    link_of,
    load,
    pass_time,
    place,
    press,
    settle,
    stop_the_clock,
)
from fw_env import Rules, State
from fw_env.drawing.text import headline
from fw_env.solver.cache import table_path
from fw_env.state import position_of
from support import inputs_for, lowest


def marked_places(tab):
    return tab.locator('#places [aria-disabled="false"]')


@pytest.mark.parametrize("side", ["cleaners", "waves"])
def test_a_whole_game_by_clicking(open_tab, address, side):
    start = State.parse("0/0/1/0/1/0/1 frfrfr c1 - 13 4 4")
    tab = open_tab(address)
    load(tab, str(start))
    if side == "waves":
        press(tab, "Swap sides")
        press(tab, "Play")
    state = start
    while not state.is_over:
        if state.to_move == side:
            expect(tab.locator("#position")).to_have_value(str(state))
            marked = marked_places(tab).evaluate_all("all => all.map(b => +b.dataset.action)")
            assert sorted(marked) == state.legal_actions()
            action = max(marked)
            place(tab, action).click()
        else:
            action = lowest(*inputs_for([state]))[0]
        state = state.play(action)
    expect(tab.locator("#prompt")).to_have_text(f"{headline(position_of(state))}.")
    expect(marked_places(tab)).to_have_count(0)
    expect(tab.locator("#moves .end")).to_have_text(f"{state.saved}:{state.swallowed}")
    assert link_of(tab).line.end == state


def test_undo_takes_back_the_reply_too_and_keeps_both_as_a_variation(tab):
    expect(tab.locator("#undo")).to_be_disabled()
    expect(tab.locator("#counter")).to_have_text("No moves yet")
    keys(tab, *"012")
    expect_game(tab, "012 123")
    press(tab, "Undo")
    expect_game(tab, "012 123", shown="01")
    place(tab, 0).click()
    expect_game(tab, "010 123")
    assert lines_of(tab) == ["010 123", "012 123"]


def test_a_late_reply_does_not_land_in_another_position(tab):
    held = hold(tab, "reply")
    with tab.expect_request("**/api/reply"):
        keys(tab, *"012")
    keys(tab, "u")
    with tab.expect_request_finished(lambda request: request.url.endswith("reply")):
        held[0].continue_()
    keys(tab, "ArrowLeft")
    assert lines_of(tab) == ["012"]


def test_clicks_that_are_ahead_of_the_board_count(tab):
    held = hold(tab, "position")
    with tab.expect_request("**/api/position"):
        place(tab, 0).click()
    expect(place(tab, 1)).to_be_disabled()
    place(tab, 1).click(force=True)
    let_through(tab, "position")
    held[0].continue_()
    expect_game(tab, "01")


def test_two_people_play_by_keyboard(tab):
    choose(tab, "waves", "")
    keys(tab, *"012244")
    expect_game(tab, "012 24")
    expect(tab.get_by_role("alert")).to_have_text("Error: 4 is not legal now; legal: 1, 3, 5, 6")
    keys(tab, "u")
    place(tab, 6).press("Enter")
    expect_game(tab, "012 26")
    expect(tab.locator("#message")).to_be_hidden()


def test_a_loaded_position_waits_until_the_agent_is_told_to_play(tab):
    position = str(State.from_moves("012"))
    stop_the_clock(tab)
    load(tab, position)
    assert pass_time(tab, 10_000) == 0
    tab.clock.resume()
    press(tab, "Play")
    expect(tab.locator("#record")).to_have_value(f"{position}  123")


def test_agents_play_at_the_chosen_speed_and_can_be_paused(tab):
    tab.select_option("#speed", label="slow")
    stop_the_clock(tab)  # The speed outlasts this reload.
    expect(tab.locator("#speed")).to_be_in_viewport()
    keys(tab, *"012")
    assert (pass_time(tab, 1300), pass_time(tab, 200)) == (0, 1)
    expect_game(tab, "012 1")
    press(tab, "Pause")
    keys(tab, "5")
    assert pass_time(tab, 10_000) == 0
    keys(tab, "p")
    assert pass_time(tab, 1500) == 1
    expect_game(tab, "012 152")


def test_no_agent_moves_while_the_players_are_chosen(tab):
    stop_the_clock(tab)
    keys(tab, *"012")
    tab.focus("#waves")
    settle(tab)
    assert pass_time(tab, 10_000) == 0
    choose(tab, "waves", "support:highest")
    choose(tab, "cleaners", "random")
    assert pass_time(tab, 10_000) == 0
    press(tab, "Play")
    assert pass_time(tab, 10) == 1
    expect_game(tab, "012 6")


@pytest.mark.parametrize("field", ["waves", "speed", "record", "link", "pasted"])
def test_keys_do_nothing_while_a_field_has_the_focus(tab, field):
    load(tab, RECORD)
    before = link_of(tab)
    tab.focus(f"#{field}")
    keys(tab, "0", "u", "b", "Home")
    after = link_of(tab)
    assert (after.lines, after.at) == (before.lines, before.at)


def test_the_rules_are_a_dialog(tab):
    press(tab, "Rules")
    expect(tab.get_by_role("dialog", name="Rules")).to_contain_text("exactly three steps")
    expect(button(tab, "Close")).to_be_focused()
    keys(tab, "0", "Escape")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(button(tab, "Rules")).to_be_focused()
    assert lines_of(tab) == [""]


def test_the_opponent_waits_behind_the_rules_and_then_plays_on(tab):
    stop_the_clock(tab)
    keys(tab, *"012")
    press(tab, "Rules")
    assert pass_time(tab, 10_000) == 0
    tab.clock.resume()
    press(tab, "Close")
    expect_game(tab, "012 123")


def test_after_undo_and_the_rules_the_new_move_is_the_main_line(tab):
    keys(tab, *"012")
    expect_game(tab, "012 123")
    press(tab, "Undo")
    press(tab, "Rules")
    keys(tab, "Escape", "0")
    expect_game(tab, "010 123")
    assert lines_of(tab) == ["010 123", "012 123"]


def test_a_new_game_gives_no_best_moves_away(tab):
    load(tab, RECORD)
    expect(tab.locator("#places")).to_contain_text("★")
    press(tab, "New game")
    expect(tab.locator("#analysis")).not_to_be_checked()
    expect(tab.locator("#places")).not_to_contain_text("★")


def test_after_a_choice_in_a_menu_the_keys_belong_to_the_board(tab):
    load(tab, "012")
    add_agent(tab, "random")
    keys(tab, "ArrowDown", "ArrowLeft")
    expect_game(tab, "012", shown="01")
    tab.focus("#waves")
    choose(tab, "waves", "support:highest")
    keys(tab, "ArrowDown", "ArrowRight", "p")
    expect_game(tab, "012 654")
    assert link_of(tab).agents == ("support:lowest", "random")


@pytest.mark.parametrize("opened_by", ["click", "Space"])
def test_after_a_menu_is_closed_with_escape_the_keys_belong_to_the_board(tab, opened_by):
    if opened_by == "click":
        tab.click("#waves")
    else:
        tab.press("#waves", opened_by)
    keys(tab, "Escape", "0", "1", "ArrowLeft")
    expect_game(tab, "01", shown="0")
    expect(tab.locator("#waves")).to_have_value("support:lowest")


def test_a_choice_in_a_menu_that_a_key_opened_gives_the_keys_back(tab):
    tab.press("#waves", "Space")
    keys(tab, "ArrowDown", "Enter", "0")
    assert (link_of(tab).waves, lines_of(tab)) == ("support:highest", ["0"])


def test_typing_reaches_only_the_menu_and_escape_adds_no_agent(tab):
    tab.locator("#waves").press_sequentially("master")
    keys(tab, "Enter", "0")
    assert (link_of(tab).waves, link_of(tab).analysis, lines_of(tab)) == ("master", False, ["0"])
    tab.press("#add-agent", "Enter")
    keys(tab, "Tab", "Escape")
    expect(tab.locator("#other-agents")).to_be_hidden()
    expect(button(tab, "Add an agent…")).to_be_focused()
    assert link_of(tab).agents == ("support:lowest",)
    keys(tab, "Enter", "Tab", "Enter")
    assert link_of(tab).agents == ("support:lowest", "support:highest")


def test_what_is_notable_stays_until_the_agents_turn_is_over(tab):
    load(tab, "0/0/1/0/1/0/0 frfrfr w3 13 24 4 5")
    press(tab, "Swap sides")
    keys(tab, "2")
    expect(tab.locator("#counter")).to_have_text("End, after 4")
    expect(tab.locator("#news .notable")).to_contain_text(["swallows", "barrel", "jet-ski"])
    keys(tab, "1")
    expect(tab.locator("#news")).not_to_contain_text("barrel")


def test_a_slow_request_shows_a_sign(tab):
    sign, held = tab.get_by_text("Waiting for the server"), hold(tab, "position")
    expect(sign).to_be_hidden()
    with tab.expect_request("**/api/position"):
        place(tab, 0).click()
    expect(sign).to_be_visible()
    held[0].continue_()
    expect(sign).to_be_hidden()


def test_an_agent_that_fails_is_asked_once_and_a_person_can_move_for_it(tab, complaints):
    tab.route("**/api/reply", lambda request: request.fulfill(status=400, json={"detail": "No"}))
    stop_the_clock(tab)
    keys(tab, *"012")
    assert pass_time(tab, 10) == 1
    expect(tab.get_by_role("alert")).to_have_text("Error: No")
    settle(tab)
    assert pass_time(tab, 10_000) == 0
    keys(tab, "6")
    expect_game(tab, "012 6")
    forgive_refusals(complaints)


def test_a_swallow_the_barrel_and_the_jet_ski_are_shown_in_motion_and_words(tab):
    tab.emulate_media(reduced_motion="no-preference")
    tab.evaluate(
        """() => {
          const animate = Element.prototype.animate;
          window.moved = [];
          Element.prototype.animate = function (...how) {
            moved.push(this.classList[0]);
            return animate.apply(this, how);
          };
        }"""
    )
    # Both are due at the end of round 24.
    load(tab, "0/0/1/0/1/0/0 frfrfr w3 13 24 4 5")
    expect(tab.locator("#drawing")).to_contain_text("Barrel throws after this round")
    place(tab, 2).click()
    for sign in ("swallowed!", "barrel hit!", "The jet-ski turns the waves!"):
        expect(tab.locator("#drawing").get_by_text(sign)).to_be_visible()
    expect(tab.locator("#news .notable")).to_have_count(3)
    expect(tab.locator("#drawing")).to_contain_text("Jet-ski rides in 6 rounds")
    moved = {name for name in tab.evaluate("moved") if not name.startswith("mark-")}
    assert moved == {"wave-2", "cleaner-8-5", "cleaner-0-0", "barrel", "jet-ski"}


def test_the_values_appear_when_the_table_is_solved(serving, open_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    (tmp_path / "tables").mkdir()
    lock = filelock.FileLock(table_path(Rules(cleaners=2)).with_suffix(".lock"))
    lock.acquire()
    with serving("random", "--rule", "cleaners=2") as server:
        tab = open_tab(server.address)
        expect(tab.locator("#no-values")).to_contain_text("still being solved")
        keys(tab, *"a012")
        expect(tab.locator("#counter")).to_have_text("End, after 6")
        choose(tab, "cleaners", "perfect")
        press(tab, "Play")
        expect(tab.locator("#prompt")).to_contain_text("perfect cannot move until")
        lock.release()
        expect(tab.locator("#prompt")).to_have_text(re.compile(r"(win|A draw,) \d:\d"))
        expect(tab.locator("#chart")).to_be_visible()
        expect(tab.locator("#no-values")).to_be_hidden()
        tab.close()
