# Every method with the same budget: the table on docs/results.md.
grid:
  config:
    - ../quick.yaml
    - ../league.yaml
    - ../random-starts.yaml
    - ../adversarial-starts.yaml
    - ../against-perfect.yaml
    - ../imitation.yaml
seeds: [0, 1, 2]
