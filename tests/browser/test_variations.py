"""The tree of variations, and that no game is lost."""

import json
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser.steps import (
    RECORD,
    add_agent,
    attack,
    attack_while_playing,
    branch_off,
    button,
    choose,
    expect_game,
    forgive_refusals,
    hold,
    keys,
    let_through,
    lines_of,
    link_of,
    listed_move,
    load,
    open_elsewhere,
    place,
    press,
    recent,
    settle,
    stop_the_clock,
    stored_games,
)
from fw_agents.playing.lines import Line
from fw_env import State

FORMATS = Path(__file__).parent.parent / "data" / "formats"


def test_a_variation_can_be_visited_promoted_deleted_and_restored(tab):
    branch_off(tab)
    assert lines_of(tab) == [RECORD, "012 512"]
    expect(tab.locator("#moves .variation button")).to_have_text(
        ["5", "1", "2", "…"], use_inner_text=True
    )
    keys(tab, "Home", "End")
    expect_game(tab, "012 512")
    press(tab, "Main line")
    expect_game(tab, RECORD, shown="012")
    listed_move(tab, "012 51").click()
    press(tab, "Promote")
    expect_game(tab, "012 512", shown="012 5")
    assert lines_of(tab) == ["012 512", RECORD]
    listed_move(tab, "012 2").click()
    press(tab, "Delete")
    assert lines_of(tab) == ["012 512"]
    expect(button(tab, "Delete")).to_be_disabled()
    press(tab, "Restore")
    assert lines_of(tab) == ["012 512", RECORD]


def test_a_long_variation_is_folded_until_it_is_followed(open_tab, address):
    tab = open_tab(f"{address}#v=2&moves=000&branches=1-{RECORD.replace(' ', '')[1:]}")
    expect(listed_move(tab, RECORD)).to_be_hidden()
    expect(tab.locator("#moves .variation .end")).to_have_accessible_name("+2 rounds…")
    listed_move(tab, "012 246 0").click()
    expect(listed_move(tab, RECORD)).to_be_visible()
    press(tab, "Main line")
    expect(listed_move(tab, RECORD)).to_be_hidden()


def test_a_double_click_deletes_one_line_and_no_click_the_main_line(open_tab, address):
    tab = open_tab(f"{address}#v=2&moves=000&branches=2-1,1-10,2-2&line=2")
    button(tab, "Delete").dblclick()
    assert lines_of(tab) == ["000", "001", "012"]
    press(tab, "Main line")
    button(tab, "Delete").click(force=True)
    assert lines_of(tab) == ["000", "001", "012"]


def test_deleted_lines_come_back_in_turn_after_steps_and_a_reload(tab):
    branch_off(tab)
    attack_while_playing(tab, "support:lowest", "waves")
    lines, note = lines_of(tab), tab.inner_text("#note")
    press(tab, "Delete")
    listed_move(tab, "012 5").click()
    press(tab, "Delete")
    keys(tab, "Home")
    tab.reload()
    assert lines_of(tab) == [RECORD]
    press(tab, "Restore")
    assert lines_of(tab) == [RECORD, "012 512"]
    press(tab, "Restore")
    assert lines_of(tab) == lines
    expect(tab.locator("#note")).to_have_text(note)
    expect(button(tab, "Restore")).to_be_disabled()


def test_attacks_and_branches_join_the_loaded_game(tab):
    load(tab, RECORD)
    attack(tab, "support:lowest", "cleaners")
    attack(tab, "support:lowest", "waves")
    attacks = set(lines_of(tab)) - {RECORD}
    expect(tab.locator("#moves i")).to_have_count(2)
    link = link_of(tab)
    keys(tab, "9")
    expect(tab.get_by_role("alert")).to_be_visible()
    place(tab, link.line.states[link.at].legal_actions()[-1]).click()
    expect(tab.locator("#note")).to_be_hidden()
    expect(tab.locator("#message")).to_be_hidden()
    press(tab, "Main line")
    expect(tab.locator("#record")).to_have_value(RECORD)
    assert len(attacks) == 2
    assert len(set(lines_of(tab)) - attacks) == 2


