# Self-play in which half the games begin in the middle of a random game.
starts:
  kind: random
  share: 0.5
