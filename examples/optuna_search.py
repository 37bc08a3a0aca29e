"""Tuning value iteration with Optuna, which ends a poor trial early. It needs `pip install optuna`.

python examples/optuna_search.py
"""

from typing import Any

import optuna

import fw_agents


def run_trial(trial: optuna.Trial, **settings: Any) -> float:
    def prune(report: fw_agents.PhaseReport) -> None:
        if "blunder_rate" not in report.figures:  # Only the side that is kept gets graded.
            return
        # This blunder rate is on validation positions, so the fixed suite stays a fair test.
        trial.report(report.figures["blunder_rate"], report.steps)
        rates.append(report.figures["blunder_rate"])
        if trial.should_prune():
            raise optuna.TrialPruned

    rates: list[float] = []
    fw_agents.train(
        {
            "method": "value_iteration",
            "side": "waves",
            "rules.cleaners": 5,
            "steps": 65_536,
            "phase_steps": 16_384,
            "monitor.every": 1,
            "value_iteration.learning_rate": trial.suggest_float("rate", 1e-4, 0.2, log=True),
            "network.depth": trial.suggest_int("depth", 1, 3),
        },
        callbacks=[prune],
        grade=False,
        **settings,
    )
    return rates[-1]


def search(trials: int = 20, **settings: Any) -> optuna.Study:
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(lambda trial: run_trial(trial, **settings), n_trials=trials)
    return study


if __name__ == "__main__":
    best = search().best_trial
    print(f"{best.params} blunders on {best.value:.1%} of the validation positions")
