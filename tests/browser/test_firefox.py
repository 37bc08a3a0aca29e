"""The main jobs in a second browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from browser.steps import READ_STORED_GAMES, RECORD
from fw_agents.playing.reading import read_pasted
from fw_env import State

QUIET_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


@pytest.fixture
def firefox(monkeypatch):
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    assert browser and driver, "this test needs Firefox and geckodriver on the PATH: see .ci/run"
    # With both paths given, Selenium has no reason to download anything.
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    for name, value in QUIET_PREFERENCES.items():
        options.set_preference(name, value)
    # Without the first, a released Firefox ignores `services.settings.server`.
    quiet = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    service = webdriver.FirefoxService(
        driver, service_args=["--host", "127.0.0.1"], env={**os.environ, **quiet}
    )
    with webdriver.Firefox(options, service) as firefox:
        firefox.set_window_size(1280, 900)
        yield firefox


def find(firefox, selector):
    return firefox.find_element(By.CSS_SELECTOR, selector)


def wait_until(firefox, condition):
    is_idle = "return document.querySelector('main').ariaBusy === 'false'"
    waiting = WebDriverWait(firefox, 180, poll_frequency=0.05)
    waiting.until(lambda _: firefox.execute_script(is_idle) and condition())


def value(firefox, field):
    return find(firefox, f"#{field}").get_property("value")


def expect_record(firefox, record):
    wait_until(firefox, lambda: value(firefox, "record") == record)


def type_keys(firefox, *keys):
    ActionChains(firefox).send_keys(*keys).perform()


def test_playing_branching_attacking_comparing_and_coming_back(firefox, address):
    firefox.get(address)
    expect_record(firefox, "")
    Select(find(firefox, "#speed")).select_by_value("0")
    for action in "012":
        find(firefox, f'#places [data-action="{action}"]').click()
    expect_record(firefox, "012 123")

    find(firefox, "#pasted").send_keys(f"{RECORD}.")
    ActionChains(firefox).double_click(find(firefox, "#load")).perform()
    expect_record(firefox, RECORD)
    type_keys(firefox, Keys.HOME, *[Keys.RIGHT] * 3, "5")
    firefox.refresh()
    expect_record(firefox, "012 512")
    firefox.back()
    expect_record(firefox, RECORD)
    firefox.back()
    expect_record(firefox, "012 123")
    firefox.forward()
    expect_record(firefox, RECORD)

    find(firefox, '[data-attack="waves"]').click()
    wait_until(firefox, lambda: "found for support:lowest" in find(firefox, "#note").text)
    assert "blunder by the waves (support:lowest)" in find(firefox, "#verdict").text
    find(firefox, "#promote").click()
    find(firefox, "#add-agent").click()
    find(firefox, '#other-agents [title="perfect"]').click()
    wait_until(firefox, lambda: "perfect" in find(firefox, "#choices thead").text)
    first = value(firefox, "position")
    find(firefox, "#next-difference").click()
    wait_until(firefox, lambda: "Wrong: support:lowest" in find(firefox, "#verdict").text)
    find(firefox, "#next-difference").click()
    wait_until(firefox, lambda: value(firefox, "position") != first)
    find(firefox, "#chart .blunder.waves").click()
    wait_until(firefox, lambda: value(firefox, "position") == first)

    shared = value(firefox, "link")
    link = read_pasted(shared, None)
    assert link.lines[0].end.is_over
    assert {str(line) for line in link.lines[1:]} == {RECORD, "012 512"}
    firefox.switch_to.new_window()
    firefox.get(shared)
    wait_until(firefox, lambda: value(firefox, "link") == shared)
    find(firefox, "#open-rules").click()
    assert find(firefox, "#rules").is_displayed()
    type_keys(firefox, Keys.ESCAPE)
    find(firefox, "#recent li:last-child .open").click()
    wait_until(firefox, lambda: value(firefox, "position") == str(State.from_moves("012 123")))


def test_a_link_opens_its_own_game_among_those_with_the_same_moves(firefox, address):
    firefox.get(address)
    expect_record(firefox, "")
    Select(find(firefox, "#speed")).select_by_value("0")
    type_keys(firefox, "000")
    expect_record(firefox, "000 123")
    find(firefox, "#new-game").click()
    Select(find(firefox, "#waves")).select_by_value("")
    type_keys(firefox, "000123")
    expect_record(firefox, "000 123")
    link = value(firefox, "link")
    firefox.switch_to.new_window()
    firefox.get(link)
    expect_record(firefox, "000 123")
    type_keys(firefox, "1")
    expect_record(firefox, "000 123 1")
    games = firefox.execute_script(READ_STORED_GAMES)
    waves = {line: movers[1]["name"] for game in games for line, movers in game["movers"].items()}
    assert waves == {"000123": "support:lowest", "0001231": None}


def test_nothing_changes_while_the_server_is_stopped(firefox, server):
    firefox.get(f"{server.address}#v=2&moves=000&branches=1-1&line=1")
    expect_record(firefox, "01")
    before = firefox.execute_script(READ_STORED_GAMES)
    server.stop()
    for selector in ("#delete", "#delete", '#places [data-action="0"]'):
        find(firefox, selector).click()
        wait_until(firefox, lambda: "does not answer" in find(firefox, "#message").text)
    assert (value(firefox, "record"), firefox.execute_script(READ_STORED_GAMES)) == ("01", before)
    server.start()
    wait_until(firefox, lambda: not find(firefox, "#message").is_displayed())
    type_keys(firefox, "u", "1")
    expect_record(firefox, "01")
    assert firefox.execute_script(READ_STORED_GAMES) == before


def test_neither_reloads_nor_a_second_tab_copy_a_game(firefox, address):
    firefox.get(f"{address}#v=2&moves=0&cleaners=random&waves=random&agent=support:lowest")
    expect_record(firefox, "0")
    Select(find(firefox, "#speed")).select_by_value("0")
    find(firefox, "#pause").click()
    for _ in range(5):
        before = value(firefox, "record")
        wait_until(firefox, lambda before=before: len(value(firefox, "record")) > len(before))
        firefox.refresh()
    wait_until(firefox, lambda: value(firefox, "record"))
    find(firefox, "#pause").click()
    find(firefox, '[data-attack="waves"]').click()
    wait_until(firefox, lambda: "found for support:lowest" in find(firefox, "#note").text)
    link = value(firefox, "link")
    firefox.switch_to.new_window()
    firefox.get(link)
    wait_until(firefox, lambda: "found for support:lowest" in find(firefox, "#note").text)
    assert len(firefox.execute_script(READ_STORED_GAMES)) == 1
