# The shipped agent `baseline-ppo`: PPO with its default settings, without the oracle.
method: ppo
oracle: false
