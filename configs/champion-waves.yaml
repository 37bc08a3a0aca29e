# Rebuilds the waves' champion, with the oracle. It stops as soon as an attack proves the goal.
format: 3
method: imitation
side: waves
steps: 8e7
phase_steps: 8e5
network:
  width: 192
  depth: 3
imitation:
  goal: 5
  width: 8000
  final_width: 1.5e6
  replay: 4e6
  bfloat16: true
  mending: 30
monitor:
  every: 20
