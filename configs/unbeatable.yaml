# Self-play without the oracle, until both sides are proved to hold the same number.
# It takes any size. Up to rules.cleaners=7, steps=1048576 network.width=128 is enough, and quicker.
# Beyond 9 cleaners we have run the mending only with given goals, as in grandmaster.yaml.
method: value_iteration
oracle: false
steps: 4_194_304
phase_steps: 262_144
network:
  width: 256
  depth: 3
value_iteration:
  learning_rate: 0.02
  habit: 0.15
  mending: 200
monitor:
  every: 1000
