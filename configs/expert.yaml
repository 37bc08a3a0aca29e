# Rebuilds `expert`, without the oracle: its last weights are what ships.
method: value_iteration
oracle: false
steps: 2e7
phase_steps: 262_144
network:
  width: 320
  depth: 4
value_iteration:
  replay: 600_000
  batch_size: 4096
  learning_rate: 0.025
  bfloat16: true
monitor:
  every: 40
