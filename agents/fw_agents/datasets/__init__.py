"""Datasets, as `freakwave dataset` writes them."""
