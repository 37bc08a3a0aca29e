import json
import os

import pytest

from integrations.no_skips import (  # noqa: F401 (pytest finds hooks by name)
    pytest_make_collect_report,
    pytest_runtest_makereport,
)

# Before Ray loads: a call that needs a cluster then raises instead of starting one.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """The examples write into the current folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved_against_random(freakwave):
    """Grades a spec with `freakwave eval`. Random play on both sides saves 4.35."""

    def grade(spec, side):
        options = ("--side", side, "--games", 200, "--width", 10, "--json")
        status, output, errors = freakwave("eval", spec, *options)
        assert status == 0, errors
        return json.loads(output)["sides"][side]["results"]["random"]["saved"]["mean"]

    return grade