def test_an_attack_leaves_a_game_from_a_position_in_the_list(tab):
    position = str(State.from_moves("012"))
    load(tab, position)
    attack(tab, "support:lowest", "waves")
    recent(tab).filter(has_text=position).click()
    expect(tab.locator("#record")).to_have_value(position)
    expect(tab.locator("#note")).to_be_hidden()


def test_double_clicks_lose_no_game_and_leave_one_step_for_back(tab):
    keys(tab, *"00")
    tab.fill("#pasted", RECORD)
    button(tab, "Load").dblclick()
    expect_game(tab, RECORD)
    button(tab, "New game").dblclick()
    expect_game(tab, "")
    expect(recent(tab)).to_have_count(2)
    for record in (RECORD, "00"):
        tab.go_back()
        expect_game(tab, record)
    tab.go_forward()
    expect_game(tab, RECORD)


def test_back_returns_from_a_branch_and_a_reload_stays_on_it(tab):
    branch_off(tab)
    before = link_of(tab)
    tab.reload()
    assert link_of(tab) == before
    tab.go_back()
    expect_game(tab, RECORD, shown="012")
    tab.go_forward()
    expect_game(tab, "012 512")
    assert link_of(tab) == before


def test_a_reload_stays_on_a_branch_whose_history_entry_the_browser_drops(tab):
    load(tab, RECORD)
    listed_move(tab, "012 2").click()
    earlier = tab.evaluate("history.state")
    place(tab, 5).click()
    expect_game(tab, "012 512")
    settle(tab)
    # What Firefox does to an entry that is pushed as a reload begins.
    tab.evaluate("entry => history.replaceState(entry, '')", earlier)
    tab.reload()
    expect_game(tab, "012 512")
    tab.go_back()
    expect_game(tab, RECORD, shown="012")


def test_a_slow_reload_keeps_a_command_whose_request_it_broke_off(tab, complaints):
    stop_the_clock(tab)
    tab.route("**/api/open", lambda request: request.abort())
    tab.fill("#pasted", RECORD)
    tab.evaluate("dispatchEvent(new Event('beforeunload'))")
    with tab.expect_event("console"):
        button(tab, "Load").click()
    tab.clock.run_for(5000)
    tab.unroute("**/api/open")
    tab.reload()
    expect_game(tab, RECORD)
    forgive_refusals(complaints)


def test_a_reload_keeps_moves_that_the_server_has_not_seen(tab):
    choose(tab, "waves", "")
    hold(tab, "position")
    tab.keyboard.type("01224u6")
    let_through(tab, "position")
    tab.reload()
    assert lines_of(tab) == ["012 26", "012 24"]


def test_a_reload_keeps_an_attack_that_is_under_way(tab):
    hold(tab, "attack")
    with tab.expect_request("**/api/attack"):
        button(tab, "Attack support:lowest as the waves").click()
    let_through(tab, "attack")
    tab.reload()
    expect(tab.locator("#note")).to_contain_text("found for support:lowest as the waves")


def test_two_tabs_on_one_game_keep_each_others_moves(tab, open_tab, address):
    keys(tab, "0")
    other = open_tab(address)
    recent(other).click()
    keys(other, "1")
    expect(listed_move(tab, "01")).to_be_visible()
    keys(tab, "0")
    expect(listed_move(other, "00")).to_be_visible()
    assert lines_of(tab) == lines_of(other) == ["01", "00"]


def test_a_move_does_not_overwrite_one_that_another_tab_made_meanwhile(tab, open_tab, address):
    keys(tab, "0")
    other = open_tab(address)
    recent(other).click()
    settle(other)
    held = hold(tab, "tree")
    with tab.expect_request("**/api/tree"):
        tab.keyboard.press("0")
    keys(other, "1")
    assert stored_games(other)[0]["lines"] == ["01"]
    while stored_games(tab)[0]["lines"] != ["01"]:
        pass  # The browser hands the other tab's change on in its own time.
    let_through(tab, "tree")
    held[0].continue_()
    expect(listed_move(other, "00")).to_be_visible()
    assert lines_of(tab) == lines_of(other) == ["01", "00"]


