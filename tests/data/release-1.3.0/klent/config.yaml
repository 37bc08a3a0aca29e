format: 3
method: klent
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
variants:
- {}
- jet_ski: false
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
  share: 0.5
  width: 500
monitor:
  every: 32
  games: 2
  width: 2
  keep: last
klent:
  games: 8
  moves: 8
  alpha: 0.4
  final_alpha: 0.06
  beta: 0.1
  td_lambda: 0.5
  exploration: 0.6
  policy_weight: 0.1
  epochs: 1
  batch_size: 32
  learning_rate: 0.03
  weight_decay: 0.01
