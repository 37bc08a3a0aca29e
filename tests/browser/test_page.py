import re

import filelock
import pytest
from playwright.sync_api import expect

import fw_agents
from fw_agents.evaluation.review import review
from fw_env import Rules, State
from fw_env.drawing import captions
from fw_env.solver.cache import table_path
from fw_env.state import position_of
from support import inputs_for, lowest

RECORD = "012 246 001 135 003 456 012 123"


def place(tab, action):
    return tab.locator(f'#places [data-action="{action}"]')


def marked_places(tab):
    return tab.locator('#places [aria-disabled="false"]')


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def load(tab, text):
    tab.fill("#pasted", text)
    press(tab, "Load")


def expect_game(tab, record, *, shown=None):
    expect(tab.locator("#record")).to_have_value(record)
    state = State.from_moves(record if shown is None else shown)
    expect(tab.locator("#position")).to_have_value(str(state))


@pytest.mark.parametrize("side", ["cleaners", "waves"])
def test_a_whole_game_by_clicking(tab, side):
    if side == "waves":
        press(tab, "Swap sides")
    state = State.initial()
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
    expect(tab.locator("#prompt")).to_have_text(f"{captions.headline(position_of(state))}.")
    expect(marked_places(tab)).to_have_count(0)
    assert State.from_moves(tab.input_value("#record")) == state


def test_undo_takes_back_the_reply_too(tab):
    expect(tab.locator("#undo")).to_be_disabled()
    for action in (0, 1, 2):
        place(tab, action).click()
    expect_game(tab, "012 123")
    press(tab, "Undo")
    expect_game(tab, "01")
    place(tab, 0).click()
    expect_game(tab, "010 123")
    press(tab, "New game")
    expect_game(tab, "")
    press(tab, "Back to the previous game")
    expect_game(tab, "010 123")


def test_a_late_reply_does_not_land_in_another_game(tab):
    held = []
    tab.route("**/api/reply", lambda route: held.append(route))
    with tab.expect_request("**/api/reply"):
        tab.keyboard.type("012")
    tab.keyboard.press("u")
    expect_game(tab, "01")
    with tab.expect_request_finished(lambda request: request.url.endswith("reply")):
        held[0].continue_()
    tab.keyboard.press("ArrowLeft")
    expect_game(tab, "01", shown="0")


def test_two_people_play_by_keyboard(tab):
    tab.select_option("#waves", label="a person")
    tab.keyboard.type("01224")
    expect_game(tab, "012 24")
    tab.keyboard.type("4")
    expect(tab.locator("#error")).to_have_text("4 is not legal now; legal: 1, 3, 5, 6")
    tab.keyboard.type("u")
    expect_game(tab, "012 2")
    place(tab, 6).press("Enter")
    expect_game(tab, "012 26")
    expect(tab.locator("#error")).to_be_hidden()


def test_loading_stepping_and_branching(tab):
    load(tab, "\ufeff" + RECORD.replace(" ", ",\r\n"))
    expect_game(tab, RECORD)
    tab.keyboard.press("Home")
    for key in ["ArrowRight"] * 4 + ["ArrowLeft"]:
        tab.keyboard.press(key)
    expect_game(tab, RECORD, shown="012")
    place(tab, 5).click()
    expect_game(tab, "012 512")
    press(tab, "Back to the main line")
    expect_game(tab, RECORD, shown="012")
    tab.locator('#moves [data-at="9"]').click()
    expect_game(tab, RECORD, shown="012 246 001")


def test_a_loaded_position_waits_until_the_agent_is_told_to_play(tab):
    position = str(State.from_moves("012"))
    load(tab, position)
    expect(tab.locator("#position")).to_have_value(position)
    press(tab, "Play on from here")
    expect(tab.locator("#record")).to_have_value(f"{position}  123")


