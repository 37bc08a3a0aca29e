"""Quick grades during training. Their seeds and positions are not those of the reported grades."""

from fw_agents.evaluation.attacks import attack
from fw_agents.evaluation.blunders import count_blunders
from fw_agents.evaluation.matches import match
from fw_agents.evaluation.suite import validation_suite
from fw_agents.policies.network import Network, NetworkPolicy
from fw_agents.training.config import Config
from fw_env.rules import Side, sign_of
from fw_env.seeds import derive_seed
from fw_env.solver.cache import oracle_for
from fw_env.specs import PolicySpec

_ATTACK_WEIGHT = 0.1  # A narrow beam is noisy, so a whole cleaner of its bound counts little.


def quick_grades(network: Network, side: Side, config: Config) -> dict[str, float]:
    """Figures for the logs. The checkpoint with the highest `merit` is kept as the best."""
    rules, sign, seed = config.game_rules, sign_of(side), derive_seed(config.seed, 100)
    policy = NetworkPolicy(network)
    strong = "perfect" if config.oracle else "lookahead"
    figures = {}
    for opponent in ("random", strong):
        players: list[PolicySpec] = [policy, opponent]
        result = match(*players[::sign], games=config.monitor.games, rules=rules, seed=seed)
        figures[f"saved_against_{opponent}"] = result.saved.mean
    merit = sign * figures[f"saved_against_{strong}"]
    if config.oracle:
        answers = validation_suite(rules, side).answers_of(policy, rules)
        if blunders := count_blunders(oracle_for(rules), side, answers).overall:
            figures["blunder_rate"] = blunders.rate.mean
            merit -= blunders.mean_regret.mean
        worst = attack(policy, side=side, rules=rules, width=config.monitor.width, seed=seed)
        figures["attack_bound"] = worst.saved
        merit += _ATTACK_WEIGHT * sign * worst.saved
    return {**figures, "merit": merit}
