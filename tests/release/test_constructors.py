"""tests/integrations does the same for the names that need other libraries."""

import pytest

from release.signatures import assert_takes, pinned

POLICIES = ("fw_agents.MctsPolicy", "fw_agents.NetworkPolicy", "fw_agents.ValuePolicy")


@pytest.mark.parametrize(("path", "old"), pinned(*POLICIES))
def test_a_policy_is_made_with_the_arguments_that_it_took(path, old):
    assert_takes(path, old)
