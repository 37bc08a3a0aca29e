format: 3
method: ppo
options: {}
side: waves
opponent: random
allow_other_rules: false
init: null
seed: 0
steps: 128
phase_steps: 128
cpu_seconds: null
snapshot_steps: null
reward: score
oracle: true
device: cpu
threads: 1
simultaneous: true
processes: 1
output: null
rules:
  cleaners: 3
  first_wave: falling
  barrel_target: water
  barrel: true
  jet_ski: true
variants: []
network:
  width: 4
  depth: 1
  module: null
  options: {}
league:
  size: 2
  games: 8
starts:
  kind: random
  positions: null
  share: 0.8
  width: 20
monitor:
  every: 2
  games: 20
  width: 20
  keep: last
imitation:
  goal: null
  width: 5
  final_width: null
  replay: 500
  batch_size: 64
  learning_rate: 0.01
  slack_weight: 0.3
  most_slack: 15
  habit: 0.0
  bfloat16: false
  mending: 0
ppo:
  games: 16
  n_steps: 8
  batch_size: 64
  epochs: 2
  gamma: 1.0
  gae_lambda: 0.7
  entropy: 0.16
  clip_range: 0.2
  learning_rate: 0.006
