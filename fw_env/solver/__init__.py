"""Exact values for every position that can arise, by backward induction over the rounds."""
