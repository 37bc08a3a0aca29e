"""Quick grades during training. Their seeds and positions are not those of the reported grades."""

import math
from contextlib import suppress

from fw_agents.config.settings import Config
from fw_agents.evaluation.blunders import count_blunders
from fw_agents.evaluation.suite import validation_suite
from fw_agents.oracles import oracle_for
from fw_agents.policies.answers import UngradableError
from fw_agents.policies.interface import Player, load
from fw_agents.policies.stored import StoredPolicy
from fw_agents.rollouts import draw_starts, rollout_as
from fw_agents.search.attacks import attack_player
from fw_agents.search.best_response import respond_to
from fw_env.rules import Side, sign_of
from fw_env.seeds import derive_seed

SELECTION_SCORE = "merit"  # Its released name in metrics.csv.
_ATTACK_WEIGHT = 0.1  # A narrow beam is noisy, so a whole cleaner of its bound counts little.


def quick_grades(stored: StoredPolicy, side: Side, config: Config) -> dict[str, float]:
    """Figures for the logs. The checkpoint with the highest selection score is the best."""
    rules, sign, seed = config.rules, sign_of(side), derive_seed(config.seed, 100)
    policy, starts = stored.restore(rules, side), draw_starts(rules, config.monitor.games, 0, seed)
    strong = "perfect" if config.oracle else "lookahead"
    figures = {}
    for opponent in ("random", strong):
        played = rollout_as(side, policy, load(opponent, rules=rules), starts, seed)
        figures[f"saved_against_{opponent}"] = float(played.finish().mean())
    score = sign * figures[f"saved_against_{strong}"]
    if config.oracle:
        answers = validation_suite(rules, side).answers_of(policy)
        if blunders := count_blunders(oracle_for(rules), answers).overall:
            figures["blunder_rate"] = blunders.rate.mean
            score -= blunders.mean_regret.mean
    player = Player(config.method, policy, (side,), rules)
    width = config.monitor.width
    with suppress(UngradableError):  # The final grades say why.
        worst = attack_player(player, side, width=width, seed=seed, oracle=config.oracle)
        figures["attack_bound"] = worst.saved
        score += _ATTACK_WEIGHT * sign * worst.saved
    sampling = stored.restore(rules, side, sample=True)
    if config.oracle and getattr(sampling, "deterministic", None) is False:
        player, width = player._replace(policy=sampling), math.ceil(width / 10)
        with suppress(UngradableError):  # It gives no probabilities.
            figures["best_response_bound"] = respond_to(player, side, width=width).reached
    return {**figures, SELECTION_SCORE: score}
