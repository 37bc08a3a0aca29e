"""Stores the signatures that a release's `interface.json` lacks.

Run `python -m release.make_signatures FILE` in tests/, with that release's code on PYTHONPATH and
the extras `openspiel` and `pgx`. They were made once for each release, by its own code.
"""

import json
import pydoc
import sys
from pathlib import Path

from release.interface import parameters_of

PATHS = [
    "fw_agents.MctsPolicy",
    "fw_agents.NetworkPolicy",
    "fw_agents.ValuePolicy",
    "fw_agents.openspiel.BotPolicy",
    "fw_env.pgx.make",
    "fw_env.pgx.to_states",
    "fw_env.pgx.from_states",
]

if __name__ == "__main__":
    found = {path: parameters_of(each) for path in PATHS if (each := pydoc.locate(path))}
    Path(sys.argv[1]).write_text(json.dumps(found, indent=1) + "\n")
