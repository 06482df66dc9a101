"""Scaling and PCA, block by block."""
