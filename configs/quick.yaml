# Self-play PPO for both sides. These are the defaults: see docs/training.md.
method: ppo
side: both
opponent: self
seed: 0
steps: 786_432
phase_steps: 65_536
network:
  width: 128
  depth: 2
ppo:
  games: 512
  n_steps: 32
  batch_size: 1024
  epochs: 2
  gamma: 1
  gae_lambda: 0.6
  entropy: 0.08
  learning_rate: 4e-3