@pytest.mark.parametrize(
    ("version", "label"),
    [
        (1, "Players not recorded."),
        *((n, "Cleaners: a person. Waves: lookahead, random.") for n in (2, 3)),
    ],
)
def test_a_stored_game_opens_and_a_damaged_one_is_left_alone(tab, version, label):
    text = (FORMATS / f"page-game-v{version}.json").read_text()
    stored = {f"freakwave/game/{json.loads(text)['id']}": text, "freakwave/game/cut": text[:99]}
    tab.evaluate("stored => Object.assign(localStorage, stored) && null", stored)
    tab.reload()
    recent(tab).click()
    assert lines_of(tab) == ["012 246 001", "012 512", "000"]
    assert (link_of(tab).at, link_of(tab).agents) == (4, ("random", "perfect"))
    expect(tab.locator("#note")).to_have_text("A note.")
    expect(tab.locator("#waves")).to_have_value("lookahead")
    expect(tab.locator("#recent .label")).to_have_text(label)
    load(tab, "#v=4&game=cut&moves=0")
    assert tab.evaluate("localStorage['freakwave/game/cut']") == text[:99]


def test_a_game_that_was_deleted_in_version_2_can_be_restored(tab):
    text = (FORMATS / "page-game-v2.json").read_text()
    tab.evaluate("text => localStorage.setItem('freakwave/deleted/1798260000000', text)", text)
    tab.reload()
    press(tab, "Restore game")
    recent(tab).click()
    assert lines_of(tab) == ["012 246 001", "012 512", "000"]


def test_a_full_storage_is_reported_and_play_goes_on(tab):
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    keys(tab, *"01")
    expect_game(tab, "01")
    expect(tab.get_by_role("alert")).to_contain_text("cannot store the game, so keep its link")
    expect(tab).to_have_url(tab.input_value("#link"))
    tab.reload()
    expect_game(tab, "01")


def test_a_link_shares_the_tree_the_agents_and_which_lines_are_attacks(tab, open_tab):
    branch_off(tab)
    attack_while_playing(tab, "support:lowest", "waves")
    add_agent(tab, "champion")
    tab.locator('[data-copies="link"]').click()
    expect(tab.locator('[data-copies="link"]')).to_have_text("Copied")
    address, link = tab.evaluate("navigator.clipboard.readText()"), link_of(tab)
    expect(tab).to_have_url(address)
    other = open_elsewhere(tab, open_tab)
    assert link_of(other) == link
    expect(other.locator("#moves i")).to_have_text("Attack on support:lowest as the waves")
    expect(other.locator("#note")).to_have_text("Attack on support:lowest as the waves.")
    expect(other.locator("#verdict")).to_contain_text("by the waves (support:lowest)")
    assert (link.waves, link.agents) == ("support:lowest", ("support:lowest", "champion"))


def test_a_released_link_opens(open_tab, address):
    link = link_of(open_tab(f"{address}#v=1&moves=012246&at=4&waves=random&analysis=1."))
    assert (str(link.line), link.at, link.analysis) == ("012 246", 4, True)
    assert (link.cleaners, link.waves, link.agents) == (None, "random", ("random",))


def test_a_refused_text_is_explained_and_changes_nothing(tab, complaints):
    load(tab, "\ufeff" + RECORD.replace(" ", ",\r\n") + ".")
    for text, reason in {
        "012 226": "move 5 of the record: action 2 is illegal for the waves; legal actions: 1, 3",
        "<img src=x> frfrfr": "'<img src=x> frfrfr' is no position",
        ",": "holds no moves",
        "http://127.0.0.1:8000/": "that address holds no game",
        "0" * 70_000: "too long",
    }.items():
        load(tab, text)
        expect(tab.get_by_role("alert")).to_contain_text(reason)
    expect_game(tab, RECORD)
    forgive_refusals(complaints)


def test_a_refused_link_stays_in_the_address_bar(open_tab, address, complaints):
    refused = f"{address}#v=1&moves=015"
    tab = open_tab(refused)
    tab.reload()
    expect(tab.get_by_role("alert")).to_contain_text("move 3 of the record")
    assert tab.url == refused
    tab.goto(refused.replace("015", "012"))
    expect_game(tab, "012")
    tab.goto(refused)
    expect(tab.get_by_role("alert")).to_contain_text("move 3 of the record")
    keys(tab, "ArrowLeft")
    assert tab.url == refused
    keys(tab, "0")
    tab.go_back()
    expect(tab).to_have_url(refused)
    settle(tab)
    forgive_refusals(complaints)


