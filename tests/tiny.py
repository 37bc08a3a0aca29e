"""Settings that make any training config run in a moment."""

TINY = {
    "rules.cleaners": 3,
    "steps": 512,
    "phase_steps": 128,
    "network.width": 8,
    "ppo.games": 16,
    "ppo.n_steps": 8,
    "ppo.batch_size": 64,
    "league.size": 2,
    "league.games": 8,
    "starts.width": 20,
    "imitation.batch_size": 64,
    "imitation.width": 20,
    "imitation.final_width": 40,
    "imitation.goal": None,
    "imitation.mending": 2,
    "value_iteration.games": 8,
    "value_iteration.turns": 8,
    "value_iteration.batch_size": 64,
    "monitor.games": 20,
    "monitor.width": 20,
}
TINY_WORDS = [f"{key}={'' if value is None else value}" for key, value in TINY.items()]
