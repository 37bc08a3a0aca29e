"""Values from an independent program that take too long for the quick tests."""

import pytest

import fw_agents
from fw_env import Rules


@pytest.mark.slow
@pytest.mark.parametrize(
    ("side", "value"), [("cleaners", 0.030390671312), ("waves", 3.860759993863)]
)
def test_the_known_values_of_uniform_play_with_four_cleaners(side, value):
    rules = Rules(cleaners=4)
    found = fw_agents.best_response("random", side=side, rules=rules, exact=True, width=10)
    assert found.value == pytest.approx(value, abs=1e-12)