def random_moves(line, count, chance):
    while count and not line.end.is_over:
        line, count = line.then(chance.choice(line.end.legal_actions())), count - 1
    return line


def test_after_random_use_every_game_can_be_reached(tab, open_tab, address):
    chance, entered = random.Random(0), set()

    def click(selector, clicks=1):
        found = tab.locator(f'{selector}:not([aria-disabled="true"])')
        if found.count():
            found.nth(chance.randrange(found.count())).click(click_count=clicks)

    def type_moves():
        link = link_of(tab)
        line = random_moves(link.line.until(link.at), chance.randint(1, 4), chance)
        tab.locator("h1").click()
        tab.keyboard.type(line.digits[link.at :])
        entered.add(line)

    def paste():
        start = State.from_moves(chance.choice(["", "", "012"]))
        line = random_moves(Line.of(start), chance.randint(1, 12), chance)
        tab.fill("#pasted", str(line))
        click("#load", chance.randint(1, 2))
        entered.add(line)

    def attack_a_side():
        keys(tab, "ArrowRight")  # Someone who is playing would have to press Open.
        attack(tab, "support:lowest", chance.choice(["cleaners", "waves"]))

    def go(direction):
        if tab.evaluate(f"navigation.canGo{direction.title()}"):
            getattr(tab, f"go_{direction}")()

    choose(tab, "waves", "")
    clicks = [
        "#moves button:visible",
        "#recent .open",
        "#controls button",
        "#promote",
        "#main-line",
    ]
    acts = [
        *(type_moves, type_moves, type_moves, paste, attack_a_side),
        *(lambda selector=selector: click(selector) for selector in clicks),
        lambda: click("#new-game", chance.randint(1, 2)),
        lambda: go("forward"),
    ]
    for _ in range(50):
        chance.choice(acts)()
        # At once, while the page may still be at work.
        chance.choice([tab.reload, lambda: go("back"), lambda: None, lambda: None])()
        entered.update(link_of(tab).lines)
    tab.close()

    tab, reached = open_tab(address), []
    for index in range(recent(tab).count()):
        recent(tab).nth(index).click()
        reached += link_of(tab).lines
    beginnings = {line.until(count) for line in reached for count in range(len(line.states))}
    assert len(entered) >= 10
    assert [str(line) for line in entered - beginnings if line.actions] == []


def test_a_step_in_a_tree_of_2000_moves_asks_once_and_redraws_no_list(open_tab, address):
    chance = random.Random(0)
    line = main = random_moves(Line.of(State.initial()), 120, chance)
    known, branches = {main.digits[:count] for count in range(121)}, []
    while len(known) <= 2000:
        kept = chance.randrange(len(line.actions))
        line = random_moves(line.until(kept), 30, chance)
        known |= {line.digits[:count] for count in range(len(line.states))}
        branches.append(f"{kept}-{line.digits[kept:]}")
    fields = f"moves={main.digits}&branches={','.join(branches)}&agent=champion&analysis=1&at=0"
    tab, asked = open_tab(f"{address}#v=2&{fields}"), []
    expect(tab.locator("#moves button:not(.end)")).to_have_count(len(known) - 1)
    tab.on("request", lambda request: "/api/" in request.url and asked.append(request))
    tab.evaluate(
        """() => {
          window.changes = 0;
          const all = { subtree: true, childList: true, attributes: true };
          new MutationObserver((found) => (changes += found.length)).observe(moves, all);
        }"""
    )
    for _ in range(20):
        keys(tab, "ArrowRight")
    expect_game(tab, str(main), shown=main.digits[:20])
    expect(listed_move(tab, main.digits[:21])).to_be_in_viewport()
    assert len(asked) == 20
    assert max(len(request.post_data) for request in asked) < 200
    assert tab.evaluate("changes") == 2 * 20
