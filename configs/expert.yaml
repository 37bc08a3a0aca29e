# Rebuilds `expert`, without the oracle: its last weights are what ships.
method: value_iteration
oracle: false
steps: 8_388_608
phase_steps: 262_144
network:
  width: 256
  depth: 3
value_iteration:
  replay: 600_000
  batch_size: 4096
  learning_rate: 0.025
monitor:
  every: 32
