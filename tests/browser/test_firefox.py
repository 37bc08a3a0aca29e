"""The main jobs in a second browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from browser.steps import RECORD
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


def test_playing_branching_attacking_comparing_and_coming_back(firefox, address):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_until(condition):
        is_idle = "return document.querySelector('main').ariaBusy === 'false'"
        waiting = WebDriverWait(firefox, 180, poll_frequency=0.05)
        waiting.until(lambda _: firefox.execute_script(is_idle) and condition())

    def value(field):
        return find(f"#{field}").get_property("value")

    def expect_record(record):
        wait_until(lambda: value("record") == record)

    def type_keys(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    firefox.get(address)
    expect_record("")
    Select(find("#speed")).select_by_value("0")
    for action in "012":
        find(f'#places [data-action="{action}"]').click()
    expect_record("012 123")

    find("#pasted").send_keys(f"{RECORD}.")
    ActionChains(firefox).double_click(find("#load")).perform()
    expect_record(RECORD)
    type_keys(Keys.HOME, *[Keys.RIGHT] * 3, "5")
    firefox.refresh()
    expect_record("012 512")
    firefox.back()
    expect_record(RECORD)
    firefox.back()
    expect_record("012 123")
    firefox.forward()
    expect_record(RECORD)

    find('[data-attack="waves"]').click()
    wait_until(lambda: "found for support:lowest" in find("#note").text)
    assert "blunder by the waves (support:lowest)" in find("#verdict").text
    find("#promote").click()
    Select(find("#add-agent")).select_by_value("perfect")
    wait_until(lambda: "perfect" in find("#choices thead").text)
    first = value("position")
    find("#next-difference").click()
    wait_until(lambda: value("position") != first)
    find("#chart .blunder.waves").click()
    wait_until(lambda: value("position") == first)

    shared = value("link")
    link = read_pasted(shared, None)
    assert link.lines[0].end.is_over
    assert {str(line) for line in link.lines[1:]} == {RECORD, "012 512"}
    firefox.switch_to.new_window()
    firefox.get(shared)
    wait_until(lambda: value("link") == shared)
    find("#open-rules").click()
    assert find("#rules").is_displayed()
    type_keys(Keys.ESCAPE)
    find("#recent li:last-child .open").click()
    wait_until(lambda: value("position") == str(State.from_moves("012 123")))
