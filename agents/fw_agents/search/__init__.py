"""Searches against a fixed policy: attacks, best responses, and the positions that they keep."""
