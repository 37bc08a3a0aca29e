# Self-play in which half the games begin where an attack on the learner went. Uses the oracle.
starts:
  kind: adversarial
  share: 0.5
