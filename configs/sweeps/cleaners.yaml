# Worst case against the number of cleaners: the plot on docs/results.md.
grid:
  config: [../quick.yaml, ../imitation.yaml]
  rules.cleaners: [3, 5, 7, 9, 11]
seeds: [0]
