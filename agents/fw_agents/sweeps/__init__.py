"""Grids of settings times seeds, trained on Dask."""
