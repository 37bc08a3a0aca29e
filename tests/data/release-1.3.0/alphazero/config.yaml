format: 3
method: alphazero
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
  kind: initial
  positions: null
  share: 0.5
  width: 500
monitor:
  every: 32
  games: 2
  width: 2
  keep: last
alphazero:
  games: 8
  moves: 8
  simulations: 4
  value_scale: 0.15
  td_lambda: 0.9
  exploration: 0.6
  replay: 65536
  reuse: 2
  batch_size: 32
  learning_rate: 0.045
  weight_decay: 0.01
