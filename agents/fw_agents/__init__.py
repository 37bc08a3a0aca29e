"""Who plays Freak Wave: policies, training and grading."""

from importlib import import_module as _import_module
from types import ModuleType

from fw_agents.common.records import DRAWERS as _DRAWERS
from fw_agents.evaluation.comparing import compare
from fw_agents.evaluation.grades import evaluate
from fw_agents.evaluation.matches import match
from fw_agents.evaluation.suite import suite
from fw_agents.evaluation.tournaments import tournament
from fw_agents.evaluation.transfer import transfer
from fw_agents.evaluation.weak_positions import blunders
from fw_agents.learners.protocol import Learner, Phase, PhaseReport, Setup
from fw_agents.policies.mcts import MctsPolicy
from fw_agents.policies.network_policy import NetworkPolicy
from fw_agents.policies.value_search import ValuePolicy
from fw_agents.reports import comparison as _comparison
from fw_agents.reports import html as _html
from fw_agents.search.attacks import attack
from fw_agents.search.best_response import best_response, nash_conv
from fw_agents.search.policy_values import policy_values
from fw_agents.storage.files import save
from fw_agents.training.runs import train
from fw_env.errors import import_extra as _import_extra
from fw_env.specs import load

__all__ = [
    "Learner",
    "MctsPolicy",
    "NetworkPolicy",
    "Phase",
    "PhaseReport",
    "Setup",
    "ValuePolicy",
    "attack",
    "best_response",
    "blunders",
    "compare",
    "evaluate",
    "load",
    "match",
    "nash_conv",
    "policy_values",
    "save",
    "suite",
    "text",
    "tournament",
    "train",
    "transfer",
]

_DRAWERS.update(html=_html.as_html, figure=_html.as_figure)
_DRAWERS.update(csv=_comparison.as_csv, latex=_comparison.as_latex)


def __getattr__(name: str) -> ModuleType:
    """These modules load at their first use, as they are slow to import or need an extra."""
    if name == "sb3":
        return _import_extra("fw_agents.sb3", "train")
    if name in ("text", "openspiel"):
        return _import_module(f"fw_agents.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
