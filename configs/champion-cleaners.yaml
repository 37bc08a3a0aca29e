# Rebuilds the cleaners' champion, with the oracle. It stops as soon as an attack proves the goal.
format: 3
method: imitation
side: cleaners
steps: 8e7
phase_steps: 5e5
network:
  width: 192
  depth: 3
imitation:
  goal: 5
  # Any move that keeps 5 will do, chosen by habit: that leaves far fewer positions to get right.
  most_slack: 0
  habit: 0.05
  width: 8000
  final_width: 3e6
  replay: 2e6
  bfloat16: true
  mending: 30
monitor:
  every: 20
