# Self-play PPO for both sides. These are the defaults: see docs/training.md.
method: ppo
side: both
opponent: self
seed: 0
steps: 1_310_720
phase_steps: 65_536
network:
  width: 128
  depth: 2
starts:
  kind: random
  share: 0.8
ppo:
  games: 512
  n_steps: 8
  batch_size: 512
  epochs: 2
  gamma: 1
  gae_lambda: 0.7
  entropy: 0.16
  learning_rate: 6e-3
