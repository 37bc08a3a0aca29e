"""What the Chromium tests do on the page, and expect of it."""

from playwright.sync_api import expect

from fw_agents.playing.reading import read_pasted
from fw_env import State

RECORD = "012 246 001 135 003 456 012 123"
READ_STORED_GAMES = """
  const keys = Object.keys(localStorage).filter((key) => key.startsWith("freakwave/game/"));
  return keys.sort().map((key) => JSON.parse(localStorage[key]));
"""


def settle(tab):
    expect(tab.locator("main")).to_have_attribute("aria-busy", "false")


def place(tab, action):
    return tab.locator(f'#places [data-action="{action}"]')


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def press(tab, name):
    button(tab, name).click()
    settle(tab)


def load(tab, text):
    tab.fill("#pasted", text)
    press(tab, "Load")


def choose(tab, menu, value):
    tab.select_option(f"#{menu}", value)
    settle(tab)


def add_agent(tab, name):
    tab.click("#add-agent")
    tab.locator("#other-agents").get_by_title(name, exact=True).click()
    settle(tab)


def keys(tab, *names):
    for name in names:
        tab.keyboard.press(name)
    settle(tab)


def attack(tab, agent, side):
    button(tab, f"Attack {agent} as the {side}").click()
    expect(tab.locator("#note")).to_contain_text(f"found for {agent} as the {side}")
    settle(tab)


def attack_while_playing(tab, agent, side):
    button(tab, f"Attack {agent} as the {side}").click()
    press(tab, "Open")
    expect(tab.locator("#note")).to_contain_text(f"found for {agent} as the {side}")


def listed_move(tab, path):
    return tab.locator(f"""#moves [data-command='["select","{path.replace(" ", "")}"]']""")


def link_of(tab):
    settle(tab)
    return read_pasted(tab.input_value("#link"), None)


def lines_of(tab):
    return [str(line) for line in link_of(tab).lines]


def recent(tab):
    return tab.locator("#recent .open")


def stored_games(tab):
    return tab.evaluate(f"() => {{ {READ_STORED_GAMES} }}")


def expect_game(tab, record, *, shown=None):
    expect(tab.locator("#record")).to_have_value(record)
    state = State.from_moves(record if shown is None else shown)
    expect(tab.locator("#position")).to_have_value(str(state))


def open_elsewhere(tab, open_tab):
    """Opens the tab's link as somebody else's browser would, which has none of its games."""
    address = tab.input_value("#link")
    tab.evaluate("localStorage.clear()")
    tab.close()
    return open_tab(address)


def branch_off(tab):
    load(tab, RECORD)
    listed_move(tab, "012 2").click()
    place(tab, 5).click()
    expect_game(tab, "012 512")


def stop_the_clock(tab):
    tab.clock.install(time=0)
    tab.reload()
    settle(tab)
    tab.clock.pause_at(3600)


def pass_time(tab, milliseconds):
    """How many agents' moves the page asks for meanwhile."""
    tab.evaluate(
        """() => {
          window.asked = 0;
          window.realFetch ??= fetch;
          window.fetch = (url, how) => ((asked += url.endsWith("reply")), realFetch(url, how));
        }"""
    )
    tab.clock.run_for(milliseconds)
    return tab.evaluate("asked")


def hold(tab, route):
    """The requests to a route, which get no answer until the test lets them continue."""
    held = []
    tab.route(f"**/api/{route}", lambda request: held.append(request))
    return held


def let_through(tab, route):
    """Later requests to the route are answered again."""
    tab.route(f"**/api/{route}", lambda request: request.continue_())


def forgive_refusals(complaints):
    assert complaints
    assert all("Failed to load resource" in complaint for complaint in complaints)
    complaints.clear()
