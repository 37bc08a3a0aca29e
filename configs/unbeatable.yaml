# Self-play without the oracle, until both sides are proved to hold the same number.
# It takes any size: python train.py configs/unbeatable.yaml rules.cleaners=5
method: value_iteration
oracle: false
steps: 1_048_576
phase_steps: 262_144
network:
  depth: 3
value_iteration:
  learning_rate: 0.02
  mending: 200
monitor:
  every: 1000
