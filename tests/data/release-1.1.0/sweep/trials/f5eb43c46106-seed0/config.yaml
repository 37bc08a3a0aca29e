format: 2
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
network:
  width: 4
  depth: 1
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
league:
  size: 2
  games: 8
starts:
  kind: initial
  share: 0.5
  width: 20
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
monitor:
  every: 2
  games: 20
  width: 20
  keep: best
