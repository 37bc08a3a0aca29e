# Self-play without the oracle, until both sides are proved to hold the same number.
# We have reached that up to 10 cleaners, and at 11 only for the waves. docs/ladder.md has the times,
# and quicker settings for small games.
method: value_iteration
oracle: false
steps: 33_554_432
phase_steps: 262_144
threads: 2
network:
  width: 192
  depth: 6
value_iteration:
  learning_rate: 0.02
  batch_size: 4096
  reuse: 3
  bfloat16: true # Turn it off on a processor without instructions for it, where it is slower.
  habit: 0.2
  mending: 400
monitor:
  every: 1000
