format: 4
method: value_iteration
options: {}
side: both
opponent: self
allow_other_rules: false
init: null
seed: 0
steps: 128
phase_steps: 128
cpu_seconds: null
snapshot_steps: null
reward: score
oracle: false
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
  kind: initial
  positions: null
  share: 0.5
  width: 500
monitor:
  every: 8
  games: 2
  width: 2
  keep: last
value_iteration:
  games: 8
  turns: 8
  exploration: 1.0
  temperature: 0.2
  td_lambda: 0.7
  replay: 200000
  reuse: 4
  batch_size: 64
  learning_rate: 0.04
  final_learning_rate: 0.0
  weight_decay: 0.01
  bfloat16: false
  distil: false
  habit: 0.0
  mending: 2
  cleaners_goal: null
  waves_goal: null
