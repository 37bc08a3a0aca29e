"""Play does not wait for the table."""

import time

import filelock
import psutil
import pytest

from fw_agents.playing.solving import BackgroundTable
from fw_env import Rules
from fw_env.solver.cache import table_path


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def table_missing(client):
    return client.get("/api/setup").json()["tableMissing"]


def check_that_only_the_table_is_missing(client, reason):
    question = {"moves": "012", "agents": ["random"], "analysis": True}
    view = client.post("/api/position", json=question).json()
    assert list(view["opinions"][0]["probabilities"].values()) == pytest.approx([1 / 6] * 6)
    assert reason in view["valuesMissing"]
    assert client.post("/api/reply", json={"agent": "lookahead"}).json() == {"action": 0}
    assert reason in client.post("/api/reply", json={"agent": "perfect"}).json()["detail"]
    attack = client.post("/api/attack", json={"agent": "random", "side": "waves"})
    assert reason in attack.json()["detail"]


def test_play_works_while_the_table_is_being_solved(serving):
    rules = Rules(cleaners=2)
    table_path(rules).parent.mkdir()
    # The solver waits for this lock, so the table takes as long as the test likes.
    lock = filelock.FileLock(table_path(rules).with_suffix(".lock"))
    lock.acquire()
    with serving(rules, "perfect:error_rate=0.5") as client:
        check_that_only_the_table_is_missing(client, "still being solved")
        lock.release()
        wait_until(lambda: table_missing(client) is None)
        assert client.post("/api/position", json={"analysis": True}).json()["value"] == 1
        assert client.post("/api/reply", json={"agent": "perfect"}).json() == {"action": 0}


def test_play_works_where_the_table_is_too_large_to_solve_unasked(serving, tmp_path):
    with serving(Rules(cleaners=12)) as client:
        wait_until(lambda: "still being solved" not in table_missing(client))
        check_that_only_the_table_is_missing(client, "run `freakwave solve --rule cleaners=12`")
    assert not list(tmp_path.rglob("*.table"))


def test_leaving_stops_the_solver_and_leaves_no_half_table():
    rules, others = Rules(), psutil.Process().children()
    with BackgroundTable(rules) as table:
        assert "still being solved" in table.why_missing()
        wait_until(lambda: any(table_path(rules).parent.glob("*.partial")))
    assert set(psutil.Process().children()) <= set(others)
    assert [path.suffix for path in table_path(rules).parent.iterdir()] in ([], [".lock"])
