# Every method for the same processor time, judged by its last checkpoint.
base:
  cpu_seconds: 45
  phase_steps: 32_768
  snapshot_steps: 1
  monitor: {keep: last, every: 100_000, games: 2, width: 1}
grid:
  config:
    - ../quick.yaml
    - ../league.yaml
    - ../random-starts.yaml
    - ../value-iteration.yaml
    - ../adversarial-starts.yaml
    - ../against-perfect.yaml
    - ../imitation.yaml
seeds: [0, 1, 2, 3, 4]
