import pytest

import fw_env
from support import ROOT

ONE = fw_env.Rules(cleaners=1)


def solving(rules, seed, folder):
    return fw_env.solve(rules)


def taught(rules, seed, folder):
    return "champion"


def deep(rules, seed, folder):
    return "expert:depth=2"


def simulating(rules, seed, folder):
    return "baseline-alphazero:simulations=16"


@pytest.fixture
def checked(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import ladder

    return lambda entry, rules: ladder.checked(entry, rules, 0, tmp_path)


def test_an_entry_is_timed_and_its_worst_cases_are_searched(checked):
    found = checked("examples.tabular_q_learning:train", ONE)
    assert (found["worst"], found["turns"]) == ("0 and 0", None)
    assert found["seconds"] > 0


@pytest.mark.parametrize(
    ("entry", "error", "message"),
    [
        (solving, fw_env.FreakWaveError, "the ladder forbids it"),
        (taught, SystemExit, "the oracle has helped"),
        (deep, SystemExit, "beyond its own turn"),
        (simulating, SystemExit, "beyond its own turn"),
    ],
)
def test_an_entry_that_breaks_the_rule_is_refused(checked, entry, error, message):
    with pytest.raises(error, match=message):
        checked(f"{__name__}:{entry.__name__}", fw_env.Rules())
