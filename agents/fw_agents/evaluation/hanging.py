"""`evaluate` in a process of its own, which is ended if the policy hangs."""

import copyreg
import functools
from typing import Any

import rich.console

from fw_agents.common.isolation import job_of, report, run_isolated, watched
from fw_agents.evaluation.grades import WATCHERS, Evaluation, evaluate
from fw_agents.policies.player import load_player
from fw_agents.search.budget import check_limits
from fw_agents.search.responder import Responder


def evaluate_apart(spec: str, **options: Any) -> Evaluation:
    """As there, an error has the finished grades as `error.grades`. They hold no responder."""
    check_limits(None, options["max_seconds"])
    job = job_of(functools.partial(_evaluate, spec, options), options["max_seconds"])
    try:
        grades, error = run_isolated(job)
    finally:
        rich.console.Console(stderr=True).show_cursor()  # A progress bar may have been cut short.
    if error:
        vars(error)["grades"] = grades
        raise error
    assert isinstance(grades, Evaluation)
    return grades


def _evaluate(spec: str, options: dict[str, Any]) -> Evaluation:
    # A responder holds the policy, whose code must not run in the caller's process.
    copyreg.pickle(Responder, lambda _: (type(None), ()))  # type: ignore[arg-type,return-value]
    WATCHERS.append(report)
    loading = {key: options[key] for key in ("side", "rules", "seed", "allow_other_rules", "trust")}
    player = watched(lambda: load_player(spec, **loading))
    return evaluate(player, **options)