def test_a_refutation_opens_at_the_first_blunder(tab, oracle):
    found = fw_agents.attack(lowest, side="waves", width=50)
    blunders = [move for move in review(found.moves, oracle) if move.regret]
    first = next(move for move in blunders if move.before.to_move == "waves")
    press(tab, "Attack its waves")
    expect(tab.locator("#note")).to_contain_text(f"the number saved is {found.saved};")
    expect(tab.locator("#record")).to_have_value(found.moves)
    expect(tab.locator("#position")).to_have_value(str(first.before))
    expect(tab.locator("#choices td:nth-child(2)")).to_have_text(
        [
            f"{value} ★ best" if value == first.best_value else str(value)
            for value in first.values.values()
        ]
    )
    expect(tab.locator("#choices tr", has_text="played")).to_contain_text("100%")
    expect(tab.locator("#graph .blunder")).to_have_count(len(blunders))
    press(tab, "Next blunder")
    expect(tab.locator("#position")).to_have_value(str(blunders[blunders.index(first) + 1].before))
    tab.locator("#graph .blunder").last.click()
    expect(tab.locator("#position")).to_have_value(str(blunders[-1].before))
    press(tab, "One move on")
    expect(tab.locator("#news")).to_contain_text("Blunder")


def test_a_shared_link_opens_in_a_tab_that_leaves_the_first_alone(tab, open_tab):
    load(tab, RECORD)
    press(tab, "One move back")
    expect_game(tab, RECORD, shown=RECORD[:-1])
    tab.locator('[data-copies="link"]').click()
    expect(tab.locator('[data-copies="link"]')).to_have_text("Copied")
    link = tab.evaluate("navigator.clipboard.readText()")
    expect(tab).to_have_url(link)
    other = open_tab(link)
    expect_game(other, RECORD, shown=RECORD[:-1])
    place(other, 6).click()
    expect_game(other, RECORD[:-1] + "6")
    tab.reload()
    expect_game(tab, RECORD, shown=RECORD[:-1])


def test_a_refused_text_is_explained_and_changes_nothing(tab, complaints):
    place(tab, 0).click()
    for text, reason in {
        "012 226": "Move 5 of the record: action 2 is illegal for the waves; legal actions: 1, 3",
        "<img src=x> frfrfr": "'<img src=x> frfrfr' is no position",
        "0" * 70_000: "too long",
    }.items():
        load(tab, text)
        expect(tab.locator("#load-error")).to_contain_text(reason)
    expect_game(tab, "0")
    assert all("Failed to load resource" in complaint for complaint in complaints)
    complaints.clear()


def test_names_stay_text(open_tab, address, marked_up_agent):
    tab = open_tab(f"{address}#v=1&waves=%3Cimg+src%3Dy%3E")
    expect(tab.locator("#note")).to_contain_text("unknown agent '<img src=y>'")
    tab.select_option("#agent", label=marked_up_agent)
    expect(tab.locator("#attack-cleaners")).to_be_disabled()
    press(tab, "Attack its waves")
    expect(tab.locator("#note")).to_contain_text(f"found for {marked_up_agent} as the waves")
    expect(tab.locator("img")).to_have_count(0)


def test_a_swallow_the_barrel_and_the_jet_ski_are_shown_in_motion_and_words(tab):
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


def test_it_fits_a_phone(tab, marked_up_agent):
    tab.set_viewport_size({"width": 360, "height": 640})
    tab.select_option("#waves", label=marked_up_agent)
    load(tab, RECORD)
    expect_game(tab, RECORD)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    expect(place(tab, 0)).to_be_in_viewport(ratio=0.99)
    assert place(tab, 0).bounding_box()["width"] >= 40
    press(tab, "Rules")
    expect(tab.get_by_text("They take exactly three steps")).to_be_in_viewport()


def test_the_values_appear_when_the_table_is_solved(serving, open_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    (tmp_path / "tables").mkdir()
    lock = filelock.FileLock(table_path(Rules(cleaners=2)).with_suffix(".lock"))
    lock.acquire()
    with serving("--rule", "cleaners=2") as address:
        tab = open_tab(address)
        expect(tab.locator("#table-missing")).to_contain_text("still being solved")
        tab.keyboard.type("a012")
        expect(tab.locator("#counter")).to_have_text("Move 6 of 6")
        tab.select_option("#cleaners", "perfect")
        expect(tab.locator("#prompt")).to_contain_text("perfect cannot move yet")
        lock.release()
        expect(tab.locator("#prompt")).to_have_text(re.compile(r"(win|A draw,) \d:\d"))
        expect(tab.locator("#graph")).to_be_visible()
        expect(tab.locator("#table-missing")).to_be_hidden()
        tab.close()
