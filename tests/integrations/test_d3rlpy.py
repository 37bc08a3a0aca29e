"""The manual's lines for d3rlpy, under the old gymnasium that it pins."""

import sys
from pathlib import Path

import minari
import numpy as np

from support import ROOT, blocks, run_python

D3RLPY = Path(sys.prefix, "d3rlpy")  # integrations.mk installs it there.
WRITE_TRANSITIONS = """
pick = buffer.transition_picker
rows = [pick(each, step) for each in buffer.episodes for step in range(each.transition_count)]
fields = "observation", "action", "reward", "next_observation", "terminal"
np.savez("transitions", **{field: [getattr(row, field) for row in rows] for field in fields})
"""


def test_each_observation_is_paired_with_its_own_action(freakwave):
    options = "--format", "minari", "--episodes", 3, "--rule", "cleaners=3"
    assert freakwave("dataset", "perfect-cleaners-v0", *options)[0] == 0
    (sample,) = blocks(ROOT / "docs" / "integrations.md", "py")
    run_python(sample + WRITE_TRANSITIONS, PYTHONPATH=str(D3RLPY))

    found = dict(np.load("transitions.npz"))
    row = 0
    for episode in minari.MinariDataset("perfect-cleaners-v0/data"):
        for step, is_last in enumerate(episode.terminations):
            assert (found["observation"][row] == episode.observations[step]).all()
            assert found["action"][row] == episode.actions[step]
            assert found["reward"][row] == episode.rewards[step]
            assert found["terminal"][row] == is_last
            assert (
                is_last or (found["next_observation"][row] == episode.observations[step + 1]).all()
            )
            row += 1
    assert row == len(found["action"]) > 3
