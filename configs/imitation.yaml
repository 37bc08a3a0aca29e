# Attack the network, teach it the optimal moves where the attack went, and repeat. Uses the oracle.
method: imitation
imitation:
  width: 1000
  batch_size: 1024
