import errno
import fcntl
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings

import fw_agents
import fw_env
from fw_env import FreakWaveError, Rules, State
from fw_env.solver import cache
from support import damaged, inputs_for, random_states, run_python

RULES = Rules(cleaners=2)
START = State.initial(RULES)


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    return tmp_path / "tables"


def test_a_table_is_solved_once(monkeypatch, tables):
    path = fw_env.solve(RULES).path
    monkeypatch.setattr(cache, "solve_backwards", None)
    assert fw_env.solve(RULES).value(START) == 1
    assert path.parent == tables


@pytest.mark.slow
def test_any_damage_ends_in_right_values_or_our_error():
    path = fw_env.solve(RULES).path
    observations, _ = inputs_for(random_states(RULES, 20))
    right, content = fw_env.solve(RULES).action_value_array(observations), path.read_bytes()
    cut = len(content) - 400

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(damaged(content) | damaged(content[cut:]).map(lambda tail: content[:cut] + tail))
    def check(altered):
        path.unlink()
        path.write_bytes(altered)
        try:
            assert (fw_env.solve(RULES).action_value_array(observations) == right).all()
        except FreakWaveError as error:
            assert "freakwave solve --rule cleaners=2" in str(error)

    check()


def test_an_altered_value_is_noticed_and_the_command_mends_it(freakwave):
    with fw_env.solve(RULES).path.open("r+b") as file:
        file.seek(1024)
        file.write(b"\x22" * 1024)
    with pytest.raises(FreakWaveError, match="round 1 fails its checksum"):
        fw_env.solve(RULES).value(START)
    status, output, errors = freakwave("solve", "--rule", "cleaners=2")
    assert (status, "saves 1 of 2" in output, "Solving again" in errors) == (0, True, True)


def test_a_table_cut_while_in_use_is_an_error_not_a_crash():
    oracle = fw_env.solve(RULES)
    assert oracle.value(START) == 1
    os.truncate(oracle.path, 10)
    with pytest.raises(FreakWaveError, match="cut while in use"):
        oracle.value(START)
    assert fw_env.solve(RULES).value(START) == 1


def test_a_table_for_other_rules_is_not_trusted():
    shutil.copy(fw_env.solve(Rules(cleaners=2, jet_ski=False)).path, cache.table_path(RULES))
    assert cache.cached_oracle(RULES) is None


def test_a_kill_during_the_write_leaves_no_table(tables):
    code = """
import os, zlib, fw_env
calls, crc32 = [], zlib.crc32
def dying(data):
    calls.append(1)
    return os.kill(os.getpid(), 9) if len(calls) == 5 else crc32(data)
zlib.crc32 = dying
fw_env.solve(fw_env.Rules(cleaners=2))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert (len(list(tables.glob("*.partial"))), list(tables.glob("*.table"))) == (1, [])
    assert fw_env.solve(RULES).value(START) == 1
    assert not list(tables.glob("*.partial"))


def test_a_full_disk_is_a_clear_error_and_leaves_nothing(monkeypatch, tables):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FreakWaveError, match=r"2-falling.*\.table: No space left.*FW_CACHE_DIR"):
        fw_env.solve(RULES)
    assert {path.suffix for path in tables.iterdir()} <= {".lock"}


def test_a_mapped_table_is_solved_again_where_it_cannot_be_replaced(monkeypatch, tables):
    def as_on_windows(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    oracle = fw_env.solve(RULES)
    content = oracle.path.read_bytes()
    with oracle.path.open("r+b") as file:
        file.write(b"\x22" * 2048)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert fw_env.solve(RULES, force=True).value(START) == oracle.value(START) == 1
    with oracle.path.open("ab") as file:
        file.write(b"more")
    assert fw_env.solve(RULES).path.read_bytes() == content
    assert not list(tables.glob("*.partial"))


def test_solving_works_on_a_file_system_without_locks(monkeypatch, tables):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    tables.mkdir()
    someone_elses = cache.table_path(RULES).with_suffix(".1.partial")
    someone_elses.touch()
    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.warns(UserWarning, match="no locks"):
        assert fw_env.solve(RULES).value(START) == 1
    assert someone_elses.exists()


def test_two_processes_at_once_share_one_table():
    code = """
import fw_env
rules = fw_env.Rules(cleaners=8)
oracle = fw_env.solve(rules)
print(oracle.value(fw_env.State.initial(rules)), oracle.path.stat().st_mtime_ns)
"""
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run_python, [code, code])
    assert first == second
    assert first.startswith("3 ")


@pytest.mark.parametrize("lacking", ["memory", "disk"])
def test_too_little_room_is_refused_up_front(monkeypatch, lacking):
    monkeypatch.setattr(cache, "solve_backwards", None)
    if lacking == "memory":
        monkeypatch.setattr(cache, "available_memory", lambda: 10**6)
    else:
        usage = shutil.disk_usage(".")._replace(free=10**6)
        monkeypatch.setattr(shutil, "disk_usage", lambda _folder: usage)
    with pytest.raises(FreakWaveError, match=rf"needs \d+ MB of {lacking}.* but 1 MB are free"):
        fw_env.solve(RULES)


def test_a_large_table_is_never_solved_implicitly():
    with pytest.raises(FreakWaveError, match="run `freakwave solve --rule cleaners=12`"):
        fw_agents.load("perfect", rules=Rules(cleaners=12))
