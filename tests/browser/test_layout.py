from itertools import pairwise

import pytest
from playwright.sync_api import expect

from browser.steps import (
    add_agent,
    attack,
    attack_while_playing,
    button,
    choose,
    forgive_refusals,
    keys,
    load,
    place,
    settle,
)

SIZES = [(360, 640), (390, 720), (450, 800), (590, 800), (844, 390), (1000, 700), (1280, 800)]
# What a finger would hit in the middle of each of them, and whether its text fits.
COVERED_OR_CUT = """all => all.filter((node) => {
  const { x, y, width, height } = node.getBoundingClientRect();
  const hit = document.elementFromPoint(x + width / 2, y + height / 2);
  return !node.contains(hit) || node.scrollWidth > node.clientWidth + 1;
}).map((node) => node.id || node.textContent)"""


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_the_board_and_its_analysis_are_in_view_and_keep_still(tab, twins, width, height):
    tab.set_viewport_size({"width": width, "height": height})
    attack(tab, "support:lowest", "waves")
    expect(tab.locator("#note")).to_be_in_viewport(ratio=0.99)
    add_agent(tab, "champion")
    choose(tab, "waves", twins[1])
    tab.evaluate("scrollTo(0, 0)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("header button, #game button, .menu").evaluate_all(COVERED_OR_CUT) == []
    assert place(tab, 0).bounding_box()["width"] >= 40

    # As far as the table needs, but never so far that the buttons above it are covered.
    tab.evaluate("document.querySelector('#choices').scrollIntoView({ block: 'nearest' })")
    if height < 700 and width < height:
        tab.evaluate("scrollBy(0, jumps.getBoundingClientRect().top - game.offsetHeight)")
    watched = tab.locator("#next-blunder, #forward, #chart, #moves")
    boxes = "all => all.map((node) => node.getBoundingClientRect().toJSON())"
    before, spot = watched.evaluate_all(boxes), button(tab, "Next blunder").bounding_box()
    seen = set()
    for _ in range(4):
        tab.mouse.click(spot["x"] + 5, spot["y"] + 5)
        settle(tab)
        seen.add(tab.inner_text("#counter"))
        keys(tab, "ArrowRight")
        assert watched.evaluate_all(boxes) == before
    assert len(seen) == 4
    expect(tab.locator("#drawing")).to_be_in_viewport(ratio=0.99)
    assert (
        tab.locator("#jumps button, #choices tbody td:first-child").evaluate_all(COVERED_OR_CUT)
        == []
    )


def test_an_error_appears_on_a_phones_screen(tab, complaints):
    tab.set_viewport_size({"width": 390, "height": 720})
    load(tab, "015")
    expect(tab.get_by_role("alert")).to_be_in_viewport(ratio=0.99)
    assert tab.evaluate("scrollY") > 0
    tab.evaluate("pasted.scrollIntoView({ block: 'end' })")
    assert tab.locator("#pasted").evaluate_all(COVERED_OR_CUT) == []
    tab.evaluate("scrollTo(0, 0)")
    assert tab.locator("header button, #game button").evaluate_all(COVERED_OR_CUT) == []
    forgive_refusals(complaints)


@pytest.mark.parametrize(
    ("game", "move", "count"),
    [("0/0/1/0/1/0/0 frfrfr w3 13 24 4 5", "2", 3), ("01051610034500043122121", "3", 4)],
)
def test_a_phone_shows_what_happened_and_then_an_attacks_blunder_controls(tab, game, move, count):
    tab.set_viewport_size({"width": 390, "height": 720})
    load(tab, game)
    keys(tab, move)
    expect(tab.locator("#news .notable")).to_have_count(count)
    for sentence in tab.locator("#news .notable").all():
        expect(sentence).to_be_in_viewport(ratio=0.99)
    attack_while_playing(tab, "support:lowest", "waves")
    assert tab.locator("#note, #jumps button, #verdict").evaluate_all(COVERED_OR_CUT) == []
    controls = tab.locator("button:visible, select:visible")
    low = "all => all.filter((node) => node.offsetHeight < 40).map((node) => node.outerHTML)"
    assert controls.evaluate_all(low) == []


@pytest.mark.parametrize("width", [390, 1280])
def test_four_agents_fit_the_table_with_their_names_whole(open_tab, address, width):
    agents = "&agent=".join(["support:highest", "lookahead", "grandmaster", "champion"])
    tab = open_tab(f"{address}#v=2&moves=012246001&agent={agents}&analysis=1")
    tab.set_viewport_size({"width": width, "height": 800})
    assert tab.locator(".scrolls").evaluate("node => node.scrollWidth <= node.clientWidth")
    lines_of_each_word = """all => all.flatMap((heading) => [...heading.childNodes])
      .filter((node) => node.nodeType === Node.TEXT_NODE).map((word) => {
        const range = new Range();
        range.selectNode(word);
        return range.getClientRects().length;
      })"""
    headings = tab.locator("#choices thead div")
    assert headings.evaluate_all(lines_of_each_word) == [1] * 7
    boxes = [heading.bounding_box() for heading in headings.all()]
    assert all(right["x"] - left["x"] - left["width"] > 5 for left, right in pairwise(boxes[1:]))


def test_names_that_differ_only_at_the_end_are_shown_to_the_end(tab, twins):
    tab.set_viewport_size({"width": 390, "height": 720})
    for side, name in zip(("cleaners", "waves"), twins, strict=True):
        choose(tab, side, name)
        add_agent(tab, name)
    for names in (
        tab.locator("#cleaners-name, #waves-name"),
        tab.locator("#agents li + li b"),
        tab.locator("#choices thead th:nth-child(n + 4)"),
    ):
        assert [text.rpartition("-")[2] for text in names.all_inner_texts()] == [
            "name",
            "name/last",
        ]
        assert names.evaluate_all("all => all.every((n) => n.scrollWidth <= n.clientWidth + 1)")
