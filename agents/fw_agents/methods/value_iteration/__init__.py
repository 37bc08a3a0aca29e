"""Fitted minimax value iteration by self-play, which needs no oracle."""
