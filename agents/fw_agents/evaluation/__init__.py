"""Grading policies: matches, blunders, worst cases and ratings."""
