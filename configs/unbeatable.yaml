# Self-play without the oracle, until both sides are proved to hold the same number.
# It takes any size, such as rules.cleaners=5. Beyond 7, give it more steps and a larger network.
# At full size it can stall on goals of its own choosing, so set them as master.yaml does.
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
