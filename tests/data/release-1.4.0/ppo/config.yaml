format: 4
method: ppo
options: {}
side: both
opponent: self
allow_other_rules: false
init: null
seed: 0
steps: 512
phase_steps: 128
cpu_seconds: null
snapshot_steps: null
reward: score
oracle: true
device: cpu
threads: 1
simultaneous: true
processes: 2
output: null
rules:
  cleaners: 3
  first_wave: falling
  barrel_target: water
  barrel: true
  jet_ski: true
variants: []
network:
  width: 8
  depth: 1
  module: null
  options: {}
league:
  size: 16
  games: 64
starts:
  kind: random
  positions: null
  share: 0.9
  width: 500
monitor:
  every: 12
  games: 2
  width: 2
  keep: last
ppo:
  games: 16
  n_steps: 8
  batch_size: 64
  epochs: 1
  gamma: 1.0
  gae_lambda: 0.5
  entropy: 0.3
  final_entropy: 0.1
  clip_range: 0.2
  optimizer: muon
  learning_rate: 0.009
  final_learning_rate: 0.001
  stock_policy: false
