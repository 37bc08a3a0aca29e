{
  "base": {
    "rules.cleaners": "3",
    "phase_steps": "128",
    "network.width": "4",
    "network.depth": "1",
    "ppo.games": "16",
    "ppo.n_steps": "8",
    "ppo.batch_size": "64",
    "league.size": "2",
    "league.games": "8",
    "starts.width": "20",
    "imitation.batch_size": "64",
    "imitation.width": "5",
    "imitation.replay": "500",
    "monitor.games": "20",
    "monitor.width": "20",
    "steps": "128",
    "side": "waves",
    "opponent": "random"
  },
  "grid": {
    "method": [
      "ppo",
      "release.learner_1_1:Drifting"
    ]
  },
  "seeds": [
    0
  ]
}