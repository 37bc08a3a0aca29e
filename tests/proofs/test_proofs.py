"""The shipped agents' published worst cases, each by exhaustive search."""

import pytest

import fw_agents


@pytest.mark.parametrize(
    ("agent", "side", "saved"),
    [
        ("champion", "cleaners", 5),
        ("champion", "waves", 5),
        ("expert", "cleaners", 3),
        ("expert", "waves", 6),
        ("master", "cleaners", 4),
        ("master", "waves", 5),
        ("grandmaster", "cleaners", 5),
        ("grandmaster", "waves", 5),
    ],
)
def test_the_worst_case_is_as_published(agent, side, saved):
    found = fw_agents.attack(agent, side=side, exact=True)
    assert (found.exact, found.saved, found.same_in_any_batch) == (True, saved, True)
