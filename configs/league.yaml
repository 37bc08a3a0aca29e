# Self-play against a pool of past agents, most often those that still do well against the learner.
opponent: league
league:
  size: 16
