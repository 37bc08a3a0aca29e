# How two methods do as the number of cleaners grows.
grid:
  config: [../quick.yaml, ../imitation.yaml]
  rules.cleaners: [3, 5, 7, 9, 11]
seeds: [0]
