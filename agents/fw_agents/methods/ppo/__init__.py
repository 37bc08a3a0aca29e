"""MaskablePPO, from stable-baselines3."""
