"""Who plays Freak Wave: policies, training and grading."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from fw_agents.evaluation.attacks import attack
from fw_agents.evaluation.grades import evaluate
from fw_agents.evaluation.matches import match
from fw_agents.evaluation.tournaments import tournament
from fw_env.errors import import_extra
from fw_env.specs import load

__all__ = ["attack", "evaluate", "load", "match", "tournament"]
