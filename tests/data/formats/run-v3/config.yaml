format: 2
method: ppo
options: {}
side: both
opponent: league
allow_other_rules: false
init: null
seed: 0
steps: 256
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
network:
  width: 4
  depth: 1
  module: null
  options: {}
league:
  size: 2
  games: 8
starts:
  kind: initial
  share: 0.5
  width: 20
monitor:
  every: 2
  games: 20
  width: 20
  keep: best
ppo:
  games: 16
  n_steps: 8
  batch_size: 64
  epochs: 2
  gamma: 1.0
  gae_lambda: 0.6
  entropy: 0.08
  clip_range: 0.2
  learning_rate: 0.004
imitation:
  goal: null
  width: 20
  final_width: 40
  replay: 1000000
  batch_size: 64
  learning_rate: 0.01
  slack_weight: 0.3
  most_slack: 15
  habit: 0.0
  bfloat16: false
  mending: 2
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
  weight_decay: 0.01
  bfloat16: false
  distil: false
