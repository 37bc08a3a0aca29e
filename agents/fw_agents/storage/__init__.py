"""Agents as data: in folders, checkpoints and exported files."""
